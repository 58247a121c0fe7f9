"""Turn marked regions into measured defects."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from flawmap._arrays import Array
from flawmap.imaging.picture import Picture
from flawmap.imaging.regions import Regions, extent
from flawmap.imaging.tiles import CELL
from flawmap.records.defect import Defect, Physical
from flawmap.records.recipe import PixelSize, Recipe


def make_defect(
    outline: Array,
    area: int,
    centroid: Array | Sequence[float],
    contrast: float,
    score: float,
    edges: Array | Sequence[int],
    scale: PixelSize | None,
    **more: Any,
) -> Defect:
    """A defect from its outline (N x 2) and sums, with plain Python numbers throughout. `more` are its other fields."""
    xs, ys = outline.T.tolist()
    points, box = tuple(zip(xs, ys, strict=True)), (min(xs), min(ys), max(xs) + 1, max(ys) + 1)
    centre = (round(float(centroid[0]), 2), round(float(centroid[1]), 2))
    left, right = map(int, edges)
    (length, width, angle), physical = extent(outline, int(area)), None
    if scale:
        area_mm2 = float(area) * scale.across * scale.along
        length_mm, width_mm, angle = extent(outline, area_mm2, (scale.across, scale.along))
        place = round((centre[1] + 0.5) * scale.along / 1000, 4), round((centre[0] + 0.5 - left) * scale.across, 1)
        physical = Physical(length_mm, width_mm, round(area_mm2, 8), *place)
    sizes, looks = (length, width, angle), (round(float(contrast), 4), float(score))
    return Defect(box, int(area), centre, *sizes, *looks, points, (left, right), physical, **more)


def describe(
    regions: Regions,
    contrasts: Array,
    scores: Array,
    corner: tuple[int, int],
    edges: Array,
    recipe: Recipe,
    chosen: Array | bool = True,
) -> tuple[Array, list[Defect]]:
    """The mask and the defects of the wanted regions, among the `chosen`. `edges` has a pair for each of their rows."""
    mask = regions.select(wanted(regions.areas, contrasts, recipe) & chosen)
    return mask, list(measure(regions, mask, contrasts, scores, corner, edges, recipe).values())


def measure(
    regions: Regions,
    mask: Array,
    contrasts: Array,
    scores: Array,
    corner: tuple[int, int],
    edges: Array,
    recipe: Recipe,
) -> dict[int, Defect]:
    """The regions that `mask` selects, by their numbers."""
    centroids, scale = regions.centroids(), recipe.pixel_size
    beside = edges[np.rint(centroids[:, 1]).astype(int)]
    return {
        k: make_defect(
            outline + corner, regions.areas[k], centroids[k] + corner, contrasts[k], scores[k], beside[k], scale
        )
        for k, outline in regions.outlines(mask).items()
    }


def worst_first(defects: Iterable[Defect]) -> tuple[Defect, ...]:
    ordered = sorted(defects, key=lambda defect: (-defect.score, defect.box))
    return tuple(replace(defect, id=number) for number, defect in enumerate(ordered, 1))


def region_contrasts(regions: Regions, picture: Picture, background: Array | None) -> Array:
    if background is None:
        sound = picture.valid & ~regions.mask
        levels = np.full(regions.count, (picture.grey[sound] if sound.any() else picture.grey).mean())
    else:
        levels = regions.means(background, CELL)
    return (regions.means(picture.grey) - levels) / np.maximum(np.abs(levels), 1 / 255)


def wanted(areas: Array | float, contrasts: Array | float, recipe: Recipe) -> Array:
    """Which regions the recipe's smallest defect and polarity let through."""
    right_sign = recipe.polarity == "both" or (contrasts < 0) == (recipe.polarity == "dark")
    return np.greater_equal(areas, recipe.min_area) & right_sign
