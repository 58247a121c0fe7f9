"""Split a clip into background and foreground, all at once or as it comes."""

import math
import time
from collections import deque
from collections.abc import Iterator
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any, Self

import cv2
import numpy as np

from flawmap import lowrank
from flawmap._arrays import Array
from flawmap.decoding.video import VideoFile
from flawmap.errors import FlawmapError, SettingError
from flawmap.runs.decompose.clips import Clip, Named
from flawmap.runs.decompose.files import ArrayFile, as_pixels_of, save_image, save_mask, visible
from flawmap.runs.decompose.pictures import draw_frames
from flawmap.runs.decompose.request import PIXEL_TOLERANCE, Request, Summary

# With lam at this over the root of the number of values, a pattern joins the background when it fills a twentieth
# of the clip. The usual lam lets in whatever fills one frame's worth, and so anyone who lingers.
_BACKGROUND_LAM = 4.5
_MASK_WINDOW = 5
_SHOWN = 4


def split_clip(request: Request, clip: Clip) -> Summary:
    options = ("frames", "size", "online", "arrays", *(("memory", "plain") if request.online else ()))
    request.allow("frames" if request.online else "frames, without --online", *options)
    summary = _online(request, clip) if request.online else _at_once(request, clip)
    return {"kind": "video" if clip.form == "video" else "stack"} | summary


def _at_once(request: Request, clip: Clip) -> Summary:
    frames = list(clip.frames)
    first = frames[0].pixels
    # Single precision holds a camera's values exactly, at half the time and memory.
    stack = np.array([frame.pixels for frame in frames], np.float32 if first.dtype.itemsize <= 2 else None)
    defaults = {"noise": "auto"} | ({} if clip.form == "array" else {"tolerance": PIXEL_TOLERANCE})
    if request.has_usual_lam and clip.form != "array":
        usual = 1 / math.sqrt(max(len(stack), first.size))
        defaults["lam"] = min(usual, _BACKGROUND_LAM / math.sqrt(stack.size))
    by_columns = request.solver != "tensor"
    parts, summary = request.solve(stack.reshape(len(stack), -1).T if by_columns else stack, defaults)
    low_rank, sparse = (part.T if by_columns else part for part in (parts.low_rank, parts.sparse))
    with _Outputs(request, clip, len(frames)) as outputs:
        for frame, low, rest in zip(frames, low_rank, sparse, strict=True):
            outputs.add(frame, low.reshape(first.shape), rest.reshape(first.shape))
    return summary


def _online(request: Request, clip: Clip) -> Summary:
    if request.solver != "rpca" or set(request.settings) - {"rank"}:
        raise SettingError("--online has a solver of its own, which takes only --rank and --memory")
    waiting, started, count, sparse_values = deque[Named](), time.perf_counter(), 0, 0

    def remembered() -> Iterator[Array]:
        for frame in clip.frames:
            if frame.pixels.dtype.kind == "c" or np.isinf(frame.pixels).any():
                raise FlawmapError(f"{request.source}: {frame.name} has complex or infinite values")
            waiting.append(frame)
            yield frame.pixels

    settings: dict[str, Any] = request.settings | ({} if request.memory is None else {"memory": request.memory})
    with _Outputs(request, clip, clip.length) as outputs:
        for count, split in enumerate(lowrank.online_rpca(remembered(), standardise=not request.plain, **settings), 1):
            outputs.add(waiting.popleft(), split.low_rank, split.sparse)
            sparse_values += int(np.count_nonzero(split.sparse != 0))
            request.show(count / max(clip.length, count))
    return {
        "matrix_shape": (split.sparse.size, count),
        "settings": settings,
        "rank": split.rank,
        "sparse_share": sparse_values / count / split.sparse.size,
        "converged": outputs.finite,
        "seconds": round(time.perf_counter() - started, 3),
    }


class _Outputs(ExitStack):
    """Writes each frame's parts and mask as it is given, and the picture at the end."""

    def __init__(self, request: Request, clip: Clip, length: int) -> None:
        super().__init__()
        self._out, self._clip, self._count, self.finite = request.out, clip, 0, True
        self._exact = clip.form == "array" or (not request.online if request.arrays is None else request.arrays)
        self._wanted = set(np.linspace(0, max(length - 1, 0), _SHOWN + 2).astype(int)[1:-1].tolist())
        self._shown: list[tuple[Array, Array, Array]] = []
        self._files: dict[str, ArrayFile | VideoFile] = {}

    def __enter__(self) -> Self:
        self.callback(self._draw)
        return self

    def add(self, frame: Named, low_rank: Array, sparse: Array) -> None:
        kind, form = frame.pixels.dtype, self._clip.form
        # Whole numbers cannot overflow the solver.
        self.finite &= kind.kind != "f" or bool(np.isfinite(low_rank).all())
        if self._exact:
            self._write("low_rank.npy", low_rank)
            self._write("sparse.npy", sparse)
        if form == "array" and sparse.ndim == 2:
            self._write("masks.npy", _foreground(sparse))
        if form != "array":
            save_mask(self._folder("masks") / frame.slug, _foreground(sparse))
            for name, pixels in (("low_rank", as_pixels_of(kind, low_rank)), ("sparse", visible(kind, sparse))):
                if form == "video":
                    self._write(f"{name}.avi", pixels)
                else:
                    save_image(self._folder(name) / frame.slug, pixels)
        if self._count in self._wanted:
            self._shown.append((frame.pixels, low_rank.copy(), sparse.copy()))
        self._count += 1

    def _write(self, name: str, frame: Array) -> None:
        if name not in self._files:
            path = self._folder() / name
            file = VideoFile(path, self._clip.rate) if path.suffix == ".avi" else ArrayFile(path)
            self._files[name] = self.enter_context(closing(file))
        self._files[name].write(frame)

    def _folder(self, name: str = "") -> Path:
        (folder := self._out / name).mkdir(parents=True, exist_ok=True)
        return folder

    def _draw(self) -> None:
        if self._shown:
            draw_frames(self._out, *map(np.vstack, zip(*self._shown, strict=True)))


def _foreground(sparse: Array) -> Array:
    """Where most of the pixels around are in the sparse part, in any channel."""
    moved = sparse != 0
    moved = moved[..., 0] | moved[..., 1] | moved[..., 2] if moved.ndim == 3 else moved
    return (
        cv2.boxFilter(np.ascontiguousarray(moved).view(np.uint8), -1, (_MASK_WINDOW,) * 2, normalize=False)
        > _MASK_WINDOW**2 // 2
    )
