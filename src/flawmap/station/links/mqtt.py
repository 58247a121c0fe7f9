"""Events to the plant's broker, at least once each, and its commands back."""

import threading
import time
from collections import deque
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from typing import Any

from paho.mqtt.client import Client, MQTTMessage
from paho.mqtt.enums import CallbackAPIVersion
from pydantic import ValidationError

from flawmap.errors import FlawmapError
from flawmap.records.settings import explain
from flawmap.records.station import Mqtt
from flawmap.station.archive import events
from flawmap.station.archive.database import Archive, note_fact
from flawmap.station.commands import Ending, Starting
from flawmap.station.line.supervisor import Line

SENT = "mqtt_sent"  # The fact that has the last event which the broker is known to have.
_WINDOW = 500  # Events that may be on their way. The rest wait in the database, so memory stays bounded.
_KEEPALIVE = 5  # Seconds. The broker sends the last will after one and a half of these.
_BUSY, _IDLE = 0.05, 0.5  # Seconds between looks for acknowledgements, and for another process's events.
_SAVE = 1.0  # Seconds. After a kill, up to this much is sent again.


class MqttLink:
    def __init__(self, settings: Mqtt, archive: Archive, line: Line) -> None:
        self._settings, self._archive, self._line = settings, archive, line
        self._status, self._stopping = f"{settings.topic}/status", threading.Event()
        # A station that has just been given a broker has no old news for it.
        if archive.fact(SENT) is None:
            archive.note_fact(SENT, events.latest(archive))
        self.sent: int = archive.fact(SENT)
        self._acknowledged, self._statuses = set[int](), set[int]()
        self._commands = ThreadPoolExecutor(1, "mqtt commands")
        self._client = client = Client(CallbackAPIVersion.VERSION2, f"flawmap{archive.identity[:16]}")
        client.will_set(self._status, "offline", qos=1, retain=True)
        client.max_inflight_messages_set(_WINDOW)
        client.reconnect_delay_set(1, 5)
        if settings.username:
            client.username_pw_set(
                settings.username, settings.password.get_secret_value() if settings.password else None
            )
        if settings.tls:
            client.tls_set(str(settings.ca) if settings.ca else None)
        client.on_connect, client.on_message, client.on_publish = self._connected, self._command, self._published
        client.on_connect_fail = client.on_disconnect = self._away
        self._thread = threading.Thread(target=self._send, name="mqtt", daemon=True)

    def start(self) -> None:
        self._client.connect_async(
            self._settings.host, self._settings.port or (8883 if self._settings.tls else 1883), _KEEPALIVE
        )
        self._client.loop_start()
        self._thread.start()

    def stop(self) -> None:
        """What the broker has not acknowledged by then is sent after the next start."""
        deadline = time.monotonic() + 2
        while self._client.is_connected() and self.sent < events.latest(self._archive) and time.monotonic() < deadline:
            time.sleep(0.02)
        self._stopping.set()
        self._thread.join(2 * _SAVE)
        if self._client.is_connected():
            with suppress(RuntimeError):
                self._client.publish(self._status, "offline", qos=1, retain=True).wait_for_publish(1)
        self._client.disconnect()
        self._client.loop_stop()
        self._commands.shutdown(cancel_futures=True)
        self._line.recorder.drain(_SAVE)

    def _connected(self, client: Client, _: Any, flags: Any, outcome: Any, properties: Any) -> None:
        self._line.alarms.set("mqtt", f"the broker refuses: {outcome}" if outcome.is_failure else None)
        if not outcome.is_failure:
            if self._settings.commands:
                client.subscribe([(f"{self._settings.topic}/commands/{name}", 1) for name in ("start", "end")])
            self._statuses.add(self._publish("status", "online", retain=True))

    def _away(self, *_: Any) -> None:
        if not (self._stopping.is_set() or "mqtt" in self._line.alarms.active):
            self._line.alarms.set("mqtt", "the broker cannot be reached; events are held for it")

    def _published(self, client: Client, _: Any, number: int, *rest: Any) -> None:
        # Numbers are used again, so that of a status must not stay to be taken for an event's.
        if number in self._statuses:
            self._statuses.remove(number)
        else:
            self._acknowledged.add(number)

    def _command(self, client: Client, _: Any, message: MQTTMessage) -> None:
        # A retained command is an old one, which would start a coil again at each reconnection.
        if not message.retain:
            self._commands.submit(self._obey, message.topic.rpartition("/")[2], bytes(message.payload))

    def _obey(self, name: str, payload: bytes) -> None:
        try:
            (Starting if name == "start" else Ending).model_validate_json(payload or b"{}").obey(self._line)
        except ValidationError as error:
            self._line.alarms.once("mqtt", f"the command to {name} was refused: {explain(error)}")
        except FlawmapError:
            pass  # `obey` has made it an event.

    def _send(self) -> None:
        """The client itself sends again whatever was on its way when the connection broke."""
        underway, last, changed = deque[tuple[int, int]](), self.sent, self._archive.changed
        saved, next_save = self.sent, 0.0
        while True:
            stopping, writes = self._stopping.is_set(), self._archive.writes
            while underway and underway[0][1] in self._acknowledged:
                self.sent, number = underway.popleft()
                self._acknowledged.remove(number)
            room = (_WINDOW - len(underway)) * self._client.is_connected()
            for event in events.after(self._archive, last, room) if room > _WINDOW // 2 else ():
                underway.append((last := event.id, self._publish(event.type, event.json)))
            if self.sent != saved and (stopping or time.monotonic() > next_save):
                saved, next_save = self.sent, time.monotonic() + _SAVE
                self._line.recorder.offer(partial(note_fact, name=SENT, value=saved))
            if stopping:
                return
            with changed:
                changed.wait_for(lambda seen=writes: self._archive.writes != seen, _BUSY if underway else _IDLE)  # type: ignore[misc]

    def _publish(self, name: str, text: str, *, retain: bool = False) -> int:
        """Gives the number by which the broker will acknowledge it."""
        return self._client.publish(f"{self._settings.topic}/{name}", text, qos=1, retain=retain).mid
