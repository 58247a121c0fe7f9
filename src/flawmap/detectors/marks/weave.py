"""Find a regular pattern, such as a weave, and rebuild it, so that outlines need not follow its threads."""

from functools import lru_cache
from itertools import product

import cv2
import numpy as np

from flawmap._arrays import Array
from flawmap.imaging.filters import block_means, blur, enlarge, quantile
from flawmap.imaging.tiles import CELL

# Finding the waves.
_SAMPLE = 128  # Pixels a side in which to look for waves: several periods of the longest.
_PERIODS = (2.5, 24.0)  # Pixels. Shorter waves vanish in the outline's blur, and longer ones may be defects.
_SAMPLE_CLIP = 1.5  # Standard deviations. Unclipped, a strong scratch along a thread would drown that wave.
_ISOLATED = 4.0  # A wave's peak over the spectrum around it. A scratch gives a ridge, not a lone peak.
_AROUND = 3  # Bins from a peak to the spectrum around it: just beyond what the window spreads it over.
_LEAST_SHARE = 0.02  # Of the variance. A weaker wave cannot move an outline.
_PEAK_SHARE = 4 / 9  # Of a wave's power, that a Hann window leaves in its peak.
_MOST_WAVES = 8  # Bounds the time, which grows with each wave that is rebuilt.

# Rebuilding them.
_DRIFT = 4.0  # Cells over which a wave's strength and phase are averaged: much wider than a scratch.
_SHADING_BLUR = _DRIFT / 2  # Cells. What survives this blur is shading, not a wave.
_LEEWAY = 1.15  # How far a wave's strength may vary. A bald or rippled patch must stay in the picture.
_PATTERN_SHARE, _MARK = 0.8, 1.5  # Detail is clipped at this multiple of that quantile, so that marks are not rebuilt.
_COVERED = 0.5  # A wave's usual strength comes from cells with this share of the most valid surroundings.
_STRIDE = 13  # Pixels between samples: a prime, which no likely period locks on to.


