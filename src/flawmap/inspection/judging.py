"""Judge one image's checked pixels, and give what was found in the form that the caller needs."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from flawmap import detectors
from flawmap._arrays import Array
from flawmap._heap import make_room
from flawmap.detectors.detection import Detection
from flawmap.imaging.run_lengths import RunLengths
from flawmap.inspection.area import Area, NotInspectableError, area_to_inspect, why_not_to_trust
from flawmap.inspection.candidates import find_candidates
from flawmap.inspection.grading import grade, worst_score
from flawmap.inspection.measuring import Measures, Scored, scored
from flawmap.inspection.notches import find_notches
from flawmap.inspection.score_maps import MapDrawer, small_map, whole_map
from flawmap.naming.crops import crop_boxes, window
from flawmap.naming.namer import MOST_AT_ONCE, named
from flawmap.records.candidates import Candidates
from flawmap.records.defect import Defect
from flawmap.records.recipe import Recipe
from flawmap.records.result import OK, Result, Verdict


class Outcome(NamedTuple):
    """The fields of a `Result` that are not arrays."""

    score: float
    threshold: float
    defects: tuple[Defect, ...]
    verdict: Verdict
    reason: str
    status: str
    doubt: str | None = None


class Summary(NamedTuple):
    """What a scan stores. It has no plane of the image's size but the image, so that a large one leaves room to draw.

    Attributes:
        heat: A small score map.
        candidates: None if no other threshold could change the verdict.
    """

    outcome: Outcome
    image: Array
    marked: RunLengths
    inspected: RunLengths
    heat: Array
    candidates: Candidates | None


class _Evidence(NamedTuple):
    """`in_notches` has the pixels of the notches that are defects. With a `fault`, no threshold gives a verdict."""

    area: Area
    found: Detection
    notches: list[Scored]
    in_notches: RunLengths
    fault: str | None


class _Judged(NamedTuple):
    """`marked` has the defects' pixels. An image that could not be analysed has no `evidence`."""

    outcome: Outcome
    marked: RunLengths
    score_map: Array
    evidence: _Evidence | None = None

    def inspected(self) -> RunLengths:
        if not self.evidence:
            return RunLengths.joined(self.marked.shape, [])
        area, in_notches = self.evidence.area, self.evidence.in_notches
        rows, columns = area.window
        bands = [(RunLengths.of(band.valid), (columns.start, rows.start + top)) for top, band in area.picture.bands()]
        return RunLengths.joined(self.marked.shape, [*bands, (in_notches, (0, 0))])


def inspect(pixels: Array, recipe: Recipe, roi: Array | None = None) -> Result:
    outcome, marked, score_map, evidence = judged = _judge(pixels, recipe, roi, whole_map)
    inspected, stages = judged.inspected().mask(), evidence.found.stages if evidence else {}
    return Result(marked.mask(), score_map, inspected=inspected, image=pixels, stages=stages, **outcome._asdict())


def summarise(pixels: Array, recipe: Recipe) -> Summary:
    outcome, marked, heat, evidence = judged = _judge(pixels, recipe, None, small_map)
    candidates = None
    if evidence and not evidence.fault and detectors.for_recipe(recipe).absolute:
        make_room(pixels.size)
        candidates = find_candidates(evidence.found, evidence.area, evidence.notches, outcome.defects, recipe)
    return Summary(outcome, pixels, marked, judged.inspected(), heat, candidates)


def _judge(pixels: Array, recipe: Recipe, roi: Array | None, draw_map: MapDrawer) -> _Judged:
    shape = pixels.shape[:2]
    try:
        area = area_to_inspect(pixels, recipe, roi)
    except NotInspectableError as error:
        outcome = Outcome(0.0, 0.0, (), "not_inspected", str(error), str(error))
        return _Judged(outcome, RunLengths.joined(shape, []), draw_map(shape, None, np.zeros(0), []))
    make_room(pixels.size)
    found = detectors.for_recipe(recipe).detect(area.picture, recipe)
    make_room(pixels.size)
    notches = list(filter(None, (find_notches(edge, shape, recipe) for edge in area.edges)))
    # The detector's own map goes at once: it is as large as the image.
    score_map, found = draw_map(shape, area, found.score_map, notches), replace(found, score_map=np.zeros(0))
    measured, marked = [], []
    for some in (scored(found.scores.above(found.threshold), area, found.background), *notches):
        chosen = some.wanted(recipe) & (some.scores > found.threshold)
        measured.append(some.measures(chosen, area.sides))
        marked.append((some.regions.runs_of(chosen), some.corner))
    defects = _with_names(_with_crops(Measures.joined(measured), pixels, recipe), recipe)
    # A mark that the settings rule out must not lift a passed image over the threshold.
    score = worst_score(defects, recipe, min(found.top, found.threshold))
    (verdict, reason), status = grade(defects, recipe), OK
    fault, doubt = why_not_to_trust(area, recipe, found)
    if doubt and (fault or verdict == "pass"):
        verdict, reason, status = "not_inspected", doubt, doubt
    outcome = Outcome(score, found.threshold, defects, verdict, reason, status, doubt)
    evidence = _Evidence(area, found, notches, RunLengths.joined(shape, marked[1:]), fault)
    return _Judged(outcome, RunLengths.joined(shape, marked), score_map, evidence)


def _with_crops(measures: Measures, pixels: Array, recipe: Recipe) -> list[Defect]:
    """Worst first."""
    if not len(measures.areas):
        return []
    measures = measures.take(measures.in_order(-measures.scores))
    boxes = crop_boxes(measures.boxes, measures.outlines, pixels.shape, recipe)
    return measures.defects(recipe.pixel_size, 1, (pixels[window(box)] for box in boxes.tolist()), boxes)


def _with_names(defects: list[Defect], recipe: Recipe) -> tuple[Defect, ...]:
    count = 0 if not recipe.teaching else len(defects) if recipe.thorough else MOST_AT_ONCE
    return *(named(defect, recipe) for defect in defects[:count]), *defects[count:]
