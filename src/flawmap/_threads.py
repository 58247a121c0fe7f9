"""Keep BLAS to one thread while flawmap runs its own. On small blocks, BLAS's threads only get in the way."""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

from threadpoolctl import ThreadpoolController

_lock = threading.Lock()
if hasattr(os, "register_at_fork"):
    # A child must not inherit the lock while another thread holds it.
    os.register_at_fork(before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_lock.release)
_holders: list[tuple[int, Any]] = []


@cache
def _blas() -> Any:
    import scipy.linalg  # noqa: F401 (it has a BLAS of its own, which must be loaded to be found)

    return ThreadpoolController().select(user_api="blas")


@contextmanager
def one_blas_thread() -> Iterator[int]:
    """Gives the number of threads that BLAS was allowed. The last of several users restores it."""
    with _lock:
        if _holders:
            _holders.append(_holders[0])
        else:
            allowed = min((library.num_threads for library in _blas().lib_controllers), default=1)
            _holders.append((allowed, _blas().limit(limits=1)))
        allowed, limiter = _holders[0]
    try:
        yield allowed
    finally:
        with _lock:
            _holders.pop()
            if not _holders:
                limiter.restore_original_limits()
