"""What an inspection finds."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal

import cv2

from flawmap._arrays import Array
from flawmap.imaging.drawing import overlay, thumbnail, viewable
from flawmap.imaging.regions import extent
from flawmap.recipe import PixelSize

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Verdict = Literal["pass", "hold", "reject", "not_inspected"]
OK = "ok"


@dataclass(frozen=True, slots=True)
class Physical:
    """A defect's size and place, where the recipe has a pixel size. The head is the first row."""

    length_mm: float
    width_mm: float
    area_mm2: float
    from_head_m: float
    from_edge_mm: float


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
        edges: The x of the product's left and right edges beside it.
        physical: Its measures in millimetres and metres, if the recipe has a pixel size.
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
    edges: tuple[int, int] = field(repr=False)
    physical: Physical | None = None

    @property
    def across(self) -> float:
        """Where it lies across the product, from 0 at the left edge to 1 at the right."""
        left, right = self.edges
        return min(max((self.centroid[0] + 0.5 - left) / max(right - left, 1), 0.0), 1.0)

    @property
    def polarity(self) -> Literal["dark", "bright"]:
        """Whether it is darker or brighter than its background."""
        return "dark" if self.contrast < 0 else "bright"


def make_defect(
    outline: Array, area: int, centroid: Array, contrast: float, score: float, edges: Array, scale: PixelSize | None
) -> Defect:
    """A defect from its outline (N x 2) and sums, with plain Python numbers throughout."""
    points = tuple(map(tuple, outline.tolist()))
    xs, ys = zip(*points, strict=True)
    box = (min(xs), min(ys), max(xs) + 1, max(ys) + 1)
    centre = (round(float(centroid[0]), 2), round(float(centroid[1]), 2))
    left, right = edges.tolist()
    physical = None
    if scale:
        area_mm2 = float(area) * scale.across * scale.along
        length, width, _ = extent(outline, area_mm2, (scale.across, scale.along))
        place = round((centre[1] + 0.5) * scale.along / 1000, 4), round((centre[0] + 0.5 - left) * scale.across, 1)
        physical = Physical(length, width, round(area_mm2, 4), *place)
    sizes = extent(outline, int(area))
    return Defect(
        box, int(area), centre, *sizes, round(float(contrast), 4), float(score), points, (left, right), physical
    )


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
        stages: The method's intermediate pictures and curves, by name. They cover the box around `inspected`.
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

    def overlay(self) -> Array:
        """The image in 8-bit RGB, with each defect outlined and blue over what was not inspected."""
        return overlay(self.image, self.mask, self.inspected)

    def plot(self) -> "Figure":
        """Draw the input, the method's stages, the score map and the mask side by side."""
        from flawmap.imaging.stage_plot import plot_stages

        ending = {"score map": self.score_map, "mask": self.mask, "outlines": self.overlay()}
        return plot_stages({"input": viewable(self.image), **self.stages, **ending}, f"{self.verdict}: {self.reason}")

    def _repr_png_(self) -> bytes:
        return cv2.imencode(".png", thumbnail(self.overlay(), 1200)[..., ::-1])[1].tobytes()
