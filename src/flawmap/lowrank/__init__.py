"""Robust PCA: split a matrix into a low-rank part and a sparse part."""

from typing import TYPE_CHECKING

from flawmap.lowrank import penalties
from flawmap.lowrank._alm import ConvergenceWarning, Progress
from flawmap.lowrank._completion import Completion, complete, examine
from flawmap.lowrank._double import double_low_rank
from flawmap.lowrank._factored import bilinear_rpca, orthonormal_rpca
from flawmap.lowrank._inductive import inductive_rpca
from flawmap.lowrank._problem import Options
from flawmap.lowrank._representation import low_rank_representation
from flawmap.lowrank._result import Decomposition, InductiveDecomposition, TensorDecomposition
from flawmap.lowrank._solvers import SOLVERS
from flawmap.lowrank._spectral import nonconvex_rpca, rpca, schatten_rpca
from flawmap.lowrank._stream import OnlineSplit, online_rpca
from flawmap.lowrank._table import TableDecomposition, table_rpca
from flawmap.lowrank._tensor import tensor_rpca

if TYPE_CHECKING:
    from flawmap.lowrank._estimator import RobustPCA as RobustPCA

# RobustPCA is left out, so that `import *` works without scikit-learn.
__all__ = [
    "SOLVERS",
    "Completion",
    "ConvergenceWarning",
    "Decomposition",
    "InductiveDecomposition",
    "OnlineSplit",
    "Options",
    "Progress",
    "TableDecomposition",
    "TensorDecomposition",
    "bilinear_rpca",
    "complete",
    "double_low_rank",
    "examine",
    "inductive_rpca",
    "low_rank_representation",
    "nonconvex_rpca",
    "online_rpca",
    "orthonormal_rpca",
    "penalties",
    "rpca",
    "schatten_rpca",
    "table_rpca",
    "tensor_rpca",
]


def __getattr__(name: str) -> object:
    if name != "RobustPCA":
        raise AttributeError(f"module 'flawmap.lowrank' has no attribute {name!r}")
    try:
        from flawmap.lowrank._estimator import RobustPCA
    except ModuleNotFoundError as error:
        raise ImportError("RobustPCA needs scikit-learn: install flawmap's `sklearn` extra") from error
    return RobustPCA
