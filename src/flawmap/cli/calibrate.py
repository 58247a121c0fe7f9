"""`flawmap calibrate`."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Argument, Option

from flawmap.cli import options
from flawmap.cli.console import progress_bar, said, say
from flawmap.errors import SettingError
from flawmap.limits import LINE_SPEED

if TYPE_CHECKING:
    from flawmap.records.recipe import Recipe


def calibrate(
    good: Annotated[list[Path], Argument(metavar="GOOD...", help="Files and folders of good images.")],
    out: options.RecipeOut,
    false_alarm_rate: Annotated[float, Option(help="The share of good images that may be flagged.")] = 0.05,
    defects: Annotated[Path | None, Option(metavar="DIR", help="Defective images too; masks are optional.")] = None,
    features: Annotated[Literal["pretrained", "builtin"], Option(help="builtin needs no model.")] = "pretrained",
    model: options.Model = None,
    line_speed: Annotated[float, Option(help="Megapixels a second that a strip must reach on two cores.")] = LINE_SPEED,
    recipe: Annotated[Path | None, Option(metavar="FILE", help="Keep this recipe's settings and rules.")] = None,
    min_area: options.MinArea = None,
    polarity: options.Polarity = None,
    roi: options.Roi = None,
    workers: options.WorkerCount = None,
    overwrite: options.OverwriteFile = False,
) -> None:
    """Make a recipe from good images of one product, and prove what it catches."""
    from flawmap import calibration
    from flawmap.records.recipe import resolve
    from flawmap.report.calibration import write_calibration_page
    from flawmap.runs.executors import quiet_opencv, start_workers
    from flawmap.sources.files import find_images

    quiet_opencv()
    base = resolve(recipe, min_area=min_area, polarity=polarity, roi=options.box_or_path(roi))
    images = find_images(good).images
    page = page_beside(out, ".html", overwrite and not (out.exists() and any(map(out.samefile, images))))
    with (
        start_workers(workers, len(images)) as pool,
        progress_bar("Calibrating", 1) as show,
        said(calibration.CalibrationWarning),
    ):
        made = calibration.calibrate(
            images,
            false_alarm_rate,
            defects=defects or (),
            features=features,
            model=model,
            line_speed=line_speed,
            recipe=base,
            workers=pool,
            progress=show,
        )
    made.save(out)
    write_calibration_page(made, images, page)
    for line in _summary(made):
        say(line)
    say_where(made, out, page)


def say_where(recipe: "Recipe", out: Path, page: Path) -> None:
    say(f"Keep {' and '.join(linked.file for linked in recipe.files)} beside the recipe.")
    say(f"Recipe: {out}")
    say(f"Page: {page}")


def page_beside(out: Path, suffix: str, overwrite: bool) -> Path:
    """Make sure that a recipe and its page can be written, and give the page's path."""
    from flawmap.report.rendering import require_ours

    if out.exists() and (out.is_dir() or not overwrite):
        raise SettingError(f"{out} exists: choose another file, or add --overwrite to replace a recipe")
    require_ours(page := out.with_name(out.name.removesuffix(".toml") + suffix))
    out.parent.mkdir(parents=True, exist_ok=True)
    return page


def _summary(recipe: "Recipe") -> Iterator[str]:
    summary, model = recipe.calibration, recipe.model
    assert summary and model and summary.whole and summary.budgeted
    proofs = summary.whole, summary.budgeted

    def row(label: str, cells: Iterable[str]) -> str:
        return f"{label:<42}" + "".join(f"{cell:>9}" for cell in cells)

    yield f"From {summary.images} good images, with {model.features} features."
    yield row("", ("images", "strips"))
    yield row("False alarms", (f"{proof.false_alarm_rate:.1%}" for proof in proofs))
    for trials in zip(*(proof.trials for proof in proofs), strict=True):
        label = f"Faintest {trials[0].kind} caught, {trials[0].length:g} x {trials[0].width:g} pixels"
        yield row(label, (f"{100 * trial.faintest:.2g}%" if trial.faintest else "none" for trial in trials))
    if summary.defective_images:
        label = f"Caught of {summary.defective_images} defective images, unseen"
        yield row(label, (f"{proof.real_caught:.0%}" for proof in proofs))
    yield "Contrasts are shares of the surface's brightness. Under --thorough, strips are judged as images are."
