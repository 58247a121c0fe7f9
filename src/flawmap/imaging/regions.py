"""Measure the connected regions of a mask."""

from collections.abc import Iterable

import numpy as np

from flawmap._arrays import Array
from flawmap._jit import IndexRows, Indices, Line, PlaneWindow, Sums, pixel_loop
from flawmap.imaging.outlines import Outlines
from flawmap.imaging.run_lengths import RunLengths

_LOWEST = np.finfo(np.float32).min


class Regions:
    """The 8-connected regions of a mask, or of runs, numbered from 0 in reading order.

    Attributes:
        owners: The region of each run.
        boxes: Each region's `x0, y0, x1, y1`, end excluded.
    """

    def __init__(self, marked: Array | RunLengths) -> None:
        self.runs = marked if isinstance(marked, RunLengths) else RunLengths.of(marked)
        self.shape, self.owners = self.runs.shape, np.empty(len(self.runs.spans), np.intp)
        sizes = np.empty((len(self.owners), 5), np.intp)
        self.count = _label(self.runs.spans, self.owners, sizes)
        self.boxes, self.areas = sizes[: self.count, :4], sizes[: self.count, 4]

    def only(self, chosen: Array) -> "Regions":
        """The regions for which `chosen` is true, in the same order."""
        return Regions(self.runs_of(chosen))

    def select(self, chosen: Array) -> Array:
        """The mask of the regions for which `chosen` is true."""
        return self.runs_of(chosen).mask()

    def with_values(self, values: Array) -> RunLengths:
        """The plane that has one value over each region, and 0 elsewhere."""
        return self.runs._replace(values=values.astype(np.float32).take(self.owners))

    def paint(self, values: Array, canvas: Array) -> None:
        """Raise a float32 canvas to each region's value, over the region's pixels."""
        self.with_values(values).paint(canvas)

    def peaks(self) -> Array:
        """The highest value among each region's runs."""
        np.maximum.at(found := np.full(self.count, -np.inf, np.float32), self.owners, self.runs.values)
        return found

    def floors(self) -> Array:
        """The lowest value among each region's runs."""
        np.minimum.at(found := np.full(self.count, np.inf, np.float32), self.owners, self.runs.values)
        return found

    def means(self, values: Array, block: int = 1) -> Array:
        """Each region's mean of an array that has one value for each `block` x `block` pixels, a power of 2."""
        return self._gather(values, block)[0] / self.areas

    def maxima(self, values: Array, block: int = 1) -> Array:
        return self._gather(values, block)[1].astype(values.dtype, copy=False)

    def means_in_bands(self, bands: Iterable[tuple[int, Array]]) -> Array:
        """The means of a plane that comes as bands of rows, each with the number of its first."""
        sums, peaks = np.zeros(self.count), np.zeros(self.count, np.float32)
        for top, values in bands:
            assert values.shape[1] >= self.shape[1]
            listed = self.runs.in_rows(top, top + len(values))
            _accumulate(self.runs.spans[listed], self.owners[listed], values, top, 0, sums, peaks)
        return sums / self.areas

    def at(self, points: Array) -> Array:
        """The region that holds each pixel (N x 2, x then y), or -1."""
        if not self.count:
            return np.full(len(points), -1)
        (rows, starts, stops), (x, y), width = self.runs.spans.T, points.T, self.shape[1]
        run = np.maximum((rows * width + starts).searchsorted(y * width + x, "right") - 1, 0)
        return np.where((rows[run] == y) & (starts[run] <= x) & (x < stops[run]), self.owners[run], -1)

    def patches(self) -> list[Array]:
        """Each region's own pixels, as a mask that fills its box."""
        (left, top), (widths, heights) = self.boxes[:, :2].T, (self.boxes[:, 2:] - self.boxes[:, :2]).T
        # All are drawn at once, end to end in one row.
        ends = np.cumsum(widths * heights)
        shifts = (ends - widths * (heights + top) - left)[self.owners] + self.runs.spans[:, 0] * widths[self.owners]
        spans = self.runs.spans + shifts[:, None]
        spans[:, 0] = 0
        row = RunLengths((1, ends[-1] if self.count else 0), spans, self.runs.values).mask()
        sizes = zip(ends.tolist(), heights.tolist(), widths.tolist(), strict=True)
        return [row[0, end - height * width : end].reshape(height, width) for end, height, width in sizes]

    def pixel_shares(self) -> Array:
        """For each marked pixel in row order, the share of its region that it is."""
        return np.repeat(1 / self.areas[self.owners], self.runs.spans[:, 2] - self.runs.spans[:, 1])

    def centroids(self) -> Array:
        rows, starts, stops = self.runs.spans.T
        moments = (along * (stops - starts) for along in ((starts + stops - 1) / 2, rows))
        return np.column_stack([np.bincount(self.owners, moment, self.count) / self.areas for moment in moments])

    def outlines(self, numbers: Array) -> Outlines:
        """The outer boundary of each of these regions."""
        return Outlines.traced(self.runs.spans, np.maximum.accumulate(self.owners).searchsorted(numbers))

    def runs_of(self, chosen: Array) -> RunLengths:
        return self.runs.take(chosen.take(self.owners).nonzero()[0])

    def _gather(self, values: Array, block: int) -> tuple[Array, Array]:
        # Compiled loops check no bounds.
        assert values.shape[0] * block >= self.shape[0] and values.shape[1] * block >= self.shape[1]
        sums, peaks = np.zeros(self.count), np.full(self.count, _LOWEST)
        values = values if values.dtype == np.float32 and values.flags.writeable else values.astype(np.float32)
        _accumulate(self.runs.spans, self.owners, values, 0, block.bit_length() - 1, sums, peaks)
        return sums, peaks


