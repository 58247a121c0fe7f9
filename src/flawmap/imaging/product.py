"""Find the product in a frame: leave out the margins beside a strip or web, or the table around a part."""

from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import cv2
import numpy as np

from flawmap._arrays import Array
from flawmap.imaging.edges import DEEPEST_FLAW, Course
from flawmap.imaging.margins import BLOCK, GUARD, NARROWEST, Margin, find_margin
from flawmap.imaging.part import find_part
from flawmap.imaging.picture import Picture
from flawmap.imaging.selvedge import find_roller

_OFFSET = 0.05  # Of the brightest block, added to every level before ratios are taken.
_GLINT = 3.0  # A lone block counts as at most this many times the brightest broad area.

LEFT, RIGHT, TOP, BOTTOM = range(4)


def facing(plane: Array, side: int) -> Array:
    """A view in which that side is on the left."""
    return (plane if side < TOP else plane.swapaxes(0, 1))[:, :: -1 if side % 2 else 1]


class Edge(NamedTuple):
    """In each row that crosses it, in pixels from its own side: where the edge is, and where it should be."""

    side: int
    reach: Array
    course: Array
    contrast: float


@dataclass(frozen=True, eq=False)
class Product:
    """`inside` marks the pixels to inspect. A part on a table has no `edges`."""

    inside: Array
    edges: tuple[Edge, ...] = ()


def tolerance(allowance: int) -> int:
    """How deep a notch must be to count."""
    return max(DEEPEST_FLAW, allowance)


def find_product(picture: Picture, allowance: int = 0, *, endless: bool = False) -> Product | None:
    """None if all is product. An `endless` strip has margins only at its sides.

    `allowance` is the pixels inside each edge that are left out too.
    """
    if min(picture.shape) < 2 * NARROWEST * BLOCK:
        return None
    coarse = picture.block_means(BLOCK)[0]
    logs = _logarithms(coarse)
    if not endless and (part := find_part(picture, coarse, logs, BLOCK)) is not None:
        return Product(cv2.distanceTransform(part.view(np.uint8), cv2.DIST_L2, 5) > allowance if allowance else part)
    margins = _opposite_margins(picture, coarse, logs, LEFT, endless)
    margins |= {} if endless else _opposite_margins(picture, coarse, logs, TOP, endless)
    if not margins:
        return None
    inside, edges, guard = np.ones(picture.shape, bool), [], GUARD * BLOCK
    for side, (reach, contrast, _) in margins.items():
        course = Course.at_head(reach, tolerance(allowance)).follow(reach, tolerance(allowance))
        edges.append(Edge(side, reach, course, contrast))
        around = cv2.dilate(reach.astype(np.float32)[:, None], np.ones((guard + 1, 1), np.uint8))[:, 0]
        first = np.maximum(around + guard, (course + allowance) * (around > 0))
        outer = facing(inside, side)[:, : int(first.max())]
        outer &= np.arange(outer.shape[1]) >= first[:, None]
    return Product(inside, tuple(edges))


def _opposite_margins(picture: Picture, coarse: Array, logs: Array, first: int, endless: bool) -> dict[int, Margin]:
    margins = {}
    for side in (first, first + 1):
        # Blocks leave out the last few pixels, which a margin on that side then has too.
        faced = picture.view(partial(facing, side=side))
        spare = faced.shape[1] % BLOCK * (side % 2)
        turned = (np.ascontiguousarray(facing(plane, side)) for plane in (coarse, logs))
        if margin := find_margin(faced.crop(np.s_[:, spare:]), *turned, endless=endless):
            margins[side] = margin._replace(reach=margin.reach + spare * (margin.reach > 0))
        elif side < TOP and (margin := find_roller(faced)):
            margins[side] = margin
    widths = [np.median(margin.reach) for margin in margins.values()]
    if len(margins) == 2 and sum(widths) > faced.shape[1] - NARROWEST * BLOCK:
        # One edge, seen from both sides: the smoother side is the margin.
        del margins[max(margins, key=lambda side: margins[side].grain)]
    return margins


def _logarithms(coarse: Array) -> Array:
    """0 for black. The offset keeps the noise of a black margin from looking like a large ratio."""
    y, x = divmod(int(coarse.argmax()), coarse.shape[1])
    brightest = float(coarse[y, x])
    if brightest > _GLINT * float(coarse[max(y - 1, 0) : y + 2, max(x - 1, 0) : x + 2].min()):
        brightest = min(brightest, _GLINT * float(cv2.erode(coarse, np.ones((3, 3), np.uint8)).max()))
    _, logs = cv2.threshold(coarse, 0, 0, cv2.THRESH_TOZERO)
    logs /= np.float32(_OFFSET * max(brightest, 1e-20))
    logs += 1
    return np.log(logs, out=logs)
