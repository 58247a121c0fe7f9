"""The command line. Commands import their work only when they run, so that --help is quick."""

import gc
import signal
import sys
from concurrent.futures import BrokenExecutor, CancelledError
from typing import Annotated

import typer

from flawmap._version import __version__
from flawmap.cli import calibrate, coil, decompose, demo, evaluate, experiments, model, report, scan, serve, teach
from flawmap.cli.console import say
from flawmap.errors import FlawmapError

_INTERRUPTED = 130  # What Typer returns on Ctrl-C.
_CARRY_ON = "Stored results are valid, and scan and coil carry on with --resume"

app = typer.Typer(
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for command in (
    demo.demo,
    scan.scan,
    calibrate.calibrate,
    teach.teach,
    model.model,
    coil.coil,
    report.report,
    serve.serve,
    evaluate.evaluate,
    experiments.experiments,
    decompose.decompose,
):
    app.command()(command)


@app.callback(invoke_without_command=True)
def _root(
    context: typer.Context,
    version: Annotated[bool, typer.Option("--version", help="Print the version.")] = False,
) -> None:
    """Find and outline surface defects, with no labels and no GPU.

    Exit status: 2 for a wrong call, 1 when some input was not inspected, 3 for a hold or reject under
    --fail-on-defect, otherwise 0.
    """
    if version:
        say(f"flawmap {__version__}")
        raise typer.Exit
    if context.invoked_subcommand is None:
        typer.echo(context.get_help())
        raise typer.Exit(2)


def run(arguments: list[str]) -> int:
    """Run one command and return its exit status. A fault of the call or the machine gets one line."""
    try:
        status = app(arguments, prog_name="flawmap", standalone_mode=False) or 0
        if status != _INTERRUPTED:
            return status
        problem = f"stopped. {_CARRY_ON}"
    except typer.TyperException as error:
        problem, status = error.format_message(), 2
    except FlawmapError as error:
        problem, status = str(error), 2
    except OSError as error:
        problem, status = f"{error.filename}: {error.strerror}" if error.filename else str(error), 1
    except MemoryError:
        problem, status = "out of memory", 1
    except (BrokenExecutor, CancelledError):
        problem, status = f"the workers were lost, perhaps for lack of memory. {_CARRY_ON}", 1
    say(f"flawmap: {problem}", error=True)
    return status


def main() -> None:
    # Loading numba makes many objects and no garbage. Searching them is a fifth of a short run.
    gc.set_threshold(200_000)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    status = run(sys.argv[1:])
    gc.freeze()
    sys.exit(status)
