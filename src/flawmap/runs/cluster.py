"""Workers on other machines, through Dask distributed."""

from collections.abc import Iterator
from concurrent.futures import Executor
from contextlib import contextmanager

from flawmap._version import __version__
from flawmap.errors import SettingError

_PATIENCE = 5  # Seconds.


def _installed_version() -> str:
    return __version__


@contextmanager
def connect(address: str) -> Iterator[tuple[Executor, int]]:
    """The scheduler's Executor, and its number of threads."""
    try:
        from distributed import Client
    except ModuleNotFoundError:
        raise SettingError("--scheduler needs Dask: install flawmap's `dask` extra") from None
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
        yield client.get_executor(pure=False), sum(client.nthreads().values())
