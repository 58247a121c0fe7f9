"""Cut a large frame into overlapping tiles, so that memory is bounded and statistics are local."""

from collections.abc import Iterator
from itertools import pairwise, product
from typing import NamedTuple

from flawmap._arrays import Window

CELL = 8  # Pixels: the grid on which backgrounds and textures are described.
CORE = 1024
CONTEXT = 64


class Tile(NamedTuple):
    """`seen` is analysed and `core` is kept, both in the frame; `kept` is the core within `seen`."""

    seen: Window
    core: Window
    kept: Window


def in_cells(window: Window, cell: int = CELL) -> Window:
    """The cells that cover a window of pixels."""
    rows, columns = (slice(span.start // cell, -(-span.stop // cell)) for span in window)
    return rows, columns


def tiles(shape: tuple[int, ...]) -> Iterator[Tile]:
    """Equal tiles whose cores cover the frame once."""
    for rows, columns in product(_spans(shape[0]), _spans(shape[1])):
        yield Tile(*zip(rows, columns, strict=True))


def _spans(size: int) -> Iterator[tuple[slice, slice, slice]]:
    count = max(1, -(-(size - 2 * CONTEXT) // CORE))
    cuts = [size * n // count // CELL * CELL for n in range(count)] + [size]
    for start, stop in pairwise(cuts):
        first = max(0, start - CONTEXT)
        yield slice(first, min(size, stop + CONTEXT)), slice(start, stop), slice(start - first, stop - first)


def scaled_window(window: Window, factor: int) -> Window:
    """The same place on a grid that is so many times as fine."""
    rows, columns = window
    return slice(rows.start * factor, rows.stop * factor), slice(columns.start * factor, columns.stop * factor)
