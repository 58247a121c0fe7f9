import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from threadpoolctl import threadpool_info, threadpool_limits

import flawmap
from flawmap._threads import one_blas_thread
from flawmap.synthetic import Surface


def counts():
    return {library["num_threads"] for library in threadpool_info() if "scipy" in library["prefix"]}


@pytest.fixture
def two_threads():
    """BLAS as a host program finds it, with no thread in control of it."""
    flawmap.segment(Surface(64, 64).pixels())
    limit = threadpool_limits(2)
    with threadpool_limits(None):
        pass
    yield
    with limit:
        pass


def test_the_host_can_limit_blas_from_any_thread_afterwards(two_threads):
    def limited():
        with threadpool_limits(1):
            return counts()

    flawmap.segment(Surface(64, 64).pixels())
    with ThreadPoolExecutor(1) as pool:
        assert pool.submit(limited).result() == {1}
        pool.submit(flawmap.segment, Surface(64, 64).pixels()).result()
        assert (limited(), counts()) == ({1}, {2})


def test_the_last_of_two_threads_lifts_the_limit(two_threads):
    entered, left = threading.Event(), threading.Event()

    def longer():
        with one_blas_thread():
            entered.set()
            left.wait()
            return counts()

    with ThreadPoolExecutor(1) as pool:
        with one_blas_thread():
            inside = pool.submit(longer)
            entered.wait()
        left.set()
        assert (inside.result(), counts()) == ({1}, {2})
