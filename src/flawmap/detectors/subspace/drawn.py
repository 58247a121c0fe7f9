"""Draw defects of many kinds on a good picture, for the probe to learn from. Sizes count in tokens."""

from collections.abc import Callable

import cv2
import numpy as np

from flawmap._arrays import Array
from flawmap.detectors.subspace.lens import Lens
from flawmap.imaging.filters import blur, enlarge, quantile, wide_blur
from flawmap.imaging.picture import Picture
from flawmap.imaging.showing import brightness

_TOKENS_A_DEFECT = 60
_LARGEST_SIDE = 40  # Tokens. A larger picture gives only a part, so that many pictures take their turn.
_STANDING_OUT = (3.0, 14.0)  # A defect's contrast over the surface's own, at a quarter of a token.
_CONTRASTS = (0.07, 0.7)  # Its limits, as shares of the brightness.
_DARK_SHARE, _TINTED_SHARE = 0.65, 0.3

Random = np.random.Generator


def draw_defects(picture: Picture, lens: Lens, random: Random) -> tuple[Picture, Array]:
    """The picture with defects, and their numbers from 1 over their pixels."""
    y, x = divmod(int(random.choice(np.flatnonzero(picture.valid))), picture.valid.shape[1])
    picture = picture.crop(lens.window(y, x, picture.valid.shape, _LARGEST_SIDE))
    grey, chroma, pitch = picture.grey.copy(), [plane.copy() for plane in picture.chroma], lens.pitch
    numbers, places = np.zeros(grey.shape, np.uint8), np.flatnonzero(picture.valid)
    light = np.maximum(wide_blur(grey, pitch), 0.3 * brightness(picture)[1])
    texture = (blur(grey, pitch / 12) - wide_blur(grey, pitch / 2)) / light
    spread = 1.48 * quantile(np.abs(texture[picture.valid]), 0.5)
    for number in range(1, 1 + max(1, round(len(places) / pitch**2 / _TOKENS_A_DEFECT))):
        draw = _SHAPES[random.choice(len(_SHAPES), p=_SHARES)]
        cover = draw(pitch, random)
        window, cover = _placed(cover, np.unravel_index(random.choice(places), grey.shape), grey.shape)
        if draw is _swap:
            grey[window] += cover * light[window] * _other_texture(grey[window] / light[window], spread, pitch, random)
        else:
            contrast = np.clip(spread * _between(*_STANDING_OUT, random), *np.divide(_CONTRASTS, (lens.gain, 1)))
            mottle = 1 + random.uniform(0, 0.5) * _noise(cover.shape, pitch * _between(0.1, 0.7, random), random)
            change = cover * mottle * np.float32(contrast)
            # A dark defect takes a share of the light that is there, and a bright one adds glare.
            dark = random.random() < _DARK_SHARE
            grey[window] += -np.minimum(change, 0.9) * grey[window] if dark else change * light[window]
            for plane in chroma if random.random() < _TINTED_SHARE else ():
                plane[window] += change * light[window] * np.float32(random.normal(0, 0.15))
        numbers[window][cover > 0.4] = number
    return picture.with_planes(np.minimum(grey, 1.2), chroma), numbers * picture.valid


def _between(low: float, high: float, random: Random) -> float:
    return float(np.exp(random.uniform(np.log(low), np.log(high))))


def _noise(shape: tuple[int, ...], size: float, random: Random) -> Array:
    """Smooth noise of spread 1, with blotches of about `size` pixels."""
    coarse = random.standard_normal([int(side / max(size, 1)) + 2 for side in shape], np.float32)
    return cv2.resize(coarse, shape[::-1], interpolation=cv2.INTER_CUBIC)


