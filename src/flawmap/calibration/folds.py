"""Fit in folds, so that each image is judged by a model that has not seen it."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from flawmap import detectors
from flawmap._arrays import Array
from flawmap.calibration.screening import looks_defective, peaks_on_the_product
from flawmap.calibration.sources import Seen
from flawmap.calibration.thresholds import short
from flawmap.imaging.usability import Traits
from flawmap.records.calibration import Suspect
from flawmap.records.learnt import Bars
from flawmap.records.settings import Box

FOLDS = 4
_CORE = 0.72  # The share of the images that is taken for good before the rest are judged.
# A fold's model knows a quarter less of the product, and scores real good images this much higher than the last one.
_FEWER_SEEN = 1.06

Placed = list[tuple[int, "detectors.Survey"]]


class Judged(NamedTuple):
    """What is kept of an image once a model has judged it. `peaks` is ways x cues, and `box` its worst place."""

    name: str
    number: int
    peaks: Array
    box: Box
    traits: Traits
    megapixels: float

    @classmethod
    def by(cls, model: "detectors.Model", seen: Seen) -> "Judged":
        peaks, worst = model.peaks(seen.survey)
        return cls(seen.item.name, seen.item.number, peaks, seen.box(worst), seen.traits, seen.survey.megapixels)

    def suspect(self, bars: Bars, left_out: bool) -> Suspect:
        score = short((self.peaks[0] / (bars.learnt, bars.marks)).max())
        return Suspect(name=self.name, number=self.number, score=score, box=self.box, left_out=left_out)


@dataclass
class Folds:
    """The images of the fit. `drawn` and `varied` come from them, each with its place in `good` or `real`."""

    learner: "detectors.Learner"
    good: list[Seen]
    drawn: Placed = field(default_factory=list)
    real: list[Seen] = field(default_factory=list)
    varied: Placed = field(default_factory=list)
    models: list["detectors.Model"] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.sound = np.ones(len(self.good), bool)

    @property
    def kept(self) -> list[Seen]:
        return [seen for seen, sound in zip(self.good, self.sound, strict=True) if sound]

    @property
    def tokens_an_image(self) -> float:
        return float(np.median([seen.survey.size for seen in self.good]))

    def without(self, place: int) -> "detectors.Model":
        """The model that has not seen the good or defective image at this place."""
        return self.models[place % FOLDS]

    def screen(self) -> None:
        """Like defects hide each other from a model that has seen some, so the judge sees only the better images."""
        first = np.array([sums.max() for sums in self._rough_sums(self.sound)])
        peaks = peaks_on_the_product(self._rough_sums(first <= np.quantile(first, _CORE)))
        self.sound = ~looks_defective(peaks, np.array([seen.survey.strongest_mark for seen in self.good]))

    def fit(self) -> None:
        real = [(place, seen.survey) for place, seen in enumerate(self.real) if seen.survey.places] + self.varied
        self.models = self.learner.fit(*self._folded(self.sound), [(place % FOLDS, one) for place, one in real], FOLDS)

    def judged(self, images: list[Seen]) -> list[Judged]:
        """Images of the fit, each by the model that has not seen it."""
        return [Judged.by(self.without(place), seen) for place, seen in enumerate(images)]

    def judged_good(self) -> list[Judged]:
        """With the peaks that good images can be expected to have under the model from all."""
        return [one._replace(peaks=one.peaks / (_FEWER_SEEN, 1)) for one in self.judged(self.good)]

    def judged_by_all(self, seen: Seen) -> Judged:
        """An image that had no part in the fit."""
        return Judged.by(self.models[-1], seen)

    def _rough_sums(self, used: Array) -> list[Array]:
        models = self.learner.fit(*self._folded(used), [], FOLDS, rough=True)
        return [models[place % FOLDS].sums(seen.survey) for place, seen in enumerate(self.good)]

    def _folded(self, used: Array) -> tuple[Placed, Placed]:
        """The good and the drawn surveys of the images in use, each with its fold."""
        good = [(place % FOLDS, seen.survey) for place, seen in enumerate(self.good) if used[place]]
        drawn = [(place, survey) for place, survey in self.drawn if used[place]] or self.drawn
        return good, [(place % FOLDS, survey) for place, survey in drawn]
