"""What a detector hands back."""

from dataclasses import dataclass, field

from flawmap._arrays import Array
from flawmap.imaging.run_lengths import RunLengths
from flawmap.records.recipe import Recipe

THRESHOLD = 1.0  # Where an absolute score starts to count.


@dataclass(frozen=True, eq=False)
class Detection:
    """Pixels whose value in `scores` exceeds `threshold` are defective.

    Attributes:
        scores: What decides: each candidate region's score over its pixels, which are all valid.
        score_map: A graded value for every pixel, or for every 2 x 2, to look at and to rank pixels by.
        top: The highest score that anything reached.
        background: The sound surface's brightness on the grid of cells, if the method models it.
        stages: The pictures and curves that explain the score.
        doubt: Why finding nothing in this picture would prove nothing.
        looks: How many candidates the network judged, out of a strip's budget.
    """

    scores: RunLengths
    score_map: Array
    threshold: float
    top: float
    background: Array | None = None
    stages: dict[str, Array] = field(default_factory=dict)
    doubt: str | None = None
    looks: int = 0


def threshold(recipe: Recipe) -> float:
    """The threshold of a detector whose score is absolute."""
    return THRESHOLD if recipe.threshold is None else recipe.threshold
