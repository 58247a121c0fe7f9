"""Passes over a tall matrix in blocks of rows that stay in the cache, shared between threads."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import pairwise
from typing import TypeVar

from flawmap._threads import one_blas_thread

T = TypeVar("T")

_BLOCK_VALUES = 240_000  # On smaller blocks, threads spend their time waiting for the interpreter's lock.
_FEWEST_ROWS = 64  # With fewer, BLAS spends longer on packing the other factor than on the product.
_MOST_SHARES = 8


class Passes:
    """The rows are cut into shares by the matrix's shape alone, so the number of threads changes no sum."""

    def __init__(self, shape: tuple[int, ...]) -> None:
        rows, columns = shape
        count = max(1, min(_MOST_SHARES, rows * columns // _BLOCK_VALUES, rows))
        height = max(_FEWEST_ROWS, _BLOCK_VALUES // columns)
        shares = _cut(slice(0, rows), 1 << count.bit_length() - 1)
        self._shares = [_cut(share, max(1, (share.stop - share.start) // height)) for share in shares]
        self._pool: ThreadPoolExecutor | None = None
        self._helpers = 0

    @contextmanager
    def threaded(self) -> Iterator[None]:
        """Take over the threads that BLAS would have used."""
        with one_blas_thread() as threads, ThreadPoolExecutor(threads) as pool:
            self._pool, self._helpers = pool, min(threads, len(self._shares)) - 1
            try:
                yield
            finally:
                self._pool = None

    def by_shares(self, work: Callable[[list[slice]], T]) -> list[T]:
        """The answer for each share, which is given as its blocks."""
        waiting, answers = iter(list(enumerate(self._shares))), {}

        def take_turns() -> None:
            for number, share in waiting:
                answers[number] = work(share)

        helping = [self._pool.submit(take_turns) for _ in range(self._helpers)] if self._pool else []
        take_turns()
        for helper in helping:
            helper.result()
        return [answers[number] for number in range(len(answers))]

    def by_blocks(self, work: Callable[[slice], T]) -> list[T]:
        return [answer for share in self.by_shares(lambda share: list(map(work, share))) for answer in share]


def _cut(rows: slice, count: int) -> list[slice]:
    ends = (rows.start + (rows.stop - rows.start) * number // count for number in range(count + 1))
    return [slice(start, stop) for start, stop in pairwise(ends)]
