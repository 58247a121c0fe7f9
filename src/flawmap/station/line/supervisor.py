"""The line: its cameras, its open coils, and the commands that start and end them."""

import logging
import os
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from functools import lru_cache, partial

import numpy as np

from flawmap._arrays import Array
from flawmap._threads import usual_thread_count
from flawmap.errors import FlawmapError, ImageError
from flawmap.inspection.segmentation import segment
from flawmap.records.recipe import Recipe
from flawmap.records.station import Description
from flawmap.sources.cameras.messages import Begin, Source
from flawmap.station.archive import coils, frames, products
from flawmap.station.archive.database import Archive, NotFoundError
from flawmap.station.line.alarms import Alarms
from flawmap.station.line.coil import OpenCoil
from flawmap.station.line.feed import Feed
from flawmap.station.line.recorder import Recorder
from flawmap.station.line.take import Take
from flawmap.strip.scanner import strip_recipe
from flawmap.synthetic import Surface

ROOM = 128 << 20  # Bytes of frames that may wait, for all cameras: two seconds of a fast line.
_REVIEW = 0.2  # Seconds.
_KEPT_FRAMES = 2, 200  # The first and last frame of a coil that may be kept. Those between lie ever further apart.
_FAULT_PAUSE = 5.0  # Seconds between one camera's events about length not inspected.
_READY = 4  # Products whose models are loaded at the start: as many as the detector keeps.
_MOST_CLOSING = 16  # Coils that have been ended and are not yet stored.
_STOPPED = "unfinished: the station was stopped while it was open"
_log = logging.getLogger(__name__)


