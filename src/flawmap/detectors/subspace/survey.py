"""All that is measured of a picture before any model is applied, so that several models can judge it."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from flawmap._arrays import Array
from flawmap.detectors.subspace.candidates import Candidates, find_marks
from flawmap.detectors.subspace.lens import CROP, ZOOMS, Lens, as_grid, as_tiles, grid_shape, pooled
from flawmap.imaging.picture import Picture

SOUND, DEFECTIVE, UNSURE, OUTSIDE = range(4)
_LEAST_VALID = 0.3  # Of a token. The marks detector alone inspects the slivers under that.
_ON_DEFECT = 0.4  # Of the most that a defect covers of any token.
_TOKENS_A_CROP, _CROPS = 60, (2, 8)


@dataclass(frozen=True, eq=False)
class Sight:
    """One view's vectors, with a label for each token."""

    tokens: Array
    labels: Array

    @property
    def inside(self) -> Array:
        """On the grid of tokens: those that show the product."""
        return as_grid(self.labels != OUTSIDE)

    @property
    def rim(self) -> Array:
        """The outermost of those."""
        return self.inside > cv2.erode(self.inside.astype(np.uint8), np.ones((3, 3), np.uint8), borderValue=(0,))


@dataclass(frozen=True, eq=False)
class Survey:
    """`sights` are the fine view, the coarse view, and crops around the strongest candidates.

    Attributes:
        marks: The marks detector's highest score in each fine token.
        crop_marks: Its score for each crop's candidate, or 0 for a crop from a random place.
        ranked: Its scores for all candidates, strongest first.
        places: For each known defect, the fine tokens and the crops that show it.
        budget: The candidates in a megapixel of strip that may be judged.
    """

    sights: tuple[Sight, ...]
    marks: Array
    crop_marks: Array
    ranked: Array
    places: list[tuple[Array, Array]]
    megapixels: float
    budget: float

    @property
    def size(self) -> int:
        return self.marks.size

    @property
    def strongest_mark(self) -> float:
        return float(self.ranked.max(initial=0))


def survey(picture: Picture, lens: Lens, budget: float, defects: Array | None = None) -> Survey:
    """`defects` has a number from 1 over the pixels of each known defect."""
    found, megapixels = find_marks(picture), picture.grey.size / 1e6
    numbers = np.zeros(picture.grey.shape, np.uint8) if defects is None else defects
    masks = [numbers == number for number in np.unique(numbers[numbers > 0])]
    sights = whole_sights(picture, lens, masks)
    shape = grid_shape(sights[0].tokens)

    candidates = Candidates.of(found.scores)
    count = max(math.ceil(budget * megapixels), int(np.clip(shape[0] * shape[1] // _TOKENS_A_CROP, *_CROPS)))
    on_defect = [candidates.order[candidates.regions.maxima(mask)[candidates.order]][:1] for mask in masks]
    chosen = np.concatenate(on_defect) if masks else candidates.order[:count]
    spots, crop_marks = candidates.spots(chosen), candidates.scores[chosen].tolist()
    # A product with few marks must still show what a crop of it looks like.
    for area in [mask for mask, own in zip(masks, on_defect, strict=True) if not len(own)] or [picture.valid] * (
        0 if masks else count - len(spots)
    ):
        inside = np.flatnonzero(area)
        spots.append(divmod(int(np.random.default_rng([len(spots), len(inside)]).choice(inside)), area.shape[1]))
        crop_marks.append(0.0)
    sights.append(crop_sight(picture, lens, spots, masks))

    ends = np.cumsum([len(own) for own in on_defect], dtype=int)
    places = [
        (pooled(mask, shape), np.arange(end - len(own), end))
        for mask, own, end in zip(masks, on_defect, ends, strict=True)
    ]
    ranked = candidates.scores[candidates.order]
    marks = pooled(found.scores.plane(), shape)
    return Survey(tuple(sights), marks, np.array(crop_marks, np.float32), ranked, places, megapixels, budget)


def whole_sights(picture: Picture, lens: Lens, masks: list[Array]) -> list[Sight]:
    views = (lens.tiles(picture, view) for view in range(len(ZOOMS)))
    return [Sight(tokens, as_tiles(_labels(picture.valid, masks, grid_shape(tokens)), tokens)) for tokens in views]


def crop_sight(picture: Picture, lens: Lens, spots: list[tuple[int, int]], masks: list[Array]) -> Sight:
    windows = [lens.window(y, x, picture.grey.shape) for y, x in spots]
    labels = [_labels(picture.valid[at], [mask[at] for mask in masks], (CROP, CROP)) for at in windows]
    return Sight(lens.crops(picture, windows), np.array(labels)[:, None])


def _labels(valid: Array, masks: list[Array], shape: tuple[int, int]) -> Array:
    """What each token shows. One that touches a defect, or lies next to one, is not taken for sound."""
    found = np.full(shape, SOUND, np.uint8)
    covers = [cover for mask in masks if (cover := _shares(mask, shape)).any()]
    for cover in covers:
        found[cv2.dilate(cover, np.ones((3, 3), np.uint8)) > 0] = UNSURE
    for cover in covers:
        found[cover >= _ON_DEFECT * cover.max()] = DEFECTIVE
    if not valid.all():
        found[_shares(valid, shape) < _LEAST_VALID] = OUTSIDE
    return found


def _shares(mask: Array, shape: tuple[int, int]) -> Array:
    return cv2.resize(mask.astype(np.float32), shape[::-1], interpolation=cv2.INTER_AREA)
