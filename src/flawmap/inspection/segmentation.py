"""Inspect one image."""

import os
from dataclasses import replace
from typing import Any

import cv2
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
from flawmap.inspection.notches import Notches, find_notches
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
    pixels: Array, recipe: Recipe, roi: Array | None = None, *, to_store: bool = False
) -> tuple[Result, Candidates | None]:
    """A result `to_store` comes with its candidates, if another threshold could change the verdict.

    Its score map is only looked at, and may be of half the size.
    """
    try:
        return _inspect(pixels, area_to_inspect(pixels, recipe, roi), recipe, to_store)
    except NotInspectableError as error:
        nothing, why = np.zeros(pixels.shape[:2], bool), str(error)
        no_scores = nothing.astype(np.float32)
        return Result(nothing, no_scores, 0.0, 0.0, (), "not_inspected", why, why, nothing, pixels, {}), None


def _inspect(pixels: Array, part: Area, recipe: Recipe, to_store: bool) -> tuple[Result, Candidates | None]:
    found = (detector := detectors.for_recipe(recipe)).detect(part.picture, recipe)
    marked, marks = _marks(found, part, recipe)
    mask, inspected = (_placed(plane, part.window, pixels.shape[:2]) for plane in (marked, part.picture.valid))
    notches = list(filter(None, (find_notches(edge, pixels.shape[:2], recipe) for edge in part.edges)))
    for regions, contrasts, scores, (left, top) in notches:
        own, more = describe(
            regions, contrasts, scores, (left, top), part.sides[top:], recipe, scores > found.threshold
        )
        place, marks = np.s_[top : top + own.shape[0], left : left + own.shape[1]], [*marks, *more]
        mask[place] |= own
        inspected[place] |= own
    defects = _with_names([_with_crop(defect, pixels, recipe) for defect in worst_first(marks)], recipe)
    # A mark that the settings rule out must not lift a passed image over the threshold.
    score = worst_score(defects, recipe, min(found.top, found.threshold))
    (verdict, reason), status = grade(defects, recipe), OK
    fault, doubt = why_not_to_trust(part, recipe, found)
    if doubt and (fault or verdict == "pass"):
        verdict, reason, status = "not_inspected", doubt, doubt
    outcome, score_map = (verdict, reason, status), _score_map(found, part, notches, pixels.shape, to_store)
    result = Result(mask, score_map, score, found.threshold, defects, *outcome, inspected, pixels, found.stages, doubt)
    open_to_trial = to_store and detector.absolute and not fault
    return result, find_candidates(found, part, notches, defects, recipe) if open_to_trial else None


def _score_map(found: Detection, part: Area, notches: list[Notches], shape: tuple[int, ...], to_store: bool) -> Array:
    score_map, (height, width) = found.score_map, part.picture.valid.shape
    halved = score_map.shape != (height, width)
    if halved and not to_store:
        score_map = cv2.resize(score_map, None, fx=2, fy=2, interpolation=cv2.INTER_LINEAR)[:height, :width]
    step = 2 if halved and to_store else 1
    if not part.picture.valid.all():
        score_map *= part.picture.valid[::step, ::step]
    rows, columns = (
        slice(span.start // step, span.start // step + own)
        for span, own in zip(part.window, score_map.shape, strict=True)
    )
    score_map = _placed(score_map, (rows, columns), (-(-shape[0] // step), -(-shape[1] // step)))
    for regions, _, scores, (left, top) in notches:
        regions.paint(scores, painted := np.zeros(regions.mask.shape, np.float32))
        own: Array = painted[::step, ::step]
        place = score_map[top // step :, left // step :][: len(own), : own.shape[1]]
        np.maximum(place, own, out=place)
    return score_map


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
