from functools import partial

import numpy as np

import flawmap
from flawmap.synthetic import Surface

builtin = partial(flawmap.calibrate, features="builtin")


def good(seed, **options):
    return Surface(96, 128, seed=seed, **options)


def specked(seed):
    """A product whose good pieces carry specks that the default threshold flags."""
    random = np.random.default_rng(seed)
    return good(seed).pit(tuple(random.integers(35, 60, 2)), 4, -random.uniform(25, 70))
