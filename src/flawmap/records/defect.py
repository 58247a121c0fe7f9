"""One defect, as it is returned and stored."""

from dataclasses import dataclass, field
from typing import Annotated, Any, Literal

from pydantic import Field

Side = Literal["top", "bottom"]
NAMED, SURE = 0.5, 0.8  # The confidence from which a defect has a kind, and from which it may pass by it.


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
        angle: Of the long side, in degrees anticlockwise from the x axis, from 0 up to 180. With a pixel size,
            it is the angle on the surface, which differs from the image's if pixels are not square.
        contrast: Mean brightness against the background's: -0.25 is a quarter darker.
        score: Higher is worse. With the default method, 1 is where a mark starts to count.
        outline: The corners `(x, y)` of a polygon through its outermost pixels.
        edges: The x of the product's left and right edges beside it.
        physical: Its measures in millimetres and metres, if the recipe has a pixel size.
        id: Its number from 1: within an image, worst first, or within a strip, in the order found.
        kind: Its taught name. None if nothing was taught, nothing fits, or it was not looked at.
        confidence: From 0 to 1. It has a kind from 0.5, and may pass by it from 0.8. None if it was not looked at.
        crop: The image's own pixels around it, as `teach` and `classify` take them. Stored records have none.
        crop_box: Where that crop lies. A defect too large for one lies partly outside it.
        side: Of a strip whose cameras a station file describes.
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
    id: int = field(default=0, compare=False)
    kind: str | None = None
    confidence: float | None = None
    crop: Annotated[Any, Field(exclude=True)] = field(default=None, compare=False, repr=False)
    crop_box: tuple[int, int, int, int] | None = field(default=None, compare=False, repr=False)
    side: Side | None = None

    @property
    def from_edge(self) -> float:
        """How far its centroid is from the product's left edge."""
        return self.centroid[0] + 0.5 - self.edges[0]

    @property
    def across(self) -> float:
        """Where it lies across the product, from 0 at the left edge to 1 at the right."""
        left, right = self.edges
        return min(max(self.from_edge / max(right - left, 1), 0.0), 1.0)

    @property
    def polarity(self) -> Literal["dark", "bright"]:
        """Whether it is darker or brighter than its background."""
        return "dark" if self.contrast < 0 else "bright"
