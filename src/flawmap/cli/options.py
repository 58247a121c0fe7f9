"""Options that several commands share. A setting left out keeps the recipe's value."""

import re
from collections import Counter
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Literal

from typer import Option

from flawmap.errors import SettingError

Out = Annotated[Path, Option("--out", "-o", metavar="DIR", help="Folder for the results.")]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace an earlier run in that folder.")]
WorkerCount = Annotated[int | None, Option("--workers", "-j", min=1, help="Processes. Default: one a core.")]
Scheduler = Annotated[str | None, Option(metavar="ADDRESS", help="Run on this Dask scheduler's workers.")]
Resume = Annotated[bool, Option("--resume", help="Carry on with the run in that folder.")]
Watch = Annotated[bool, Option("--watch", help="Keep following the folder, until Ctrl-C.")]
Patience = Annotated[float, Option(min=1, help="With --watch: seconds to wait for a half-written file.")]
Silence = Annotated[float, Option(min=0, help="With --watch: seconds with no frame before that is reported.")]
FailOnDefect = Annotated[bool, Option("--fail-on-defect", help="Exit with 3 on a hold or reject.")]
Method = Annotated[str | None, Option(help="The method's name.")]
RecipeFile = Annotated[Path | None, Option("--recipe", "-r", metavar="FILE", help="A recipe, as from calibrate.")]
Model = Annotated[Path | None, Option(metavar="DIR", help="A folder filled by `flawmap model`.")]
RecipeOut = Annotated[Path, Option("--out", "-o", metavar="FILE", help="The recipe to write.")]
OverwriteFile = Annotated[bool, Option("--overwrite", help="Replace the file if it exists.")]
Threshold = Annotated[float | None, Option(help="The score that a defect must exceed. Default: 1.")]
MinArea = Annotated[int | None, Option(help="The smallest defect, in pixels. Default: 4.")]
Polarity = Annotated[str | None, Option(metavar="dark|bright|both", help="Which defects to report.")]
Roi = Annotated[str | None, Option(metavar="X0,Y0,X1,Y1|MASK", help="Inspect only this box, or a mask image's white.")]


def box_or_path(roi: str | None) -> tuple[int, ...] | str | None:
    if roi and re.fullmatch(r"[-\d\s]+(,[-\d\s]+)+", roi, re.ASCII):
        with suppress(ValueError):
            return tuple(map(int, roi.split(",")))
    return roi


def listed(text: str) -> list[str]:
    return [word.strip() for word in text.split(",") if word.strip()]


def mode(overwrite: bool, resume: bool) -> Literal["new", "overwrite", "resume"]:
    if overwrite and resume:
        raise SettingError("give --resume or --overwrite, not both")
    return "overwrite" if overwrite else "resume" if resume else "new"


def exit_status(verdicts: Counter[str], fail_on_defect: bool) -> int:
    if verdicts["not_inspected"]:
        return 1
    return 3 if fail_on_defect and verdicts["hold"] + verdicts["reject"] else 0
