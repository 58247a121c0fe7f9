"""Messages and progress bars."""

import sys
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import TypeVar

Item = TypeVar("Item")


def say(message: str, *, error: bool = False) -> None:
    """Print one line. Control characters in a file's name are shown, not obeyed."""
    stream = sys.stderr if error else sys.stdout
    text = "".join(c if c.isprintable() else ascii(c)[1:-1] for c in message)
    encoding = stream.encoding or "utf-8"
    stream.write(text.encode(encoding, "backslashreplace").decode(encoding) + "\n")
    stream.flush()


@contextmanager
def progress_bar(label: str, total: float | None) -> Iterator[Callable[[float], None]]:
    """Gives a function to call with the amount done. It draws a bar on a terminal, and nothing elsewhere."""
    if not sys.stderr.isatty():
        yield lambda done: None
        return
    from rich.console import Console
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task(label, total=total)
        yield lambda done: bar.update(task, completed=done)


@contextmanager
def said(kind: type[Warning]) -> Iterator[None]:
    """Print each warning as one plain line."""
    with warnings.catch_warnings():
        warnings.simplefilter("always", kind)
        warnings.showwarning = lambda message, *_: say(str(message), error=True)
        yield


def tracked(items: Iterable[Item], label: str, total: int | None) -> Iterator[Item]:
    with progress_bar(label, total) as show:
        for done, item in enumerate(items, 1):
            yield item
            show(done)


def announce_compiling() -> None:
    """Explain the pause when numba first compiles."""
    from flawmap._jit import before_first_compiling

    before_first_compiling(lambda: say("Compiling for this machine. It takes some seconds, once.", error=True))
