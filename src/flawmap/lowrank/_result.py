"""What a solver returns."""

from dataclasses import dataclass, field

from flawmap._arrays import Array


@dataclass(frozen=True, eq=False)
class Decomposition:
    """A matrix split as `low_rank + sparse`.

    Attributes:
        low_rank: The regular part, in the input's shape.
        sparse: What the regular part does not explain.
        factors: `(u, s, vt)`, the thin SVD of `low_rank`: it equals `(u * s) @ vt`.
        residuals: After each round, the part of the input in neither matrix, relative to the input.
        converged: Whether the solver reached its tolerance.
    """

    low_rank: Array = field(repr=False)
    sparse: Array = field(repr=False)
    factors: tuple[Array, Array, Array] = field(repr=False)
    residuals: Array = field(repr=False)
    converged: bool

    @property
    def rank(self) -> int:
        """The rank of `low_rank`."""
        return len(self.factors[1])

    @property
    def iterations(self) -> int:
        """The number of rounds run."""
        return len(self.residuals)

    def __repr__(self) -> str:
        return (
            f"{type(self).__name__}(shape={self.low_rank.shape}, rank={self.rank}, "
            f"iterations={self.iterations}, converged={self.converged})"
        )
