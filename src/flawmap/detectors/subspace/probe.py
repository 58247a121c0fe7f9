"""A small classifier that tells defective tokens from sound ones."""

from typing import NamedTuple, Self

import numpy as np

from flawmap._arrays import Array

_HIDDEN, _HALF_BATCH = 64, 128
_DECAY = 1e-2  # Pulls the weights to zero, against learning examples by heart.
_SAMPLE = 2000
_RATE, _MOMENTUM, _MEMORY = 3e-3, 0.9, 0.99  # Adam's.


class Probe(NamedTuple):
    """One hidden layer of rectified units. The output is a logit, up to a constant."""

    inward: Array
    bias: Array
    outward: Array

    @classmethod
    def fit(cls, sound: Array, defective: Array, steps: int, random: np.random.Generator) -> Self:
        """Both classes weigh the same."""
        centre = sound.mean(axis=0)
        unit = np.float32(1 / ((sound[:_SAMPLE] - centre).std() + 1e-6))
        size = sound.shape[1]
        probe = cls(
            random.standard_normal((size, _HIDDEN), np.float32) / np.float32(size**0.5),
            np.zeros(_HIDDEN, np.float32),
            random.standard_normal(_HIDDEN, np.float32) / np.float32(_HIDDEN**0.5),
        )
        means, squares = ([np.zeros_like(part) for part in probe] for _ in range(2))
        truth, offset = np.repeat(np.array([0, 1], np.float32), _HALF_BATCH), np.float32(0)
        for step in range(1, steps + 1):
            batch = np.vstack([side[random.integers(len(side), size=_HALF_BATCH)] for side in (sound, defective)])
            batch -= centre
            batch *= unit
            hidden = np.maximum(batch @ probe.inward + probe.bias, 0)
            error = (0.5 + 0.5 * np.tanh((hidden @ probe.outward + offset) / 2) - truth) / len(truth)
            back = np.outer(error, probe.outward) * (hidden > 0)
            offset -= error.sum()
            rate = np.float32(_RATE * (1 - step / steps) * (1 - _MEMORY**step) ** 0.5 / (1 - _MOMENTUM**step))
            slopes = batch.T @ back + _DECAY * probe.inward, back.sum(axis=0), error @ hidden + _DECAY * probe.outward
            for part, slope, mean, square in zip(probe, slopes, means, squares, strict=True):
                mean += (1 - _MOMENTUM) * (slope - mean)
                square += (1 - _MEMORY) * (slope * slope - square)
                part -= rate * mean / (np.sqrt(square) + 1e-8)
        # Decayed units would end as subnormal numbers, which processors multiply very slowly.
        inward, bias, outward = (np.where(np.abs(part) < 1e-12, 0, part) for part in probe)
        return cls(inward * unit, bias - centre @ inward * unit, outward)

    def logits(self, vectors: Array) -> Array:
        return np.maximum(vectors @ self.inward + self.bias, 0) @ self.outward