def find_waves(grey: Array, valid: Array) -> list[tuple[float, float]]:
    """The frequencies, down and across in cycles a pixel, of the strongest regular waves in the middle of a tile."""
    middle = tuple(slice(start := max(0, side - _SAMPLE) // 2, start + _SAMPLE) for side in grey.shape)
    sample = grey[middle]
    window, wanted = _window_and_band(sample.shape)
    mean, deviation = (float(value[0, 0]) for value in cv2.meanStdDev(sample, mask=valid[middle]))
    sample = np.clip(sample - mean, -_SAMPLE_CLIP * deviation, _SAMPLE_CLIP * deviation)
    spectrum = cv2.dft(sample * valid[middle] * window, flags=cv2.DFT_COMPLEX_OUTPUT)
    power = np.square(spectrum[..., 0]) + np.square(spectrum[..., 1])
    band = power * wanted
    ys, xs = np.divmod(np.flatnonzero(band > _PEAK_SHARE * _LEAST_SHARE * band.sum()), band.shape[1])
    if not len(ys):
        return []
    offsets = np.arange(-_AROUND, _AROUND + 1)
    near = power[(ys[:, None, None] + offsets[:, None]) % len(power), (xs[:, None, None] + offsets) % power.shape[1]]
    distance, heights = np.maximum.outer(abs(offsets), abs(offsets)), power[ys, xs]
    lone = heights > _ISOLATED**2 * near[:, distance == _AROUND].max(axis=1)
    lone &= heights >= near[:, distance == 1].max(axis=1)
    peaks = sorted(zip(ys[lone].tolist(), xs[lone].tolist(), strict=True), key=lambda peak: -power[peak])
    return [(_frequency(power[:, x], y), _frequency(power[y], x)) for y, x in peaks[:_MOST_WAVES]]


def rebuild(residual: Array, valid: Array, waves: list[tuple[float, float]]) -> Array:
    """The sum of the waves in a residual of whole cells. Each follows the local phase, as cloth drifts."""
    whole, detail = valid.all(), enlarge(blur(block_means(residual, CELL), _SHADING_BLUR), residual)
    cv2.subtract(residual, detail, detail)
    if not whole:
        detail *= valid
    sample = detail.ravel()[::_STRIDE][valid.ravel()[::_STRIDE] > 0]
    bound = _MARK * quantile(np.abs(sample if sample.size else detail), _PATTERN_SHARE)
    np.clip(detail, -bound, bound, out=detail)
    cover = blur(block_means(valid * np.uint8(255), CELL) / np.float32(255), _DRIFT) + np.float32(1e-6)
    covered, frequencies = cover >= _COVERED * cover.max(), np.array(waves)
    amplitudes = _amplitudes(detail, frequencies)
    for plane in amplitudes:
        plane.real, plane.imag = (blur(np.ascontiguousarray(part), _DRIFT) / cover for part in (plane.real, plane.imag))
        strength = np.abs(plane) + np.float32(1e-20)
        usual = quantile(strength[covered], 0.5)
        plane *= np.clip(strength, usual / _LEEWAY, usual * _LEEWAY) / strength
    return _sum_of_waves(amplitudes, frequencies)


def _carriers(frequencies: Array, rows: Array, columns: Array) -> Array:
    """Each wave as a complex exponential, at these rows and columns of pixels: waves x rows x columns."""
    down, across = (
        np.exp(2j * np.pi * np.outer(frequency, places)).astype(np.complex64)
        for frequency, places in zip(frequencies.T, (rows, columns), strict=True)
    )
    return down[:, :, None] * across[:, None, :]


def _amplitudes(detail: Array, frequencies: Array) -> Array:
    """Each wave's complex amplitude in each cell.

    A wave is the same in every cell but for its phase at the corner, so one matrix product serves all of them.
    """
    height, width = (side // CELL for side in detail.shape)
    cells = _swapped(detail, (height, CELL, width)).reshape(-1, CELL**2)
    within = _carriers(frequencies, np.arange(CELL), np.arange(CELL)).reshape(-1, CELL**2) * np.float32(2 / CELL**2)
    sums = (cells @ np.ascontiguousarray(within.T).view(np.float32)).view(np.complex64)
    return _carriers(frequencies, CELL * np.arange(height), CELL * np.arange(width)) * sums.T.reshape(-1, height, width)


def _sum_of_waves(amplitudes: Array, frequencies: Array) -> Array:
    """The waves at each pixel, with their amplitudes interpolated between the centres of the cells.

    Each square between four centres is a mix of the same few patterns, so this too is one matrix product.
    """
    padded, half = np.pad(amplitudes, ((0, 0), (1, 1), (1, 1)), "edge"), CELL // 2
    height, width = (side + 1 for side in amplitudes.shape[1:])
    phases = _carriers(-frequencies, CELL * np.arange(height) - half, CELL * np.arange(width) - half)
    within, ramp = _carriers(frequencies, np.arange(CELL), np.arange(CELL)), (np.arange(CELL) + 0.5) / CELL
    corners, shares = list(product((0, 1), repeat=2)), np.array([1 - ramp, ramp], np.float32)
    mixes = np.concatenate([padded[:, y : y + height, x : x + width] * phases for y, x in corners])
    patterns = np.concatenate([within * np.outer(shares[y], shares[x]) for y, x in corners])
    mixes, patterns = (np.concatenate([z.real, z.imag]).reshape(2 * len(z), -1) for z in (mixes, patterns))
    return _swapped(mixes.T @ patterns, (height, width, CELL)).reshape(height * CELL, -1)[half:-half, half:-half]


def _swapped(values: Array, shape: tuple[int, int, int]) -> Array:
    """From rows of pixels to cells, or back. Each row of a cell moves as one item, which is much the quickest."""
    rows = values.view(f"V{CELL * values.itemsize}").reshape(shape)
    return np.ascontiguousarray(rows.swapaxes(1, 2)).view(values.dtype)


@lru_cache(maxsize=8)
def _window_and_band(shape: tuple[int, int]) -> tuple[Array, Array]:
    """A Hann window, and the wanted frequencies of a spectrum, without their mirror images."""
    down, across = np.meshgrid(*(np.fft.fftfreq(side) for side in shape), indexing="ij")
    frequency = np.hypot(down, across)
    wanted = (frequency < 1 / _PERIODS[0]) & (frequency > 1 / _PERIODS[1]) & ((down > 0) | (down == 0) & (across > 0))
    return np.outer(*map(np.hanning, shape)).astype(np.float32), wanted.astype(np.float32)


def _frequency(power: Array, peak: int) -> float:
    """Between bins, from a parabola through the logarithms."""
    before, at, after = np.log(power.take([peak - 1, peak, peak + 1], mode="wrap").astype(np.float64) + 1e-30)
    signed = (peak + len(power) // 2) % len(power) - len(power) // 2
    return float(signed + 0.5 * (after - before) / max(2 * at - before - after, 1e-9)) / len(power)
