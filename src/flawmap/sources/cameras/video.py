"""A video file or stream, whose frames follow one another along the strip."""

import time
from collections import deque
from collections.abc import Generator, Iterator
from contextlib import contextmanager
from pathlib import Path
from statistics import median_low

import cv2

from flawmap._arrays import Array
from flawmap.sources.cameras.messages import (
    TICK,
    Begin,
    CameraError,
    End,
    Lost,
    Memory,
    Message,
    Player,
    Remark,
    Rows,
    Source,
)
from flawmap.sources.frames import Stamp

_PATIENCE = 3000  # Milliseconds for a stream to open, or to give a frame.
_FASTEST, _STEPS = 1000, 15  # Frames a second that are believed; frame times from which the rate is told otherwise.
_SETTLED = 1.0  # Seconds for which a file must not change.


@contextmanager
def _opened(address: str) -> Iterator[cv2.VideoCapture]:
    limits = [cv2.CAP_PROP_OPEN_TIMEOUT_MSEC, _PATIENCE, cv2.CAP_PROP_READ_TIMEOUT_MSEC, _PATIENCE]
    capture = cv2.VideoCapture(address, cv2.CAP_FFMPEG, limits)
    try:
        yield capture
    finally:
        capture.release()


def _frames(capture: cv2.VideoCapture, coil: str | None) -> Iterator[Rows | Lost]:
    """A frame that is lost leaves a gap in the times of the others."""
    rate, last, steps = capture.get(cv2.CAP_PROP_FPS), None, deque[float](maxlen=_STEPS)
    while (read := capture.read())[0]:
        now = capture.get(cv2.CAP_PROP_POS_MSEC) / 1000
        if last is not None and now > last:
            steps.append(now - last)
            # A stream's header may give its clock's rate in place of its frames'.
            usual = 1 / rate if 0 < rate <= _FASTEST else median_low(steps)
            if (missing := round(steps[-1] / usual) - 1) > 0:
                yield Lost(missing, f"missing: {missing} frame(s) of the video", coil)
        last = now
        yield Rows(_rgb(read[1]), coil)


def _rgb(pixels: Array) -> Array:
    """OpenCV gives grey video as three equal channels."""
    blue, green, red = cv2.split(pixels)
    grey = not (cv2.norm(blue, green, cv2.NORM_INF) or cv2.norm(red, green, cv2.NORM_INF))
    return green if grey else cv2.merge([red, green, blue])


class Stream(Source):
    def __init__(self, address: str) -> None:
        self._address = address

    def messages(self) -> Generator[Message]:
        # No message gives the address, which may hold a password.
        with _opened(self._address) as capture:
            if not capture.isOpened():
                raise CameraError("its stream cannot be opened")
            yield from _frames(capture, None)
        raise CameraError("its stream has stopped")


class VideoFile(Player):
    """Each version of the file is one coil, with this `name`."""

    def __init__(self, path: Path, name: str, memory: Memory) -> None:
        super().__init__()
        self._path, self._name, self._memory = path, name, memory
        self._seen: tuple[Stamp | None, float] = None, 0.0

    def unasked(self) -> Iterator[Message]:
        if (stamp := Stamp.of(self._path)) is None:
            raise CameraError(f"{self._path}: no such file")
        self._seen = self._seen if stamp == self._seen[0] else (stamp, time.monotonic())
        if time.monotonic() - self._seen[1] < _SETTLED or self._memory.get(self._path) == repr(stamp[:2]):
            time.sleep(TICK)
            yield None
            return
        yield Begin(self._name)
        self._memory.put(self._path, repr(stamp[:2]))
        yield from self.play(self._name)
        yield End(self._name)

    def play(self, coil: str | None) -> Iterator[Message]:
        count, stamp = 0, Stamp.of(self._path)
        with _opened(str(self._path)) as capture:
            stated = int(capture.get(cv2.CAP_PROP_FRAME_COUNT))
            for message in _frames(capture, coil):
                count += message.frames if isinstance(message, Lost) else 1
                yield message
        if not count:
            yield Remark(f"{self._path.name} cannot be decoded as a video", coil)
        elif count < stated:
            yield Lost(stated - count, f"unreadable: {self._path.name} is cut short", coil)
        if stamp != Stamp.of(self._path):
            yield Remark(f"{self._path.name} changed while it was read", coil)
