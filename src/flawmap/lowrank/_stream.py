"""Learn a subspace from samples in rows: all at once, or as they arrive in pieces of any size."""

import warnings
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from flawmap._arrays import Array
from flawmap._threads import one_blas_thread
from flawmap.errors import FlawmapError
from flawmap.lowrank._alm import ConvergenceWarning
from flawmap.lowrank._checks import real_matrix, require
from flawmap.lowrank._columns import Columns
from flawmap.lowrank._result import Decomposition
from flawmap.lowrank._spectral import rpca
from flawmap.lowrank._subspace import Subspace
from flawmap.lowrank._table import table_rpca
from flawmap.lowrank._tracker import BATCH, Tracker

_FEWEST_FIRST, _MOST_FIRST = 3 * BATCH, 12 * BATCH
_SOLVED_VALUES = 4_000_000  # The first samples go to the solver if that takes under a second or so.
_MEASURED_VALUES = 200_000


class Split(NamedTuple):
    """A batch's two parts, as `columns` standardises them."""

    columns: Columns
    low_rank: Array
    sparse: Array


@dataclass(frozen=True)
class Learner:
    """How to learn. The attributes are `RobustPCA`'s arguments."""

    solver: Callable[..., Decomposition]
    settings: dict[str, Any]
    most: int | None
    standardise: bool
    memory: float
    pictures: bool = False

    def __post_init__(self) -> None:
        require("memory", self.memory, at_least=1)
        if self.most is not None:
            require("the number of components", self.most, at_least=1)

    @property
    def tracking(self) -> dict[str, Any]:
        centred = self.standardise or self.pictures
        return {"centred": centred, "most": self.most, "memory": self.memory, "pictures": self.pictures}

    def solve(self, samples: Array) -> tuple[Columns, Subspace, Decomposition]:
        """The subspace is of the samples as `Columns` standardises them."""
        zeros = np.zeros(samples.shape[1], samples.dtype)
        if self.standardise:
            parts: Decomposition = (table := table_rpca(samples, self._by_rows, **self.settings))
            columns = Columns(table.mean, table.scale)
        else:
            parts, columns = self._by_rows(samples, **self.settings), Columns.none(samples)
        _, values, components = parts.factors
        variances = values.astype(np.float64) ** 2 / max(len(samples) - 1, 1)
        subspace = Subspace(zeros, components[: self.most], variances[: self.most], float(variances.sum()), 0.0)
        some = columns.standardised(samples[:: samples.size // _MEASURED_VALUES + 1])
        sizes = np.abs(some - subspace.coordinates(some) @ subspace.components)
        return columns, replace(subspace, deviation=float(np.mean(sizes[sizes >= 0]))), parts

    def _by_rows(self, samples: Array, **settings: Any) -> Decomposition:
        """The solvers take samples in columns."""
        parts = self.solver(samples.T, **settings)
        u, s, vt = parts.factors
        return replace(parts, low_rank=parts.low_rank.T, sparse=parts.sparse.T, factors=(vt.T, s, u.T))


class Stream:
    """Gathers the first samples, finds their subspace, and follows it from there.

    How the samples are cut into pieces changes nothing.
    """

    def __init__(self, learner: Learner, start: tuple[Columns, Subspace] | None = None) -> None:
        self._learner, self._waiting = learner, list[Array]()
        self._following = None if start is None else (start[0], Tracker(start[1], **learner.tracking))
        self._so_far: tuple[Columns, Tracker] | None = None

    @property
    def learned(self) -> tuple[Columns, Subspace]:
        columns, tracker = self._so_far = self._following or self._so_far or self._begin(np.array(self._waiting))
        return columns, tracker.subspace

    def take(self, sample: Array) -> list[Split]:
        """Gives the batches that this sample completes."""
        self._so_far = None
        self._waiting.append(sample.copy())
        first = min(max(_SOLVED_VALUES // sample.size // BATCH * BATCH, _FEWEST_FIRST), _MOST_FIRST)
        return self.flush() if len(self._waiting) >= (BATCH if self._following else first) else []

    def flush(self) -> list[Split]:
        """Learn from the waiting samples and split them, unless they are the first of another subspace."""
        if not self._waiting:
            return []
        samples, beginning = np.array(self._waiting), self._following is None
        with one_blas_thread():
            columns, tracker = self._following = self._following or self._begin(samples)
            samples = samples.astype(columns.scale.dtype, copy=False)
            batches = [samples[start : start + BATCH] for start in range(0, len(samples), BATCH)]
            splits = [Split(columns, *tracker.follow(columns.standardised(batch))) for batch in batches]
        if tracker.lost and not beginning:
            self._following = None
            return []
        self._waiting.clear()
        return splits

    def _begin(self, samples: Array) -> tuple[Columns, Tracker]:
        learner, zeros = self._learner, np.zeros(samples.shape[1], samples.dtype)
        if learner.pictures:
            columns, background = Columns.none(samples), Columns.of(samples, same_unit=True).centre
            return columns, Tracker.from_scratch(samples, background, **learner.tracking)
        if samples.shape[1] * _FEWEST_FIRST > _SOLVED_VALUES or np.isnan(samples).all(axis=0).any():
            columns = Columns.of(samples) if learner.standardise else Columns.none(samples)
            return columns, Tracker.from_scratch(columns.standardised(samples), zeros, **learner.tracking)
        settings = learner.settings | {"noise": learner.settings.get("noise") or "auto"}
        with warnings.catch_warnings():
            # A few samples may have no low-rank part yet.
            warnings.filterwarnings("ignore", "the low-rank part is zero", ConvergenceWarning)
            columns, subspace, _ = replace(learner, settings=settings).solve(samples)
        return columns, Tracker(subspace, **learner.tracking)


class OnlineSplit(NamedTuple):
    """One sample's parts, in its own shape, and the rank just after it. A picture's counts the still background."""

    low_rank: Array
    sparse: Array
    rank: int


def online_rpca(
    samples: Iterable[ArrayLike], *, standardise: bool = True, rank: int | None = None, memory: float = 100
) -> Iterator[OnlineSplit]:
    """Split each sample of an endless stream, in memory that does not grow. Noise stays in neither part.

    The answers come 16 at a time, once the first 48 to 192 samples have been seen.

    Args:
        samples: Rows of a table, or pictures. For pictures the low-rank part is the background: their median,
            and the changes that move much of the picture.
        standardise: For rows, as in `RobustPCA`.
        rank: The most components that there may be, beside the mean.
        memory: After this many more samples, one counts for 1 / e of what it did.
    """
    stream, shape = None, tuple[int, ...]()

    def each(splits: list[Split], stream: Stream) -> Iterator[OnlineSplit]:
        for columns, low_rank, sparse in splits:
            found = len(stream.learned[1].components) + (len(shape) > 1)
            for low, rest in zip(columns.restored(low_rank), columns.scaled_back(sparse), strict=True):
                yield OnlineSplit(low.reshape(shape), rest.reshape(shape), found)

    for number, given in enumerate(samples):
        sample = np.asarray(given)
        if stream is None:
            stream, shape = Stream(Learner(rpca, {}, rank, standardise, memory, sample.ndim > 1)), sample.shape
        if sample.shape != shape:
            raise FlawmapError(f"sample {number} has the shape {sample.shape}, and the first had {shape}")
        # Single precision holds a camera's values exactly, at half the time and memory.
        row = sample.astype(np.float32) if sample.dtype.itemsize <= 2 else sample
        yield from each(stream.take(real_matrix(row.reshape(1, -1), f"sample {number}")[0]), stream)
    if stream:
        # The second time is for last samples that began another subspace.
        yield from each(stream.flush() or stream.flush(), stream)
