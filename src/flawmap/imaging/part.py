"""Find one rectangular or round part that lies wholly within the frame, on an even table."""

import cv2
import numpy as np

from flawmap._arrays import Array
from flawmap.imaging.filters import blur, quantile, shrink
from flawmap.imaging.picture import Picture

_LEAST_SHARE = 0.08  # Of the frame. Anything smaller is a mark on a surface.
_GLANCE = 24  # Blocks a side in the first look, which is all that a frame with no part costs.
_LEAST_JUMP = float(np.log(1.3))  # The part's brightness against the table's, as a ratio.
_FLAT = 0.4  # Of that jump: how far the table may stray from its level, under uneven light.
_SMOOTHER = 0.7  # A table's roughness, at most, against the part's. A patch has the grain of the surface around it.
_SMOOTHER_IF_DARK = 0.85  # A table too dark for the part to be glare shows little but the camera's noise.
_ALIKE = 1.3  # Two measures of roughness within this ratio are the same.
_MOST_GLARE = 3.0  # Glare multiplies a surface's brightness and its grain alike, but by less than this.
_EDGE = 0.4  # Of the way from the table's level to the part's. Under half, as only the part has texture.
_BLUR = 0.7  # Pixels, to calm the noise of the outline.
_SPECK = 40  # Pixels. Anything larger on the table may be another piece, which must not go unseen.
_SLACK = 2.0  # Pixels by which the edge may stray from the ideal shape.
_FITTING = 0.75  # Of the ideal outline, that the edge must follow. The rest may be chipped.
_SETTLED = 0.04  # Of the jump: the edge's blur has ended where the brightness is this close to the part's.
_DEEPEST = 8  # Pixels that a blurred or chamfered edge may take, at most.
_CHIP = 3.0  # Pixels. A deeper dent in the outline is a chip.
_LEAST_RADIUS = 3.0  # Pixels. The lens rounds a sharp corner this much.
_SQUARE = np.ones((3, 3), np.uint8)


def find_part(picture: Picture, coarse: Array, logs: Array, block: int) -> Array | None:
    """The part's ideal shape, less its blurred edge, so that a chip or notch lies inside it and shows as a defect.

    `coarse` has the means of blocks of `block` pixels, and `logs` their logarithms. What is in doubt gives None.
    """
    rough = _rough_body(logs)
    if rough is None or not _lies_on_a_table(picture.grey, coarse, rough, block):
        return None
    grey = picture.grey
    body, table = _body(grey, rough, block)
    outline = _only_outline(body)
    if outline is None:
        return None
    for draw in (_rectangle, _ellipse):
        if (depth := draw(outline, grey.shape)) is not None and _follows(outline, depth):
            return (depth > _edge_width(grey, depth, table)) | _chips(outline, depth)
    return None


def _border(values: Array) -> Array:
    return np.concatenate([values[0], values[-1], values[:, 0], values[:, -1]])


