"""Split one image."""

import math
from pathlib import Path

import numpy as np

from flawmap.decoding.images import read_image
from flawmap.errors import SettingError
from flawmap.imaging.patches import from_patches, to_patches
from flawmap.imaging.picture import as_pixels
from flawmap.limits import MATRIX_VALUES
from flawmap.runs.decompose.files import as_pixels_of, save_array, save_image, visible
from flawmap.runs.decompose.pictures import draw_frames
from flawmap.runs.decompose.request import PIXEL_TOLERANCE, Request, Summary

_PATCH_STRIDE = 3
_PHOTOGRAPH_LAM = 1.5  # A photograph is only roughly of low rank, and keeps more detail with a heavier weight.


def split_image(request: Request, path: Path) -> Summary:
    request.allow("a single image", "patch")
    pixels, patch = as_pixels(read_image(path)), request.patch
    if patch is None:
        MATRIX_VALUES.admit(pixels.size, path)
        matrix = pixels if request.solver == "tensor" else pixels.reshape(len(pixels), -1)
    elif _PATCH_STRIDE < patch <= min(pixels.shape[:2]):
        MATRIX_VALUES.admit(pixels.size * patch**2 // _PATCH_STRIDE**2, path)
        matrix = to_patches(pixels.astype(np.float32), patch, _PATCH_STRIDE)
    else:
        raise SettingError(f"--patch must be above {_PATCH_STRIDE} and at most the image's shorter side")
    lam = {"lam": _PHOTOGRAPH_LAM / math.sqrt(max(matrix.shape))} if request.has_usual_lam else {}
    parts, summary = request.solve(matrix, {"tolerance": PIXEL_TOLERANCE} | lam)
    low_rank, sparse = (
        from_patches(part, pixels.shape, patch, _PATCH_STRIDE) if patch else part.reshape(pixels.shape)
        for part in (parts.low_rank, parts.sparse)
    )
    low_rank = np.maximum(low_rank, 0) if pixels.min() >= 0 else low_rank
    save_array(request.out / "low_rank.npy", low_rank)
    save_array(request.out / "sparse.npy", sparse)
    save_image(request.out / "low_rank", as_pixels_of(pixels.dtype, low_rank))
    save_image(request.out / "sparse", visible(pixels.dtype, sparse))
    draw_frames(request.out, pixels, low_rank, sparse)
    return {"kind": "image"} | summary
