"""What is wrong now. Each change is also an event."""

import logging

from flawmap.station.archive.database import storable
from flawmap.station.line.recorder import Recorder

_log = logging.getLogger(__name__)


class Alarms:
    def __init__(self, recorder: Recorder) -> None:
        self._recorder, self._raised = recorder, dict[str, str]()

    def set(self, source: str, message: str | None) -> None:
        """Raise an alarm, or with no message end it. Its words may change without another event."""
        earlier = self._raised.pop(source, None) if message is None else self._raised.get(source)
        if message is not None:
            self._raised[source] = storable(message)
        if (earlier is None) != (message is None):
            self._tell(source, message or f"over: {earlier}", "raised" if message else "ended")

    def once(self, source: str, message: str) -> None:
        """A fault that is over as soon as it has happened."""
        self._tell(source, message, "once")

    @property
    def active(self) -> dict[str, str]:
        return self._raised | ({"storage": trouble} if (trouble := self._recorder.trouble) else {})

    def _tell(self, source: str, message: str, state: str) -> None:
        _log.warning("%s: %s", source, message)
        self._recorder.tell("fault", {"source": source, "message": storable(message), "state": state})
