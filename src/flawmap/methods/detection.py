"""What a method hands back."""

from dataclasses import dataclass, field

from flawmap._arrays import Array
from flawmap.imaging.filters import otsu
from flawmap.imaging.picture import Picture
from flawmap.recipe import Recipe


@dataclass(frozen=True, eq=False)
class Detection:
    """Pixels whose value in `scores` exceeds `threshold` are defective.

    Attributes:
        scores: What decides. It may be one value over each candidate region, and 0 elsewhere.
        score_map: A graded value for every pixel, to look at and to rank pixels by.
        top: The highest score that anything reached.
        background: The sound surface's brightness on the grid of cells, if the method models it.
        stages: The pictures and curves that explain the score.
    """

    scores: Array
    score_map: Array
    threshold: float
    top: float
    background: Array | None = None
    stages: dict[str, Array] = field(default_factory=dict)


def split_by_otsu(score_map: Array, picture: Picture, recipe: Recipe, **stages: Array) -> Detection:
    """The ending that the papers' methods share: unless one is set, a threshold chosen for this one image."""
    values = score_map[picture.valid]
    threshold = otsu(values) if recipe.threshold is None else recipe.threshold
    return Detection(score_map, score_map, threshold, float(values.max()), None, stages)
