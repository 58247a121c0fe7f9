"""Fit in folds, leave out the images that look defective, and fit again without them."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from flawmap import detectors
from flawmap._arrays import Array
from flawmap.calibration.screening import Traits, far_above
from flawmap.calibration.sources import Seen
from flawmap.calibration.thresholds import short
from flawmap.records.calibration import Suspect
from flawmap.records.learnt import Bars
from flawmap.records.settings import Box

FOLDS = 4
_PLAIN_MARK = 1.5  # A marks score from which anyone would see something.
_LEAST_PEAK = 1e-3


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
    """The images of the fit. `drawn` has surveys of drawn defects, each with the place of its image in `good`."""

    learner: "detectors.Learner"
    good: list[Seen]
    drawn: list[tuple[int, "detectors.Survey"]] = field(default_factory=list)
    real: list[Seen] = field(default_factory=list)
    models: list["detectors.Model"] = field(default_factory=list)

    def __post_init__(self) -> None:
        # Like defects hide each other from a model that has seen some of them, so plain marks wait outside.
        self.sound = ~far_above(np.array([seen.survey.strongest_mark for seen in self.good]), _PLAIN_MARK)

    @property
    def tokens_an_image(self) -> float:
        return float(np.median([seen.survey.size for seen in self.good]))

    def without(self, place: int) -> "detectors.Model":
        """The model that has not seen the good or defective image at this place."""
        return self.models[place % FOLDS]

    def fit(self) -> None:
        good = [(place % FOLDS, seen.survey) for place, seen in enumerate(self.good) if self.sound[place]]
        drawn = [(place % FOLDS, survey) for place, survey in self.drawn if self.sound[place]]
        real = [(place % FOLDS, seen.survey) for place, seen in enumerate(self.real) if seen.survey.places]
        self.models = self.learner.fit(good, drawn, real, FOLDS)

    def judged(self, images: list[Seen]) -> list[Judged]:
        """Images of the fit, each by the model that has not seen it."""
        return [Judged.by(self.without(place), seen) for place, seen in enumerate(images)]

    def judged_by_all(self, seen: Seen) -> Judged:
        """An image that had no part in the fit."""
        return Judged.by(self.models[-1], seen)

    def settle(self) -> None:
        """Fit, and fit again if other images look defective than those that were left out."""
        self.fit()
        sound = ~looks_defective(np.array([one.peaks for one in self.judged(self.good)]))
        if (sound != self.sound).any():
            self.sound = sound
            self.fit()


def looks_defective(peaks: Array) -> Array:
    learnt, marks = peaks[:, 0].T
    return far_above(learnt, _LEAST_PEAK) | far_above(marks, _PLAIN_MARK)
