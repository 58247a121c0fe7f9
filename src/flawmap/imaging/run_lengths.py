"""A plane that is mostly 0, held as runs along its rows. Work and memory then follow the marks, not the area."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from flawmap._arrays import Array, Window
from flawmap._jit import IndexRows, Line, Mask, PlaneOrMask, PlaneWindow, pixel_loop

_STRETCH = 32  # Pixels that are compared at once. Most stretches hold no change, and are passed over.
_USUAL_RUN = 16  # Room is first made for one run in this many pixels. Only noise needs more.


class RunLengths(NamedTuple):
    """Each of the `spans` is a row, a first column and the column after the last. They are in reading order."""

    shape: tuple[int, ...]
    spans: Array
    values: Array

    @classmethod
    def of(cls, plane: Array) -> "RunLengths":
        """The runs of equal values, other than 0, in a mask or a plane of numbers."""
        plane = plane.view(np.uint8) if plane.dtype == bool else plane
        plane, count = np.require(plane, np.uint8 if plane.dtype == np.uint8 else np.float32, ("C", "W")), 0
        assert plane.shape[1]  # Compiled loops check no bounds.
        while True:
            room = max(count, plane.size // _USUAL_RUN + _STRETCH)
            spans, values = np.empty((room, 3), np.intp), np.empty(room, np.float32)
            if (count := _encode(plane, spans, values)) <= room:
                return cls(plane.shape, spans[:count].copy(), values[:count].copy())

    @classmethod
    def joined(cls, shape: tuple[int, ...], parts: Iterable[tuple["RunLengths", tuple[int, int]]]) -> "RunLengths":
        """One plane from parts whose corners lie at these x and y. It is in reading order if the parts are."""
        spans, values = [np.zeros((0, 3), np.intp)], [np.zeros(0, np.float32)]
        for part, (left, top) in parts:
            spans.append(np.add(part.spans, (top, left, left)))
            values.append(part.values)
        every = cls(shape, np.concatenate(spans), np.concatenate(values))
        return every.take(np.argsort(every.spans[:, 0], kind="stable"))

    @property
    def highest(self) -> float:
        return float(self.values.max(initial=0))

    def take(self, places: Array) -> "RunLengths":
        return RunLengths(self.shape, self.spans.take(places, axis=0), self.values.take(places))

    def above(self, level: float) -> "RunLengths":
        places = np.flatnonzero(self.values > level)
        return self if len(places) == len(self.values) else self.take(places)

    def in_rows(self, top: int, bottom: int) -> slice:
        """Where the runs of these rows are listed."""
        return slice(*self.spans[:, 0].searchsorted((top, bottom)).tolist())

    def crop(self, window: Window) -> "RunLengths":
        (top, bottom, _), (left, right, _) = (span.indices(side) for span, side in zip(window, self.shape, strict=True))
        listed = self.in_rows(top, bottom)
        spans = self.spans[listed] - (top, left, left)
        np.maximum(spans[:, 1], 0, out=spans[:, 1])
        np.minimum(spans[:, 2], right - left, out=spans[:, 2])
        inside = np.flatnonzero(spans[:, 1] < spans[:, 2])
        return RunLengths((bottom - top, right - left), spans, self.values[listed]).take(inside)

    def in_blocks(self, block: int) -> "RunLengths":
        """The square blocks that the runs touch, to paint or mark. Several runs may then cover one block."""
        shape = tuple(-(-side // block) for side in self.shape)
        return RunLengths(shape, np.add(self.spans, (0, 0, block - 1)) // block, self.values)

    def plane(self) -> Array:
        """The values must be positive."""
        self.paint(plane := np.zeros(self.shape, np.float32))
        return plane

    def mask(self) -> Array:
        self.mark(mask := np.zeros(self.shape, bool))
        return mask

    def paint(self, canvas: Array) -> None:
        """Raise a float32 canvas to the values over the runs."""
        assert canvas.shape[0] >= self.shape[0] and canvas.shape[1] >= self.shape[1]
        _raise(self.spans, self.values, canvas)

    def mark(self, mask: Array, left: int = 0, top: int = 0) -> None:
        """Set a boolean mask over the runs, with their corner at this place in it."""
        assert 0 <= top <= mask.shape[0] - self.shape[0] and 0 <= left <= mask.shape[1] - self.shape[1]
        _set(self.spans, left, top, mask.view(np.uint8))


@pixel_loop
def _encode(plane: PlaneOrMask, spans: IndexRows, values: Line) -> int:
    """Gives the number of runs, even if there was no room for them all."""
    count, width = 0, plane.shape[1]
    for y in range(plane.shape[0]):
        row, start = plane[y], 0
        current = row[0]
        for first in range(0, width, _STRETCH):
            changes = first + _STRETCH >= width
            if not changes:
                for x in range(_STRETCH):
                    changes |= row[np.uintp(first + x)] != current
            if changes:
                last = width + 1 if first + _STRETCH >= width else first + _STRETCH
                for x in range(first, last):
                    if x == width or row[np.uintp(x)] != current:
                        if current and count < len(values):
                            spans[count, 0], spans[count, 1], spans[count, 2], values[count] = y, start, x, current
                        count += current != 0
                        current, start = row[min(x, width - 1)], x
    return count


@pixel_loop
def _raise(spans: IndexRows, values: Line, canvas: PlaneWindow) -> None:
    for run in range(len(values)):
        y, value = np.uintp(spans[run, 0]), values[run]
        for x in range(np.uintp(spans[run, 1]), np.uintp(spans[run, 2])):
            if canvas[y, x] < value:
                canvas[y, x] = value


@pixel_loop
def _set(spans: IndexRows, left: int, top: int, mask: Mask) -> None:
    for run in range(len(spans)):
        y = np.uintp(top + spans[run, 0])
        for x in range(np.uintp(left + spans[run, 1]), np.uintp(left + spans[run, 2])):
            mask[y, x] = 1
