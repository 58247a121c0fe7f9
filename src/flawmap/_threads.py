"""How many threads flawmap uses. BLAS is kept to one meanwhile: on small blocks, its threads only get in the way."""

import os
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

from threadpoolctl import ThreadpoolController

ONE_THREAD = dict.fromkeys(
    ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"), "1"
)
_MOST_THREADS = 8  # More gain little, as part of the work holds the interpreter's lock.
_lock = threading.RLock()
if hasattr(os, "register_at_fork"):
    # A child must not inherit the lock while another thread holds it.
    os.register_at_fork(before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_lock.release)
_users = 0
_limit: Any = None


def usual_thread_count() -> int:
    return min(os.cpu_count() or 1, _MOST_THREADS)


def start_no_blas_threads() -> None:
    """For a command that never uses them. It is too late once NumPy is loaded."""
    if "numpy" not in sys.modules:
        os.environ.update(ONE_THREAD)


def is_safe_to_fork() -> bool:
    """Only with no other thread, whose locks the child could never take. Linux lists those of libraries too."""
    return sys.platform == "linux" and len(list(Path("/proc/self/task").glob("*"))) == 1


@cache
def _blas() -> Any:
    import scipy.linalg  # noqa: F401 (it has a BLAS of its own, which must be loaded to be found)

    return ThreadpoolController().select(user_api="blas")


def _counts() -> list[int]:
    return [library.num_threads for library in _blas().lib_controllers]


@contextmanager
def one_blas_thread() -> Iterator[int]:
    """The limit is the whole process's: the first of several users sets it, and the last lifts it.

    It gives the number of threads that BLAS had, which the caller may now use itself.
    """
    global _users, _limit
    with _lock:
        _users += 1
        threads = 1 if _limit else max(before := _counts(), default=1)
        if threads > 1:
            limit = _blas().limit(limits=1)
            # threadpoolctl heeds only the thread that set a limit, until that thread leaves one of its blocks.
            # The last user may be another thread, so control is given back at once, by a block that changes nothing.
            with _blas().limit(limits=None):
                _limit = limit if _counts() != before else None
    try:
        yield min(threads, _MOST_THREADS)
    finally:
        with _lock:
            _users -= 1
            if not _users and _limit is not None:
                with _limit:
                    _limit = None
