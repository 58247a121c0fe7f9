"""The marks detector's candidates: where they are, and which of them earn a look by the network."""

from typing import NamedTuple

import numpy as np

from flawmap._arrays import Array
from flawmap.detectors.detection import Detection
from flawmap.detectors.marks import detector as marks
from flawmap.imaging.picture import Picture
from flawmap.imaging.regions import Regions
from flawmap.imaging.run_lengths import RunLengths
from flawmap.records.recipe import Recipe

# Both signs, whatever the recipe wants: an unwanted mark must still explain what the network sees there.
_EVERYTHING = Recipe()


def find_marks(picture: Picture) -> Detection:
    return marks.detect(picture, _EVERYTHING, endless=True)


class Candidates(NamedTuple):
    """`order` lists the regions, strongest first."""

    regions: Regions
    scores: Array
    order: Array

    @classmethod
    def of(cls, scores: RunLengths, least: float = 0) -> "Candidates":
        regions = Regions(scores.above(least))
        peaks = regions.peaks()
        return cls(regions, peaks, np.argsort(-peaks, kind="stable"))

    def spots(self, chosen: Array) -> list[tuple[int, int]]:
        """For each chosen region, the y and x on its outline nearest its middle: a broad mark shows at its edge."""
        outlines, middles = self.regions.outlines(chosen), self.regions.centroids()[chosen]
        nearest = (outlines[k][np.square(outlines[k] - at).sum(axis=1).argmin()] for k, at in enumerate(middles))
        return [(int(y), int(x)) for x, y in nearest]
