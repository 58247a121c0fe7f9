"""The fitted model: its views, and how they are summed with the marks detector's scores."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from flawmap._arrays import Array
from flawmap.detectors.subspace.lens import as_grid
from flawmap.detectors.subspace.survey import OUTSIDE, Sight, Survey
from flawmap.detectors.subspace.view import View
from flawmap.imaging.filters import enlarge

NO_MARK = 0.4  # The score that stands for no candidate: a little under the least that one can have.
# A candidate that the network has judged is a defect on its own score only if that is this much higher.
ACQUITTAL = 1.5
_NEAR_THE_PEAK = 0.8


class Weights(NamedTuple):
    """`marks` multiplies the logarithm of a candidate's score. A strip judges none under `least_judged`.

    `rim` is taken from the outermost tokens, where a good product's edges differ most from piece to piece.
    `level` is the most that the median sum may be in a picture of this product.
    Probes of real defects raise the good images' sums too, and so the bar. The sum without them counts `lift` times,
    so that other kinds of defect still reach it.
    """

    marks: float
    least_judged: float
    rim: float = 0.0
    level: float = math.inf
    lift: float = 1.0

    def higher(self, untaught: Array, whole: Array) -> Array:
        return np.maximum(whole, np.float32(self.lift) * untaught)


@dataclass(frozen=True, eq=False)
class Model:
    """`views` are the fine one, the coarse one, and that of crops around candidates."""

    views: tuple[View, ...]
    weights: Weights

    def field(self, fine: Sight, coarse: Sight, marks: Array) -> Array:
        """The sum of all cues, on the grid of fine tokens."""
        return self.weights.higher(*self.fields(fine, coarse, marks))

    def fields(self, fine: Sight, coarse: Sight, marks: Array) -> tuple[Array, Array]:
        """That sum without the probes of real defects, and with them."""
        first, second = (
            map(as_grid, view.scores(sight.tokens) * (sight.labels != OUTSIDE))
            for view, sight in zip(self.views, (fine, coarse), strict=False)
        )
        rest = self._of_marks(marks) - np.float32(self.weights.rim) * fine.rim
        untaught, whole = (own + enlarge(wide, own) + rest for own, wide in zip(first, second, strict=True))
        return untaught * fine.inside, whole * fine.inside

    def judge(self, crops: Sight, marks: Array) -> Array:
        """The same sum for each crop, from its middle tokens. Its one view counts for two."""
        scores = self.views[2].scores(crops.tokens) * (crops.labels != OUTSIDE)
        untaught, whole = 2 * scores[:, :, 0, 1:-1, 1:-1].max(axis=(2, 3)) + self._of_marks(marks)
        return self.weights.higher(untaught, whole)

    def sums(self, survey: Survey) -> Array:
        return self.field(survey.sights[0], survey.sights[1], survey.marks)

    def peaks(self, survey: Survey) -> tuple[Array, Array]:
        """The highest cues, and the fine tokens near the highest sum.

        The cues are the sum and the marks score: first with everything judged, then within a strip's budget.
        Whether a band's budget reaches a candidate depends on the rest of the band. A good image is given the worse
        of the two cases, so that a false-alarm rate from these is an upper bound.
        """
        marks, sure = survey.ranked.copy(), int(survey.budget * survey.megapixels)
        marks[:sure][marks[:sure] > self.weights.least_judged] /= ACQUITTAL
        judged = self.judge(survey.sights[2], survey.crop_marks)[: math.ceil(survey.budget * survey.megapixels)]
        top = (field := self.sums(survey)).max()
        cues = np.array([(top, survey.strongest_mark), (judged.max(initial=0), marks.max(initial=0))])
        return cues, field >= min(top, _NEAR_THE_PEAK * top)

    def at_defects(self, survey: Survey) -> Array:
        """Defects x ways x cues: as `peaks`, at each known defect."""
        field, judged, rows = self.sums(survey), self.judge(survey.sights[2], survey.crop_marks), []
        for tokens, crops in survey.places:
            own = survey.crop_marks[crops].max(initial=0)
            looked = survey.budget > 0 and own > self.weights.least_judged
            rows.append([(field[tokens].max(), own), (judged[crops].max(), own / ACQUITTAL) if looked else (0, own)])
        return np.array(rows).reshape(-1, 2, 2)

    def _of_marks(self, scores: Array) -> Array:
        return np.float32(self.weights.marks) * np.log(np.maximum(scores / np.float32(NO_MARK), 1))
