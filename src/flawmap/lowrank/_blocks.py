"""Passes over a matrix in blocks of rows that stay in the cache."""

_BLOCK_VALUES = 28_000
_FEWEST_ROWS = 24


def row_blocks(shape: tuple[int, ...]) -> list[slice]:
    height = max(_FEWEST_ROWS, _BLOCK_VALUES // shape[1])
    return [slice(start, start + height) for start in range(0, shape[0], height)]
