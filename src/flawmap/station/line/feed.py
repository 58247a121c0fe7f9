"""Read one camera for ever, and give each frame to the coil or coils that it belongs to."""

import logging
import math
import threading
import time
from collections import deque
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import NamedTuple, Protocol

from flawmap._arrays import Array
from flawmap.errors import FlawmapError
from flawmap.records.station import Camera
from flawmap.sources.cameras.messages import (
    TICK,
    Begin,
    Boundary,
    CameraError,
    End,
    Lost,
    Message,
    Remark,
    Rows,
    Source,
)
from flawmap.station.line.alarms import Alarms
from flawmap.station.line.backlog import BEHIND, Backlog
from flawmap.station.line.take import Take

_RECONNECT = 1.0  # Seconds between tries.
_LAST_FRAME, _LAST_FRAMES = 1.0, 3  # After a coil's end, a frame is waited for: so many seconds, or frame times.
_TOGETHER = 0.25  # Of a frame time: cameras on one trigger deliver a frame within this of each other.
_SMOOTHING = 0.2  # The weight of the latest interval in the frame time.
_log = logging.getLogger(__name__)


class Host(Protocol):
    """What a feed needs of its line."""

    alarms: Alarms
    feeds: list["Feed"]
    stopping: threading.Event

    def join(self, feed: "Feed", begin: Begin) -> Take: ...

    def keep_frame(self, take: Take, pixels: Array) -> None: ...


class Shot(NamedTuple):
    pixels: Array
    time: float


