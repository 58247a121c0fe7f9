"""Read and write videos a frame at a time."""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path

import cv2
import numpy as np

from flawmap._arrays import Array
from flawmap.decoding.images import encode_image
from flawmap.errors import FlawmapError

VIDEO_SUFFIXES = frozenset({".avi", ".mp4", ".m4v", ".mov", ".mkv", ".mpg", ".mpeg", ".webm", ".wmv"})


class Video:
    """A video file.

    Attributes:
        length: The number of frames that its header gives, which is an estimate.
        rate: Frames a second.
    """

    def __init__(self, path: Path) -> None:
        self._path = path
        with self._opened() as capture:
            self.length = max(0, int(capture.get(cv2.CAP_PROP_FRAME_COUNT)))
            self.rate = max(capture.get(cv2.CAP_PROP_FPS), 0) or 25.0

    def frames(self, wanted: range) -> Iterator[tuple[int, Array]]:
        """The RGB frames with these numbers, as far as there are any."""
        with self._opened() as capture:
            for number in count():
                if number >= wanted.stop:
                    return
                if not capture.grab():
                    break
                if number in wanted:
                    yield number, cv2.cvtColor(capture.retrieve()[1], cv2.COLOR_BGR2RGB)
        if number < 2:
            raise FlawmapError(f"{self._path}: cannot be decoded as a video of two or more frames")
        # Only a clear shortfall means a cut file.
        if number < 0.9 * self.length - 2:
            raise FlawmapError(f"{self._path}: cut short: only {number} of its {self.length} frames can be decoded")

    @contextmanager
    def _opened(self) -> Iterator[cv2.VideoCapture]:
        capture = cv2.VideoCapture(str(self._path.absolute()), cv2.CAP_FFMPEG)
        try:
            yield capture
        finally:
            capture.release()


class VideoFile:
    """Motion JPEG in AVI, which every player shows."""

    def __init__(self, path: Path, rate: float) -> None:
        self._path, self._rate, self._writer = path, rate, cv2.VideoWriter()

    def write(self, frame: Array) -> None:
        if not self._writer.isOpened():
            # FFmpeg only packs the frames: its own encoder is slower, and cuts odd sides.
            name, code = str(self._path.absolute()), cv2.VideoWriter.fourcc(*"MJPG")
            packing = [cv2.VIDEOWRITER_PROP_RAW_VIDEO, 1]
            if not self._writer.open(name, cv2.CAP_FFMPEG, code, self._rate, frame.shape[1::-1], packing):
                raise OSError(f"{self._path}: cannot be written")
            self._writer.set(cv2.VIDEOWRITER_PROP_KEY_FLAG, 1)
        self._writer.write(np.frombuffer(encode_image(frame, ".jpg"), np.uint8)[None])

    def close(self) -> None:
        self._writer.release()
