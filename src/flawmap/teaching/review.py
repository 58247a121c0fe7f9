"""How well the teaching does on examples that it has not seen, and what would improve it."""

from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from typing import NamedTuple

import numpy as np

from flawmap._arrays import Array
from flawmap.errors import ImageError
from flawmap.imaging.picture import identity
from flawmap.naming import likeness
from flawmap.naming.describing import in_threads
from flawmap.naming.namer import Name, Namer
from flawmap.records.learnt import Kind
from flawmap.teaching.examples import Example

_SHOWN = 18
_LOOKED_AT = 150  # Unlabelled defects, in about four seconds.


class Score(NamedTuple):
    """One kind's held-out examples. `taken_for` counts them by the kind that they got, and last those that got none."""

    kind: Kind
    taken_for: list[int]
    right: int

    @property
    def accuracy(self) -> float | None:
        """None for a kind's only example, which cannot be held out."""
        return self.right / sum(self.taken_for) if any(self.taken_for) else None


def scores(namer: Namer) -> list[Score]:
    places = {kind.name: place for place, kind in enumerate(namer.kinds)}
    table = np.zeros((len(places), len(places) + 1), int)
    for at, name in _held_out(namer).items():
        table[namer.lesson.labels[at], -1 if name.kind is None else places[name.kind]] += 1
    return [Score(kind, table[k].tolist(), int(table[k, k])) for k, kind in enumerate(namer.kinds)]


def _held_out(namer: Namer) -> dict[int, Name]:
    return {at: namer.decide(fits) for at, fits in enumerate(namer.lesson.held_out) if np.isfinite(fits[0])}


def suspects(namer: Namer) -> list[tuple[int, str | None]]:
    """The examples that look mislabelled, worst first, each with the kind that it looks like, if any."""
    fits, labels, tested = namer.lesson.held_out, namer.lesson.labels, list(_held_out(namer))
    best = fits.argmax(axis=1)
    odd = sorted(
        (at for at in tested if best[at] != labels[at] or not namer.is_alike(fits[at])),
        key=lambda at: fits[at, labels[at]] - fits[at].max(),
    )
    return [(at, namer.kinds[best[at]].name if best[at] != labels[at] else None) for at in odd[:_SHOWN]]


def worth_labelling(namer: Namer, unlabelled: Sequence[Example]) -> list[tuple[Example, Name]]:
    """Those that the teaching is least sure of, and that are unlike each other."""
    taught = {key.tobytes() for key in namer.lesson.identities}
    spread = unlabelled[:: -(-len(unlabelled) // _LOOKED_AT) or 1]
    if not (seen := [one for one in in_threads(partial(_described, namer, taught), spread) if one]):
        return []
    rows = np.array([row for _, row in seen])
    names, vectors = list(map(namer.decide, namer.fits(rows))), likeness.features(rows)
    doubt = np.array([1 - name.confidence for name in names])
    taught_vectors, chosen = likeness.features(namer.lesson.rows), list[int]()
    apart = np.array([np.linalg.norm(taught_vectors - vector, axis=1).min() for vector in vectors])
    while len(chosen) < _SHOWN and (worth := doubt * apart).max() > 0:
        chosen.append(best := int(worth.argmax()))
        apart = np.minimum(apart, np.linalg.norm(vectors - vectors[best], axis=1))
    return [(seen[at][0], names[at]) for at in chosen]


def _described(namer: Namer, taught: set[bytes], example: Example) -> tuple[Example, Array] | None:
    with suppress(ImageError):
        if identity(pixels := example.pixels()) not in taught:
            return example, likeness.describe(pixels, namer.network)
    return None
