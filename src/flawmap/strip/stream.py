"""Cut rows that arrive in blocks of any height into bands at fixed places, and inspect them in order."""

from collections import deque
from collections.abc import Iterator
from concurrent.futures import Executor, Future
from contextlib import ExitStack

import numpy as np

from flawmap._arrays import Array
from flawmap._threads import one_blas_thread
from flawmap.errors import ImageError
from flawmap.imaging.tiles import CONTEXT, CORE
from flawmap.records.recipe import Recipe
from flawmap.strip.bands import Band, inspect_band, skipped_band

BAND = CORE
# The last band may be a few rows high, so it is given more of what came before.
_LAST_CONTEXT = 512


class BandStream:
    """`depth` bands may be in work at once; after that, `push` waits for the oldest."""

    def __init__(self, recipe: Recipe, executor: Executor, depth: int) -> None:
        self._recipe, self._executor, self._depth = recipe, executor, depth
        self._pending: deque[Future[Band]] = deque()
        self._buffer: Array | None = None
        self._first = self._start = 0  # The rows at which the buffer, and the next band, begin.
        self.rows = 0
        # Held here, in the caller's thread, for as long as bands are in work.
        self._working = ExitStack()

    def push(self, rows: Array) -> Iterator[Band]:
        """Takes checked pixels, and copies them: a camera may reuse its buffer."""
        if self._buffer is None:
            self._buffer = np.empty((_LAST_CONTEXT + BAND + CONTEXT, *rows.shape[1:]), rows.dtype)
        rows, self._buffer = self._matched(rows, self._buffer)
        while len(rows):
            filled, room = self.rows - self._first, self._start + BAND + CONTEXT - self.rows
            taken, rows = rows[:room], rows[room:]
            self._buffer[filled : filled + len(taken)] = taken
            self.rows += len(taken)
            if len(taken) == room:
                self._submit(self._buffer, CONTEXT, self._start + BAND)
                kept = self._buffer[self._start - _LAST_CONTEXT - self._first : self.rows - self._first]
                self._buffer = np.empty_like(self._buffer)
                self._buffer[: len(kept)], self._first = kept, self._start - _LAST_CONTEXT
                yield from self._collect(self._depth)

    def skip(self, rows: int, why: str) -> Iterator[Band]:
        yield from self.flush()
        if rows:
            yield skipped_band(self.rows, self.rows + rows, why)
        self._first = self._start = self.rows = self.rows + rows

    def flush(self) -> Iterator[Band]:
        if self._buffer is not None and self.rows > self._start:
            self._submit(self._buffer, min(_LAST_CONTEXT, max(CONTEXT, self._start + BAND - self.rows)), self.rows)
        with self._working:
            yield from self._collect(0)

    def _submit(self, buffer: Array, context: int, stop: int) -> None:
        first = max(self._first, self._start - context)
        pixels = buffer[first - self._first : self.rows - self._first]
        if not self._pending:
            self._working.enter_context(one_blas_thread())
        self._pending.append(self._executor.submit(inspect_band, pixels, first, self._start, stop, self._recipe))
        self._start = stop

    def _collect(self, leave: int) -> Iterator[Band]:
        while len(self._pending) > leave:
            yield self._pending.popleft().result()

    @staticmethod
    def _matched(rows: Array, buffer: Array) -> tuple[Array, Array]:
        if (rows.shape[1], rows.dtype) != (buffer.shape[1], buffer.dtype):
            forms = [f"{array.shape[1]} pixels wide in {array.dtype}" for array in (rows, buffer)]
            raise ImageError(f"these rows are {forms[0]}, but the strip is {forms[1]}")
        # A colour camera's rows count as grey wherever their channels happen to be equal.
        if rows.ndim > buffer.ndim:
            buffer = np.dstack([buffer] * 3)
        return (rows[..., None] if rows.ndim < buffer.ndim else rows), buffer
