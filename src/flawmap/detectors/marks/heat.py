"""The graded map of a tile, for viewing and for ranking pixels. No verdict depends on it."""

import numpy as np

from flawmap._arrays import Array
from flawmap.detectors.detection import THRESHOLD
from flawmap.detectors.marks.background import DIMMEST_LIGHT, Background
from flawmap.detectors.marks.fast_filters import narrow_blur
from flawmap.detectors.marks.pyramid import Pyramid
from flawmap.imaging.filters import blur, enlarge, shrink, wide_blur

# The map adds contrast, odd texture and the defects found. The blurs and weights were fitted on labelled images:
# a narrow blur keeps a thin mark sharp, and a wide one lifts the inside of a faint, broad one above the noise.
_CONTRAST_WEIGHT, _FOUND_WEIGHT = 0.9, 1.5  # Against the texture's.
_CONTRAST_BLUR, _WIDE_CONTRAST_BLUR, _WIDE_CONTRAST_WEIGHT = 0.8, 3, 0.3  # Blurs in blocks of 2 pixels.
_TEXTURE_BLUR, _WIDE_TEXTURE_BLUR = 1, 3.5  # Cells.
_TEXTURE_WEIGHT, _WIDE_TEXTURE_WEIGHT = 0.8, 0.2
_FOUND_BLUR = 2  # Blocks of 2 pixels, so that pixels just outside an outline rank next.
_MOST_FOUND = 2  # A cap on a defect's score, so that contrast still ranks the pixels of strong defects.
_OTHER_SIGN = 0.1  # How much contrast against the leading sign counts. Little, as it is often the fit's error.

# Contrast is in units of what is visible, or of the surface's fine pattern if that is stronger.
_PATTERN_BLUR = 2  # Blocks of 2 pixels. Only finer detail is pattern.
_PATTERN_SHARE = 0.25  # Its spread is judged from this smallest share, which leaves the marks out.
_OVER_PATTERN = 3  # Spreads, which the pattern itself seldom exceeds.

_SCALE = 4  # Puts a sound surface, whose oddness is about 1, near 0.2.


def heat(pyramid: Pyramid, background: Background, visible: float, odd: Array, scores: Array) -> Array:
    """At half size. Near 0.2 on a sound surface, and 1 or more on a clear defect."""
    residual = background.residual
    contrast = narrow_blur(residual, _CONTRAST_BLUR) + _WIDE_CONTRAST_WEIGHT * wide_blur(residual, _WIDE_CONTRAST_BLUR)
    pattern = pyramid.spread(contrast - blur(contrast, _PATTERN_BLUR), _PATTERN_SHARE)
    contrast *= np.float32(background.sign / max(visible, _OVER_PATTERN * pattern))
    if background.sign < 0:
        light = np.maximum(background.surface, DIMMEST_LIGHT * background.level)
        contrast *= enlarge(background.level / light, contrast)
    texture = _TEXTURE_WEIGHT * narrow_blur(odd, _TEXTURE_BLUR) + _WIDE_TEXTURE_WEIGHT * wide_blur(
        odd, _WIDE_TEXTURE_BLUR
    )
    total = _CONTRAST_WEIGHT * np.maximum(contrast, -_OTHER_SIGN * contrast) ** 2 + enlarge(texture, contrast)
    found = shrink(scores)
    if (counts := found > THRESHOLD).any():
        total += _FOUND_WEIGHT * blur(np.minimum(found, _MOST_FOUND) * counts, _FOUND_BLUR)
    return np.log(total / _SCALE + 1)
