"""`flawmap evaluate`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from flawmap.cli import options
from flawmap.cli.console import progress_bar, say

if TYPE_CHECKING:
    from flawmap.evaluation import Estimate, Evaluation


def evaluate(
    dataset: Annotated[Path, Argument(metavar="DATASET", help="images/ with masks/, or an MVTec AD category.")],
    method: Annotated[list[str] | None, Option("--method", "-m", help="Repeat it, or separate by commas.")] = None,
    recipe: options.RecipeFile = None,
    maps: Annotated[Path | None, Option(metavar="DIR", help="Another tool's score maps, named as the images.")] = None,
    out: Annotated[Path | None, Option("--out", "-o", metavar="DIR", help="Write JSON, CSV and plots here.")] = None,
    only: Annotated[str, Option(help="Keep names that start with one of these, such as Pa,Sc.")] = "",
    snr: Annotated[float | None, Option(min=-100, max=200, help="Add Gaussian noise at this many dB.")] = None,
    threshold: options.Threshold = None,
    min_area: options.MinArea = None,
    polarity: options.Polarity = None,
    workers: options.WorkerCount = None,
    scheduler: options.Scheduler = None,
) -> int:
    """Score methods against masks."""
    from flawmap import evaluation
    from flawmap.runs.executors import quiet_opencv

    quiet_opencv()
    with progress_bar("Evaluating", 1) as show:
        scored = evaluation.evaluate(
            dataset.absolute() if scheduler else dataset,
            options.listed(",".join(method or ())),
            recipe=recipe,
            maps=maps and maps.absolute(),
            only=options.listed(only),
            snr=snr,
            out=out,
            workers=scheduler or workers,
            progress=show,
            threshold=threshold,
            min_area=min_area,
            polarity=polarity,
        )
    _print_tables(scored)
    if out:
        say(f"Tables and plots: {out}")
    return int(any(groups["all"]["not_inspected"].value for groups in scored.figures.values()))


def _print_tables(scored: "Evaluation") -> None:
    from flawmap.evaluation.summary import TOTALS

    def cell(name: str, estimate: "Estimate | None") -> str:
        if estimate is None:
            return "-"
        value, low, high = estimate
        if name == "threshold":
            return f"{value:.6g}"
        digits = 0 if name in (*TOTALS, "images", "defective_images") else 1 if name == "ms" else 3
        return f"{value:.{digits}f}" + ("" if low is None else f" [{low:.{digits}f}, {high:.{digits}f}]")

    for method, groups in scored.figures.items():
        rows = [
            [method, *groups],
            *([name, *(cell(name, g.get(name)) for g in groups.values())] for name in groups["all"]),
        ]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        for row in rows:
            say("  ".join(text.ljust(width) for text, width in zip(row, widths, strict=True)).rstrip())
        say("")
    say("escapes: defective images that pass. caught: those that score above 95% of the clean ones.")
    say("In brackets: 95% bootstrap intervals over the images.")
