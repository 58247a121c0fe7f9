"""Inspect one image from Python."""

import os
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from flawmap.inspection.area import Source, load
from flawmap.inspection.judging import inspect
from flawmap.records.recipe import RecipeLike, resolve
from flawmap.records.result import Result


def segment(
    image: Source,
    method: str | None = None,
    *,
    recipe: RecipeLike = None,
    roi: ArrayLike | str | os.PathLike[str] | None = None,
    **settings: Any,
) -> Result:
    """Find and outline the defects in one image.

    Args:
        image: A file's path, or an array of any real type: H x W, or H x W x C in RGB order.
        method: The method's name; see `Recipe`.
        recipe: A `Recipe` or the path of one. The other arguments override it.
        roi: The area to inspect: a mask of the image's size, a mask's path, or `(x0, y0, x1, y1)`.
        **settings: `threshold`, `min_area` and `polarity`; for DLMD also `superpixels`, `alpha`,
            `beta`, `mu`, `rho` and `tolerance`.

    Raises:
        ImageError: The file cannot be read, or the array is not an image.
        SettingError: A setting is unknown or out of range.
    """
    mask = np.asarray(roi) != 0 if np.ndim(roi) > 1 else None  # type: ignore[arg-type]
    recipe = resolve(recipe, method=method, roi=roi if mask is None else None, **settings)
    if mask is not None:
        recipe = recipe.model_copy(update={"roi": None})
    recipe.require_kinds_taught()
    return inspect(load(image), recipe, mask)
