"""Inspect a picture by a recipe's learnt model."""

import math
import threading
from dataclasses import replace

import numpy as np

from flawmap.detectors.detection import THRESHOLD, Detection, threshold
from flawmap.detectors.subspace.candidates import Candidates, find_marks
from flawmap.detectors.subspace.lens import Lens, grid_shape, pooled
from flawmap.detectors.subspace.model import ACQUITTAL, Model
from flawmap.detectors.subspace.outlines import outline
from flawmap.detectors.subspace.storage import unpack
from flawmap.detectors.subspace.survey import crop_sight, whole_sights
from flawmap.imaging.filters import enlarge
from flawmap.imaging.picture import Picture
from flawmap.imaging.run_lengths import RunLengths
from flawmap.records.learnt import Learnt
from flawmap.records.recipe import Recipe

_FOREIGN = "unlike the recipe's images: most of the surface is new to the model; is it another product?"
_FOREIGN_LEVEL = 0.3  # The least median that shows it: of the bar, or of a defect's score, which raises all tokens.
_KEPT = 4  # Models that stay open, for a program that switches between products.
_open: dict[str, tuple[Model, Lens]] = {}
_opening = threading.Lock()


def detect(picture: Picture, recipe: Recipe, *, endless: bool = False) -> Detection:
    assert recipe.model
    (model, lens), found = _opened(recipe.model), find_marks(picture)
    if endless and not recipe.thorough:
        judged, looks = _within_budget(picture, found.scores, model, lens, recipe.model)
        top = max(judged.highest, min(found.top / recipe.model.budgeted.marks / ACQUITTAL, threshold(recipe)))
        return replace(found, scores=judged, threshold=threshold(recipe), top=top, looks=looks)
    fine, coarse = whole_sights(picture, lens, [])
    bars, marks = recipe.model.whole, found.scores.plane()
    field = model.field(fine, coarse, pooled(marks, grid_shape(fine.tokens))) / np.float32(bars.learnt)
    scores = outline(field, marks, bars.marks, picture.valid)
    score_map = found.score_map if endless else np.maximum(enlarge(np.maximum(field, 0), scores), scores)
    top = max(float(field.max()), float(scores.max()))
    stages = {"background": found.stages["background"], "tokens": field}
    level = max(model.weights.level / bars.learnt, _FOREIGN_LEVEL * max(1.0, top))
    # A model that does not know the surface cannot acquit its marks. With none, other lighting is enough to explain it.
    foreign = found.top > THRESHOLD and fine.inside.any() and np.median(field[fine.inside]) > level
    doubt = _FOREIGN if foreign else None
    return Detection(RunLengths.of(scores), score_map, threshold(recipe), top, found.background, stages, doubt)


def _within_budget(
    picture: Picture, marks: RunLengths, model: Model, lens: Lens, learnt: Learnt
) -> tuple[RunLengths, int]:
    """The strongest candidates are judged, and the rest stand on their own score. Also gives how many were."""
    bars, least = learnt.budgeted, model.weights.least_judged
    scores = marks._replace(values=marks.values / np.float32(bars.marks))
    affordable = math.ceil(learnt.budget * picture.valid.size / 1e6)
    if not affordable or marks.highest <= least:
        return scores, 0
    candidates = Candidates.of(marks, least)
    # A look could not change the verdict on one that is far over the bar.
    doubtful = candidates.scores[candidates.order] <= ACQUITTAL * bars.marks
    if not len(chosen := candidates.order[doubtful][:affordable]):
        return scores, 0
    own = candidates.scores[chosen]
    judged = model.judge(crop_sight(picture, lens, candidates.spots(chosen), []), own) / bars.learnt
    verdicts = np.zeros_like(candidates.scores)
    verdicts[chosen] = np.maximum(judged, own / (ACQUITTAL * bars.marks))
    of_runs = candidates.regions.with_values(verdicts).values
    scores.values[np.flatnonzero(marks.values > least)[of_runs > 0]] = of_runs[of_runs > 0]
    return scores, len(chosen)


def _opened(learnt: Learnt) -> tuple[Model, Lens]:
    data = learnt.data()
    with _opening:
        _open[learnt.sha256] = opened = _open.pop(learnt.sha256, None) or unpack(data)
        if len(_open) > _KEPT:
            del _open[next(iter(_open))]
    return opened
