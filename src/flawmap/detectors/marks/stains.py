"""Find a stain so broad that a background would follow it, or that fills whole tiles."""

import math
from dataclasses import dataclass
from functools import lru_cache

import cv2
import numpy as np
from scipy.linalg import lapack

from flawmap._arrays import Array
from flawmap.imaging.filters import block_means, blur, otsu, quantile
from flawmap.imaging.picture import Picture
from flawmap.imaging.tiles import CELL

# The frame is judged in blocks, coarse enough to average texture away.
_BLOCKS, _FEWEST_BLOCKS = 24, 16  # Wanted along a square frame's side, and across a long frame.
_LEAST_BLOCK = 4  # Pixels. Every block is a multiple of it, so that it can be averaged by halving.
_LEAST_SIDE = 12  # Blocks. With fewer, a step cannot be told from shading.
_LEAST_VALID = _LEAST_SIDE**2 / 2  # Blocks: half of the smallest frame.
_MOSTLY = 220  # Of 255: a block with this much of it valid counts.

# The quick test for an edge. A bend is a second difference between blocks.
_SPAN = 2  # Blocks over which a step is measured, so that it counts in full wherever it falls in a block.
_QUIET = 0.33  # The quantile of the bends that stands for texture. Low, as a band's two edges can bend most blocks.
_OVER_BENDS = 5.5  # An edge bends this many times more than that, which texture seldom does.
_LEAST_EDGE = 1.5  # Bent blocks needed, for each block of the frame's shorter side. An edge across it bends four.

# Splitting the frame into lighting and a stain.
_DEGREE = 3  # Of the polynomial that stands for the lighting: enough for a lamp off centre, too stiff for a stain.
_ROUNDS = 3  # Of each refit. A clear step settles in few.
_SOUND_SLOPES = 0.75  # The share of the slopes between blocks that is taken to hold no edge.
_EDGE_SLOPE = 3.0  # Times the largest error among those: a steeper slope is an edge, not lighting.
_BORDER_VOTE = 0.2  # Between two sides of like size, the one that holds the border is the sound one.
_HOPELESS = 3.3  # A split whose contrast is under this many spreads of its errors is given up early.

# What makes a split a stain. Looser values find more stains, and hold more blotchy or shaded sound parts.
_LEAST_SHARE = 0.04  # Of the frame. The background bridges anything smaller.
_LEAST_CONTRAST = 0.05  # Of the brightness: what is visible on the quietest surface.
_LEAST_LEVELS = 2  # Grey levels of contrast. Rounding alone makes steps of one.
_SHARP = 0.75  # Of the contrast, that must come within two blocks of the edge. Shading is more gradual.
_CORE, _CORE_IF_BLOTCHY = 0.4, 0.65  # Of a stain's blocks, that lie clear of its edge. Streaks and specks have few.
_OVER_BLOTCHES = 4.0  # Contrast over the spread of the sound blocks. Splitting mere blotches in two gives under 3.
_EVEN, _EVEN_IF_SOFT = 7.0, 20.0  # That ratio, on both sides, for a clear stain: with a sharp edge, or a block wide.
_HALF_WAY = 0.2  # Of the contrast. A block this close to the middle of the two levels lies on a soft edge.
_VIVID = 20.0  # A stain that is not clear needs visibility times that ratio to reach this. Sound blotches are fainter.

_BLUR = 2.0  # Pixels, to calm the noise of the outline.
_SQUARE = np.ones((3, 3), np.uint8)


@dataclass(frozen=True, eq=False)
class Stain:
    """A broad area at another level than the rest of the frame.

    Attributes:
        mask: Its pixels.
        score: On the scale of a mark's.
        sign: +1 if it is brighter than the rest, -1 if darker.
        clear: Both sides are even, so the outline can be trusted. If not, the stain is vivid but blotchy.
        surface: The sound surface's brightness, carried on under the stain, on the grid of cells.
    """

    mask: Array
    score: float
    sign: int
    clear: bool
    surface: Array


@dataclass(frozen=True, eq=False)
class _Split:
    """A plane of blocks as smooth `lighting`, plus `contrast` in the blocks `inside`."""

    inside: Array
    lighting: Array
    contrast: float
    score: float
    clear: bool


