"""The solvers by name, for the estimator and the command line."""

from collections.abc import Callable

from flawmap.errors import SettingError
from flawmap.lowrank._factored import bilinear_rpca, orthonormal_rpca
from flawmap.lowrank._inductive import inductive_rpca
from flawmap.lowrank._result import Decomposition
from flawmap.lowrank._spectral import nonconvex_rpca, rpca, schatten_rpca

Solver = Callable[..., Decomposition]


class _Solvers(dict[str, Solver]):
    def __missing__(self, name: str) -> Solver:
        raise SettingError(f"solver must be one of {', '.join(self)}, not {name!r}")


SOLVERS: dict[str, Solver] = _Solvers(
    rpca=rpca,
    bilinear=bilinear_rpca,
    orthonormal=orthonormal_rpca,
    inductive=inductive_rpca,
    nonconvex=nonconvex_rpca,
    schatten=schatten_rpca,
)
