"""Tell which defects, from cameras that overlap, are one."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations
from typing import Any

import cv2
import numpy as np

from flawmap.inspection.measuring import Shape, make_defects
from flawmap.naming.crops import encloses
from flawmap.naming.namer import Name, shared_name
from flawmap.records.defect import Defect
from flawmap.records.recipe import Recipe
from flawmap.records.settings import Box
from flawmap.strip.joining import joined_outline

SLACK = 8  # Pixels by which two cameras may disagree about a place.
Sighting = tuple[int, Defect]  # A camera's place in the list, and what it saw.


def are_near(one: Box, other: Box) -> bool:
    return all(max(one[k], other[k]) - min(one[k + 2], other[k + 2]) < SLACK for k in (0, 1))


def grouped(seen: Sequence[Sequence[Defect]], spans: Sequence[tuple[int, int]]) -> list[list[Sighting]]:
    """`seen` has each camera's defects, and `spans` its columns."""
    groups = {(at, k): [(at, defect)] for at, own in enumerate(seen) for k, defect in enumerate(own)}
    home = {key: key for key in groups}
    pairs = []
    for first, second in combinations(range(len(seen)), 2):
        ours, theirs = _reaching(seen[first], spans[second]), _reaching(seen[second], spans[first])
        tops, bottoms = (np.array([seen[second][k].box[end] for k in theirs]) for end in (1, 3))
        for k in ours:
            one = seen[first][k]
            for level in np.flatnonzero((tops < one.box[3] + SLACK) & (bottoms > one.box[1] - SLACK)):
                if (apart := _distance(one, seen[second][theirs[level]])) <= SLACK:
                    pairs.append((apart, (first, k), (second, theirs[level])))
    paired: set[tuple[int, int]] = set()
    for apart, *keys in sorted(pairs):
        # Two pits close together stay two: the slack only serves those that have no better partner.
        if apart and paired.intersection(keys):
            continue
        paired.update(keys)
        kept, gone = (_root(home, key) for key in keys)
        if kept != gone:
            home[gone] = kept
            groups[kept] += groups.pop(gone)
    return list(groups.values())


def _reaching(defects: Sequence[Defect], span: tuple[int, int]) -> list[int]:
    return [k for k, one in enumerate(defects) if one.box[2] + SLACK > span[0] and one.box[0] - SLACK < span[1]]


def _root(home: dict[tuple[int, int], tuple[int, int]], key: tuple[int, int]) -> tuple[int, int]:
    while home[key] != key:
        key = home[key]
    return key


def _distance(one: Defect, other: Defect) -> float:
    """Between their outlines, and 0 if they share a pixel. It is exact only up to `SLACK`."""
    if not are_near(one.box, other.box):
        return np.inf
    corner = np.maximum(one.box[:2], other.box[:2]) - SLACK
    width, height = np.minimum(one.box[2:], other.box[2:]) + SLACK - corner
    ours, theirs = (
        cv2.fillPoly(np.zeros((height, width), np.uint8), [np.subtract(defect.outline, corner).astype(np.int32)], 1)
        for defect in (one, other)
    )
    return float(cv2.distanceTransform(1 - ours, cv2.DIST_C, 3)[theirs > 0].min(initial=2 * SLACK))


def united(groups: Sequence[tuple[Sequence[Defect], tuple[int, int]]], recipe: Recipe) -> list[Defect]:
    """For each group one defect, of all that was seen of it. A group comes with the strip's edges beside it."""
    unions = [_union(parts, edges, recipe) for parts, edges in groups]
    wholes = make_defects([shape for shape, _ in unions], recipe.pixel_size)
    return [replace(whole, **looks) for whole, (_, looks) in zip(wholes, unions, strict=True)]


def _union(parts: Sequence[Defect], edges: tuple[int, int], recipe: Recipe) -> tuple[Shape, dict[str, Any]]:
    """Its shape, and its crop and name. A camera that saw it whole gives its shape."""
    largest, *others = parts = sorted(parts, key=lambda part: -part.area)
    within = tuple(np.add(largest.box, (-SLACK, -SLACK, SLACK, SLACK)))
    shaping = [largest, *(part for part in others if not encloses(within, part.box))]
    # What two cameras saw counts once.
    areas = [
        part.area * (1 - min(1, sum(_covered(part.box, by.box) for by in shaping[:at])))
        for at, part in enumerate(shaping)
    ]
    x, y, contrast = np.average([(*part.centroid, part.contrast) for part in shaping], axis=0, weights=areas)
    outline, score = joined_outline([np.array(part.outline) for part in shaping]), max(part.score for part in parts)
    shape = Shape(outline, round(sum(areas)), (x, y), contrast, score, edges)
    names = (None if part.confidence is None else Name(part.kind, part.confidence) for part in shaping)
    name = shared_name(names, recipe, doubted=len(shaping) > 1)
    return shape, {"crop": largest.crop, "crop_box": largest.crop_box} | (name._asdict() if name else {})


def _covered(box: Box, by: Box) -> float:
    shared = np.maximum(np.minimum(box[2:], by[2:]) - np.maximum(box[:2], by[:2]), 0)
    return float(np.prod(shared / np.subtract(box[2:], box[:2])))
