"""Drawn coils whose defects' kinds are known."""

import numpy as np

from flawmap.synthetic import Surface

KINDS = ("scratch", "pit", "water")


def draw(surface, kind, centre, random):
    if kind == "scratch":
        surface.scratch(
            centre, random.uniform(40, 110), random.uniform(0, 180), random.choice([-1, 1]) * random.uniform(35, 55)
        )
    elif kind == "pit":
        surface.pit(centre, random.integers(4, 9), -random.uniform(40, 70))
    elif kind == "water":
        surface.drop(centre, random.uniform(6, 13), -random.uniform(40, 60))
    else:
        surface.patch(centre, random.uniform(8, 25), -random.uniform(30, 60))


def coil(seed, count=30, kinds=KINDS, width=384):
    """Its pixels, and the kind at each centre."""
    random, surface, truth = np.random.default_rng(seed), Surface(128 * count + 128, width, seed=seed), {}
    for number in range(count):
        centre = int(random.uniform(70, width - 70)), 128 * (number + 1)
        draw(surface, truth.setdefault(centre, kinds[number % len(kinds)]), centre, random)
    return surface.pixels(), truth


def true_kind(place, truth):
    return truth[min(truth, key=lambda centre: np.hypot(*np.subtract(centre, place)))]
