"""Workers on other machines, through Dask distributed."""

import logging
import threading
from collections.abc import Iterator
from concurrent.futures import BrokenExecutor, Executor
from contextlib import contextmanager
from typing import Any

from flawmap._version import __version__
from flawmap.errors import SettingError

_PATIENCE = 5  # Seconds.
_DESERTED = 20  # Seconds with no worker, which is time enough for one to be restarted.


def _installed_version() -> str:
    return __version__


@contextmanager
def connect(address: str) -> Iterator[tuple[Executor, int, type[Exception]]]:
    """The scheduler's Executor, its number of threads, and the error for a task that kills its workers."""
    try:
        from distributed import Client, KilledWorker
    except ModuleNotFoundError:
        raise SettingError("--scheduler needs Dask: install flawmap's `dask` extra") from None
    # Dask logs a traceback for each broken connection. What it means for the run gets one line of our own.
    for name in ("distributed", "tornado", "asyncio"):
        logging.getLogger(name).setLevel(logging.CRITICAL + 1)
    try:
        client = Client(address, timeout=_PATIENCE, set_as_default=False)
    except (OSError, ValueError):
        raise SettingError(f"no Dask scheduler answers at {address}") from None
    with client:
        try:
            client.wait_for_workers(1, timeout=_PATIENCE)
            versions = set(client.run(_installed_version).values())
        except TimeoutError:
            raise SettingError(f"the Dask scheduler at {address} has no workers") from None
        except (ImportError, RuntimeError):
            versions = {"none"}
        if versions != {__version__}:
            raise SettingError(f"every Dask worker needs flawmap {__version__}; found: {', '.join(sorted(versions))}")
        # Not pure: the same path may hold another picture next time.
        executor, threads = client.get_executor(pure=False), sum(client.nthreads().values())
        ended = threading.Event()
        threading.Thread(target=_close_if_deserted, args=(client, ended), daemon=True).start()
        try:
            yield executor, threads, KilledWorker
        except Exception as error:
            if isinstance(error, KilledWorker) or client.status != "running":
                raise BrokenExecutor from None
            raise
        finally:
            ended.set()


def _close_if_deserted(client: Any, ended: threading.Event) -> None:
    """Dask would wait for ever for a worker to come back."""
    alone = 0
    while alone < _DESERTED and not ended.wait(1):
        try:
            alone = 0 if client.nthreads() else alone + 1
        except Exception:  # Dask has several for a scheduler that is gone.
            alone += 1
    if not ended.is_set():
        client.close()
