"""The streaming interface."""

from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from flawmap import detectors
from flawmap._threads import usual_thread_count
from flawmap.errors import SettingError
from flawmap.imaging.picture import as_pixels
from flawmap.imaging.tiles import CONTEXT
from flawmap.inspection.area import check_files
from flawmap.records.defect import Defect
from flawmap.records.findings import Repeat
from flawmap.records.recipe import Recipe, RecipeLike, resolve
from flawmap.records.result import Verdict
from flawmap.strip.bands import Gap
from flawmap.strip.inspector import Inspected, Inspector
from flawmap.strip.stream import BAND
from flawmap.strip.tally import STOPPED, Judgement, Tally


def strip_recipe(recipe: RecipeLike, **settings: Any) -> Recipe:
    chosen = resolve(recipe, **settings)
    if not detectors.for_recipe(chosen).absolute:
        raise SettingError(f"a strip needs the default method: {chosen.method} marks something in every image")
    check_files(chosen)
    return chosen


def thread_count(wanted: int | None) -> int:
    if wanted is not None and wanted < 1:
        raise SettingError(f"threads must be at least 1, not {wanted}")
    return wanted or usual_thread_count()


class LineScan:
    """Inspect a strip as its rows arrive. Blocks of any height give the same defects.

    As a context manager it finishes the strip on leaving; after an error the strip cannot pass.

    Args:
        recipe: A `Recipe` or the path of one.
        threads: How many bands to inspect at once; by default one for each core, up to 8.
        **settings: As for `segment`. A region of interest limits only the columns. `thorough=True` lets a
            calibrated model judge every pixel, which is far slower.

    Attributes:
        latency: `push` returns a defect at the latest when this many rows have followed its last one.
    """

    def __init__(self, recipe: RecipeLike = None, *, threads: int | None = None, **settings: Any) -> None:
        self.recipe, threads = strip_recipe(recipe, **settings), thread_count(threads)
        detectors.for_recipe(self.recipe).get_ready()  # Now, as a camera cannot wait.
        self._executor, self._tally = ThreadPoolExecutor(threads), Tally(self.recipe)
        self._inspector = Inspector(self._tally, self._executor, threads)
        self._unclaimed: list[Defect] = []
        self._finished = False
        self._failure: str | None = None
        self.latency = (threads + 1) * BAND + CONTEXT

    @property
    def rows(self) -> int:
        """The length of the strip so far."""
        return self._inspector.stream.rows

    @property
    def not_inspected(self) -> list[Gap]:
        """`(first row, row after the last, why)` for each stretch that could not be judged."""
        return self._tally.gaps

    @property
    def verdict(self) -> Verdict:
        """On the rows inspected so far. It is final after `finish`."""
        return self._judgement().verdict

    @property
    def reason(self) -> str:
        """Why, in words."""
        return self._judgement().reason

    @property
    def repeats(self) -> list[Repeat]:
        """The marks that repeat at a steady pitch, so far."""
        return self._tally.repeats

    def push(self, rows: ArrayLike) -> list[Defect]:
        """Add rows, and get the defects that are now complete. Their y counts from the strip's first row."""
        if np.ndim(rows) >= 2 and not np.shape(rows)[0]:
            return self.poll()
        self._require_open()
        return self._claim(self._inspector.push(as_pixels(rows)))

    def skip(self, rows: int, why: str = "missing") -> list[Defect]:
        """Count rows that the camera lost as not inspected, so that later positions stay right."""
        if rows < 0:
            raise SettingError(f"rows must be at least 0, not {rows}")
        self._require_open()
        return self._claim(self._inspector.skip(rows, why))

    def poll(self) -> list[Defect]:
        """Get the defects that have become ready since the last call. It never waits."""
        return self._claim(self._inspector.poll())

    def finish(self) -> list[Defect]:
        """End the strip, and get the remaining defects."""
        try:
            return self._claim(() if self._finished else self._inspector.finish())
        finally:
            self._close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        if not kind:
            self._unclaimed = self.finish()
        elif not self._finished:
            self._failure = STOPPED
            self._close()

    def _close(self) -> None:
        self._finished = True
        self._inspector.stream.abandon()
        self._executor.shutdown()

    def _require_open(self) -> None:
        if self._finished:
            raise SettingError("this strip is finished: make a new LineScan for the next one")

    def _claim(self, events: Iterable[Inspected]) -> list[Defect]:
        try:
            for event in events:
                self._unclaimed += event.defects
        except BaseException:
            # Rows may have been lost on the way.
            self._failure = "unfinished: an error interrupted the inspection"
            raise
        claimed, self._unclaimed = self._unclaimed, []
        return claimed

    def _judgement(self) -> Judgement:
        return self._tally.judge(self._failure, self._inspector.joiner.unfinished())
