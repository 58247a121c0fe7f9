"""What an inspection finds."""

from dataclasses import dataclass, field
from typing import Literal

from flawmap._arrays import Array
from flawmap.imaging.regions import extent

Verdict = Literal["pass", "hold", "reject", "not_inspected"]
OK = "ok"


@dataclass(frozen=True, slots=True)
class Defect:
    """One connected defective region. Sizes are in pixels, x runs right and y runs down.

    Attributes:
        box: `(x0, y0, x1, y1)`, end excluded.
        area: The number of pixels.
        centroid: `(x, y)`; a pixel's centre has whole coordinates.
        length: The long side of the smallest rectangle around it.
        width: The short side of that rectangle, or of an ellipse of the same length and area if that is less.
        angle: Of the long side, in degrees anticlockwise from the x axis, from 0 up to 180.
        contrast: Mean brightness against the background's: -0.25 is a quarter darker.
        score: Higher is worse. With the default method, 1 is where a mark starts to count.
        outline: The corners `(x, y)` of a polygon through its outermost pixels.
    """

    box: tuple[int, int, int, int]
    area: int
    centroid: tuple[float, float]
    length: float
    width: float
    angle: float
    contrast: float
    score: float
    outline: tuple[tuple[int, int], ...] = field(repr=False)

    @property
    def polarity(self) -> Literal["dark", "bright"]:
        """Whether it is darker or brighter than its background."""
        return "dark" if self.contrast < 0 else "bright"


def make_defect(outline: Array, area: int, centroid: Array, contrast: float, score: float) -> Defect:
    """A defect from its outline (N x 2) and sums, with plain Python numbers throughout."""
    points = tuple(map(tuple, outline.tolist()))
    xs, ys = zip(*points, strict=True)
    box = (min(xs), min(ys), max(xs) + 1, max(ys) + 1)
    centre = (round(float(centroid[0]), 2), round(float(centroid[1]), 2))
    return Defect(box, int(area), centre, *extent(outline, int(area)), round(float(contrast), 4), float(score), points)


@dataclass(frozen=True, eq=False)
class Result:
    """The inspection of one image. Arrays have the input's height and width.

    Attributes:
        mask: True on defects.
        score_map: float32, higher is worse.
        score: One number for the image, higher is worse.
        threshold: The score that a defect had to exceed.
        defects: Worst first.
        verdict: `pass`, `hold`, `reject` or `not_inspected`.
        reason: Why, in words.
        status: `ok`, or why the image was not inspected.
        inspected: True where the image was inspected.
        image: The input's pixels.
        stages: The method's intermediate pictures and curves, by name.
    """

    mask: Array = field(repr=False)
    score_map: Array = field(repr=False)
    score: float
    threshold: float
    defects: tuple[Defect, ...]
    verdict: Verdict
    reason: str
    status: str
    inspected: Array = field(repr=False)
    image: Array = field(repr=False)
    stages: dict[str, Array] = field(repr=False)
