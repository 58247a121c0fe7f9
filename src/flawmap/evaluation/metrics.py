"""One prediction against one mask."""

from typing import NamedTuple

import numpy as np

from flawmap._arrays import Array
from flawmap.imaging.regions import Regions

PRO_LIMIT = 0.3
LEVELS = 256
# Pooled curves count scores by the leading bits of their float32 form: 2048 steps to a doubling.
POOL_BITS = 20


class Counts(NamedTuple):
    """Scores as sparse histograms: of sound pixels, of defect pixels, and of each defect's shares."""

    bins: Array
    weights: Array


class Measured(NamedTuple):
    """`figures` lacks the pixel metrics that the image cannot have. `curves` is None for a clean image."""

    figures: dict[str, float]
    curves: Array | None
    counts: Counts


def auc(sound: Array, defective: Array) -> float:
    """The chance that a defective value outranks a sound one, ties counting half. `sound` must be sorted."""
    return float(_share_above(sound, defective).mean(axis=0) @ [-0.5, -0.5] + 1)


def _share_above(sound: Array, values: Array) -> Array:
    """For each value, the shares of sound values above it, and at or above it."""
    places = [np.searchsorted(sound, values, "right"), np.searchsorted(sound, values, "left")]
    return 1 - np.column_stack(places) / len(sound)


def overlap_area(rates: Array, weights: Array) -> float:
    """The area under the per-region overlap curve up to `PRO_LIMIT`, over that limit.

    Each pixel's weight is gained evenly between its two false positive rates, which differ only at a tie.
    """
    start, end = rates.T
    reached = np.minimum(end, PRO_LIMIT)
    ramp = np.maximum(reached - start, 0) ** 2 / (2 * np.maximum(end - start, 1e-300))
    return float(weights @ (ramp + PRO_LIMIT - reached) / weights.sum() / PRO_LIMIT)


def measure(score_map: Array, mask: Array, truth: Array) -> Measured:
    labelled, predicted = Regions(truth), Regions(mask)
    hits, marked, size = (int(np.count_nonzero(pixels)) for pixels in (mask & truth, mask, truth))
    found = int(labelled.maxima(mask).sum())
    figures = {
        "found": found,
        "missed": labelled.count - found,
        "false": predicted.count - predicted.maxima(truth).sum(),
    }
    sound, values = np.sort(score_map[~truth]), score_map[truth]
    order = np.argsort(values)
    values, shares = values[order], labelled.pixel_shares()[order]
    curves = None
    if size:
        figures |= {
            "mae": (marked + size - 2 * hits) / truth.size,
            "precision": hits / max(marked, 1),
            "recall": hits / size,
            "f1": 2 * hits / (marked + size),
            "iou": hits / (marked + size - hits),
        }
        curves = _curves(sound, values)
        if len(sound):
            figures |= {"auc": auc(sound, values), "aupro": overlap_area(_share_above(sound, values), shares)}
    return Measured({name: float(value) for name, value in figures.items()}, curves, _counts(sound, values, shares))


def _curves(sound: Array, values: Array) -> Array:
    """Precision, recall, false positive rate and F1 at thresholds across the map's own range."""
    ends = np.concatenate([sound[:1], sound[-1:], values[:1], values[-1:]])
    levels = np.linspace(ends.min(), ends.max(), LEVELS, dtype=np.float32)
    hits, false = (len(side) - np.searchsorted(side, levels) for side in (values, sound))
    marked = hits + false
    rates = [hits / np.maximum(marked, 1), hits / len(values), false / max(len(sound), 1)]
    return np.array([*rates, 2 * hits / (marked + len(values))])


def _counts(sound: Array, values: Array, shares: Array) -> Counts:
    bins, weights = [], []
    for row, (scores, weight) in enumerate(((sound, None), (values, None), (values, shares))):
        bits = (scores + np.float32(0)).view(np.int32)
        keys = (np.where(bits < 0, bits ^ 0x7FFFFFFF, bits) >> (32 - POOL_BITS)) + (1 << POOL_BITS - 1)
        starts = np.flatnonzero(np.diff(keys, prepend=-1))
        bins.append(keys[starts] + (row << POOL_BITS))
        weights.append(np.diff(starts, append=len(keys)) if weight is None else np.add.reduceat(weight, starts))
    return Counts(np.concatenate(bins), np.concatenate(weights))


def pooled(histograms: Array) -> dict[str, float]:
    """AUC and AUPRO with one threshold for all images, as MVTec AD's papers report them."""
    sound, defective, shares = histograms.reshape(3, -1)
    if not (sound.any() and defective.any()):
        return {}
    used = defective > 0
    above = 1 - np.cumsum(sound)[used] / sound.sum()
    rates = np.column_stack([above, above + sound[used] / sound.sum()])
    area = 1 - np.average(rates.mean(axis=1), weights=defective[used])
    return {"pooled_auc": float(area), "pooled_aupro": overlap_area(rates, shares[used])}
