"""Options that several commands share. A setting left out keeps the recipe's value."""

from pathlib import Path
from typing import Annotated

from typer import Option

Out = Annotated[Path, Option("--out", "-o", metavar="DIR", help="Folder for the results.")]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace an earlier run in that folder.")]
WorkerCount = Annotated[int | None, Option("--workers", "-j", min=1, help="Processes. Default: one a core.")]
FailOnDefect = Annotated[bool, Option("--fail-on-defect", help="Exit with 3 on a hold or reject.")]
Method = Annotated[str | None, Option(help="The method's name.")]