def _rough_body(logs: Array) -> Array | None:
    """The blocks that are nearer the part's level than the table's, if the frame's border is all one level."""
    border = _border(logs)
    level = quantile(border, 0.5)
    sample = logs[:: len(logs) // _GLANCE + 1, :: logs.shape[1] // _GLANCE + 1] - level
    apart = sample[np.abs(sample) > _LEAST_JUMP]
    if apart.size < _LEAST_SHARE * sample.size:
        return None
    jump = quantile(apart, 0.5)
    if quantile(np.abs(border - level), 0.9) > _FLAT * abs(jump):
        return None
    return ((logs - level) / jump > 0.5).view(np.uint8)


def _lies_on_a_table(grey: Array, coarse: Array, rough: Array, block: int) -> bool:
    """Whether the surround is a smoother thing than the body, and not the same surface around a patch."""
    fine = np.ascontiguousarray(grey[: len(rough) * block, : rough.shape[1] * block])
    sides = [cv2.erode(side, _SQUARE, iterations=2) > 0 for side in (1 - rough, rough)]
    if not all(side.any() for side in sides):
        return False
    # Second differences, to which the lighting adds nothing, between blocks and between pixels.
    bends = np.abs(cv2.Laplacian(coarse, -1)), shrink(np.abs(cv2.Laplacian(fine, -1)), block)
    level, roughness, noise = (
        (abs(quantile(plane[sides[0]], 0.5)) + 1e-9) / (abs(quantile(plane[sides[1]], 0.5)) + 1e-9)
        for plane in (coarse, *bends)
    )
    glare = level > 1 / _MOST_GLARE and min(roughness, noise) * _ALIKE > level
    return roughness < (_SMOOTHER if level > 1 / _MOST_GLARE else _SMOOTHER_IF_DARK) and not glare


def _body(grey: Array, rough: Array, block: int) -> tuple[Array, float]:
    """The pixels that are clearly not table, and the table's level."""
    sample = grey[block // 2 :: block, block // 2 :: block][: len(rough), : rough.shape[1]]
    table, part = (quantile(sample[rough == side], 0.5) for side in (0, 1))
    return ((blur(grey, _BLUR) - table) * np.sign(part - table) > _EDGE * abs(part - table)).view(np.uint8), table


def _only_outline(body: Array) -> Array | None:
    """The outline (N x 2, x then y) of the one thing on the table, unless the frame cuts it."""
    contours, _ = cv2.findContours(body, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)
    large = [contour[:, 0] for contour in contours if cv2.contourArea(contour) + len(contour) / 2 > _SPECK]
    if len(large) != 1 or large[0].min() == 0 or (large[0].max(axis=0) + 1 == body.shape[::-1]).any():
        return None
    return large[0]


def _axes(centre: tuple[float, ...], turn: float, shape: tuple[int, ...]) -> tuple[Array, Array]:
    """Each pixel's place along and across a direction, given in degrees."""
    x = np.arange(shape[1], dtype=np.float32) - np.float32(centre[0])
    y = np.arange(shape[0], dtype=np.float32)[:, None] - np.float32(centre[1])
    cos, sin = np.float32(np.cos(np.radians(turn))), np.float32(np.sin(np.radians(turn)))
    return x * cos + y * sin, y * cos - x * sin


def _rectangle(outline: Array, shape: tuple[int, ...]) -> Array | None:
    """Each pixel's depth in the rectangle around the outline. Its corners are as round as the part's sharpest."""
    centre, sides, turn = box = cv2.minAreaRect(outline)
    gaps = [np.hypot(*(outline - corner).T).min() for corner in cv2.boxPoints(box)]
    radius = min(max(float(min(gaps)) / (2**0.5 - 1), _LEAST_RADIUS), min(sides) / 2)
    along, across = (
        np.abs(axis) - np.float32(side / 2 - radius)
        for axis, side in zip(_axes(tuple(centre), turn, shape), sides, strict=True)
    )
    return (
        radius - cv2.magnitude(np.maximum(along, 0), np.maximum(across, 0)) - np.minimum(np.maximum(along, across), 0)
    )


def _ellipse(outline: Array, shape: tuple[int, ...]) -> Array | None:
    """Each pixel's depth, nearly, in the ellipse through the outline's convex corners, which a notch does not move."""
    hull = cv2.convexHull(outline)
    if len(hull) < 5:
        return None
    centre, sides, turn = cv2.fitEllipse(hull)
    if not min(sides) > _DEEPEST:
        return None
    (along, across), (a, b) = _axes(tuple(centre), turn, shape), (sides[0] / 2, sides[1] / 2)
    reach = cv2.magnitude(along / a, across / b) + np.float32(1e-6)
    return (1 - reach) * reach / (cv2.magnitude(along / a**2, across / b**2) + np.float32(1e-9))


def _follows(outline: Array, depth: Array) -> bool:
    """Whether the edge keeps to the ideal shape, with no burr outside it."""
    depths = depth[outline[:, 1], outline[:, 0]]
    ideal, _ = cv2.findContours((depth > 0).view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)
    return bool(depths.min() > -_SLACK and np.count_nonzero(depths < _SLACK) > _FITTING * sum(map(len, ideal)) > 0)


def _edge_width(grey: Array, depth: Array, table: float) -> int:
    """The depth in pixels from which the usual edge no longer shows, and one more for its unevenness."""
    band = np.flatnonzero((depth > 0) & (depth <= 2 * _DEEPEST))
    rings, values = np.ceil(depth.take(band)), grey.take(band)
    levels = np.array([np.median(values[rings == ring]) for ring in np.unique(rings)])
    # Threads along the edge make the level swing at any depth.
    inner = levels[len(levels) // 2 :]
    unsettled = np.abs(levels - inner.mean()) > max(_SETTLED * abs(inner.mean() - table), np.ptp(inner))
    return min(int(np.flatnonzero(unsettled).max(initial=0)) + 2, _DEEPEST)


def _chips(outline: Array, depth: Array) -> Array:
    """Where the edge leaves the ideal shape. It is inspected out to that shape, however wide the usual blur."""
    astray = outline[depth[outline[:, 1], outline[:, 0]] > _CHIP]
    chips = np.zeros(depth.shape, np.uint8)
    if not len(astray):
        return chips.view(bool)
    chips[astray[:, 1], astray[:, 0]] = 1
    return (cv2.dilate(chips, _SQUARE, iterations=_DEEPEST) > 0) & (depth > 0)