class Line:
    """
    Attributes:
        open: The coils that are not yet closed and stored, by id.
        commanded: The one that a command started, until it is ended.
        last_closed: Since the station started.
        load: The share of the machine's processors that the station has used in about the last second.
    """

    def __init__(self, described: Description, archive: Archive, sources: Mapping[str, Source], product: str) -> None:
        self._described, self._archive, self.default_product = described, archive, product
        self.recorder = Recorder(archive)
        self.alarms, self.stopping = Alarms(self.recorder), threading.Event()
        self._threads = usual_thread_count()
        self._executor, self._keeper = ThreadPoolExecutor(self._threads, "band"), ThreadPoolExecutor(1, "frames")
        self.feeds = [Feed(one, sources[one.name], self, ROOM // len(described.cameras)) for one in described.cameras]
        self.load = 0.0
        self.open: dict[int, OpenCoil] = {}
        self.commanded: OpenCoil | None = None
        self.last_closed: OpenCoil | None = None
        self.on_close: Callable[[OpenCoil], None] = lambda coil: None
        self._commanding, self._joining, self._keeping = threading.Lock(), threading.Lock(), threading.Semaphore(4)
        self._kept = set(np.geomspace(*_KEPT_FRAMES, described.storage.keep_frames).round().astype(int).tolist())
        self._last_fault: dict[str, float] = {}
        self.recipe = lru_cache(maxsize=2 * _READY)(self._ready_recipe)

    def run(self) -> None:
        coils.close_interrupted(self._archive)
        for product in products.listed(self._archive)[:_READY]:
            if product.active:
                self.recipe(product.active)
        for feed in self.feeds:
            feed.start()
        threading.Thread(target=self._review, name="review", daemon=True).start()

    def stop(self, seconds: float) -> None:
        """A coil that is not stored by then is closed at the next start."""
        self.stopping.set()
        deadline = time.monotonic() + seconds
        with self._commanding:
            for feed in self.feeds:
                threading.Thread(target=feed.stop, args=(_STOPPED,), daemon=True).start()
        for coil in list(self.open.values()):
            self._end_absent(coil, everywhere=True)
            coil.closed.wait(max(0.0, deadline - time.monotonic()))
        for feed in self.feeds:
            feed.join(max(0.0, deadline - time.monotonic()))
        self.recorder.drain(max(0.0, deadline - time.monotonic()))
        for executor in (self._executor, self._keeper):
            executor.shutdown(cancel_futures=True)

    def _ready_recipe(self, version: int) -> Recipe:
        """Checked, and with its model loaded: that takes seconds, which a camera cannot wait."""
        self._described.require_fit(recipe := strip_recipe(products.recipe_of(self._archive, version)))
        with suppress(ImageError):
            segment(Surface().pit((99, 99), 8, -60).pixels(), recipe=recipe)
        return recipe

    def start_coil(self, coil_id: str, product: str | None) -> OpenCoil:
        """It ends the one before. To start the coil that is open changes nothing, so a command may be repeated."""
        with self._commanding:
            if not self.feeds or self.stopping.is_set():
                raise FlawmapError("this station has no cameras" if not self.feeds else "the station is stopping")
            if (coil := self.commanded) and coil.name == coil_id and product in (None, coil.product):
                return coil
            if len(self.open) > _MOST_CLOSING:
                raise FlawmapError(f"{len(self.open)} earlier coils are still being closed: try again shortly")
            with self._switching() as at:
                self.commanded = coil = self._open(coil_id, product or self.default_product)
                for feed in self.feeds:
                    feed.switch(self._take(coil, feed), at)
            return coil

    def end_coil(self, coil_id: str | None) -> OpenCoil:
        """It is `closed` once its last rows have been inspected and stored."""
        with self._commanding:
            if not (coil := self.commanded) or coil_id not in (None, coil.name):
                raise FlawmapError(
                    f"the open coil is {coil.name}" if coil else "no coil that a command started is open"
                )
            with self._switching() as at:
                self.commanded = None
                for feed in self.feeds:
                    feed.switch(None, at)
            return coil

    @contextmanager
    def _switching(self) -> Iterator[float]:
        """Gives the moment at which all cameras change coils."""
        with ExitStack() as stack:
            for feed in self.feeds:
                stack.enter_context(feed.holding())
            yield min(feed.switch_time() for feed in self.feeds) if len(self.feeds) > 1 else time.monotonic()

    def join(self, feed: Feed, begin: Begin) -> Take:
        """For a coil that its cameras name themselves. Whichever comes first opens it."""
        with self._joining:
            for coil in list(self.open.values()):
                if coil.name == begin.coil and feed.camera.name not in coil.sent:
                    return self._take(coil, feed)
            try:
                coil = self._open(begin.coil, begin.product or self.default_product, begin.started)
            except NotFoundError as error:
                coil = self._open(begin.coil, self.default_product, begin.started)
                coil.remark(str(error), doubt=True)
            return self._take(coil, feed)

    def _open(self, coil_id: str, product: str, started: str | None = None) -> OpenCoil:
        recipe = self.recipe(version := products.active(self._archive, product))
        coil = OpenCoil(self._described, self._archive, self.recorder, coil_id, product, version, recipe, started)
        coil.on_close, self.open[coil.id] = self._closed, coil
        return coil

    def _closed(self, coil: OpenCoil) -> None:
        self.last_closed = coil
        del self.open[coil.id]
        self.on_close(coil)

    def _take(self, coil: OpenCoil, feed: Feed) -> Take:
        return Take(coil, feed.camera, self._executor, self._threads + 1, partial(self._lost, coil, feed))

    def _lost(self, coil: OpenCoil, feed: Feed, why: str) -> None:
        if (now := time.monotonic()) - self._last_fault.get(name := feed.camera.name, -_FAULT_PAUSE) >= _FAULT_PAUSE:
            self._last_fault[name] = now
            self.alarms.once(f"camera {name}", f"part of coil {coil.name} was not inspected: {why}")

    def keep_frame(self, take: Take, pixels: Array) -> None:
        """A few of each coil, unless the disk is filling or slow."""
        if take.frames in self._kept and "disk" not in self.alarms.active and self._keeping.acquire(blocking=False):
            place = take.coil.product, take.coil.id, take.view.camera.name, take.sent - take.view.camera.lag
            self._keeper.submit(frames.add, self._archive, pixels, *place).add_done_callback(
                lambda _: self._keeping.release()
            )

    def _review(self) -> None:
        clocks = time.process_time(), time.monotonic()
        while not self.stopping.wait(_REVIEW):
            (used, then), clocks = clocks, (time.process_time(), time.monotonic())
            self.load += ((clocks[0] - used) / (clocks[1] - then) / (os.cpu_count() or 1) - self.load) * _REVIEW
            for coil in list(self.open.values()):
                try:
                    coil.review()
                    self._end_absent(coil)
                except Exception:  # The final verdict does not depend on this.
                    _log.exception("coil %s could not be reviewed", coil.name)

    def _end_absent(self, coil: OpenCoil, *, everywhere: bool = False) -> None:
        """A camera that never began a coil is given up, once the others have ended it and it has nothing else to do."""
        with self._joining:
            others_done = all(coil.assembly.views[name].ended for name in coil.sent.copy()) and coil.sent
            for feed in (feed for feed in self.feeds if feed.camera.name not in coil.sent):
                busy = feed.source.files_waiting or feed.backlog.seconds_behind > 0
                overdue = time.monotonic() - coil.last_end > feed.camera.patience and (feed.source.live or not busy)
                if everywhere or (others_done and overdue):
                    feed.backlog.add_end(self._take(coil, feed), 0)
