"""The commands that start and end a coil, alike by HTTP, MQTT and OPC UA."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated

from pydantic import Field

from flawmap.station.archive.history import Request
from flawmap.station.line.coil import OpenCoil
from flawmap.station.line.supervisor import Line

CoilId = Annotated[str, Field(min_length=1, max_length=200, pattern=r"[^\s]")]


@contextmanager
def _told_if_refused(line: Line, what: str) -> Iterator[None]:
    """The strip moves on regardless, so a refusal is a fault."""
    try:
        yield
    except Exception as error:
        line.alarms.once("command", f"the command to {what} was refused: {getattr(error, 'orig', error)}")
        raise


class Starting(Request):
    coil_id: CoilId
    product: str | None = Field(None, max_length=80, description="By default, the station's.")

    def obey(self, line: Line) -> OpenCoil:
        with _told_if_refused(line, f"start {self.coil_id}"):
            return line.start_coil(self.coil_id, self.product or None)


class Ending(Request):
    coil_id: str | None = Field(None, max_length=200, description="If it is given, it must be the open coil's.")

    def obey(self, line: Line) -> OpenCoil:
        with _told_if_refused(line, f"end {self.coil_id or 'a coil'}"):
            return line.end_coil(self.coil_id or None)