@pixel_loop
def _label(spans: IndexRows, owners: Indices, sizes: IndexRows) -> int:
    """Gives the number of regions, whose boxes and areas are left in `sizes`."""
    # First each run points to an earlier one that it touches, or to itself.
    above = 0
    for run in range(len(owners)):
        y, start, stop = spans[run, 0], spans[run, 1], spans[run, 2]
        while spans[above, 0] < y - 1 or (spans[above, 0] < y and spans[above, 2] < start):
            above += 1
        root = run - 1 if run and spans[run - 1, 0] == y and spans[run - 1, 2] == start else run
        owners[run], other = root, above
        while owners[root] != root:
            root = owners[root]
        while spans[other, 0] < y and spans[other, 1] <= stop:
            found = other
            while owners[found] != found:
                owners[found] = owners[owners[found]]
                found = owners[found]
            owners[max(root, found)] = root = min(root, found)
            other += 1
        owners[run] = root
    count = 0
    for run in range(len(owners)):
        y, start, stop = spans[run, 0], spans[run, 1], spans[run, 2]
        if owners[run] == run:
            own, count = count, count + 1
            sizes[own, 0], sizes[own, 1], sizes[own, 2], sizes[own, 4] = start, y, stop, 0
        else:
            own = owners[owners[run]]
        owners[run], sizes[own, 3] = own, y + 1
        sizes[own, 0], sizes[own, 2] = min(sizes[own, 0], start), max(sizes[own, 2], stop)
        sizes[own, 4] += stop - start
    return count


@pixel_loop
def _accumulate(
    spans: IndexRows, owners: Indices, values: PlaneWindow, top: int, shift: int, sums: Sums, peaks: Line
) -> None:
    """`values` begins at row `top`, and has one for each square of `2**shift` pixels a side."""
    for run in range(len(owners)):
        y, start, end, own = np.uintp((spans[run, 0] - top) >> shift), spans[run, 1], spans[run, 2] - 1, owners[run]
        first, last = start >> shift, end >> shift
        total, peak = 0.0, peaks[own]
        for x in range(np.uintp(first), np.uintp(last + 1)):
            total += values[y, x]
            peak = values[y, x] if values[y, x] > peak else peak
        # A run may cover only part of its first square and of its last.
        before, after = start - (first << shift), ((last + 1) << shift) - 1 - end
        sums[own] += total * (1 << shift) - values[y, first] * before - values[y, last] * after
        peaks[own] = peak
