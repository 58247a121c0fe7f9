"""Turn evidence of marks into regions outlined to the pixel, each with one score."""

from functools import cached_property

import cv2
import numpy as np

from flawmap._arrays import Array, Window
from flawmap._jit import Plane, PlaneWindow, Stack, pixel_loop
from flawmap.detectors.detection import THRESHOLD
from flawmap.detectors.marks.background import DIMMEST_LIGHT, Background
from flawmap.detectors.marks.evidence import Marks
from flawmap.detectors.marks.fast_filters import narrow_blur
from flawmap.detectors.marks.odd_areas import odd_areas
from flawmap.detectors.marks.pyramid import Pyramid
from flawmap.detectors.marks.rims import on_rims
from flawmap.detectors.marks.windows import CONTRAST_BLUR, SEED, Surroundings, seeded_windows
from flawmap.imaging.filters import enlarge, wide_blur
from flawmap.imaging.regions import Regions
from flawmap.imaging.run_lengths import RunLengths
from flawmap.imaging.tiles import CELL, scaled_window

LEAST_SCORE = 0.5  # Regions that score less are dropped: at half the threshold, they are not even near misses.

_ACCOUNTED = 0.8  # A mark with this score explains the odd area around it, even if it is just under the threshold.

# Where to cut. A lower cut takes in more of a mark's faint fringe, and more of the texture around it.
_CROWDED = 0.8  # Once the windows add up to this share of the tile, it is quicker to prepare all of it once.
_EVIDENCE_WEIGHTS = (0.1, 1.5)  # Bounds on evidence as a weight, so that the strongest mark does not set every cut.
_NEAR, _FAR = 3, 15  # Blocks of 4 pixels over which contrast is averaged: the mark itself, and its neighbours.
_NEAR_CUT, _FAR_CUT = 0.42, 0.54  # Of those two contrasts. A blurred step has its edge at half.
_LEAST_CUT, _MOST_FAR_CUT = 0.8, 8  # Times the noise: keep out of it, and let no neighbour hide a clear mark.
_NOISE_BLUR = 6  # Blocks of 2 pixels. Only finer detail is noise.
_NOISE_SHARE = 0.4  # The noise is judged from this smallest share of the detail, which leaves the marks out.
_CLOSING = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (5, 5))  # Mends gaps from noise. Larger joins distinct marks.

# The score. These were fitted on labelled images, and trade missed marks against false alarms.
_GAIN = 0.95  # Moves every mark's score against the threshold.
_EVIDENCE_POWER, _VISIBILITY_POWER = 0.55, 0.45  # They add up to 1. The first favours faint, long or lone marks.
_DAMPING = 0.75  # A power on evidence over 1, so that strong evidence makes up for less of a lack of contrast.
_SIZE_POWER, _USUAL_AREA = 0.12, 100  # A region of more pixels than this gains a little, and one of fewer loses.
_AREAS = (30, 1000)  # Pixels. Bounds on that area, so that size alone neither hides a pit nor flags shading.
_SHARP = 0.155  # Slope at the outline over contrast, for a step under `CONTRAST_BLUR`. Shading is far below it.
_SOBEL_GAIN = 16  # Sobel's response, on blocks of 2 pixels, to a slope of 1 a pixel.

# The background sags towards strong dark defects, so the sound surface beside them looks bright, and the other way
# round. A mark whose sign is not that of the leading defects therefore keeps only a share of its score.
_OVER_LEADING = 3  # The share is highest from this many times the contrast of the defects nearby.
_MOST_BELIEF, _LEAST_BELIEF = 0.9, 0.4  # That highest share, and the factor on it for the faintest marks.
_THIN_SLOPE, _THIN_OFFSET = 2.5, 0.7  # A sag is broad, so a thin mark is spared: fully, once 68% of it is rim.
_LEADING_BLUR = 15  # Blocks of 4 pixels: how far a defect pulls the fit, about one knot spacing.
_LEADING_SHARE = 0.01  # Defects on less of the area than this pull the fit little, and their contrast fades.


@pixel_loop
def _weigh_contrast(
    contrast: PlaneWindow,
    surface: PlaneWindow,
    evidence: PlaneWindow,
    sign: float,
    dimmest: float,
    sums: Stack,
    lights: Plane,
) -> None:
    """From planes at half size to quarter size: `sums` of the weighted contrast and of its weight, and the light.

    A dark defect takes away a share of the light, so its contrast is taken against that. A bright one's light is 1.
    """
    zero, least, most = np.float32(0), np.float32(_EVIDENCE_WEIGHTS[0]), np.float32(_EVIDENCE_WEIGHTS[1])
    for row in range(lights.shape[0]):
        for column in range(lights.shape[1]):
            weighted = weights = lit = zero
            for place in range(4):
                y, x = 2 * row + place // 2, 2 * column + place % 2
                light = max(surface[y, x], dimmest) if sign < 0 else np.float32(1)
                relative = max(sign * contrast[y, x], zero) / light
                weight = (relative * min(max(evidence[y, x], least), most)) ** 2 + np.float32(1e-20)
                weighted, weights, lit = weighted + weight * relative, weights + weight, lit + light
            sums[row, column, 0], sums[row, column, 1], lights[row, column] = weighted, weights, lit / 4