class Feed:
    """
    Attributes:
        last: The latest frame.
        interval: The usual seconds from one frame to the next, or 0 until that is known.
        trouble: Why the camera is absent, if it is.
    """

    def __init__(self, camera: Camera, source: Source, host: Host, room: int) -> None:
        self.camera, self.source, self.backlog, self._host = camera, source, Backlog(room), host
        self.last: Shot | None = None
        self._held: list[Shot | Lost] | None = None
        self._room = room
        self.interval, self.frames, self.lost_frames = 0.0, 0, 0
        self.trouble: str | None = None
        self.heard = time.monotonic()
        self._lock, self._thread = threading.RLock(), threading.Thread(target=self._read, name=camera.name, daemon=True)
        self._commanded, self._named = list[Take](), dict[str, Take]()
        self._switches, self._absent_from = deque[Take | None](), set[Take]()
        # Up to when its absence has been counted, and the frames lost before their height was known.
        self._counted, self._unsized = 0.0, dict[Take, list[Lost]]()

    def start(self) -> None:
        self._thread.start()

    def stop(self, why: str) -> None:
        """After the line has been told to stop. What is open cannot pass."""
        with self._lock:
            for take in [*self._commanded, *self._named.values(), *filter(None, self._switches)]:
                take.coil.remark(why, doubt=True)
                self._finish(take)
            self._commanded, self._named, self._switches = [], {}, deque()

    def join(self, seconds: float) -> None:
        """A process that ends while a driver is in its own code may crash."""
        self._thread.join(seconds)

    @property
    def just_delivered(self) -> bool:
        return bool(self.last and time.monotonic() - self.last.time < _TOGETHER * self.interval)

    def switch_time(self) -> float:
        """Now, or just before a frame that other cameras may not have delivered yet."""
        return self.last.time - _TOGETHER * self.interval if self.last and self.just_delivered else time.monotonic()

    @contextmanager
    def holding(self) -> Iterator[None]:
        """Keep what comes while a coil is being opened, which takes a moment, for `switch` to give it."""
        with self._lock:
            self._held = [self.last] if self.last else []
        try:
            yield
        finally:
            with self._lock:
                self._held = None

    def switch(self, beginning: Take | None, at: float) -> None:
        """While `holding`: end the coil that a command started, if any, and begin another, if any."""
        if not self.source.live:
            self._switches.append(beginning)
            self.source.mark(starting=beginning is not None)
            return
        with self._lock:
            late = [one for one in self._held or () if isinstance(one, Lost) or one.time > at]
            for take in [take for take in self._commanded if take.ends == math.inf]:
                take.ends = at
                self._pay(take, sum(len(one.pixels) for one in late if isinstance(one, Shot)))
            if not beginning:
                return
            self._commanded.append(beginning)
            self.heard = self._counted = time.monotonic()
            for one in late:
                if isinstance(one, Lost):
                    self._lose(beginning, one)
                else:
                    self._hand_on(beginning, one.pixels)

    def _hold(self, one: Shot | Lost) -> None:
        if self._held is not None and self.source.live:
            full = isinstance(one, Shot) and len(self._held) * one.pixels.nbytes > self._room
            self._held.append(Lost(1, BEHIND) if full else one)

    def _read(self) -> None:
        while not self._host.stopping.is_set():
            try:
                with closing(self.source.messages()) as messages:
                    for message in messages:
                        with self._lock:
                            if self._host.stopping.is_set():
                                return
                            self._receive(message)
            except Exception as error:  # A driver may raise anything, and the camera is tried again regardless.
                if not (self.trouble or isinstance(error, CameraError | FlawmapError | OSError)):
                    _log.exception("camera %s failed", self.camera.name)
                with self._lock:
                    self._fail(error)
            for _ in range(round(_RECONNECT / TICK)):
                if not self._host.stopping.wait(TICK):
                    with self._lock:
                        self._tick()

    def _fail(self, error: Exception) -> None:
        self._set_trouble(f"absent: {error}")
        # Files wait while their folder is away. Any other failure may have cost a frame.
        if not (self.source.live or isinstance(error, CameraError)):
            for take in [*self._commanded, *self._named.values()]:
                take.coil.remark(f"camera {self.camera.name} failed: {error}", doubt=True)

    def _set_trouble(self, trouble: str | None) -> None:
        if trouble and not self.trouble:
            self._counted = self.heard
        self.trouble = trouble
        self._host.alarms.set(f"camera {self.camera.name}", trouble)

    def _receive(self, message: Message) -> None:
        match message:
            case Rows(pixels, coil):
                self._frame(pixels, self._takes(coil))
            case Lost(frames, _, coil):
                self.lost_frames += frames
                self._hold(message)
                for take in self._takes(coil):
                    self._lose(take, message)
            case Remark(text, coil, doubt):
                for take in self._takes(coil):
                    take.coil.remark(text, doubt=doubt)
            case Begin(coil):
                if coil in self._named:  # Its source failed before the end, which `_fail` has noted.
                    self._finish(self._named.pop(coil))
                self._named[coil] = self._host.join(self, message)
            case End(coil):
                self._finish(self._named.pop(coil))
            case Boundary():
                for take in self._commanded:
                    # File names show a frame that is missing only once a later one has come.
                    if self.trouble and self.camera.folder and not self.camera.whole_frames:
                        take.coil.remark(f"it ended while camera {self.camera.name} was {self.trouble}", doubt=True)
                    self._finish(take)
                self._commanded, self.heard = list(filter(None, [self._switches.popleft()])), time.monotonic()
            case None:
                self._tick(connected=True)

    def _takes(self, coil: str | None) -> list[Take]:
        return list(self._commanded) if coil is None else [self._named[coil]]

    def _frame(self, pixels: Array, takes: list[Take]) -> None:
        now = time.monotonic()
        if self.trouble:
            self._count_absence(len(pixels), ended=True)
            self._set_trouble(None)
        elif self.last and now - self.last.time < self.camera.silence:
            self.interval += (now - self.last.time - self.interval) * (_SMOOTHING if self.interval else 1)
        self.last, self.heard, self.frames = Shot(pixels, now), now, self.frames + 1
        self._hold(self.last)
        for take in takes:
            self._hand_on(take, pixels)
            self._pay(take, len(pixels) * (now > take.ends))
        if not self.source.live:
            stray = None if takes else "frames came while no coil was open, and were not inspected"
            self._host.alarms.set(f"frames of {self.camera.name}", stray)

    def _new_rows(self, take: Take, height: int) -> int:
        return max(1, height - take.coil.recipe.frame_overlap)

    def _hand_on(self, take: Take, pixels: Array) -> None:
        for lost in self._unsized.pop(take, ()):
            self._lose(take, lost)
        self._host.keep_frame(take, pixels)
        rows = pixels[-self._new_rows(take, len(pixels)) :] if take.sent else pixels
        self.backlog.add(take, rows, wait=not self.source.live)
        take.sent, take.frames = take.sent + len(rows), take.frames + 1

    def _lose(self, take: Take, lost: Lost) -> None:
        if self.last:
            self._skip(take, lost.frames * self._new_rows(take, len(self.last.pixels)), lost.why)
        else:
            waiting = self._unsized.setdefault(take, [])
            waiting[:] = [lost._replace(frames=lost.frames + sum(one.frames for one in waiting))]

    def _skip(self, take: Take, rows: int, why: str) -> None:
        self.backlog.add_lost(take, rows, why)
        take.sent += rows

    def _pay(self, take: Take, rows: int) -> None:
        """The frame that was being taken when a coil ended has its last rows. Cameras may differ by one at each end."""
        take.owed -= rows
        if take.owed <= 0:
            self._commanded.remove(take)
            self._finish(take, slack=2 * rows)

    def _finish(self, take: Take, slack: int = 0) -> None:
        for lost in self._unsized.pop(take, ()):
            take.coil.remark(lost.why, doubt=True)
        self.backlog.add_end(take, slack)

    def _tick(self, *, connected: bool = False) -> None:
        now, live = time.monotonic(), self.source.live
        silent = bool(self._commanded) and now - self.heard > self.camera.silence
        if connected and silent:
            self._set_trouble(f"absent: no frame for {self.camera.silence:g} seconds")
        elif connected and self.trouble and not (live and self._commanded):
            self._set_trouble(None)
        if not live:
            return
        if self.trouble:
            self._count_absence(len(self.last.pixels) if self.last else 0, ended=False)
        for take in list(self._commanded):
            if now > max(take.ends, self.heard) + max(_LAST_FRAME, _LAST_FRAMES * self.interval):
                self._commanded.remove(take)
                if not (self.camera.whole_frames or self.trouble):
                    self._lose(take, Lost(1, "missing: no frame followed the end, so the tail may not have been seen"))
                self._finish(take)

    def _count_absence(self, height: int, *, ended: bool) -> None:
        """Its length is what another camera has seen meanwhile, or else what would have passed at the last speed."""
        if not self.source.live:
            return
        now, why = time.monotonic(), self.trouble or ""
        frames = int((now - self._counted) / self.interval) if self.interval else 0
        for take in self._commanded:
            peers = [
                take.coil.sent[feed.camera.name] - height * feed.just_delivered
                for feed in self._host.feeds
                if feed is not self and not feed.trouble and feed.camera.name in take.coil.sent
            ]
            estimate = frames * self._new_rows(take, height) * (self._counted < take.ends)
            rows = max(peers) - take.sent if peers else estimate
            # However short it was, the coil has a gap.
            if (rows := max(rows, int(take not in self._absent_from))) > 0:
                self._skip(take, rows, why)
        self._counted += frames * self.interval
        self._absent_from = set() if ended else set(self._commanded)
