"""The streaming interface."""

import os
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from flawmap import detectors
from flawmap.errors import SettingError
from flawmap.imaging.picture import as_pixels
from flawmap.imaging.tiles import CONTEXT
from flawmap.inspection.framing import check_files
from flawmap.records.defect import Defect
from flawmap.records.recipe import Recipe, RecipeLike, resolve
from flawmap.strip.bands import Band, Gap
from flawmap.strip.joining import Joiner
from flawmap.strip.stream import BAND, BandStream


def strip_recipe(recipe: RecipeLike, **settings: Any) -> Recipe:
    chosen = resolve(recipe, **settings)
    if not detectors.for_recipe(chosen).absolute:
        raise SettingError(f"a strip needs the default method: {chosen.method} marks something in every image")
    check_files(chosen)
    return chosen


def thread_count(wanted: int | None) -> int:
    if wanted is not None and wanted < 1:
        raise SettingError(f"threads must be at least 1, not {wanted}")
    return wanted or min(os.cpu_count() or 1, 8)


def add_gaps(gaps: list[Gap], band: Band) -> None:
    for start, stop, why in band.gaps:
        if gaps and gaps[-1][1] == start and gaps[-1][2].partition(":")[0] == why.partition(":")[0]:
            start, _, why = gaps.pop()
        gaps.append((start, stop, why))


class LineScan:
    """Inspect a strip as its rows arrive. Blocks of any height give the same defects.

    Args:
        recipe: A `Recipe` or the path of one.
        threads: How many bands to inspect at once; by default one for each core, up to 8.
        **settings: As for `segment`. A region of interest limits only the columns. `thorough=True` lets a
            calibrated model judge every pixel, which is far slower.

    Attributes:
        latency: A defect is returned at the latest when this many rows have followed its last one.
        not_inspected: `(first row, row after the last, why)` for each stretch that could not be judged.
            An empty list of defects means a sound strip only where this is empty too.
    """

    def __init__(self, recipe: RecipeLike = None, *, threads: int | None = None, **settings: Any) -> None:
        self.recipe, threads = strip_recipe(recipe, **settings), thread_count(threads)
        self._executor = ThreadPoolExecutor(threads)
        self._stream, self._joiner = BandStream(self.recipe, self._executor, threads), Joiner(self.recipe)
        self._finished = False
        self.latency = (threads + 1) * BAND + CONTEXT
        self.not_inspected: list[Gap] = []

    @property
    def rows(self) -> int:
        """The length of the strip so far."""
        return self._stream.rows

    def push(self, rows: ArrayLike) -> list[Defect]:
        """Add rows, and get the defects that are now complete. Their y counts from the strip's first row."""
        if np.ndim(rows) >= 2 and not np.shape(rows)[0]:
            return []
        return self._defects(self._stream.push(as_pixels(rows)))

    def skip(self, rows: int, why: str = "missing") -> list[Defect]:
        """Count rows that the camera lost as not inspected, so that later positions stay right."""
        if rows < 0:
            raise SettingError(f"rows must be at least 0, not {rows}")
        return self._defects(self._stream.skip(rows, why))

    def finish(self) -> list[Defect]:
        """End the strip, and get the remaining defects."""
        defects = self._defects(self._stream.flush()) + [found.defect for found in self._joiner.finish()]
        self._finished = True
        self._executor.shutdown()
        return defects

    def _defects(self, bands: Iterable[Band]) -> list[Defect]:
        if self._finished:
            raise SettingError("this strip is finished: make a new LineScan for the next one")
        defects = []
        for band in bands:
            add_gaps(self.not_inspected, band)
            defects += [found.defect for found in self._joiner.add(band)]
        return defects
