"""Turn marked regions into measured defects."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import count, repeat
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from flawmap._arrays import Array
from flawmap.imaging.outlines import Outlines
from flawmap.imaging.picture import Picture
from flawmap.imaging.regions import Regions
from flawmap.imaging.run_lengths import RunLengths
from flawmap.imaging.tiles import CELL
from flawmap.inspection.area import Area
from flawmap.records.defect import Defect, Physical
from flawmap.records.recipe import PixelSize, Recipe


@dataclass(frozen=True, eq=False)
class Measures:
    """What is known of some regions, with a row for each in every column. The names are those of `Defect`."""

    outlines: Outlines
    boxes: Array
    areas: Array
    centroids: Array
    contrasts: Array
    scores: Array
    edges: Array

    @classmethod
    def none(cls) -> "Measures":
        pairs = np.zeros((0, 2), int)
        return cls(Outlines.of([]), np.zeros((0, 4), int), pairs[:, 0], pairs / 1, np.zeros(0), np.zeros(0), pairs)

    @classmethod
    def joined(cls, parts: Sequence["Measures"]) -> "Measures":
        if len(parts) == 1:
            return parts[0]
        columns = map(np.concatenate, zip(*(part._columns() for part in parts), strict=True))
        return cls(Outlines.joined([part.outlines for part in parts]), *columns)

    def take(self, places: Array) -> "Measures":
        return Measures(self.outlines.take(places), *(column[places] for column in self._columns()))

    def moved(self, by: tuple[int, int]) -> "Measures":
        if by == (0, 0):
            return self
        return replace(self, outlines=self.outlines.moved(by), boxes=self.boxes + 2 * by, centroids=self.centroids + by)

    def in_order(self, key: Array) -> Array:
        """The places by `key`, and by box where that is equal."""
        return np.lexsort((*self.boxes.T[::-1], key))

    def defects(
        self,
        scale: PixelSize | None,
        first_id: int = 0,
        crops: Iterable[Array] | None = None,
        crop_boxes: Array | None = None,
        *,
        outlined: bool = True,
    ) -> list[Defect]:
        """They hold plain Python numbers throughout. Without a `first_id` they are not numbered."""
        if not len(self.areas):
            return []
        nothing, centres = repeat(None), self.centroids.astype(float).round(2)
        lengths, widths, angles = self.outlines.extents(self.areas)
        angles, physical = self._physical(centres, scale) if scale else (angles, nothing)
        numbers = lengths, widths, angles, self.contrasts.astype(float).round(4), self.scores.astype(float)
        fields = (
            *(_tuples(self.boxes), self.areas.tolist(), _tuples(centres), *(column.tolist() for column in numbers)),
            *(self.outlines.as_tuples() if outlined else repeat(()), _tuples(self.edges), physical),
            *(count(first_id, bool(first_id)), nothing, nothing, crops or nothing),
            nothing if crop_boxes is None else _tuples(crop_boxes),
        )
        return list(map(Defect, *fields))

    def _physical(self, centres: Array, scale: PixelSize) -> tuple[Array, Iterable[Physical | None]]:
        """With the angles on the surface."""
        areas = self.areas * scale.across * scale.along
        lengths, widths, angles = self.outlines.extents(areas, (scale.across, scale.along))
        from_head = ((centres[:, 1] + 0.5) * scale.along / 1000).round(4)
        from_edge = ((centres[:, 0] + 0.5 - self.edges[:, 0]) * scale.across).round(1)
        columns = lengths, widths, areas.round(8), from_head, from_edge
        return angles, map(Physical, *(column.tolist() for column in columns))

    def _columns(self) -> tuple[Array, ...]:
        return self.boxes, self.areas, self.centroids, self.contrasts, self.scores, self.edges


def _tuples(rows: Array) -> Iterable[Any]:
    return zip(*rows.T.tolist(), strict=True)


class Shape(NamedTuple):
    """What a defect is measured from. `outline` is N x 2."""

    outline: ArrayLike
    area: int
    centroid: ArrayLike
    contrast: float
    score: float
    edges: ArrayLike

    @classmethod
    def of(cls, defect: Defect) -> "Shape":
        return cls(defect.outline, defect.area, defect.centroid, defect.contrast, defect.score, defect.edges)


def make_defects(shapes: Sequence[Shape], scale: PixelSize | None) -> list[Defect]:
    """Give many at once: a call costs as much as ten defects."""
    if not shapes:
        return []
    polygons, *columns = zip(*shapes, strict=True)
    outlines = Outlines.of(polygons)
    return Measures(outlines, outlines.boxes(), *map(np.array, columns)).defects(scale)


class Scored(NamedTuple):
    """Regions in a window whose top left `corner` is given, with a contrast and a score for each."""

    regions: Regions
    contrasts: Array
    scores: Array
    corner: tuple[int, int]

    def wanted(self, recipe: Recipe) -> Array:
        return wanted(self.regions.areas, self.contrasts, recipe)

    def measures(self, chosen: Array, sides: Array) -> Measures:
        """Of the regions for which `chosen` is true. `sides` has a pair for each row of the image."""
        regions, at = self.regions, np.flatnonzero(chosen)
        if not len(at):
            return Measures.none()
        centroids = regions.centroids()[at]
        beside = sides[np.rint(centroids[:, 1]).astype(int) + self.corner[1]]
        columns = regions.boxes[at], regions.areas[at], centroids, self.contrasts[at], self.scores[at], beside
        return Measures(regions.outlines(at), *columns).moved(self.corner)

    def only(self, chosen: Array) -> "Scored":
        return Scored(self.regions.only(chosen), self.contrasts[chosen], self.scores[chosen], self.corner)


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
