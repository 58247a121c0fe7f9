"""Turn evidence of marks into regions outlined to the pixel, each with one score."""

from collections.abc import Iterator
from functools import cached_property

import cv2
import numpy as np

from flawmap._arrays import Array, Window
from flawmap.detectors.marks.background import Background
from flawmap.detectors.marks.evidence import Marks
from flawmap.detectors.marks.pyramid import Pyramid
from flawmap.imaging.filters import blur, enlarge, shrink, wide_blur
from flawmap.imaging.regions import Regions
from flawmap.imaging.tiles import CELL

SEED = 0.65  # Evidence from which a place is worth outlining; white noise seldom gets there.
LEAST_SCORE = 0.5
_REACH = 4  # Cells around the seeds that an outline may enter.
_BLUR = 0.85  # Pixels: enough to calm noise, while a 2-pixel scratch keeps its width.
_SHARP = 0.155  # Slope at the outline over contrast, for a step under that blur. Shading is far below it.
_CLOSING = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (5, 5))
_SQUARE = np.ones((3, 3), np.uint8)


def _scaled(window: Window, factor: int) -> Window:
    rows, columns = window
    return np.s_[rows.start * factor : rows.stop * factor, columns.start * factor : columns.stop * factor]


def _windows(evidence: Array) -> Iterator[tuple[Window, Array]]:
    """Boxes of cells around each group of seeds, with the group's own cells. A clean tile has none."""
    if evidence.max() <= SEED:
        return
    y, x = np.divmod(np.flatnonzero(evidence > SEED), evidence.shape[1])
    seeds = np.zeros([side // 4 for side in evidence.shape], np.uint8)
    seeds[y // 4, x // 4] = 1
    grown = cv2.dilate(seeds, np.ones((2 * _REACH + 1,) * 2, np.uint8))
    count, labels, boxes, _ = cv2.connectedComponentsWithStats(grown)
    for group in range(1, count):
        left, top, width, height = boxes[group, :4].tolist()
        window = np.s_[top : top + height, left : left + width]
        yield window, seeds[window] * (labels[window] == group)


class Outliner:
    """Paints each mark's score over its pixels in `scores`, working only in windows around the evidence."""

    def __init__(self, pyramid: Pyramid, background: Background, marks: Marks) -> None:
        self._pyramid, self._background, self._marks = pyramid, background, marks
        self.scores = np.zeros(pyramid.full.shape, np.float32)
        self.empty = True

    def outline(self, signs: tuple[int, ...]) -> None:
        """Outline marks of these signs."""
        for sign in sorted(signs, key=lambda sign: sign != self._background.sign):
            for window, seeds in _windows(self._marks.evidence[sign]):
                contrast, inside = self._cut(sign, window)
                regions = Regions(inside.view(bool))
                score = self._score(sign, window, regions, contrast)
                score[(score < LEAST_SCORE) | (regions.maxima(seeds, CELL) == 0)] = 0
                regions.paint(score, self.scores[_scaled(window, CELL)])
                self.empty = self.empty and not score.any()

    def _cut(self, sign: int, window: Window) -> tuple[Array, Array]:
        """The contrast in a window, and where it exceeds about half that of the marks nearby."""
        background, half, full = self._background, _scaled(window, 4), _scaled(window, CELL)
        residual = background.residual[half]
        surface = np.where(
            self._pyramid.valid[2][half],
            self._pyramid.half[half] - residual,
            enlarge(background.surface[window], residual),
        )
        # A dark defect takes away a share of the light, so its contrast follows the lighting.
        light = np.maximum(surface, 0.15 * background.level) if sign < 0 else np.ones_like(surface)
        relative = np.maximum(sign * blur(residual, _BLUR / 2), 0) / light
        weight = (np.clip(self._marks.evidence[sign][half], 0.1, 1.5) * relative) ** 2 + np.float32(1e-20)
        weighted, weight, light = shrink(weight * relative), shrink(weight), shrink(light)
        near, far = (light * wide_blur(weighted, sigma) / wide_blur(weight, sigma) for sigma in (3, 15))
        # Strong marks further off raise the level too, but never so far as to hide a clear one.
        level = np.maximum(0.42 * near, np.clip(0.54 * far, 0.8 * self._noise, 8 * self._noise))

        valid = self._pyramid.pixels[full]
        contrast = blur((self._pyramid.full[full] - enlarge(surface, valid)) * valid, _BLUR) * np.float32(sign)
        inside = (contrast > enlarge(level, valid)).view(np.uint8)
        return contrast, cv2.morphologyEx(inside, cv2.MORPH_CLOSE, _CLOSING) & valid

    def _score(self, sign: int, window: Window, regions: Regions, contrast: Array) -> Array:
        """The geometric mean of evidence and visibility, more for a large region, less for a soft edge."""
        half = _scaled(window, 4)
        strength = np.maximum(regions.means(contrast), 1e-20)
        peak = np.maximum(regions.maxima(self._marks.evidence[sign][half], 2), 0)
        size = np.clip(regions.areas, 30, 1000) / 100
        score = 0.95 * np.minimum(peak, peak**0.75) ** 0.55 * (strength / self._marks.visible) ** 0.45 * size**0.12

        inside = regions.mask.view(np.uint8)
        rim = inside - cv2.erode(inside, _SQUARE)
        smooth = blur(self._background.residual[half], 0.7)
        slope = cv2.magnitude(cv2.Sobel(smooth, -1, 1, 0), cv2.Sobel(smooth, -1, 0, 1)) / 16
        rim_share = regions.means(rim)
        edge = regions.means(rim * enlarge(slope, rim)) / (rim_share + 1e-9)
        sharpness = np.minimum(edge / (_SHARP * strength), 1)
        if sign == self._background.sign:
            return score * np.sqrt(sharpness)
        # Beside strong defects, a mark of the other sign is likely to be the fit's error, unless it is thin.
        doubt = 3 * regions.means(self._leading_contrast[_scaled(window, 2)], 4)
        belief = 0.9 * sharpness * np.clip(strength / (doubt + 1e-20), 0.4, 1)
        return score * np.maximum(belief, np.sqrt(sharpness) * np.minimum(2.5 * rim_share - 0.7, 1))

    @cached_property
    def _noise(self) -> float:
        fine = blur(self._background.residual, _BLUR / 2)
        return self._pyramid.spread(fine - wide_blur(fine, 6), 0.4)

    @cached_property
    def _leading_contrast(self) -> Array:
        """The contrast of the defects found so far, fading with distance and with their share of the area."""
        if self.empty:
            return np.zeros_like(self._pyramid.quarter)
        found = (self.scores[::4, ::4] > 1).astype(np.float32)
        return wide_blur(found * np.abs(shrink(self._background.residual)), 15) / (wide_blur(found, 15) + 0.01)

    def outline_odd_areas(self, evidence: Array, least: float) -> None:
        """Add the areas of cells whose evidence exceeds `least`, unless marks there account for them."""
        if evidence.max() <= max(least, SEED):
            return
        excess = evidence - np.maximum(0.6 * blur(cv2.dilate(evidence, np.ones((7, 7), np.uint8)), 1), 0.45)
        inside = (enlarge(excess, self._pyramid.quarter) > 0).view(np.uint8)
        regions = Regions(inside.view(bool))
        marked = regions.maxima(shrink(shrink((self.scores > 0.8).view(np.uint8) * np.uint8(255)))) > 0
        # A line or spot upsets the texture too, but in a narrow halo, and with contrast of one sign.
        broad = regions.maxima(cv2.erode(inside, cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (9, 9)))) > 0
        residual = self._background.residual
        cubes = residual * residual * residual
        balanced = np.abs(regions.means(shrink(cubes))) < 0.25 * regions.means(shrink(np.abs(cubes)))
        score = regions.maxima(evidence, 2)
        score[(marked & ~(broad & balanced)) | (score <= max(least, SEED))] = 0
        if score.any():
            coarse = np.zeros(inside.shape, np.float32)
            regions.paint(score, coarse)
            grown = cv2.resize(cv2.dilate(coarse, _SQUARE), None, fx=4, fy=4, interpolation=cv2.INTER_NEAREST)
            np.maximum(self.scores, grown * (enlarge(excess, grown) > 0) * self._pyramid.pixels, out=self.scores)
            self.empty = False

    def rescore(self, allowance: Array, novelty: Array) -> None:
        """Divide each mark's score by the allowance of its cells, and raise it to their novelty."""
        if not self.empty:
            regions = Regions(self.scores > 0)
            own = regions.maxima(self.scores) * regions.maxima(1 / allowance, CELL)
            self.scores[:] = 0
            regions.paint(np.maximum(own, regions.maxima(novelty, CELL)), self.scores)
