"""A coil's verdict, from its defects and the stretches that were not inspected."""

from array import array
from collections.abc import Iterable

import numpy as np

from flawmap.inspection.grading import Grader, counted
from flawmap.records.defect import Defect
from flawmap.records.findings import Repeat
from flawmap.records.recipe import Recipe
from flawmap.store.records import CoilSummary
from flawmap.strip.repeats import find_repeats


def length_text(rows: float, recipe: Recipe) -> str:
    return f"{rows * recipe.pixel_size.along / 1000:,.2f} m" if recipe.pixel_size else f"{rows:,.0f} rows"


def judge(coil: CoilSummary, defects: Iterable[Defect], recipe: Recipe) -> CoilSummary:
    """The summary with its verdict, counts and repeating marks filled in."""
    grader, centroids = Grader(recipe), array("d")
    for defect in defects:
        grader.add(defect)
        centroids.extend(defect.centroid)
    x, y = np.reshape(centroids, (-1, 2)).T
    repeats = find_repeats(x, y, recipe)
    verdict, reason = grader.verdict()
    reasons = [reason, *(_repeat_text(repeat, recipe) for repeat in repeats[:3])]
    if repeats and verdict == "pass":
        verdict = "hold"
    lost = coil.rows_not_inspected
    if coil.not_inspected or not coil.complete or not coil.rows:
        verdict = "not_inspected" if verdict == "pass" else verdict
        reasons.append(f"{length_text(lost, recipe)} not inspected" if coil.complete else "the run was stopped early")
    scale = recipe.pixel_size
    findings = {"verdict": verdict, "reason": "; ".join(reasons), "defects": grader.count, "score": grader.worst}
    lengths = {"length_m": coil.rows, "not_inspected_m": lost}
    metres = {name: scale and round(rows * scale.along / 1000, 3) for name, rows in lengths.items()}
    return coil.model_copy(update={**findings, **metres, "repeats": tuple(repeats)})


def _repeat_text(repeat: Repeat, recipe: Recipe) -> str:
    text = f"{counted(len(repeat.defects), 'mark')} repeating every {length_text(repeat.pitch_rows, recipe)}"
    if repeat.roll_diameter_mm:
        text += f", as from a roll of {repeat.roll_diameter_mm:.0f} mm" + (f" ({repeat.roll})" if repeat.roll else "")
    return text
