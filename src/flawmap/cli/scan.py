"""`flawmap scan`."""

from collections import Counter
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from flawmap.cli import options
from flawmap.cli.console import say, tracked
from flawmap.errors import SettingError

if TYPE_CHECKING:
    from flawmap.recipe import Recipe


def scan(
    paths: Annotated[list[Path], Argument(metavar="PATH...", help="Image files and folders.")],
    out: options.Out,
    recipe: options.RecipeFile = None,
    method: options.Method = None,
    threshold: options.Threshold = None,
    min_area: options.MinArea = None,
    polarity: options.Polarity = None,
    roi: options.Roi = None,
    superpixels: Annotated[int | None, Option(help="DLMD: K, the number of superpixels.")] = None,
    alpha: Annotated[float | None, Option(help="DLMD: weight of the background's smoothness.")] = None,
    beta: Annotated[float | None, Option(help="DLMD: weight of the defects' sparsity.")] = None,
    mu: Annotated[float | None, Option(help="DLMD: the solver's first penalty.")] = None,
    rho: Annotated[float | None, Option(help="DLMD: the penalty's growth each round.")] = None,
    tolerance: Annotated[float | None, Option(help="DLMD: the residual at which to stop.")] = None,
    workers: options.WorkerCount = None,
    overwrite: options.Overwrite = False,
    fail_on_defect: options.FailOnDefect = False,
) -> int:
    """Inspect images and folders; write a mask, an overlay and a record for each image."""
    from flawmap.recipe import resolve

    chosen = resolve(
        recipe, method=method, threshold=threshold, min_area=min_area, polarity=polarity, roi=options.box_or_path(roi)
    ).replace(superpixels=superpixels, alpha=alpha, beta=beta, mu=mu, rho=rho, tolerance=tolerance)
    verdicts = run_scan(paths, out, chosen, workers=workers, overwrite=overwrite)
    if verdicts["not_inspected"]:
        return 1
    return 3 if fail_on_defect and verdicts["hold"] + verdicts["reject"] else 0


def run_scan(paths: list[Path], out: Path, recipe: "Recipe", *, workers: int | None, overwrite: bool) -> Counter[str]:
    from flawmap.batch.executors import quiet_opencv, start_workers
    from flawmap.batch.scan import inspect, plan
    from flawmap.framing import check_roi
    from flawmap.io.files import find_images
    from flawmap.io.run_folder import new_run

    quiet_opencv()
    check_roi(recipe)
    listing = find_images(paths)
    if not listing.images:
        raise SettingError(f"no image files in {', '.join(map(str, paths))}")
    jobs = plan(listing.images)
    verdicts: Counter[str] = Counter()
    with (
        new_run(out, recipe, listing.images, overwrite=overwrite) as run,
        start_workers(workers, len(jobs)) as pool,
    ):
        for record in tracked(pool.map(partial(inspect, recipe=recipe, folder=out), jobs), "Scanning", len(jobs)):
            run.add(record)
            verdicts[record.verdict] += 1
            if record.verdict == "not_inspected":
                say(f"{record.source}: {record.status}", error=True)
    if listing.others:
        say(f"Left out {len(listing.others)} without an image suffix, such as {listing.others[0]}")
    say(", ".join(f"{verdicts[v]} {v.replace('_', ' ')}" for v in ("pass", "hold", "reject", "not_inspected")))
    say(f"Results: {out / 'results.jsonl'}")
    return verdicts
