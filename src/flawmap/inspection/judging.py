"""Judge one image's checked pixels, and give what was found in the form that the caller needs."""

from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np

from flawmap import detectors
from flawmap._arrays import Array
from flawmap.detectors.detection import Detection
from flawmap.imaging.drawing import HEAT_SIDE, thumbnail
from flawmap.imaging.run_lengths import RunLengths
from flawmap.inspection.area import Area, NotInspectableError, area_to_inspect, why_not_to_trust
from flawmap.inspection.candidates import find_candidates
from flawmap.inspection.grading import grade, worst_score
from flawmap.inspection.measuring import Measures, Scored, scored
from flawmap.inspection.notches import find_notches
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


@dataclass(frozen=True, eq=False)
class Inspection:
    """`marked` has the defects' pixels. An image that could not be analysed has no `evidence`."""

    image: Array
    recipe: Recipe
    outcome: Outcome
    marked: RunLengths
    evidence: _Evidence | None = None

    def result(self) -> Result:
        return Result(
            self.marked.mask(),
            self._score_map(1),
            inspected=self._inspected().mask(),
            image=self.image,
            stages=self.evidence.found.stages if self.evidence else {},
            **self.outcome._asdict(),
        )

    def summary(self) -> Summary:
        candidates, step = None, 2
        if evidence := self.evidence:
            area, found, notches, _, fault = evidence
            step = 1 if found.score_map.shape == area.picture.shape else 2
            if detectors.for_recipe(self.recipe).absolute and not fault:
                candidates = find_candidates(found, area, notches, self.outcome.defects, self.recipe)
        heat = thumbnail(self._score_map(step), HEAT_SIDE)
        return Summary(self.outcome, self.image, self.marked, self._inspected(), heat, candidates)

    def _inspected(self) -> RunLengths:
        if not self.evidence:
            return RunLengths.joined(self.marked.shape, [])
        area, in_notches = self.evidence.area, self.evidence.in_notches
        rows, columns = area.window
        bands = [(RunLengths.of(band.valid), (columns.start, rows.start + top)) for top, band in area.picture.bands()]
        return RunLengths.joined(self.marked.shape, [*bands, (in_notches, (0, 0))])

    def _score_map(self, step: int) -> Array:
        """With a value for each square of `step` pixels a side."""
        shape = [-(-side // step) for side in self.image.shape[:2]]
        if not self.evidence:
            return np.zeros(shape, np.float32)
        area, score_map = self.evidence.area, self.evidence.found.score_map
        valid = area.picture.valid[::step, ::step]
        if score_map.shape != valid.shape:
            score_map = cv2.resize(score_map, None, fx=2, fy=2)[: len(valid), : valid.shape[1]]
        if not area.picture.valid.all():
            score_map *= valid
        if list(score_map.shape) != shape:
            inner, score_map = score_map, np.zeros(shape, np.float32)
            left, top = area.corner
            score_map[top // step :, left // step :][: len(inner), : inner.shape[1]] = inner
        for regions, _, scores, corner in self.evidence.notches:
            placed = RunLengths.joined(self.marked.shape, [(regions.with_values(scores), corner)])
            placed.in_blocks(step).paint(score_map)
        return score_map


def inspect(pixels: Array, recipe: Recipe, roi: Array | None = None) -> Inspection:
    try:
        return _judge(pixels, area_to_inspect(pixels, recipe, roi), recipe)
    except NotInspectableError as error:
        outcome = Outcome(0.0, 0.0, (), "not_inspected", str(error), str(error))
        return Inspection(pixels, recipe, outcome, RunLengths.joined(pixels.shape[:2], []))


def _judge(pixels: Array, area: Area, recipe: Recipe) -> Inspection:
    found, shape = detectors.for_recipe(recipe).detect(area.picture, recipe), pixels.shape[:2]
    notches = list(filter(None, (find_notches(edge, shape, recipe) for edge in area.edges)))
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
    return Inspection(pixels, recipe, outcome, RunLengths.joined(shape, marked), evidence)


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
