"""Files as matrices for a robust PCA solver, and the two parts as files of the same kind."""

import io
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from flawmap._arrays import Array
from flawmap._files import write_whole
from flawmap.decoding.images import encode_image, read_image
from flawmap.decoding.tables import read_table
from flawmap.decoding.video import VIDEO_SUFFIXES, read_video, write_video
from flawmap.errors import FlawmapError, SettingError
from flawmap.imaging.patches import from_patches, to_patches
from flawmap.imaging.picture import as_pixels
from flawmap.limits import MATRIX_VALUES
from flawmap.sources.files import find_images
from flawmap.sources.frames import Job, plan

_PATCH_STRIDE = 3


@dataclass(frozen=True, eq=False)
class Subject:
    """Something to split.

    Attributes:
        kind: `matrix`, `image`, `stack` or `video`.
        matrix: What the solver gets. Each frame of a stack or video is a column.
        restore: Gives a matrix the input's own shape.
        write: Stores a restored part under a path that has no suffix yet.
    """

    kind: str
    matrix: Array
    restore: Callable[[Array], Array]
    write: Callable[[Array, Path], None]

    def picture(self, low_rank: Array, sparse: Array) -> Array:
        """Input, low-rank part and the size of the sparse part, side by side, for up to four frames."""
        parts = [self.restore(part) for part in (self.matrix, low_rank, np.abs(sparse))]
        if self.kind in ("stack", "video"):
            shown = np.unique(np.linspace(0, len(parts[0]) - 1, 6).astype(int)[1:-1])
            parts = [np.concatenate(part[shown]) for part in parts]
        low, high = np.nanquantile(parts[0], [0.001, 0.999])
        ranges = [(low, high), (low, high), (0, np.quantile(parts[2], 0.999) or parts[2].max())]
        height, width = parts[0].shape[:2]
        size = (400, 400) if self.kind == "matrix" else (400, int(np.clip(400 * height / width, 8, 2000)))
        panels = []
        for part, (black, white) in zip(parts, ranges, strict=True):
            grey = np.clip(np.nan_to_num((part - black) / (white - black or 1)) * 255, 0, 255).astype(np.uint8)
            panel = cv2.resize(grey, size, interpolation=cv2.INTER_AREA)
            panels.append(cv2.copyMakeBorder(panel, 4, 4, 4, 4, cv2.BORDER_CONSTANT, value=(255, 255, 255)))
        return np.hstack(panels)


def open_subject(path: Path, *, patch: int | None = None, decimal: str | None = None) -> Subject:
    suffix = path.suffix.lower()
    if not path.exists():
        raise SettingError(f"{path}: no such file or folder")
    if path.is_dir() or suffix not in {".npy", ".csv", ".tsv", ".txt", *VIDEO_SUFFIXES}:
        jobs = plan(find_images([path]).images)
        if len(jobs) == 1:
            return _image(jobs[0], patch)
    if patch:
        raise SettingError("--patch is for a single image")
    if suffix == ".npy":
        return _array(path)
    if suffix in (".csv", ".tsv", ".txt"):
        MATRIX_VALUES.admit(path.stat().st_size // 8, path)
        table = read_table(path, decimal)
        return Subject(
            "matrix",
            table.values,
            np.asarray,
            lambda part, to: write_whole(to.with_suffix(suffix), table.with_values(part)),
        )
    if suffix in VIDEO_SUFFIXES:
        frames, rate = read_video(path, lambda values: MATRIX_VALUES.admit(values, path))
        if (frames[..., :1] == frames).all():
            frames = frames[..., 0]
        return _frames("video", frames, lambda part, to: write_video(to.with_suffix(".avi"), _like(frames, part), rate))
    return _folder(path, jobs)


def _save_array(part: Array, to: Path) -> None:
    data = io.BytesIO()
    np.save(data, part)
    write_whole(to.with_suffix(".npy"), data.getvalue())


def _like(pixels: Array, part: Array) -> Array:
    """A part in the pixels' own type. A type with no sign holds the size of each value."""
    if pixels.dtype.kind == "f":
        return part.astype(np.float32)
    limits = np.iinfo(pixels.dtype)
    return np.rint(np.clip(part if limits.min else np.abs(part), limits.min, limits.max)).astype(pixels.dtype)


def _save_image(pixels: Array, part: Array, to: Path) -> None:
    suffix = ".png" if pixels.dtype in (np.uint8, np.uint16) else ".tif"
    write_whole(to.with_name(to.name + suffix), encode_image(_like(pixels, part), suffix))


def _array(path: Path) -> Subject:
    try:
        array = np.load(path, mmap_mode="r", allow_pickle=False)
    except (ValueError, EOFError) as error:
        raise FlawmapError(f"{path}: not a NumPy array of numbers: {error}") from None
    MATRIX_VALUES.admit(array.size, path)
    if array.ndim == 3 and array.size:
        return _frames("stack", array, _save_array)
    return Subject("matrix", array, np.asarray, _save_array)


def _frames(kind: str, frames: Array, write: Callable[[Array, Path], None]) -> Subject:
    # Single precision holds a camera's values exactly, at half the time and memory.
    matrix = frames.reshape(len(frames), -1).T
    matrix = matrix.astype(np.float32, order="C") if frames.dtype.itemsize <= 2 else matrix
    return Subject(kind, matrix, lambda columns: columns.T.reshape(frames.shape), write)


def _image(job: Job, patch: int | None) -> Subject:
    pixels = as_pixels(read_image(job.path))

    def write(part: Array, to: Path) -> None:
        _save_image(pixels, part, to)
        _save_array(part, to)

    if not patch:
        MATRIX_VALUES.admit(pixels.size, job.path)
        return Subject("image", pixels.reshape(len(pixels), -1), lambda matrix: matrix.reshape(pixels.shape), write)
    if not _PATCH_STRIDE < patch <= min(pixels.shape[:2]):
        raise SettingError(f"--patch must be above {_PATCH_STRIDE} and at most the image's shorter side")
    MATRIX_VALUES.admit(pixels.size * patch**2 // _PATCH_STRIDE**2, job.path)
    matrix = to_patches(pixels.astype(np.float32), patch, _PATCH_STRIDE)
    return Subject("image", matrix, lambda columns: from_patches(columns, pixels.shape, patch, _PATCH_STRIDE), write)


def _folder(path: Path, jobs: list[Job]) -> Subject:
    if not jobs:
        raise SettingError(f"no image files in {path}")
    frames: list[Array] = []
    for job in jobs:
        frames.append(as_pixels(read_image(job.path, job.page)))
        MATRIX_VALUES.admit(len(jobs) * frames[-1].size, path)
        forms = [f"{frame.shape[1::-1]} {frame.dtype}" for frame in (frames[-1], frames[0])]
        if forms[0] != forms[1]:
            raise FlawmapError(f"{job.name} is {forms[0]}, but {jobs[0].name} is {forms[1]}: the images must match")
    stack = np.array([np.dstack([f] * 3) if f.ndim < max(g.ndim for g in frames) else f for f in frames])

    def write(part: Array, to: Path) -> None:
        to.mkdir()
        for job, frame in zip(jobs, part, strict=True):
            _save_image(stack, frame, to / job.slug)

    return _frames("stack", stack, write)
