"""Cut rows that arrive in blocks of any height into bands at fixed places, and inspect them in order."""

from collections import deque
from collections.abc import Iterator
from concurrent.futures import Executor, Future
from dataclasses import replace

import numpy as np

from flawmap._arrays import Array
from flawmap.errors import ImageError
from flawmap.imaging.tiles import CONTEXT, CORE
from flawmap.records.recipe import Recipe
from flawmap.strip.bands import Band, inspect_band, skipped_band
from flawmap.strip.borders import with_notches
from flawmap.strip.budget import Naming

BAND = CORE
# The last band may be a few rows high, so it is given more of what came before.
LAST_CONTEXT = 512


class BandStream:
    """`depth` bands may be in work at once; after that, `push` waits for the oldest."""

    def __init__(self, recipe: Recipe, executor: Executor, depth: int) -> None:
        self._recipe, self._executor, self._depth = recipe, executor, depth
        self._pending: deque[tuple[Future[Band], Array]] = deque()
        self._buffer: Array | None = None
        self._first = self._start = 0  # The rows at which the buffer, and the next band, begin.
        self.rows = 0
        self._courses: dict[str, list[float]] = {}
        self._credit: float | None = None
        self._naming: Naming | None = None

    def push(self, rows: Array) -> Iterator[Band]:
        """Takes checked pixels, and copies them: a camera may reuse its buffer."""
        if self._buffer is None:
            self._buffer = np.empty((LAST_CONTEXT + BAND + CONTEXT, *rows.shape[1:]), rows.dtype)
        rows, self._buffer = self._matched(rows, self._buffer)
        while len(rows):
            filled, room = self.rows - self._first, self._start + BAND + CONTEXT - self.rows
            taken, rows = rows[:room], rows[room:]
            self._buffer[filled : filled + len(taken)] = taken
            self.rows += len(taken)
            if len(taken) == room:
                self._submit(self._buffer, CONTEXT, self._start + BAND)
                kept = self._buffer[self._start - LAST_CONTEXT - self._first : self.rows - self._first]
                self._buffer = np.empty_like(self._buffer)
                self._buffer[: len(kept)], self._first = kept, self._start - LAST_CONTEXT
                yield from self._collect(self._depth)

    def skip(self, rows: int, why: str) -> Iterator[Band]:
        yield from self.flush()
        if rows:
            self._courses = {}
            yield replace(skipped_band(self.rows, self.rows + rows, why), credit=self._credit)
        self._first = self._start = self.rows = self.rows + rows

    def flush(self) -> Iterator[Band]:
        if self._buffer is not None and self.rows > self._start:
            self._submit(self._buffer, min(LAST_CONTEXT, max(CONTEXT, self._start + BAND - self.rows)), self.rows)
        yield from self._collect(0)

    def ready(self) -> Iterator[Band]:
        """The bands that are done, with no waiting."""
        while self._pending and self._pending[0][0].done() and self._oldest().done():
            yield from self._collect(len(self._pending) - 1)

    def follow_on_from(self, band: Band) -> None:
        """Carry on with the edges and the budget as this band left them."""
        self._courses, self._credit = band.courses, band.credit

    def begin_at(self, row: int, context: Array | None) -> None:
        """Take up a strip whose earlier rows have been inspected. `context` holds the last of them."""
        self._first = self._start = self.rows = row
        if context is not None:
            self._first = self.rows = row - len(context := context[-LAST_CONTEXT:])
            deque(self.push(context), maxlen=0)

    def abandon(self) -> None:
        while self._pending:
            self._pending.pop()[0].cancel()

    def _submit(self, buffer: Array, context: int, stop: int) -> None:
        first = max(self._first, self._start - context)
        pixels = buffer[first - self._first : self.rows - self._first]
        future = self._executor.submit(inspect_band, pixels, first, self._start, stop, self._recipe)
        self._pending.append((future, pixels[self._start - first : stop - first]))
        self._start = stop

    def _collect(self, leave: int) -> Iterator[Band]:
        while len(self._pending) > leave:
            # A band that failed stays in the queue, so that the strip cannot go on as if it had been inspected.
            self.follow_on_from(band := self._oldest().result())
            self._pending.popleft()
            self._naming = None
            yield band

    def _oldest(self) -> Naming:
        """The next band, with the work done that needs the bands before it."""
        if not self._naming:
            future, pixels = self._pending[0]
            band = with_notches(future.result(), pixels, self._courses, self._recipe)
            self._naming = Naming(band, self._credit, self._recipe, self._executor)
        return self._naming

    @staticmethod
    def _matched(rows: Array, buffer: Array) -> tuple[Array, Array]:
        if (rows.shape[1], rows.dtype) != (buffer.shape[1], buffer.dtype):
            forms = [f"{array.shape[1]} pixels wide in {array.dtype}" for array in (rows, buffer)]
            raise ImageError(f"these rows are {forms[0]}, but the strip is {forms[1]}")
        # A colour camera's rows count as grey wherever their channels happen to be equal.
        if rows.ndim > buffer.ndim:
            buffer = np.dstack([buffer] * 3)
        return (rows[..., None] if rows.ndim < buffer.ndim else rows), buffer
