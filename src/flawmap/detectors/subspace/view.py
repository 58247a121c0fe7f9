"""Judge the tokens of one view, by their residual and by the probes."""

from typing import NamedTuple

import numpy as np

from flawmap._arrays import Array
from flawmap.detectors.subspace.probe import Probe
from flawmap.detectors.subspace.union import Union, nearest

_SHARED = 0.7  # Of a tile's mean vector, taken away for the probe of drawn defects: it judges by the surroundings.


class Experts(NamedTuple):
    """What is fitted anew for each fold. `taught` has learnt from real defects, if there were any."""

    union: Union
    drawn: Probe
    taught: Probe | None

    def cues(self, tile: Array) -> Array:
        """Tokens x 3: the logarithm of the residual, and each probe's logit."""
        vectors = flat(tile)
        residuals = np.log(np.maximum(self.union.residuals(vectors), 1e-6))
        taught = self.taught.logits(vectors) if self.taught else np.zeros_like(residuals)
        return np.column_stack([residuals, self.drawn.logits(in_context(tile)), taught])


class Scales(NamedTuple):
    """What the cues are on good images that the experts have not seen.

    Attributes:
        kinds: Centres of kinds of surface, such as an edge or a groove.
        usual: Kinds x 3: what to take from each cue on each kind.
        weights: What then brings each cue to a common unit, times its say in the sum.
    """

    kinds: Array
    usual: Array
    weights: Array


class View(NamedTuple):
    experts: Experts
    scales: Scales

    def scores(self, tokens: Array) -> Array:
        """Two numbers for each token of some tiles: without the probe of real defects, and with it.

        They are near 0 on a sound surface.
        """
        kinds, usual, weights = self.scales
        both = np.array([weights * (1, 1, 0), weights], np.float32)
        each = [
            both @ (self.experts.cues(tile) - usual[nearest(flat(tile), kinds)]).T
            for tile in tokens.reshape(-1, *tokens.shape[2:])
        ]
        return np.stack(each, axis=1).astype(np.float32).reshape(2, *tokens.shape[:4])


def flat(tokens: Array) -> Array:
    return tokens.reshape(-1, tokens.shape[-1]).astype(np.float32)


def in_context(tokens: Array) -> Array:
    vectors = tokens.astype(np.float32)
    vectors -= np.float32(_SHARED) * vectors.mean(axis=(-3, -2), keepdims=True)
    return vectors.reshape(-1, tokens.shape[-1])
