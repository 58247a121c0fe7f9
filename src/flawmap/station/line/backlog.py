"""The rows that a camera has given and that wait to be inspected, and the thread that inspects them."""

import threading
import time
from collections import deque
from dataclasses import dataclass, field

from flawmap._arrays import Array
from flawmap.station.line.take import Take

BEHIND = "skipped: the inspection could not keep up"
_POLL = 0.02  # Seconds between looks for finished bands, while no rows come.


@dataclass
class _Item:
    """Pixels, rows that were lost and why, or with neither the end."""

    take: Take
    pixels: Array | None = None
    rows: int = 0
    why: str | None = None
    since: float = field(default_factory=time.monotonic)


class Backlog:
    """It holds `room` bytes, or two frames if they are larger."""

    def __init__(self, room: int) -> None:
        self._room, self._bytes, self._shedding = room, 0, False
        self._items, self._changed = deque[_Item](), threading.Condition()
        self.skipped_rows = self.pixels = 0
        threading.Thread(target=self._inspect, name="inspecting", daemon=True).start()

    @property
    def seconds_behind(self) -> float:
        with self._changed:
            return time.monotonic() - self._items[0].since if self._items else 0.0

    def add(self, take: Take, pixels: Array, *, wait: bool) -> None:
        """If there is no room and it cannot `wait`, the rows count as not inspected."""

        def fits() -> bool:
            # Once it is full it sheds half, since one long gap costs less than many short ones.
            return self._bytes + pixels.nbytes <= max(self._room // (1 + self._shedding), 2 * pixels.nbytes)

        with self._changed:
            self._shedding = not (self._changed.wait_for(fits) if wait else fits())
            if self._shedding:
                self.skipped_rows += len(pixels)
                self.add_lost(take, len(pixels), BEHIND)
            else:
                self._bytes += pixels.nbytes
                self._append(_Item(take, pixels))

    def add_lost(self, take: Take, rows: int, why: str) -> None:
        with self._changed:
            # The first item may be in work.
            if len(self._items) > 1 and ((last := self._items[-1]).take, last.why) == (take, why):
                last.rows += rows
            else:
                self._append(_Item(take, None, rows, why))

    def add_end(self, take: Take, slack: int) -> None:
        with self._changed:
            self._append(_Item(take, None, slack))

    def _append(self, item: _Item) -> None:
        self._items.append(item)
        self._changed.notify_all()

    def _inspect(self) -> None:
        active: set[Take] = set()
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._items, _POLL if active else None)
                item = self._items[0] if self._items else None
            if item:
                active.add(item.take)
                if item.pixels is not None:
                    item.take.push(item.pixels)
                elif item.why:
                    item.take.skip(item.rows, item.why)
                else:
                    item.take.finish(item.rows)
                    active.remove(item.take)
                self._remove(item)
            for take in active:
                take.poll()

    def _remove(self, item: _Item) -> None:
        with self._changed:
            self._items.popleft()
            if item.pixels is not None:
                self._bytes -= item.pixels.nbytes
                self.pixels += item.pixels.shape[0] * item.pixels.shape[1]
            self._changed.notify_all()
