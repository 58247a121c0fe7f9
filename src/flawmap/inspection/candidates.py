"""Outline an image's regions at every threshold, so that another can be tried without the image."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from flawmap._arrays import Array
from flawmap.detectors.detection import Detection
from flawmap.imaging.regions import Regions
from flawmap.imaging.tiles import CELL
from flawmap.inspection.area import Area
from flawmap.inspection.measuring import measure, region_contrasts, wanted
from flawmap.inspection.notches import Notches
from flawmap.records.candidates import Candidate, Candidates
from flawmap.records.defect import Defect
from flawmap.records.recipe import Recipe

LOWEST = 0.5  # The detectors outline next to nothing that scores less.
# Pixels labelled again within regions, in units of the image. Real images need up to 4. Beyond it a region is
# taken to keep its outline, so that one of thousands of different scores cannot stall a scan.
_MOST_WORK = 30


class _Level(NamedTuple):
    """Pixels that score over `low`, in a window at `corner`, and the defects that they may overlap."""

    mask: Array
    corner: tuple[int, int]
    low: float
    near: Sequence[Defect]


def find_candidates(
    found: Detection, part: Area, notches: Sequence[Notches], defects: Sequence[Defect], recipe: Recipe
) -> Candidates:
    """`defects` are those at the recipe's own threshold."""
    lowest = min(LOWEST, found.threshold)
    spans, others = {defect.id: (lowest, defect.score) for defect in defects}, []
    for low, high, overlaps, defect in _nested(found, part, defects, recipe, lowest):
        if defect:
            others.append(Candidate(low, high, defect, overlaps))
        else:
            spans |= dict.fromkeys(overlaps, (low, high))
    for regions, contrasts, scores, corner in notches:
        slight = wanted(regions.areas, contrasts, recipe) & (scores > lowest) & (scores <= found.threshold)
        measured = measure(regions, regions.select(slight), contrasts, scores, corner, part.sides[corner[1] :], recipe)
        others += [Candidate(lowest, defect.score, defect) for defect in measured.values()]
    return Candidates(lowest, tuple(spans.values()), tuple(others))


def _nested(
    found: Detection, part: Area, defects: Sequence[Defect], recipe: Recipe, lowest: float
) -> Iterator[tuple[float, float, tuple[int, ...], Defect | None]]:
    """Each region with its span. One that is a defect at the recipe's threshold is not measured again."""
    if found.top <= lowest:
        return
    origin, own = np.array([part.window[1].start, part.window[0].start]), found.threshold
    levels, work = [_Level((found.scores > lowest) & part.picture.valid, (0, 0), lowest, defects)], 0
    while levels:
        mask, (left, top), low, near = levels.pop()
        window = np.s_[top : top + mask.shape[0], left : left + mask.shape[1]]
        regions, scores, corner = Regions(mask), found.scores[window], np.add(origin, (left, top))
        peaks, highs = regions.maxima(scores), regions.minima(scores)
        if work > _MOST_WORK * found.scores.size:
            highs = np.where((low < own) & (own < peaks), own, peaks.astype(float))
        within = [near] * regions.count if low > own else _sorted_into(regions, corner, near)
        background = None if found.background is None else found.background[top // CELL :, left // CELL :]
        contrasts = region_contrasts(regions, part.picture.crop(window), background)
        kept, is_own = wanted(regions.areas, contrasts, recipe), (low <= own) & (own < highs.astype(float))
        new = regions.select(kept & ~is_own)
        measured = measure(regions, new, contrasts, peaks, tuple(corner), part.sides[corner[1] :], recipe)
        for k in np.flatnonzero(kept).tolist():
            yield low, float(highs[k]), tuple(defect.id for defect in within[k]), measured.get(k)
        for k, outline in regions.outlines(regions.select(highs < peaks)).items():
            # From a whole cell, so that the background lines up.
            (x0, y0), (x1, y1) = outline.min(axis=0) // CELL * CELL, outline.max(axis=0) + 1
            inner = regions.patch(k, box := np.s_[y0:y1, x0:x1]) & (scores[box] > highs[k])
            levels.append(_Level(inner, (left + x0, top + y0), float(highs[k]), within[k]))
            work += inner.size


def _sorted_into(regions: Regions, corner: Array, defects: Sequence[Defect]) -> list[Sequence[Defect]]:
    """For each region, the defects that lie in it."""
    within: list[list[Defect]] = [[] for _ in range(regions.count)]
    for defect in defects:
        if (region := regions.at(*np.subtract(defect.outline[0], corner))) is not None:
            within[region].append(defect)
    return list(within)