def find_stain(picture: Picture, *, only_clear: bool = False) -> Stain | None:
    """The smaller side of a clear step in grey level or colour that divides the frame, if there is one."""
    block = min(math.isqrt(picture.valid.size) // _BLOCKS, min(picture.shape) // _FEWEST_BLOCKS)
    block = max(1, block // _LEAST_BLOCK) * _LEAST_BLOCK
    if min(picture.shape) < _LEAST_SIDE * block:
        return None
    coarse = picture.block_means(block)
    whole = picture.valid.all()
    valid = np.ones(coarse[0].shape, bool) if whole else block_means(picture.valid * np.uint8(255), block) > _MOSTLY
    if np.count_nonzero(valid) < _LEAST_VALID:
        return None
    least = max(_LEAST_CONTRAST * abs(cv2.mean(coarse[0], valid.view(np.uint8))[0]), _LEAST_LEVELS * picture.step, 1e-6)
    splits = [
        (split, channel)
        for channel, values in enumerate(coarse)
        if _has_steps(values, valid, least) and (split := _split(values, valid, least))
    ]
    if not splits:
        return None
    split, channel = max(splits, key=lambda pair: (pair[0].clear, pair[0].score))
    if only_clear and not split.clear:
        return None
    mask = _outline(split, picture.planes[channel], block) & picture.valid
    if not mask.any() or np.array_equal(mask, picture.valid):
        return None
    lighting, contrast = _fit(coarse[0], split.inside, valid & ~_rim(split.inside))
    surface = np.ascontiguousarray(_spread_out(lighting, block, picture.shape)[::CELL, ::CELL])
    return Stain(mask, split.score, 1 if contrast > 0 else -1, split.clear, surface)


def _spread_out(values: Array, block: int, shape: tuple[int, ...]) -> Array:
    """Interpolate blocks to pixels, also those beyond the last whole block."""
    values = cv2.copyMakeBorder(values, 0, 1, 0, 1, cv2.BORDER_REPLICATE)
    return cv2.resize(values, None, fx=block, fy=block, interpolation=cv2.INTER_LINEAR)[: shape[0], : shape[1]]


def _has_steps(values: Array, valid: Array, least: float) -> bool:
    """A quick test that spares clean frames the rest: lighting slopes, but only an edge bends sharply."""
    steps = 0
    for bends in (_bends(values, valid), _bends(values.T, valid.T)):
        if bends.max(initial=0) > least:
            steps += int(np.count_nonzero(bends > max(least, _OVER_BENDS * quantile(bends, _QUIET))))
    return steps >= _LEAST_EDGE * min(values.shape)


def _bends(values: Array, valid: Array) -> Array:
    before, at, after = slice(-2 * _SPAN), slice(_SPAN, -_SPAN), slice(2 * _SPAN, None)
    return np.abs(values[before] + values[after] - 2 * values[at])[valid[before] & valid[at] & valid[after]]


def _split(values: Array, valid: Array, least: float) -> _Split | None:
    rest = values - _lighting_from_slopes(values, valid)
    inside = rest > otsu(rest[valid])
    border = valid & (cv2.erode(valid.view(np.uint8), _SQUARE, borderValue=(0,)) == 0)
    for _ in range(_ROUNDS):
        if _share(inside, valid) + _BORDER_VOTE * (_share(inside, border) - 0.5) > 0.5:
            inside = ~inside
        sure = valid & ~_rim(inside)
        if _share(inside, valid) < _LEAST_SHARE or not (sure & inside).any() or not (sure & ~inside).any():
            return None
        lighting, contrast = _fit(values, inside, sure)
        if abs(contrast) < least:
            return None
        rest = (values - lighting) / contrast
        if np.std(rest[sure] - inside[sure]) * _HOPELESS > 1:
            return None
        before, inside = inside, rest > 0.5
        if np.array_equal(before, inside):
            break
    sound, rim = sure & ~before, valid & _rim(before) & before
    if not rim.any() or quantile(cv2.morphologyEx(rest, cv2.MORPH_GRADIENT, _SQUARE, iterations=2)[rim], 0.5) < _SHARP:
        return None
    core = np.count_nonzero(sure & before) / np.count_nonzero(valid & before)
    if core < _CORE:
        return None
    blotches, visibility = float(np.std(rest[sound])), abs(contrast) / least
    # The more blocks lie half way between the two levels, the softer the edge, and the more even the sides must be.
    half_way = np.count_nonzero(np.abs(rest[valid] - 0.5) < _HALF_WAY) / np.count_nonzero(rim)
    clear = max(blotches, float(np.std(rest[sure & before]))) * max(_EVEN, _EVEN_IF_SOFT * half_way) < 1
    if not clear and (blotches * _OVER_BLOTCHES > 1 or visibility < _VIVID * blotches or core < _CORE_IF_BLOTCHY):
        return None
    # As for a mark: the geometric mean of the evidence, which is capped, and the visibility.
    evidence = 1 / max(blotches * _OVER_BLOTCHES, 1 / visibility)
    return _Split(inside & valid, lighting, contrast, float(np.sqrt(evidence * visibility)), clear)


def _share(inside: Array, among: Array) -> float:
    return np.count_nonzero(inside & among) / np.count_nonzero(among)


def _rim(inside: Array) -> Array:
    """The blocks on both sides of the edge, which may hold some of each."""
    return cv2.morphologyEx(inside.view(np.uint8), cv2.MORPH_GRADIENT, _SQUARE) > 0


@lru_cache(maxsize=8)
def _terms(shape: tuple[int, int]) -> Array:
    """The polynomial's terms at each block: H x W x N, with the constant first."""
    y, x = np.meshgrid(*(np.linspace(-1, 1, side) for side in shape), indexing="ij")
    return np.dstack([y**i * x**j for i in range(_DEGREE + 1) for j in range(_DEGREE + 1 - i)])


def _slopes(values: Array) -> Array:
    """The differences between neighbouring blocks, down and then across, in one list."""
    return np.concatenate([np.diff(values, axis=axis).reshape(-1, *values.shape[2:]) for axis in (0, 1)])


@lru_cache(maxsize=8)
def _rises(shape: tuple[int, int]) -> Array:
    return np.asfortranarray(_slopes(_terms(shape)))


def _solve(terms: Array, values: Array, weights: Array | None = None) -> Array:
    weighted = terms.T if weights is None else terms.T * weights
    normal = weighted @ terms
    normal.flat[:: len(normal) + 1] += 1e-9 * normal.trace() + 1e-30
    return lapack.dposv(normal, weighted @ values)[1]


def _lighting_from_slopes(values: Array, valid: Array) -> Array:
    """The lighting, less a constant. However broad a stain is, it changes only the few slopes at its edge."""
    rises, slopes = _rises(values.shape), _slopes(values)
    if not valid.all():
        seen = np.concatenate([(valid[1:] & valid[:-1]).ravel(), (valid[:, 1:] & valid[:, :-1]).ravel()])
        rises, slopes = rises.T.compress(seen, axis=1).T, slopes[seen]
    errors = slopes
    for _ in range(_ROUNDS):
        usual = _EDGE_SLOPE * quantile(np.abs(errors), _SOUND_SLOPES) + 1e-9 if errors.size else 1.0
        coefficients = _solve(rises, slopes, 1 / (1 + (errors / usual) ** 2) ** 2)
        errors = slopes - rises @ coefficients
    return _terms(values.shape) @ coefficients


def _fit(values: Array, inside: Array, sure: Array) -> tuple[Array, float]:
    """The lighting, and what the stain adds to it."""
    terms = _terms(values.shape)
    coefficients = _solve(
        np.column_stack([terms.reshape(sure.size, -1).compress(sure.ravel(), axis=0), inside[sure]]), values[sure]
    )
    return (terms @ coefficients[:-1]).astype(np.float32), float(coefficients[-1])


def _outline(split: _Split, plane: Array, block: int) -> Array:
    """The pixels past half the contrast, in or beside the stain's blocks."""
    inside = split.inside.view(np.uint8)
    near, deep = (
        _spread_out(change(inside, _SQUARE) * np.uint8(255), block, plane.shape) for change in (cv2.dilate, cv2.erode)
    )
    rest = blur(plane, _BLUR) - _spread_out(split.lighting, block, plane.shape)
    return (near > 0) & (rest * np.float32(1 / split.contrast) > 0.5) | (deep == 255)
