"""What a camera says. A message with no `coil` is for whichever coil a command has started."""

from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Generator, Iterator
from pathlib import Path
from typing import NamedTuple, Protocol

from flawmap._arrays import Array

TICK = 0.1  # Seconds: about the longest that a source stays quiet.


class Rows(NamedTuple):
    """One frame. The pixels are the receiver's to keep."""

    pixels: Array
    coil: str | None = None


class Lost(NamedTuple):
    frames: int
    why: str
    coil: str | None = None


class Remark(NamedTuple):
    """Something that is known of a coil but has no place in it. A `doubt` keeps it from passing."""

    text: str
    coil: str | None = None
    doubt: bool = True


class Begin(NamedTuple):
    coil: str
    product: str | None = None
    started: str | None = None


class End(NamedTuple):
    coil: str


class Boundary(NamedTuple):
    """All that came before the oldest `mark` has been given."""


Message = Rows | Lost | Remark | Begin | End | Boundary | None


class CameraError(Exception):
    """The camera cannot be reached, or has gone. It is worth trying again."""


class Memory(Protocol):
    """Notes on files and folders, which outlast the process."""

    def get(self, path: Path) -> str | None: ...

    def put(self, path: Path, note: str) -> None: ...


class Source(ABC):
    """A `live` source cannot wait, so its frames belong to the coil that is open when they come.

    Any other is told by `mark` when a coil starts or ends, and answers each mark with a `Boundary`.
    """

    live = True

    @abstractmethod
    def messages(self) -> Generator[Message]:
        """Connect, and go on until it is closed or raises. None says that there is nothing new."""

    def mark(self, *, starting: bool) -> None:
        raise NotImplementedError

    @property
    def files_waiting(self) -> int:
        return 0


class Player(Source):
    """Gives a whole coil of its own accord, and another for each one that a command starts."""

    live = False

    def __init__(self) -> None:
        self._marks: deque[bool] = deque()

    def mark(self, *, starting: bool) -> None:
        self._marks.append(starting)

    def messages(self) -> Generator[Message]:
        while True:
            while self._marks:
                yield Boundary()
                if self._marks.popleft():
                    yield from self.play(None)
            yield from self.unasked()

    @abstractmethod
    def play(self, coil: str | None) -> Iterator[Message]: ...

    @abstractmethod
    def unasked(self) -> Iterator[Message]: ...


class FrameCounter:
    """Tells from a camera's frame numbers how many never came."""

    _CYCLE = 65_535  # GigE Vision 1 counts from 1 to this, and then from 1 again.

    def __init__(self) -> None:
        self._last: int | None = None

    def missing_before(self, number: int) -> int:
        last, self._last = self._last, number
        if last is None or number == last:  # A camera with no counter gives the same number each time.
            return 0
        if number > last:
            return number - last - 1
        wrapped = number + self._CYCLE - last - 1
        # A counter that starts again for another reason may have lost any number.
        return max(wrapped, 0) if last <= self._CYCLE and wrapped < self._CYCLE // 2 else 1