def _placed(cover: Array, centre: tuple[np.intp, ...], shape: tuple[int, ...]) -> tuple[tuple[slice, slice], Array]:
    starts = [int(at) - side // 2 for at, side in zip(centre, cover.shape, strict=True)]
    rows, columns = (slice(max(a, 0), min(a + n, size)) for a, n, size in zip(starts, cover.shape, shape, strict=True))
    return (rows, columns), cover[rows.start - starts[0] :, columns.start - starts[1] :][
        : rows.stop - rows.start, : columns.stop - columns.start
    ]


def _line(pitch: float, random: Random) -> Array:
    """A scratch, which is straight, or a crack, which wanders."""
    length, width = pitch * _between(1.2, 9, random), max(1.0, pitch * _between(0.06, 0.35, random))
    heading = random.uniform(0, np.pi) if random.random() < 0.5 else random.integers(2) * np.pi / 2
    turns = heading + random.normal(0, random.choice([0.03, 0.25, 0.6]), 16)
    points = np.cumsum(np.column_stack([np.cos(turns), np.sin(turns)]), axis=0) * length / len(turns)
    points += width + 3 - points.min(axis=0)
    canvas = np.zeros((points.max(axis=0)[::-1] + width + 4).astype(int), np.uint8)
    cv2.polylines(canvas, [np.rint(points * 8).astype(np.int32)], False, 255, round(width), cv2.LINE_AA, 3)
    return blur(canvas / np.float32(255), max(0.4, width / 4))


def _blob(height: float, width: float, ragged: float, soft: float, random: Random) -> Array:
    """An ellipse of these radii, whose edge strays and fades by shares of the radius."""
    y, x = (
        np.arange(-(reach := int(1.7 * radius) + 2), reach + 1, dtype=np.float32) / radius for radius in (height, width)
    )
    distance = np.hypot(y[:, None], x)
    radius = min(height, width)
    stray = _noise(distance.shape, radius, random) + 0.5 * _noise(distance.shape, radius / 3, random)
    depth = 1 - distance * (1 + ragged * np.tanh(stray))
    return np.clip(0.5 + depth / max(soft, 1 / radius), 0, 1) * np.clip(4 * (1.7 - distance), 0, 1)


def _round(low: float, high: float) -> Callable[[float, Random], Array]:
    def draw(pitch: float, random: Random) -> Array:
        radius, stretch = max(1.5, pitch * _between(low, high, random)), _between(0.7, 1.4, random)
        return _blob(radius * stretch, radius / stretch, random.uniform(0.1, 0.5), _between(0.03, 0.7, random), random)

    return draw


def _streak(pitch: float, random: Random) -> Array:
    length, width = pitch * _between(0.8, 5, random), max(1.0, pitch * _between(0.12, 0.6, random))
    cover = _blob(length, width, random.uniform(0.05, 0.4), _between(0.2, 1, random), random)
    return cover if random.random() < 0.5 else np.ascontiguousarray(cover.T)


def _swap(pitch: float, random: Random) -> Array:
    return (_streak if random.random() < 0.4 else _round(0.5, 2))(pitch, random)


def _other_texture(own: Array, spread: float, pitch: float, random: Random) -> Array:
    """What to add to a patch so that it is smeared, rough, turned or magnified."""
    match random.integers(4):
        case 0:
            return wide_blur(own, pitch * _between(0.15, 0.4, random)) - own
        case 1:
            strength = np.float32(spread * _between(2, 5, random))
            return _noise(own.shape, pitch * _between(0.08, 0.3, random), random) * strength
        case 2:
            turn = cv2.getRotationMatrix2D((own.shape[1] / 2, own.shape[0] / 2), random.uniform(35, 145), 1)
            other = cv2.warpAffine(own, turn, own.shape[::-1], borderMode=cv2.BORDER_REFLECT)
        case _:
            other = enlarge(own[: len(own) // 3 + 1, : own.shape[1] // 3 + 1], own)
    return (other - other.mean()) * np.float32(1.5) + own.mean() - own


# Lines, pits, blots, broad patches, streaks and changes of texture, and how often each is drawn.
_SHAPES = (_line, _round(0.1, 0.45), _round(0.45, 2), _round(2, 4.5), _streak, _swap)
_SHARES = (0.27, 0.2, 0.17, 0.06, 0.15, 0.15)
