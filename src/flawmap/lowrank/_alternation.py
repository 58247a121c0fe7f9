"""The sweep of every `X = L + S` solver, and the pace that it can keep."""

import math
from typing import Protocol

from flawmap.lowrank._sparse import Remainder
from flawmap.lowrank._svd import Factors, Target

USUAL_RHO = 1.5
_SLOWEST_RHO, _FASTEST_RHO = 1.15, 3.0
# The threshold may fall by this power of what the error falls by. At 0.8, some rows of tall matrices froze wrong.
_FOLLOWING = 0.65
_ROUGH_RESIDUAL, _ROUGH_MU = 4e-6, 1e5  # Beyond either, the rounding of single precision would begin to count.
_NOT_EXACT = 0.7  # If the average row keeps more of its error than this, no exact split is in sight.


class LowRankStep(Protocol):
    @property
    def cut_short(self) -> bool:
        """Whether the last call had too little room for the rank, and has made more."""

    def __call__(self, target: Target, mu: float) -> Factors:
        """The next L."""


class Alternation:
    """One sparse step, then one low-rank step. Unless it is `steady`, the row that settles slowest sets the pace."""

    def __init__(self, step: LowRankStep, remainder: Remainder, norm: float, mu: float, *, steady: bool) -> None:
        self._step, self._remainder, self._norm, self._steady = step, remainder, norm, steady
        self.factors, self.mu, self.pace = step(remainder, mu), mu, 1.0
        while step.cut_short:
            self.factors = step(remainder, mu)

    def sweep(self, mu: float, next_mu: float) -> float:
        self._remainder.advance(self.factors, mu, next_mu)
        rank = len(self.factors.right)
        self.factors, self.mu = self._step(self._remainder, next_mu), next_mu
        residual = self._remainder.residual / self._norm
        if residual < _ROUGH_RESIDUAL or mu * self._norm > _ROUGH_MU:
            self._remainder.use_full_precision()
        steady = self._steady or len(self.factors.right) > rank
        self.pace = 0.0 if self._step.cut_short else 1.0 if steady else self._safe_pace()
        return residual

    def _safe_pace(self) -> float:
        shares = self._remainder.sparse_shares
        usual, worst = self._error_kept(float(shares.mean())), self._error_kept(float(shares.max()))
        if usual > _NOT_EXACT or worst == 1:
            return 1.0
        return math.log(min(max(max(worst, 1e-9) ** -_FOLLOWING, _SLOWEST_RHO), _FASTEST_RHO), USUAL_RHO)

    def _error_kept(self, sparse_share: float) -> float:
        """The share of L's error that outlasts a round, where this share of the entries is in S.

        It is the largest squared cosine between two random subspaces: that of those entries, and that of L's changes.
        """
        (rows, rank), columns = self.factors.left.shape, self.factors.right.shape[1]
        free = rank * (rows + columns - rank) / (rows * columns)
        if sparse_share + free >= 1:
            return 1.0
        return (math.sqrt(sparse_share * (1 - free)) + math.sqrt(free * (1 - sparse_share))) ** 2