class Outliner:
    """Paints each mark's score over its pixels in `scores`, working only in windows around the evidence."""

    def __init__(self, pyramid: Pyramid, background: Background, marks: Marks) -> None:
        self._pyramid, self._background, self._marks = pyramid, background, marks
        self.scores = np.zeros(pyramid.full.shape, np.float32)
        self.top = 0.0
        self._accounted = np.zeros(pyramid.quarter.shape, bool)

    def outline(self, signs: tuple[int, ...]) -> None:
        """Outline marks of these signs."""
        leading_first = sorted(signs, key=lambda sign: sign != self._background.sign)
        seen = [sign for sign in leading_first if self._marks.strongest[sign] > SEED]
        groups = [(sign, *group) for sign in seen for group in seeded_windows(self._marks.peaks[sign])]
        height, width = self._pyramid.cells.shape
        crowded = sum(seeds.size for _, _, seeds in groups) > _CROWDED * height * width
        shared = Surroundings(self._pyramid, self._background, np.s_[0:height, 0:width]) if crowded else None
        for sign, window, seeds in groups:
            around = shared or Surroundings(self._pyramid, self._background, window)
            mask = self._cut(sign, window, around)
            regions = Regions(mask)
            if (regions := regions.only(regions.maxima(seeds, CELL) > 0)).count:
                score = self._score(sign, window, mask, regions, around)
                painted = self._paint(regions, score * (score >= LEAST_SCORE), window)
                painted.above(_ACCOUNTED).in_blocks(4).mark(self._accounted, 2 * window[1].start, 2 * window[0].start)

    def _paint(self, regions: Regions, score: Array, cells: Window) -> RunLengths:
        (runs := regions.with_values(score).above(0)).paint(self.scores[scaled_window(cells, CELL)])
        self.top = max(self.top, runs.highest)
        return runs

    def _cut(self, sign: int, window: Window, around: Surroundings) -> Array:
        """Where the contrast in a window exceeds about half that of the marks nearby."""
        half, valid = around.place(window, 4), self._pyramid.pixels[scaled_window(window, CELL)]
        light = np.empty((valid.shape[0] // 4, valid.shape[1] // 4), np.float32)
        sums = np.empty((*light.shape, 2), np.float32)
        planes = around.smooth[half], around.surface[half], self._marks.evidence[sign][scaled_window(window, 4)]
        _weigh_contrast(*planes, sign, DIMMEST_LIGHT * self._background.level, sums, light)
        near, far = (light * np.divide(*cv2.split(wide_blur(sums, sigma))) for sigma in (_NEAR, _FAR))
        # Strong marks further off raise the level too, but never so far as to hide a clear one.
        far_cut = (_FAR_CUT * far).clip(_LEAST_CUT * self._noise, _MOST_FAR_CUT * self._noise)
        contrast = around.contrast[around.place(window, CELL)]
        level = enlarge(sign * np.maximum(_NEAR_CUT * near, far_cut), valid)
        inside = (contrast > level if sign > 0 else contrast < level).view(np.uint8)
        return cv2.morphologyEx(inside, cv2.MORPH_CLOSE, _CLOSING) & valid

    def _score(self, sign: int, window: Window, mask: Array, regions: Regions, around: Surroundings) -> Array:
        """The geometric mean of evidence and visibility, more for a large region, less for a soft edge."""
        strength = np.maximum(sign * regions.means(around.contrast[around.place(window, CELL)]), 1e-20)
        peak = np.maximum(regions.maxima(self._marks.evidence[sign][scaled_window(window, 4)], 2), 0)
        size = regions.areas.clip(*_AREAS) / _USUAL_AREA
        evidence, visibility = np.minimum(peak, peak**_DAMPING), strength / self._marks.visible
        score = _GAIN * evidence**_EVIDENCE_POWER * visibility**_VISIBILITY_POWER * size**_SIZE_POWER
        if score.max() < LEAST_SCORE:  # What follows can only lower it.
            return score

        rim_share, edge = on_rims(regions, mask, around.slope[around.place(window, 4)])
        sharpness = np.minimum(edge / (_SOBEL_GAIN * _SHARP * strength), 1)
        if sign == self._background.sign:
            return score * np.sqrt(sharpness)
        needed = _OVER_LEADING * regions.means(self._leading_contrast[scaled_window(window, 2)], 4)
        belief = _MOST_BELIEF * sharpness * np.clip(strength / (needed + 1e-20), _LEAST_BELIEF, 1)
        thinness = np.minimum(_THIN_SLOPE * rim_share - _THIN_OFFSET, 1)
        return score * np.maximum(belief, np.sqrt(sharpness) * thinness)

    @cached_property
    def _noise(self) -> float:
        fine = narrow_blur(self._background.residual, CONTRAST_BLUR / 2)
        return self._pyramid.spread(fine - wide_blur(fine, _NOISE_BLUR), _NOISE_SHARE)

    @cached_property
    def _leading_contrast(self) -> Array:
        """The contrast of the defects found so far, fading with distance and with their share of the area."""
        if not self.top:
            return np.zeros_like(self._pyramid.quarter)
        found = (self.scores[::4, ::4] > THRESHOLD).astype(np.float32)
        contrast = wide_blur(found * np.abs(self._background.coarse_residual), _LEADING_BLUR)
        return contrast / (wide_blur(found, _LEADING_BLUR) + _LEADING_SHARE)

    def outline_odd_areas(self, evidence: Array) -> None:
        """Call it after `outline`, whose marks may account for them."""
        for regions, score, window in odd_areas(evidence, self._pyramid, self._background, self._accounted):
            self._paint(regions, score, window)
