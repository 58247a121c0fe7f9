"""What `decompose` is asked to do, and the solving that every kind of input shares."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from flawmap import lowrank
from flawmap._arrays import Array
from flawmap.decoding.tables import Layout
from flawmap.errors import FlawmapError, SettingError

Summary = dict[str, Any]
PIXEL_TOLERANCE = 1e-4  # Far under one grey level.


@dataclass(frozen=True)
class Request:
    """The command's arguments. `settings` are for the solver, and `show` is told the share done."""

    source: Path
    out: Path
    solver: str = "rpca"
    settings: dict[str, Any] = field(default_factory=dict)
    plain: bool = False
    layout: Layout = field(default_factory=Layout)
    patch: int | None = None
    frames: range | None = None
    size: tuple[int, ...] | None = None
    online: bool = False
    memory: float | None = None
    arrays: bool | None = None
    show: Callable[[float], None] = lambda share: None

    def allow(self, what: str, *names: str) -> None:
        """Refuse the options that mean nothing for this kind of input."""
        unset = Request(self.source, self.out)
        for name in ("plain", "layout", "patch", "frames", "size", "online", "memory", "arrays"):
            if name not in names and getattr(self, name) != getattr(unset, name):
                option = "The options for CSV files do" if name == "layout" else f"--{name} does"
                raise SettingError(f"{option} not apply to {what}")

    @property
    def has_usual_lam(self) -> bool:
        """Whether the solver weighs single entries, by about `1 / sqrt(max(m, n))`."""
        loss = self.settings.get("loss", "l21" if self.solver == "schatten" else "l1")
        return loss == "l1" and self.solver not in ("inductive", "tensor")

    def solve(
        self, data: Array, defaults: dict[str, Any], *, as_table: bool = False
    ) -> tuple[lowrank.Decomposition, Summary]:
        solver = lowrank.tensor_rpca if self.solver == "tensor" else lowrank.SOLVERS[self.solver]
        settings = defaults | self.settings
        digits = math.log(min(max(settings.get("tolerance", 1e-6), 1e-300), 0.5))
        options: dict[str, Any] = settings | {
            "callback": lambda now: self.show(math.log(now.residual + 1e-300) / digits)
        }
        started = time.perf_counter()
        try:
            parts = lowrank.table_rpca(data, solver, **options) if as_table else solver(data, **options)
        except FlawmapError as error:
            raise FlawmapError(f"{self.source}: {error}") from None
        self.out.mkdir(parents=True, exist_ok=True)
        return parts, {
            "matrix_shape": data.shape,
            "settings": settings | ({"patch": self.patch} if self.patch else {}),
            "standardised": as_table,
            "rank": parts.rank,
            "noise": float(parts.noise),
            "sparse_share": np.count_nonzero(parts.sparse) / parts.sparse.size,
            "iterations": parts.iterations,
            "converged": bool(parts.converged),
            "seconds": round(time.perf_counter() - started, 3),
            "residuals": parts.residuals.tolist(),
        }
