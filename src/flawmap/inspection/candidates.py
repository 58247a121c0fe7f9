"""Outline an image's regions at every threshold, so that another can be tried without the image."""

from collections.abc import Iterator, Sequence

import numpy as np

from flawmap._arrays import Array
from flawmap.detectors.detection import Detection
from flawmap.inspection.area import Area
from flawmap.inspection.measuring import Scored, scored
from flawmap.records.candidates import Candidate, Candidates
from flawmap.records.defect import Defect
from flawmap.records.recipe import Recipe

LOWEST = 0.5  # The detectors outline next to nothing that scores less.
# The boxes of regions within regions, in units of the image. Real images need up to 4. Beyond it a region is
# taken to keep its outline, so that one of thousands of different scores cannot stall a scan.
_MOST_WORK = 30
# So is a region of more runs than this, such as a net of marks across a large frame: each outline takes megabytes.
_MOST_RUNS = 5000


def find_candidates(
    found: Detection, area: Area, notches: Sequence[Scored], defects: Sequence[Defect], recipe: Recipe
) -> Candidates:
    """`defects` are those at the recipe's own threshold."""
    lowest = min(LOWEST, found.threshold)
    spans, others = {defect.id: (lowest, defect.score) for defect in defects}, []
    for low, high, overlaps, other in _nested(found, area, defects, recipe, lowest):
        if other:
            others.append(Candidate(low, high, other[0], overlaps, other[1]))
        else:
            spans |= dict.fromkeys(overlaps, (low, high))
    for some in notches:
        slight = some.wanted(recipe) & (some.scores > lowest) & (some.scores <= found.threshold)
        others += [
            Candidate(lowest, one.score, one, (), corners)
            for one, corners in _packed(some, slight, area, recipe).values()
        ]
    return Candidates(lowest, tuple(spans.values()), tuple(others))


def _packed(some: Scored, chosen: Array, area: Area, recipe: Recipe) -> dict[int, tuple[Defect, str]]:
    """The chosen regions by their numbers, each as a defect and its corners."""
    measures = some.measures(chosen, area.sides)
    corners = map(Candidate.packed, measures.outlines.split(measures.outlines.points))
    described = zip(measures.defects(recipe.pixel_size, outlined=False), corners, strict=True)
    return dict(zip(np.flatnonzero(chosen).tolist(), described, strict=True))


def _nested(
    found: Detection, area: Area, defects: Sequence[Defect], recipe: Recipe, lowest: float
) -> Iterator[tuple[float, float, tuple[int, ...], tuple[Defect, str] | None]]:
    """Each region with its span, and the defects that it overlaps. One that is a defect is not measured again.

    Each round takes away the lowest scores of every region, and what is left of them makes the next round's.
    """
    own, work = found.threshold, 0
    level = scored(found.scores.above(lowest), area, found.background)
    points = np.array([defect.outline[0] for defect in defects], int).reshape(-1, 2) - level.corner
    lows = np.full(level.regions.count, float(lowest))
    inherited: list[tuple[int, ...]] = []
    while (regions := level.regions).count:
        peaks, highs = level.scores.astype(float), regions.floors().astype(float)
        costly = (np.bincount(regions.owners) > _MOST_RUNS) | (work > _MOST_WORK * area.picture.valid.size)
        highs = np.where(costly, np.where((lows < own) & (own < peaks), own, peaks), highs)
        holds: list[list[int]] = [[] for _ in range(regions.count + 1)]
        for defect, region in zip(defects, regions.at(points).tolist(), strict=True):
            holds[region].append(defect.id)
        # Over the recipe's threshold a region is part of a defect, and may have lost that defect's first pixel.
        overlaps = [inherited[k] if lows[k] > own else tuple(holds[k]) for k in range(regions.count)]
        kept = level.wanted(recipe)
        measured = _packed(level, kept & ~((lows <= own) & (own < highs)), area, recipe)
        for k in np.flatnonzero(kept).tolist():
            yield float(lows[k]), float(highs[k]), overlaps[k], measured.get(k)
        work += np.prod(regions.boxes[:, 2:] - regions.boxes[:, :2], axis=1)[highs < peaks].sum()
        left = np.flatnonzero(regions.runs.values > highs[regions.owners])
        level = scored(regions.runs.take(left), area, found.background)
        parents = np.zeros(level.regions.count, int)
        parents[level.regions.owners] = regions.owners[left]
        lows, inherited = highs[parents], [overlaps[k] for k in parents.tolist()]
