"""`flawmap decompose`."""

import re
import sys
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from flawmap.cli import options
from flawmap.cli.console import announce_compiling, progress_bar, said, say
from flawmap.errors import SettingError

_SEPARATOR_NAMES = {"tab": "\t", "space": " "}


def _option(panel: str, text: str, *names: str, **more: Any) -> Any:
    return Option(*names, help=text, rich_help_panel=panel, **more)


def decompose(
    source: Annotated[Path, Argument(metavar="INPUT", help="A CSV or .npy table, an image, a folder or a video.")],
    out: options.Out,
    solver: Annotated[
        str, _option("Solver", "rpca, bilinear, orthonormal, inductive, nonconvex, schatten or tensor.")
    ] = "rpca",
    lam: Annotated[
        float | None, _option("Solver", "Weight of the sparse part; a larger one leaves less in it.")
    ] = None,
    loss: Annotated[str | None, _option("Solver", "rpca, schatten: l1 for entries, l21 for whole columns.")] = None,
    penalty: Annotated[str | None, _option("Solver", "nonconvex: lp, log, etp or scad.")] = None,
    rank: Annotated[
        int | None, _option("Solver", "bilinear, orthonormal, --online: the most that the rank may be.")
    ] = None,
    noise: Annotated[
        str | None, _option("Solver", "Standard deviation of dense noise, or auto, as for frames.")
    ] = None,
    tolerance: Annotated[float | None, _option("Solver", "The relative residual at which to stop.")] = None,
    max_iterations: Annotated[int | None, _option("Solver", "The most rounds to run.")] = None,
    plain: Annotated[
        bool, _option("Tables", "Split the numbers as they are, without standardising.", "--plain")
    ] = False,
    separator: Annotated[str | None, _option("Tables", "What is between cells: a character, tab or space.")] = None,
    decimal: Annotated[str | None, _option("Tables", "The decimal mark.", metavar=".|,")] = None,
    header_rows: Annotated[int | None, _option("Tables", "Rows above the numbers.", min=0)] = None,
    label_columns: Annotated[int | None, _option("Tables", "Columns to the left of the numbers.", min=0)] = None,
    missing: Annotated[list[str] | None, _option("Tables", "A text that marks a missing cell. Repeatable.")] = None,
    patch: Annotated[
        int | None, _option("Pictures", "Split one image as patches of this size; removes stripes.")
    ] = None,
    frames: Annotated[str | None, _option("Pictures", "From 0, without STOP.", metavar="START:STOP[:STEP]")] = None,
    size: Annotated[str | None, _option("Pictures", "Shrink the frames.", metavar="WIDTH[xHEIGHT]")] = None,
    online: Annotated[bool, _option("Pictures", "Split frames as they come, at any length.", "--online")] = False,
    memory: Annotated[float | None, _option("Pictures", "--online: the frames over which the past fades: 100.")] = None,
    arrays: Annotated[bool | None, _option("Pictures", "Write exact .npy files: the default, unless --online.")] = None,
) -> int:
    """Split a table, image, image stack or video into a low-rank part and a sparse part."""
    from flawmap.decoding.tables import Layout
    from flawmap.lowrank import ConvergenceWarning
    from flawmap.runs import decompose as run
    from flawmap.runs.executors import quiet_opencv

    quiet_opencv()
    announce_compiling()
    if decimal not in (None, ".", ","):
        raise SettingError("--decimal must be . or ,")
    separator = _SEPARATOR_NAMES.get(separator or "", separator)
    if separator is not None and (len(separator) != 1 or separator in '"\r\n'):
        raise SettingError("--separator must be one character, tab or space")
    given = {"lam": lam, "loss": loss, "penalty": penalty, "rank": rank, "noise": _noise(noise)}
    given |= {"tolerance": tolerance, "max_iterations": max_iterations}
    settings = {name: value for name, value in given.items() if value is not None}
    layout = Layout(separator, decimal, header_rows, label_columns, tuple(missing or ()))
    of_frames = (_frames(frames), _size(size), online, memory, arrays)
    with said(ConvergenceWarning), progress_bar("Decomposing", 1) as show:
        summary = run.decompose(run.Request(source, out, solver, settings, plain, layout, patch, *of_frames, show))
    _tell(summary)
    say(f"Results: {out}")
    return 0 if summary["converged"] else 1


def _tell(summary: dict[str, Any]) -> None:
    if read := summary.get("read_as"):
        rows, columns = summary["matrix_shape"]
        say(f"Read {rows} rows of {columns} numbers, separator {read['separator']!r}, decimal {read['decimal']!r}")
        for row in read["heading"][:5]:
            say(f"Taken as a heading: {', '.join(filter(None, row))[:200]}")
        if read["label_columns"]:
            say(f"Taken as labels: {read['label_columns']} column(s), beginning with {', '.join(read['first_labels'])}")
    rounds = f"{summary['iterations']} rounds, " if "iterations" in summary else ""
    noise = f"noise {summary['noise']:.3g}, " if summary.get("noise") else ""
    say(f"Rank {summary['rank']}, {rounds}{noise}{summary['sparse_share']:.1%} of entries in the sparse part")
    if "suspects" in summary:
        say(f"{summary['missing']} cells filled, {summary['suspects']} suspect")


def _noise(text: str | None) -> float | str | None:
    try:
        return text if text in (None, "auto") else float(text or "")
    except ValueError:
        raise SettingError(f"--noise must be a number or auto, not {text!r}") from None


def _frames(text: str | None) -> range | None:
    if text is None:
        return None
    found = re.fullmatch(r"(\d{0,15}):(\d{0,15})(?::([1-9]\d{0,15}))?", text)
    if not (frames := found and range(int(found[1] or 0), int(found[2] or sys.maxsize), int(found[3] or 1))):
        raise SettingError(f"--frames must be START:STOP or START:STOP:STEP, such as 100:300, not {text!r}")
    return frames


def _size(text: str | None) -> tuple[int, ...] | None:
    if text is not None and not re.fullmatch(r"[1-9]\d*(x[1-9]\d*)?", text):
        raise SettingError(f"--size must be WIDTH or WIDTHxHEIGHT, such as 320x240, not {text!r}")
    return None if text is None else tuple(map(int, text.split("x")))
