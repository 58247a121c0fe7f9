"""`flawmap model`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from flawmap.cli.console import say


def model(out: Annotated[Path, Option("--out", "-o", metavar="DIR", help="The folder to fill.")]) -> None:
    """Fetch the pretrained model, to calibrate and teach on a PC with no network."""
    from flawmap import pretrained

    say(f"Model: {pretrained.copy_to(out)}")
    say(f"Give its folder to calibrate or teach as --model, or in {pretrained.VARIABLE}.")
