"""Find a regular pattern, such as a weave, and rebuild it, so that outlines need not follow its threads."""

from functools import lru_cache

import cv2
import numpy as np

from flawmap._arrays import Array
from flawmap.imaging.filters import blur, enlarge, quantile, shrink, wide_blur
from flawmap.imaging.tiles import CELL

# Finding the waves.
_SAMPLE = 128  # Pixels a side in which to look for waves: several periods of the longest.
_PERIODS = (2.5, 24.0)  # Pixels. Shorter waves vanish in the outline's blur, and longer ones may be defects.
_SAMPLE_CLIP = 1.5  # Standard deviations. Unclipped, a strong scratch along a thread would drown that wave.
_ISOLATED = 4.0  # A wave's peak over the spectrum around it. A scratch gives a ridge, not a lone peak.
_AROUND = np.pad(np.zeros((5, 5), np.uint8), 1, constant_values=1)  # Just outside a windowed wave's peak.
_LEAST_SHARE = 0.02  # Of the variance. A weaker wave cannot move an outline.
_PEAK_SHARE = 4 / 9  # Of a wave's power, that a Hann window leaves in its peak.
_MOST_WAVES = 8  # Bounds the time, as each is rebuilt at full size.

# Rebuilding them.
_DRIFT = 4.0  # Cells over which a wave's strength and phase are averaged: much wider than a scratch.
_SHADING_BLUR = _DRIFT * CELL / 2  # Pixels. What survives this blur is shading, not a wave.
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
    power = np.fft.fftshift(np.square(spectrum[..., 0]) + np.square(spectrum[..., 1]))
    band = power * wanted
    strong = band > _PEAK_SHARE * _LEAST_SHARE * band.sum()
    if not strong.any():
        return []
    strong &= (power >= cv2.dilate(power, np.ones((3, 3), np.uint8))) & (
        power > _ISOLATED**2 * cv2.dilate(power, _AROUND)
    )
    peaks = sorted(np.argwhere(strong).tolist(), key=lambda peak: -power[peak[0], peak[1]])[:_MOST_WAVES]
    return [(_frequency(power[:, x], y), _frequency(power[y], x)) for y, x in peaks]


def rebuild(residual: Array, valid: Array, waves: list[tuple[float, float]]) -> Array:
    """The sum of the waves in a residual of whole cells. Each follows the local phase, as cloth drifts."""
    detail = (residual - wide_blur(residual, _SHADING_BLUR)) * valid
    sample = detail.ravel()[::_STRIDE][valid.ravel()[::_STRIDE] > 0]
    bound = _MARK * quantile(np.abs(sample if sample.size else detail), _PATTERN_SHARE)
    np.clip(detail, -bound, bound, out=detail)
    cover = blur(_in_cells(valid.astype(np.float32)), _DRIFT) + np.float32(1e-6)
    pattern = np.zeros_like(residual)
    for wave in waves:
        down, across = (
            np.exp(2j * np.pi * f * np.arange(n)).astype(np.complex64)
            for f, n in zip(wave, residual.shape, strict=True)
        )
        carrier = np.outer(down, across)
        parts = np.ascontiguousarray(carrier.real), np.ascontiguousarray(carrier.imag)
        shares = [2 * blur(_in_cells(detail * part), _DRIFT) / cover for part in parts]
        strength = np.hypot(*shares) + np.float32(1e-20)
        usual = quantile(strength[cover >= _COVERED * cover.max()], 0.5)
        gain = np.clip(strength, usual / _LEEWAY, usual * _LEEWAY) / strength
        for part, share in zip(parts, shares, strict=True):
            pattern += part * enlarge(share * gain, part)
    return pattern


def _in_cells(plane: Array) -> Array:
    return shrink(shrink(shrink(plane)))


@lru_cache(maxsize=8)
def _window_and_band(shape: tuple[int, int]) -> tuple[Array, Array]:
    """A Hann window, and the wanted frequencies of a centred spectrum, without their mirror images."""
    down, across = np.meshgrid(*(np.fft.fftshift(np.fft.fftfreq(side)) for side in shape), indexing="ij")
    frequency = np.hypot(down, across)
    wanted = (frequency < 1 / _PERIODS[0]) & (frequency > 1 / _PERIODS[1]) & ((down > 0) | (down == 0) & (across > 0))
    return np.outer(*map(np.hanning, shape)).astype(np.float32), wanted.astype(np.float32)


def _frequency(power: Array, peak: int) -> float:
    """Between bins, from a parabola through the logarithms."""
    before, at, after = np.log(power.take([peak - 1, peak, peak + 1], mode="wrap").astype(np.float64) + 1e-30)
    return float(peak - len(power) // 2 + 0.5 * (after - before) / max(2 * at - before - after, 1e-9)) / len(power)
