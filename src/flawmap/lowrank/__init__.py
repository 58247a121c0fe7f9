"""Robust PCA: split a matrix into a low-rank part and a sparse part."""

from flawmap.lowrank import penalties
from flawmap.lowrank._alm import ConvergenceWarning, Progress
from flawmap.lowrank._double import double_low_rank
from flawmap.lowrank._result import Decomposition

__all__ = ["ConvergenceWarning", "Decomposition", "Progress", "double_low_rank", "penalties"]
