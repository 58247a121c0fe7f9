"""Inspect one image."""

import os
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from flawmap import detectors
from flawmap._arrays import Array, Window
from flawmap.detectors.detection import Detection
from flawmap.imaging.regions import Regions
from flawmap.inspection.area import Area, NotInspectableError, Source, area_to_inspect, load, why_not_to_trust
from flawmap.inspection.candidates import find_candidates
from flawmap.inspection.grading import grade, worst_score
from flawmap.inspection.measuring import describe, region_contrasts, worst_first
from flawmap.inspection.notches import find_notches
from flawmap.naming.crops import crop_box, window
from flawmap.naming.namer import MOST_AT_ONCE, named
from flawmap.records.candidates import Candidates
from flawmap.records.defect import Defect
from flawmap.records.recipe import Recipe, RecipeLike, resolve
from flawmap.records.result import OK, Result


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
    return inspect(load(image), recipe, mask)[0]


def inspect(
    pixels: Array, recipe: Recipe, roi: Array | None = None, *, candidates: bool = False
) -> tuple[Result, Candidates | None]:
    """The `candidates` are given if they are asked for, and another threshold could change the verdict."""
    try:
        return _inspect(pixels, area_to_inspect(pixels, recipe, roi), recipe, candidates)
    except NotInspectableError as error:
        nothing, why = np.zeros(pixels.shape[:2], bool), str(error)
        no_scores = nothing.astype(np.float32)
        return Result(nothing, no_scores, 0.0, 0.0, (), "not_inspected", why, why, nothing, pixels, {}), None


def _inspect(pixels: Array, part: Area, recipe: Recipe, candidates: bool) -> tuple[Result, Candidates | None]:
    found = (detector := detectors.for_recipe(recipe)).detect(part.picture, recipe)
    np.multiply(found.score_map, part.picture.valid, out=found.score_map)
    marked, marks = _marks(found, part, recipe)
    mask, score_map, inspected = (
        _placed(plane, part.window, pixels.shape[:2]) for plane in (marked, found.score_map, part.picture.valid)
    )
    notches = list(filter(None, (find_notches(edge, pixels.shape[:2], recipe) for edge in part.edges)))
    for regions, contrasts, scores, (left, top) in notches:
        own, more = describe(
            regions, contrasts, scores, (left, top), part.sides[top:], recipe, scores > found.threshold
        )
        place, marks = np.s_[top : top + own.shape[0], left : left + own.shape[1]], [*marks, *more]
        mask[place] |= own
        inspected[place] |= own
        regions.paint(scores, score_map[place])
    defects = _with_names([_with_crop(defect, pixels, recipe) for defect in worst_first(marks)], recipe)
    # A mark that the settings rule out must not lift a passed image over the threshold.
    score = worst_score(defects, recipe, min(found.top, found.threshold))
    (verdict, reason), status = grade(defects, recipe), OK
    fault, doubt = why_not_to_trust(part, recipe, found)
    if doubt and (fault or verdict == "pass"):
        verdict, reason, status = "not_inspected", doubt, doubt
    outcome = verdict, reason, status
    result = Result(mask, score_map, score, found.threshold, defects, *outcome, inspected, pixels, found.stages, doubt)
    open_to_trial = candidates and detector.absolute and not fault
    return result, find_candidates(found, part, notches, defects, recipe) if open_to_trial else None


def _with_crop(defect: Defect, pixels: Array, recipe: Recipe) -> Defect:
    box = crop_box(defect.box, defect.outline, pixels.shape, recipe)
    return replace(defect, crop=pixels[window(box)], crop_box=box)


def _with_names(defects: list[Defect], recipe: Recipe) -> tuple[Defect, ...]:
    count = 0 if not recipe.teaching else len(defects) if recipe.thorough else MOST_AT_ONCE
    return *(named(defect, recipe) for defect in defects[:count]), *defects[count:]


def _marks(found: Detection, part: Area, recipe: Recipe) -> tuple[Array, list[Defect]]:
    marked = found.scores > found.threshold
    marked &= part.picture.valid
    if not marked.any():
        return marked, []
    regions = Regions(marked)
    contrasts = region_contrasts(regions, part.picture, found.background)
    left, top = part.window[1].start, part.window[0].start
    return describe(regions, contrasts, regions.maxima(found.scores), (left, top), part.sides[top:], recipe)


def _placed(plane: Array, place: Window, shape: tuple[int, ...]) -> Array:
    if plane.shape == shape:
        return plane
    whole = np.zeros(shape, plane.dtype)
    whole[place] = plane
    return whole
