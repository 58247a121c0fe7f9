"""`flawmap serve`."""

import logging
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, closing, suppress
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from flawmap.cli.console import say
from flawmap.errors import SettingError

if TYPE_CHECKING:
    from flawmap.records.station import Description

_DATA = "flawmap-station"
_NEEDED = ("fastapi", "uvicorn", "sqlalchemy", "alembic", "prometheus_client", "paho", "asyncua")


class _Saying(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        for line in self.format(record).split("\n") if record.exc_info else [self.format(record)]:
            say(line, error=True)


def serve(
    station: Annotated[
        Path | None, Argument(metavar="[STATION.toml]", help="With none, it only takes uploads.")
    ] = None,
    data: Annotated[Path | None, Option(metavar="DIR", help=f"Default: {_DATA}, beside that file.")] = None,
    port: Annotated[int | None, Option(min=0, max=65535, help="Default: 8470. 0 takes a free one.")] = None,
    demo: Annotated[bool, Option("--demo", help="Run a drawn line. Without --data, nothing is kept.")] = False,
    runs: Annotated[
        list[Path] | None, Option("--import", metavar="DIR", help="Copy in a run's results, and end.")
    ] = None,
    product: Annotated[str | None, Option(help="With --import: their product.")] = None,
    backup: Annotated[Path | None, Option(metavar="DIR", help="Make or refresh a backup there, and end.")] = None,
) -> None:
    """Run an inspection station: cameras in; verdicts out to the plant, an archive and a browser."""
    if missing := [name for name in _NEEDED if not find_spec(name)]:
        raise SettingError(f'the station needs {missing[0]}: in the clone, run  python -m pip install ".[station]"')
    from flawmap.records.station import Description

    if demo and (station or runs or backup):
        raise SettingError("--demo takes only --data and --port")
    described = Description.load(station) if station else Description()
    if not demo:
        data = data or described.data or (station.parent if station else Path()) / _DATA
    if data and (runs or backup):
        for line in _transfer(
            data, runs or [], product or described.product or next(iter(described.products), None), backup
        ):
            say(line)
        return
    with ExitStack() as stack:
        _run(described, data or Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="flawmap-"))), port, demo)


def _transfer(data: Path, runs: list[Path], product: str | None, backup: Path | None) -> Iterator[str]:
    from flawmap.station.archive.database import DATABASE, Archive
    from flawmap.station.archive.transfer import back_up, import_runs
    from flawmap.station.service import DEFAULT

    if not (runs or (data / DATABASE).exists()):
        raise SettingError(f"{data} holds no station's data")
    with closing(Archive(data)) as archive:
        for folder in runs:
            yield from import_runs(archive, folder, product or DEFAULT)
        if backup:
            back_up(archive, backup)
            yield f"Backup: {backup}. To restore, give it, or a copy of it, as --data."


def _run(described: "Description", data: Path, port: int | None, demo: bool) -> None:
    from flawmap.runs.executors import quiet_opencv
    from flawmap.station import demo as drawn
    from flawmap.station.service import running, tuned_process
    from flawmap.station.web.app import listen, server_for

    quiet_opencv()
    logging.basicConfig(format="%(asctime)s %(message)s", handlers=[_Saying()])
    bound, address = listen(described.http if port is None else described.http.model_copy(update={"port": port}))
    # Ctrl-C or SIGTERM is how a station is meant to end.
    with (
        bound,
        tuned_process(),
        suppress(KeyboardInterrupt),
        drawn.running_demo(data) if demo else running(described, data) as station,
    ):
        server = server_for(station)
        say(f"Data: {station.archive.folder}")
        if station.opcua:
            say(f"OPC UA: {station.opcua}")
        say(f"Station: {address}")
        server.run([bound])
