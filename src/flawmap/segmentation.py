"""Inspect one image."""

import os
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from flawmap import methods
from flawmap._arrays import Array
from flawmap.imaging.picture import as_pixels, finite_pixels, make_picture
from flawmap.imaging.regions import Regions, extent
from flawmap.io.images import read_image
from flawmap.recipe import Recipe
from flawmap.results import OK, Defect, Result

Source = str | os.PathLike[str] | ArrayLike


def segment(image: Source, method: str | None = None, *, recipe: Recipe | None = None, **settings: Any) -> Result:
    """Find and outline the defects in one image."""
    recipe = (recipe or Recipe()).replace(method=method, **settings)
    pixels = as_pixels(read_image(image) if isinstance(image, str | os.PathLike) else image)
    valid = finite_pixels(pixels)
    if min(valid.shape) < 8 or not valid.any():
        return _not_inspected(pixels, "too small: under 8 pixels a side")
    picture = make_picture(pixels, valid)
    if picture.grey.min() == picture.grey.max():
        return _not_inspected(pixels, "constant: every pixel has the same value")
    found = methods.detect(picture, recipe)
    regions = Regions((found.score_map > found.threshold) & valid)
    level = max(abs(float(picture.grey.mean(where=~regions.mask))), 1e-3)
    contrasts, scores = regions.means(picture.grey) / level - 1, regions.maxima(found.score_map)
    centroids = regions.centroids().round(2).tolist()
    defects = [
        Defect(
            (*outline.min(axis=0).tolist(), *(outline.max(axis=0) + 1).tolist()),
            int(regions.areas[k]),
            tuple(centroids[k]),
            *extent(outline),
            round(float(contrasts[k]), 4),
            float(scores[k]),
            tuple(map(tuple, outline.tolist())),
        )
        for k, outline in regions.outlines(regions.mask).items()
    ]
    defects.sort(key=lambda defect: (-defect.score, defect.box))
    return Result(
        regions.mask,
        found.score_map,
        float(found.score_map.max()),
        found.threshold,
        tuple(defects),
        "hold" if defects else "pass",
        f"{len(defects)} defects",
        OK,
        valid,
        pixels,
        found.stages,
    )


def _not_inspected(pixels: Array, why: str) -> Result:
    nothing = np.zeros(pixels.shape[:2], bool)
    return Result(nothing, nothing.astype(np.float32), 0.0, 0.0, (), "not_inspected", why, why, nothing, pixels, {})
