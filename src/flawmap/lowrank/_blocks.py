"""Passes over a matrix in blocks of rows that stay in the cache, shared between threads."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any

from flawmap._threads import one_blas_thread

_BLOCK_VALUES = 28_000
_FEWEST_ROWS = 24
# Sums are taken in this many parts whatever the number of threads, so that the result does not depend on it.
_PARTS = 8
_WORTH_THREADS = 3_000_000


class Blocks:
    def __init__(self, pool: ThreadPoolExecutor | None = None) -> None:
        self._map = pool.map if pool else map

    def total(self, shape: tuple[int, ...], work: Callable[[slice], Any]) -> Any:
        """The sum of `work(rows)` over the blocks of a matrix of this shape."""
        height = max(_FEWEST_ROWS, _BLOCK_VALUES // shape[1])
        starts = range(0, shape[0], height)
        size = -(-len(starts) // _PARTS)

        def part(first: int) -> Any:
            return sum(work(slice(start, start + height)) for start in starts[first : first + size])

        return sum(self._map(part, range(0, len(starts), size)))


@contextmanager
def blocks_for(values: int) -> Iterator[Blocks]:
    """Uses as many threads as BLAS was allowed, where the matrix is large enough to gain from them."""
    with one_blas_thread() as allowed:
        if allowed == 1 or values < _WORTH_THREADS:
            yield Blocks()
        else:
            with ThreadPoolExecutor(min(allowed, _PARTS)) as pool:
                yield Blocks(pool)
