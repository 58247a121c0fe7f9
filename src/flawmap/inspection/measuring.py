"""Turn marked regions into measured defects."""

import struct
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from flawmap._arrays import Array
from flawmap.imaging.picture import Picture
from flawmap.imaging.regions import Regions, box_of, extent
from flawmap.imaging.run_lengths import RunLengths
from flawmap.imaging.tiles import CELL
from flawmap.inspection.area import Area
from flawmap.records.defect import Defect, Physical
from flawmap.records.recipe import PixelSize, Recipe
from flawmap.records.settings import Box


def make_defect(
    outline: Array,
    area: int,
    centroid: Array | Sequence[float],
    contrast: float,
    score: float,
    edges: Array | Sequence[int],
    scale: PixelSize | None,
    box: Box | None = None,
    **more: Any,
) -> Defect:
    """A defect from its outline (N x 2) and sums, with plain Python numbers throughout. `more` are its other fields."""
    # Much the quickest way to pairs of Python numbers, of which a crowded strip has a million a second.
    points = tuple(struct.iter_unpack(2 * outline.dtype.char, outline.tobytes()))
    centre, (left, right) = (round(float(centroid[0]), 2), round(float(centroid[1]), 2)), map(int, edges)
    (length, width, angle), physical = extent(outline, area), None
    if scale:
        area_mm2 = area * scale.across * scale.along
        length_mm, width_mm, angle = extent(outline, area_mm2, (scale.across, scale.along))
        place = round((centre[1] + 0.5) * scale.along / 1000, 4), round((centre[0] + 0.5 - left) * scale.across, 1)
        physical = Physical(length_mm, width_mm, round(area_mm2, 8), *place)
    sizes, looks = (length, width, angle), (round(float(contrast), 4), float(score))
    return Defect(box or box_of(outline), area, centre, *sizes, *looks, points, (left, right), physical, **more)


class Scored(NamedTuple):
    """Regions in a window whose top left `corner` is given, with a contrast and a score for each."""

    regions: Regions
    contrasts: Array
    scores: Array
    corner: tuple[int, int]

    def wanted(self, recipe: Recipe) -> Array:
        return wanted(self.regions.areas, self.contrasts, recipe)

    def measures(self, sides: Array) -> list[tuple[Box, int, list[float], float, float, list[int]]]:
        """Each one's box, area, centroid, contrast, score and edges. `sides` has a pair for each row of the image."""
        boxes, centroids = np.add(self.regions.boxes, 2 * self.corner), self.regions.centroids()
        beside = sides[np.rint(centroids[:, 1]).astype(int) + self.corner[1]]
        columns = self.regions.areas, centroids + self.corner, self.contrasts, self.scores, beside
        return list(zip(map(tuple, boxes.tolist()), *(column.tolist() for column in columns), strict=True))

    def defects(self, chosen: Array, sides: Array, recipe: Recipe) -> dict[int, Defect]:
        """The chosen regions, by their numbers."""
        if not chosen.any():
            return {}
        measures, outlines = self.measures(sides), self.regions.outlines(chosen, self.corner)
        return {
            k: make_defect(outline, *measures[k][1:], recipe.pixel_size, measures[k][0])
            for k, outline in outlines.items()
        }


def scored(marked: RunLengths, area: Area, background: Array | None) -> Scored:
    """The regions of some of the scores that a detector gave to an area."""
    regions = Regions(marked)
    return Scored(regions, _contrasts(regions, area.picture, background), regions.peaks(), area.corner)


def worst_first(defects: Iterable[Defect]) -> tuple[Defect, ...]:
    ordered = sorted(defects, key=lambda defect: (-defect.score, defect.box))
    return tuple(replace(defect, id=number) for number, defect in enumerate(ordered, 1))


def _contrasts(regions: Regions, picture: Picture, background: Array | None) -> Array:
    if not regions.count:
        return np.zeros(0)
    if background is None:
        sound = picture.valid & ~regions.select(regions.areas > 0)
        levels = np.full(regions.count, (picture.grey[sound] if sound.any() else picture.grey).mean())
    else:
        levels = regions.means(background, CELL)
    means = regions.means_in_bands((top, band.grey) for top, band in picture.bands())
    return (means - levels) / np.maximum(np.abs(levels), 1 / 255)


def wanted(areas: Any, contrasts: Any, recipe: Recipe) -> Any:
    """Which regions the recipe's smallest defect and polarity let through. It takes numbers or arrays."""
    right_sign = recipe.polarity == "both" or (contrasts < 0) == (recipe.polarity == "dark")
    return (areas >= recipe.min_area) & right_sign
