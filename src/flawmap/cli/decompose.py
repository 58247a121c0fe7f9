"""`flawmap decompose`."""

import json
import math
import time
import warnings
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from flawmap.cli import options
from flawmap.cli.console import announce_compiling, progress_bar, say
from flawmap.errors import FlawmapError, SettingError


def decompose(
    source: Annotated[Path, Argument(metavar="INPUT", help="A .npy or CSV matrix, an image, a folder or a video.")],
    out: options.Out,
    solver: Annotated[str, Option(help="rpca, bilinear, orthonormal, inductive, nonconvex or schatten.")] = "rpca",
    lam: Annotated[float | None, Option(help="Weight of the sparse part; a larger one leaves less in it.")] = None,
    loss: Annotated[str | None, Option(help="rpca, schatten: l1 for entries, l21 for whole columns.")] = None,
    penalty: Annotated[str | None, Option(help="nonconvex: lp, log, etp or scad.")] = None,
    rank: Annotated[int | None, Option(help="bilinear, orthonormal: the most that the rank may be.")] = None,
    noise: Annotated[float | None, Option(help="Standard deviation of dense noise, in the input's units.")] = None,
    tolerance: Annotated[float | None, Option(help="The relative residual at which to stop.")] = None,
    max_iterations: Annotated[int | None, Option(help="The most rounds to run.")] = None,
    patch: Annotated[int | None, Option(help="Split one image as patches of this size; removes stripes.")] = None,
    decimal: Annotated[str | None, Option(metavar=".|,", help="A CSV file's decimal mark, where unclear.")] = None,
) -> int:
    """Split a matrix, image, image stack or video into a low-rank part and a sparse part."""
    import numpy as np

    from flawmap import lowrank
    from flawmap._files import require_unused, write_whole
    from flawmap._version import __version__
    from flawmap.decoding.images import encode_image
    from flawmap.runs.decompose import open_subject
    from flawmap.runs.executors import quiet_opencv

    quiet_opencv()
    announce_compiling()
    solve = lowrank.SOLVERS[solver]
    if decimal not in (None, ".", ","):
        raise SettingError("--decimal must be . or ,")
    require_unused(out)
    subject = open_subject(source, patch=patch, decimal=decimal)
    if subject.kind != "matrix" and tolerance is None:
        tolerance = 1e-4  # Far under one grey level.
    if subject.kind == "image" and lam is None and loss != "l21" and (loss or solver not in ("inductive", "schatten")):
        # A photograph is only roughly of low rank, and keeps more detail with a heavier weight.
        lam = 1.5 / math.sqrt(max(subject.matrix.shape))
    given = {"lam": lam, "loss": loss, "penalty": penalty, "rank": rank, "noise": noise}
    given |= {"tolerance": tolerance, "max_iterations": max_iterations}
    settings: dict[str, Any] = {name: value for name, value in given.items() if value is not None}

    started = time.perf_counter()
    with progress_bar("Decomposing", 1) as show, warnings.catch_warnings(record=True) as notes:
        warnings.simplefilter("always", lowrank.ConvergenceWarning)
        digits = math.log(min(max(tolerance or 1e-6, 1e-300), 0.5))
        try:
            parts = solve(
                subject.matrix, callback=lambda now: show(math.log(now.residual + 1e-300) / digits), **settings
            )
        except FlawmapError as error:
            raise FlawmapError(f"{source}: {error}") from None
    summary = {
        "format_version": 1,
        "flawmap_version": __version__,
        "source": str(source),
        "kind": subject.kind,
        "matrix_shape": subject.matrix.shape,
        "solver": solver,
        "settings": settings | ({"patch": patch} if patch else {}),
        "rank": parts.rank,
        "sparse_share": np.count_nonzero(parts.sparse) / parts.sparse.size,
        "iterations": parts.iterations,
        "converged": bool(parts.converged),
        "seconds": round(time.perf_counter() - started, 3),
        "residuals": parts.residuals.tolist(),
    }
    out.mkdir(parents=True, exist_ok=True)
    low_rank = subject.restore(parts.low_rank)
    if subject.kind != "matrix" and subject.matrix.min() >= 0:
        low_rank = np.maximum(low_rank, 0)
    subject.write(low_rank, out / "low_rank")
    subject.write(subject.restore(parts.sparse), out / "sparse")
    write_whole(out / "picture.png", encode_image(subject.picture(parts.low_rank, parts.sparse), ".png"))
    write_whole(out / "summary.json", json.dumps(summary, indent=2).encode())
    for note in notes:
        say(str(note.message), error=True)
    say(f"Rank {parts.rank}, {parts.iterations} rounds, {summary['sparse_share']:.1%} of entries in the sparse part")
    say(f"Results: {out}")
    return 0 if parts.converged else 1
