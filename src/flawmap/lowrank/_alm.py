"""The inexact augmented Lagrangian loop that every solver runs."""

import inspect
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np

from flawmap._arrays import Array
from flawmap.lowrank._checks import require


class ConvergenceWarning(UserWarning):
    """A solver stopped without a split that it can vouch for."""


class Progress(NamedTuple):
    """What a callback is told after each round. The callback stops the solver by returning True."""

    iteration: int
    residual: float


Callback = Callable[[Progress], bool | None]


class Model(Protocol):
    @property
    def pace(self) -> float:
        """How many times mu is to grow by rho in the next round: 1 as a rule, and 0 to hold it."""

    def sweep(self, mu: float, next_mu: float) -> float:
        """Minimise over each block once, step the multipliers, and return the relative residual.

        Multipliers are kept divided by mu, so the step rescales them for `next_mu`. It is part of
        the sweep because the same pass over memory can then do both.
        """


@dataclass(frozen=True)
class Schedule:
    """How fast the penalty mu grows, and when to stop."""

    mu: float
    rho: float
    mu_max: float
    tolerance: float
    max_iterations: int

    def __post_init__(self) -> None:
        require("mu", self.mu, above=0)
        require("rho", self.rho, at_least=1)
        require("tolerance", self.tolerance, above=0)
        require("max_iterations", self.max_iterations, at_least=1)


class Outcome(NamedTuple):
    residuals: Array
    converged: bool


def solve(model: Model, schedule: Schedule, callback: Callback | None = None) -> Outcome:
    """Sweep until the residual is under the tolerance, the callback says stop, or the rounds run out."""
    residuals = []
    mu = schedule.mu
    for iteration in range(1, schedule.max_iterations + 1):
        next_mu = min(schedule.rho**model.pace * mu, max(schedule.mu_max, mu))
        residual = model.sweep(mu, next_mu)
        residuals.append(residual)
        stop = callback is not None and callback(Progress(iteration, residual))
        converged = residual < schedule.tolerance and model.pace > 0
        if stop or converged:
            return Outcome(np.array(residuals), converged)
        mu = next_mu
    warn(
        f"no convergence in {schedule.max_iterations} rounds: the residual is {residuals[-1]:.1e} and "
        f"the tolerance {schedule.tolerance:.1e}; raise max_iterations"
    )
    return Outcome(np.array(residuals), False)


def finite_or_warn(finite: bool) -> bool:
    if not finite:
        warn("the result is not finite, as the values are too large for their type: scale them down, or use float64")
    return finite


def warn(message: str) -> None:
    """Warn at the caller's own line, however deep in this package the trouble was found."""
    depth, frame = 1, inspect.currentframe()
    while frame and frame.f_globals.get("__package__") == __package__:
        depth, frame = depth + 1, frame.f_back
    warnings.warn(message, ConvergenceWarning, stacklevel=depth)
