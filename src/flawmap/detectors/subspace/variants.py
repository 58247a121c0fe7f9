"""Make more of a few real defects: mirror them, and lay them on other good pictures."""

import cv2
import numpy as np

from flawmap._arrays import Array
from flawmap.detectors.subspace.lens import Lens
from flawmap.imaging.filters import blur
from flawmap.imaging.picture import Picture
from flawmap.imaging.showing import brightness

_SIDE = 20  # Tokens around the defect: one tile.
_MIRRORS = (np.s_[::-1], np.s_[:, ::-1], np.s_[::-1, ::-1])
_RING, _SEAM = 8, 1.5  # Pixels: of surroundings that give a defect's brightness, and of blur where it is laid in.


def variant(picture: Picture, mask: Array, host: Picture, lens: Lens, number: int) -> tuple[Picture, Array]:
    """A picture and its mask. Even numbers mirror the defect where it is; odd ones also move it to the host."""
    random = np.random.default_rng(number)
    window, mirror = _around(mask, lens, random), _MIRRORS[number // 2 % len(_MIRRORS)]
    picture, mask = picture.crop(window), mask[window][mirror].copy()
    mirrored = picture.view(lambda plane: plane[mirror].copy())
    if number % 2 == 0 or len(host.chroma) != len(picture.chroma):
        return mirrored, mask
    return _laid_on(host.crop(_around(host.valid, lens, random)), mirrored, mask, random)


def _around(mask: Array, lens: Lens, random: np.random.Generator) -> tuple[slice, slice]:
    y, x = divmod(int(random.choice(np.flatnonzero(mask))), mask.shape[1])
    return lens.window(y, x, mask.shape, _SIDE)


def _laid_on(host: Picture, picture: Picture, mask: Array, random: np.random.Generator) -> tuple[Picture, Array]:
    x, y, width, height = cv2.boundingRect(mask.view(np.uint8))
    source = tuple(
        slice(first := max(0, start - _RING), min(start + length + _RING, first + room, size))
        for start, length, room, size in zip((y, x), (height, width), host.valid.shape, mask.shape, strict=True)
    )
    cut = mask[source]
    corner = (random.integers(room - side + 1) for room, side in zip(host.valid.shape, cut.shape, strict=True))
    target = tuple(slice(start, start + side) for start, side in zip(corner, cut.shape, strict=True))
    ring = np.median(picture.grey[source][~cut]) if not cut.all() else brightness(picture)[0]
    gain = np.float32(np.median(host.grey[target]) / max(float(ring), 1e-3))
    cover = blur(cv2.dilate(cut.astype(np.float32), np.ones((3, 3), np.uint8)), _SEAM)
    planes, laid = [plane.copy() for plane in (host.grey, *host.chroma)], np.zeros_like(host.valid)
    for plane, own in zip(planes, (picture.grey, *picture.chroma), strict=True):
        plane[target] += cover * (own[source] * gain - plane[target])
    laid[target] = cut
    return host.with_planes(planes[0], planes[1:]), laid & host.valid
