"""`flawmap teach`."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from flawmap.cli import options
from flawmap.cli.calibrate import page_beside, say_where
from flawmap.cli.console import progress_bar, said, say

if TYPE_CHECKING:
    from flawmap.teaching.review import Score

_EXAMPLES_HELP = "A folder with a folder of crops for each name, or a run's results with a labels.csv."


def teach(
    examples: Annotated[list[Path], Argument(metavar="EXAMPLES...", help=_EXAMPLES_HELP)],
    out: options.RecipeOut,
    recipe: Annotated[Path | None, Option("--recipe", "-r", metavar="FILE", help="Add to this recipe.")] = None,
    harmless: Annotated[list[str] | None, Option(metavar="NAME", help="A kind that holds nothing. Repeatable.")] = None,
    anew: Annotated[bool, Option("--anew", help="Forget what the recipe was taught before.")] = False,
    model: options.Model = None,
    line_speed: Annotated[float | None, Option(help="As for calibrate. A slower line gets more named.")] = None,
    overwrite: options.OverwriteFile = False,
) -> None:
    """Learn the names of defects, and which are harmless, from a few examples."""
    from flawmap import teaching
    from flawmap.naming.namer import Namer
    from flawmap.report.teaching import write_teaching_page
    from flawmap.runs.executors import quiet_opencv
    from flawmap.sources.files import is_image_name
    from flawmap.teaching.review import scores

    quiet_opencv()
    page = page_beside(out, ".kinds.html", overwrite and not is_image_name(out.name))
    with progress_bar("Teaching", 1) as show, said(teaching.TeachingWarning):
        made = teaching.teach(
            examples,
            recipe=recipe,
            harmless=harmless or (),
            anew=anew,
            model=model,
            line_speed=line_speed,
            progress=show,
        )
    made.save(out)
    write_teaching_page(made, examples, page)
    for line in _summary(scores(Namer.of(made))):
        say(line)
    say_where(made, out, page)


def _summary(scores: list["Score"]) -> Iterator[str]:
    """Names come last, as they may be of any width."""
    yield "Cross-validated accuracy: each example was named by a model that had not seen it."
    yield "examples   right   wrong  no kind"
    for score in scores:
        total, none = sum(score.taken_for), score.taken_for[-1]
        shares = [f"{n / total:.0%}" if total else "-" for n in (score.right, total - score.right - none, none)]
        remark = " (harmless)" * score.kind.harmless + " (one example cannot be tested)" * (not total)
        yield f"{score.kind.examples:>8}{shares[0]:>8}{shares[1]:>8}{shares[2]:>9}  {score.kind.name}{remark}"
