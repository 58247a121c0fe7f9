"""Read and write short videos."""

from collections.abc import Callable
from pathlib import Path

import cv2
import numpy as np

from flawmap._arrays import Array
from flawmap.errors import FlawmapError

VIDEO_SUFFIXES = frozenset({".avi", ".mp4", ".m4v", ".mov", ".mkv", ".mpg", ".mpeg", ".webm", ".wmv"})


def read_video(path: Path, admit: Callable[[int], None]) -> tuple[Array, float]:
    """RGB frames and their rate. `admit` is told the number of values, and raises if it is too many."""
    capture = cv2.VideoCapture(str(path.absolute()), cv2.CAP_FFMPEG)
    try:
        sizes = (cv2.CAP_PROP_FRAME_COUNT, cv2.CAP_PROP_FRAME_HEIGHT, cv2.CAP_PROP_FRAME_WIDTH)
        count, height, width = (max(0, int(capture.get(size))) for size in sizes)
        admit(count * height * width * 3)
        frames = []
        while (read := capture.read())[0]:
            frames.append(read[1][..., ::-1])
            admit(len(frames) * read[1].size)
        if len(frames) < 2:
            raise FlawmapError(f"{path}: cannot be decoded as a video of two or more frames")
        # The count in a header is an estimate, so only a clear shortfall means a cut file.
        if len(frames) < 0.9 * count - 2:
            raise FlawmapError(f"{path}: cut short: only {len(frames)} of its {count} frames can be decoded")
        return np.array(frames), capture.get(cv2.CAP_PROP_FPS) or 25.0
    finally:
        capture.release()


def write_video(path: Path, frames: Array, rate: float) -> None:
    """Motion JPEG in AVI, which every OpenCV build writes and every player shows."""
    size = frames.shape[2:0:-1]
    writer = cv2.VideoWriter(str(path.absolute()), cv2.CAP_OPENCV_MJPEG, cv2.VideoWriter.fourcc(*"MJPG"), rate, size)
    if not writer.isOpened():
        raise OSError(f"{path}: cannot be written")
    for frame in frames:
        writer.write(cv2.cvtColor(frame, cv2.COLOR_RGB2BGR if frame.ndim == 3 else cv2.COLOR_GRAY2BGR))
    writer.release()
