"""Turn scores of tokens into regions outlined to the pixel, by the marks detector's candidates where they fit."""

import cv2
import numpy as np

from flawmap._arrays import Array
from flawmap.detectors.detection import THRESHOLD
from flawmap.detectors.subspace.candidates import Candidates
from flawmap.detectors.subspace.lens import pooled, token_of
from flawmap.imaging.filters import enlarge
from flawmap.imaging.regions import Regions
from flawmap.imaging.run_lengths import RunLengths

_LEAST = 0.5  # Nothing that scores less is outlined.
# A defect raises the tokens around it too. Those under this share of a peak so many tokens away are its glow.
_GLOW, _GLOW_REACH = 0.6, 12
_CORE = 0.75  # Of a peak: where the outline of a defect with no candidate runs.
# A candidate takes a token's score if it has this share of it on average. A groove that touches a pit is no defect.
_BORNE_OUT = 0.55
_EXPLAINED = 0.6  # Of a core, that candidates must lie in or next to.


def outline(field: Array, marks: Array, marks_bar: float, valid: Array) -> Array:
    """Each region's score over its pixels. `field` has the tokens' scores, and `marks` the candidates' own."""
    hot = (field > _LEAST) & (field >= _GLOW * _around(field, _GLOW_REACH))
    if not hot.any():
        return marks / np.float32(marks_bar)
    heat, scores = field * hot, np.zeros_like(marks)
    regions, own, _ = Candidates.of(RunLengths.of(marks))
    plain = pooled(marks, field.shape) > THRESHOLD
    # A plain mark accounts for the tokens next to it. A faint one beside it is noise that shares its glow.
    for_plain, for_faint = (_at_pixels(grid, marks) for grid in (_around(heat, 1), heat * ~_around(plain, 2)))
    lent = np.where(own > THRESHOLD, regions.maxima(for_plain), regions.maxima(for_faint))
    lent *= regions.means(for_plain) >= _BORNE_OUT * lent
    regions.paint(np.maximum(lent, own / marks_bar).astype(np.float32), scores)

    areas = Regions(hot)
    peaks, level = areas.maxima(field), np.zeros_like(field)
    areas.paint(peaks, level)
    core = hot & (field >= _CORE * level)
    outlined = _around(pooled(scores, field.shape), 1)
    explained = (areas.means(core & (outlined >= field)) >= _EXPLAINED * areas.means(core)) & (
        areas.maxima(outlined) >= peaks
    )
    if not explained.all():
        bare = areas.select(~explained)
        np.maximum(scores, _from_tokens(field, core & bare, _CORE * level * bare, valid), out=scores)
    return scores


def _from_tokens(field: Array, core: Array, edge: Array, valid: Array) -> Array:
    """Each piece of the core with its own peak, out to where the smoothed field falls to the value of `edge`."""
    pieces, peaks = Regions(core), np.zeros_like(field)
    pieces.paint(pieces.maxima(field), peaks)
    scores = _at_pixels(_around(peaks, 1), valid) * valid
    inside = (enlarge(field, scores) > _at_pixels(_around(edge, 1), valid)) & valid
    # Smoothing can flatten a lone token's peak, and then the token itself must do.
    lost = pieces.maxima(pooled(inside, field.shape)) == 0
    return scores * (inside | _at_pixels(pieces.select(lost), valid))


def _around(grid: Array, reach: int) -> Array:
    """The highest value within so many tokens."""
    return cv2.dilate(grid.astype(np.float32), np.ones((2 * reach + 1,) * 2, np.uint8)).astype(grid.dtype)


def _at_pixels(grid: Array, like: Array) -> Array:
    rows, columns = map(token_of, like.shape, grid.shape)
    return grid[:, columns][rows]
