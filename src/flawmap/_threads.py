"""Keep BLAS to one thread while flawmap works. On small blocks, BLAS's threads only get in the way."""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

from threadpoolctl import ThreadpoolController

_lock = threading.RLock()
if hasattr(os, "register_at_fork"):
    # A child must not inherit the lock while another thread holds it.
    os.register_at_fork(before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_lock.release)
_users = 0
_before: list[int] = []


@cache
def _blas() -> Any:
    import scipy.linalg  # noqa: F401 (it has a BLAS of its own, which must be loaded to be found)

    return ThreadpoolController().select(user_api="blas")


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """The last of several users restores the number of threads that BLAS had.

    threadpoolctl heeds only the first living thread that used it, so enter this in the caller's own
    thread rather than in a pool's. A restoring that it ignores is tried again at the next exit.
    """
    global _users
    with _lock:
        libraries = _blas().lib_controllers
        _before[:] = _before or [library.num_threads for library in libraries]
        _users += 1
        for library in libraries:
            library.set_num_threads(1)
    try:
        yield
    finally:
        with _lock:
            _users -= 1
            if not _users:
                for library, count in zip(libraries, _before, strict=True):
                    library.set_num_threads(count)
                if _before == [library.num_threads for library in libraries]:
                    _before.clear()
