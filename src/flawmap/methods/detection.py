"""What a method hands back."""

from dataclasses import dataclass, field

from flawmap._arrays import Array
from flawmap.imaging.filters import otsu


@dataclass(frozen=True, eq=False)
class Detection:
    """A score for each pixel, higher is worse. Pixels above `threshold` are defective.

    `stages` holds the pictures and curves that explain the score.
    """

    score_map: Array
    threshold: float
    stages: dict[str, Array] = field(default_factory=dict)


def split_by_otsu(score_map: Array, valid: Array, stages: dict[str, Array]) -> Detection:
    """The ending that the papers' methods share: a threshold chosen for this one image."""
    return Detection(score_map, otsu(score_map[valid]), stages)
