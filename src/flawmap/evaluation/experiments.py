"""The DLMD paper's tables and figures."""

from collections.abc import Callable
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np

from flawmap._arrays import Array
from flawmap.evaluation import plots
from flawmap.evaluation.datasets import find_samples
from flawmap.evaluation.run import evaluate, with_noise
from flawmap.evaluation.summary import ALL, Evaluation
from flawmap.inspection.segmentation import segment
from flawmap.records.recipe import Recipe
from flawmap.runs.executors import Workers
from flawmap.synthetic import Surface

ALPHAS, BETAS = (0.25, 0.5, 0.75, 1.0, 1.25, 1.5), (0.05, 0.15, 0.25, 0.35, 0.45, 0.55)
DECIBELS = (24, 20, 16, 12)
# AUC and MAE as the paper prints them.
PAPER_NOISE = {None: (0.845, 0.159), 24: (0.830, 0.161), 20: (0.812, 0.173), 16: (0.776, 0.194), 12: (0.718, 0.222)}
PAPER_METHODS = {
    "rpca": (0.764, 0.186),
    "ssd": (0.714, 0.250),
    "pg-lsr": (0.713, 0.201),
    "w-lrr": (0.664, 0.260),
    "esp": (0.750, 0.194),
    "dlmd": (0.845, 0.159),
}


def run_experiments(
    dataset: Path, out: Path, only: list[str], workers: Workers, starting: Callable[[str], None]
) -> str:
    """Write the figures and `tables.md` into `out`, and return the tables."""
    samples = find_samples(dataset, only)
    score = partial(evaluate, dataset, only=only, workers=workers)
    out.mkdir(parents=True, exist_ok=True)

    starting("Table 4 and Figure 10")
    methods = score([*PAPER_METHODS, "default", "otsu", "median"], out=out / "table4")
    rows: list[tuple[object, ...]] = [
        (name, *_pair(methods, name), *PAPER_METHODS.get(name, ("", ""))) for name in methods.figures
    ]
    table4 = _table("Table 4: methods", ("method", "AUC", "MAE", "paper's AUC", "paper's MAE"), rows)

    starting("Table 3")
    noisy = {snr: score(["dlmd", "default"], snr=snr) for snr in (None, *DECIBELS)}
    rows = [
        (f"{snr} dB" if snr else "none", *_pair(e, "dlmd"), *PAPER_NOISE[snr], *_pair(e, "default"))
        for snr, e in noisy.items()
    ]
    header = ("noise", "DLMD AUC", "DLMD MAE", "paper's AUC", "paper's MAE", "default AUC", "default MAE")
    table3 = _table("Table 3: noise", header, rows)

    starting("Table 2")
    grid = score({f"{a} {b}": Recipe().replace(method="dlmd", alpha=a, beta=b) for a, b in product(ALPHAS, BETAS)})
    rows = [(str(a), *(_pair(grid, f"{a} {b}")[0] for b in BETAS)) for a in ALPHAS]
    table2 = _table("Table 2: AUC by alpha (rows) and beta", ("alpha", *map(str, BETAS)), rows)

    starting("Figures 6 and 7")
    slow = [segment(sample.image, "dlmd", rho=1.1, tolerance=1e-5) for sample in samples[:: len(samples) // 12 + 1]]
    plots.convergence([result.stages["residuals"] for result in slow if result.stages], out / "figure6.png")
    plots.sheet({f"{snr} dB": _shapes_under_noise(snr) for snr in DECIBELS}, out / "figure7.png")
    tables = "\n\n".join((table2, table3, table4)) + "\n"
    (out / "tables.md").write_text(tables, "utf-8")
    return tables


def _shapes_under_noise(snr: int) -> dict[str, Array]:
    surface = Surface(200, 200, seed=snr, texture="plain", level=150, noise=0, vignette=0)
    surface.pit((25, 120), 40, -60).pit((140, 30), 26, -60)
    y, x = np.mgrid[:200, :200]
    discs = (np.hypot(x - 60, y - 55) < 24) | (np.hypot(x - 140, y - 145) < 16)
    pixels = with_noise(surface.values - 60 * discs, snr, "shapes")
    dlmd = segment(pixels, "dlmd")
    others = {name: segment(pixels, name, min_area=1).mask for name in ("otsu", "default")}
    return {"input": pixels, "truth": surface.truth | discs, "DLMD map": dlmd.score_map, "DLMD": dlmd.mask, **others}


def _pair(evaluation: Evaluation, label: str) -> tuple[object, ...]:
    figures = evaluation.figures[label][ALL]
    return tuple(figures[name].value if name in figures else "" for name in ("auc", "mae"))


def _table(title: str, header: tuple[str, ...], rows: list[tuple[object, ...]]) -> str:
    cells = [
        header,
        ("---",) * len(header),
        *([f"{c:.3f}" if isinstance(c, float) else str(c) for c in row] for row in rows),
    ]
    return f"## {title}\n\n" + "\n".join("| " + " | ".join(row) + " |" for row in cells)
