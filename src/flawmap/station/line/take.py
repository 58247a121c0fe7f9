"""One camera's part of one coil."""

import logging
import math
import time
from collections.abc import Callable, Iterable
from concurrent.futures import Executor

from flawmap._arrays import Array
from flawmap.errors import ImageError
from flawmap.imaging.picture import as_pixels
from flawmap.records.station import Camera
from flawmap.station.line.coil import OpenCoil
from flawmap.strip.inspector import Inspected, Inspector

_GROWING = 0.5  # Seconds between looks at the defects that have no end yet.
_log = logging.getLogger(__name__)


class Take:
    """Its methods are for the thread that inspects. `lost` is told why, whenever rows are not inspected.

    The thread that reads the camera keeps `sent`, and these:

    Attributes:
        frames: How many it has handed on.
        owed: After the end, the rows that the camera has still to give.
        ends: The time after which a frame counts towards those.
    """

    def __init__(
        self, coil: OpenCoil, camera: Camera, executor: Executor, depth: int, lost: Callable[[str], None]
    ) -> None:
        self.coil, self.view, self._lost = coil, coil.assembly.views[camera.name], lost
        self._inspector: Inspector | None = Inspector(self.view.tally, executor, depth)
        self.frames = 0
        self.owed, self.ends = camera.lag + 1, math.inf
        self._rows, self._next_look = 0, 0.0
        self.sent = 0

    @property
    def sent(self) -> int:
        """The rows that have been handed on, lost ones too."""
        return self.coil.sent[self.view.camera.name]

    @sent.setter
    def sent(self, rows: int) -> None:
        self.coil.sent[self.view.camera.name] = rows

    def push(self, pixels: Array) -> None:
        self.view.width = self.view.width or pixels.shape[1]
        self.coil.count_frame()
        try:
            self._advance(len(pixels), lambda inspector: inspector.push(as_pixels(pixels)))
        except ImageError as error:
            self._rows -= len(pixels)
            self.skip(len(pixels), f"unreadable: {error.cause}")

    def skip(self, rows: int, why: str) -> None:
        self._advance(rows, lambda inspector: inspector.skip(rows, why))

    def poll(self) -> None:
        self._advance(0, Inspector.poll)

    def finish(self, slack: int) -> None:
        self._advance(0, Inspector.finish)
        self._inspector = None
        self.coil.end(self.view, slack)

    def _advance(self, rows: int, step: Callable[[Inspector], Iterable[Inspected]]) -> None:
        self._rows += rows
        inspector = self._inspector
        try:
            for event in step(inspector) if inspector else ():
                assert inspector
                self._report(inspector, event)
        except Exception as error:
            if inspector and isinstance(error, ImageError) and inspector.stream.rows == self._rows - rows < self._rows:
                raise
            # The line must go on, and the rest of this coil cannot pass.
            _log.exception("the inspection of %s failed", self.coil.name)
            self._inspector = inspector = None
            self.coil.remark(why := f"the inspection failed: {type(error).__name__}: {error}", doubt=True)
            self._lost(why)
        if not inspector and (done := self.view.reached + self.view.camera.lag) < self._rows:
            self.coil.add(self.view, self._rows, [(done, self._rows, "failed: the inspection had stopped")], (), ())

    def _report(self, inspector: Inspector, event: Inspected) -> None:
        gaps, joiner = event.band.gaps if event.band else [], inspector.joiner
        growing = joiner.growing_boxes() if self.coil.assembly.has_neighbours(self.view) else ()
        self.coil.add(self.view, self.view.tally.rows, gaps, event.defects, growing)
        if not joiner.busy or time.monotonic() >= self._next_look:
            self._next_look = time.monotonic() + _GROWING * joiner.busy
            self.coil.note_growing(self.view, joiner.unfinished())
        for _, _, why in gaps[:1]:
            self._lost(why)
