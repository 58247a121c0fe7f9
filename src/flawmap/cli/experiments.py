"""`flawmap experiments`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from flawmap.cli import options
from flawmap.cli.console import say


def experiments(
    data: Annotated[Path, Argument(metavar="DATA", help="The steel set, or a folder that holds it as steel/.")],
    out: options.Out,
    only: Annotated[str, Option(help="The classes to use; the paper has patches and scratches.")] = "Pa,Sc",
    workers: options.WorkerCount = None,
) -> None:
    """Repeat the DLMD paper's experiments: Tables 2 to 4 and Figures 6, 7 and 10."""
    from flawmap._files import require_unused
    from flawmap.evaluation.experiments import run_experiments
    from flawmap.runs.executors import start_workers

    require_unused(out)
    dataset = data / "steel" if (data / "steel").is_dir() else data
    with start_workers(workers) as pool:
        tables = run_experiments(dataset, out, options.listed(only), pool, lambda step: say(step, error=True))
    for line in [*tables.splitlines(), "", f"Tables and figures: {out}"]:
        say(line)
