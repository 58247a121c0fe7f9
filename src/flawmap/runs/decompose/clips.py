"""A video, a folder of images or a stacked array, as a series of frames."""

import sys
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, islice
from typing import Literal, NamedTuple

import cv2
import numpy as np

from flawmap._arrays import Array
from flawmap.decoding.images import read_image
from flawmap.decoding.video import Video
from flawmap.errors import FlawmapError, ImageError, SettingError
from flawmap.imaging.picture import as_pixels
from flawmap.limits import MATRIX_VALUES
from flawmap.runs.decompose.files import open_array
from flawmap.runs.decompose.request import Request
from flawmap.sources.frames import Job

_ALL = range(sys.maxsize)
_LOOK_AHEAD = 48
_CODEC_TINT = 3  # Levels of colour that a codec adds to a grey video.
_MAPPED_VALUES = 1_000_000


class Named(NamedTuple):
    """`slug` is for files, and `name` for messages."""

    slug: str
    name: str
    pixels: Array


@dataclass(frozen=True, eq=False)
class Clip:
    """Frames of one shape and type. `length` may be an estimate."""

    form: Literal["video", "images", "array"]
    frames: Iterator[Named]
    length: int
    rate: float = 0.0


def of_video(request: Request) -> Clip:
    video, wanted = Video(request.source), request.frames or _ALL
    frames = (Named(f"{number:06d}", f"frame {number}", pixels) for number, pixels in video.frames(wanted))
    length = len(range(video.length)[_as_slice(wanted)])
    return Clip(
        "video", _matched(request, frames, length, pictures=True, tint=_CODEC_TINT), length, video.rate / wanted.step
    )


def of_images(request: Request, jobs: list[Job]) -> Clip:
    jobs = jobs[_as_slice(request.frames or _ALL)]
    frames = (Named(job.slug, job.name, as_pixels(read_image(job.path, job.page))) for job in jobs)
    return Clip("images", _matched(request, frames, len(jobs), pictures=True), len(jobs))


def of_array(request: Request, array: Array) -> Clip:
    if array.dtype.kind not in "biufc" or not array.size:
        raise FlawmapError(f"{request.source}: it must hold numbers, but is {array.shape} of {array.dtype}")
    if request.size and (array.ndim != 3 or array.dtype.kind == "c"):
        raise SettingError("--size is for real pictures, and an array of them has three axes")
    numbers = range(len(array))[_as_slice(request.frames or _ALL)]
    kind = np.result_type(array.dtype, np.float32) if request.size else array.dtype

    def frames() -> Iterator[Named]:
        count = _MAPPED_VALUES // array[0].size + 1
        for start in range(0, len(numbers), count):
            # A map keeps in memory all that has been read through it, so each piece has its own.
            piece = np.array(open_array(request.source)[_as_slice(some := numbers[start : start + count])], kind)
            yield from (Named("", f"frame {number}", frame) for number, frame in zip(some, piece, strict=True))

    return Clip("array", _matched(request, frames(), len(numbers), pictures=False), len(numbers))


def _as_slice(numbers: range) -> slice:
    return slice(numbers.start, numbers.stop, numbers.step)


def _matched(
    request: Request, frames: Iterable[Named], length: int, *, pictures: bool, tint: int = 0
) -> Iterator[Named]:
    """Resized, and all grey or all in colour. Online, the first frames decide which."""
    frames, ahead, colour = (_resized(frame, request.size) for frame in frames), list[Named](), False
    for frame in islice(frames, _LOOK_AHEAD if request.online else None):
        if pictures and frame.pixels.ndim == 3 and np.ptp(frame.pixels.transpose(2, 0, 1).copy(), axis=0).max() <= tint:
            frame = frame._replace(pixels=frame.pixels[..., 1].copy())
        colour |= frame.pixels.ndim == 3
        ahead.append(frame)
        if not request.online:
            _admit(max(length, len(ahead)) * frame.pixels.size, request)
    if len(ahead) < 2:
        raise SettingError(f"{request.source}: two or more frames are needed, and there are {len(ahead)} to split")
    first, ahead = ahead[0], ahead[::-1]
    for frame in chain((ahead.pop() for _ in range(len(ahead))), frames):
        forms = [f"{own.pixels.shape[1::-1]} {own.pixels.dtype}" for own in (frame, first)]
        if forms[0] != forms[1]:
            raise FlawmapError(f"{frame.name} is {forms[0]}, but {first.name} is {forms[1]}: the images must match")
        if pictures and colour != (frame.pixels.ndim == 3):
            pixels = np.dstack([frame.pixels] * 3) if colour else cv2.cvtColor(frame.pixels, cv2.COLOR_RGB2GRAY)
            frame = frame._replace(pixels=pixels)
        yield frame


def _admit(values: int, request: Request) -> None:
    try:
        MATRIX_VALUES.admit(values, request.source)
    except ImageError as error:
        raise ImageError(f"{error}, or give --online, --frames or --size") from None


def _resized(frame: Named, size: tuple[int, ...] | None) -> Named:
    if size is None:
        return frame
    height, width = frame.pixels.shape[:2]
    size = size if len(size) == 2 else (size[0], max(1, round(height * size[0] / width)))
    if size[0] > width or size[1] > height:
        raise SettingError(f"--size is larger than {frame.name}, which is {width}x{height}")
    return frame._replace(pixels=cv2.resize(frame.pixels, size, interpolation=cv2.INTER_AREA))
