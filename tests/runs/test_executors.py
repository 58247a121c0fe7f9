import os
import signal
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from flawmap.runs.executors import start_workers
from flawmap.synthetic import Surface
from tests.conftest import lines, records, running, save, wait_for

PARENT = """
import socket, sys, threading, time
from flawmap._threads import start_no_blas_threads

start_no_blas_threads()
from flawmap.runs.executors import start_workers

def call(port):
    with socket.create_connection(("127.0.0.1", port)) as line:
        line.sendall(b"forked" if hasattr(sys, "loaded") else b"afresh")
        time.sleep(100)

if sys.argv[2] == "threaded":
    threading.Thread(target=time.sleep, args=(100,), daemon=True).start()
with start_workers(2, load=lambda: setattr(sys, "loaded", True)) as workers:
    list(workers.map(call, [int(sys.argv[1])] * 2))
"""


def test_a_dead_worker_is_replaced_and_only_its_killer_is_given_up():
    def double(item):
        return os._exit(1) if item == 5 else 2 * item

    with start_workers(2) as workers:
        answers = list(workers.map(double, range(40), fatal=lambda item: None))
    assert answers == [None if item == 5 else 2 * item for item in range(40)]


@pytest.mark.parametrize("parent_is", ["alone", "threaded"])
def test_workers_are_forked_only_if_that_is_safe_and_end_with_their_parent(parent_is):
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.settimeout(60)
        with subprocess.Popen([sys.executable, "-c", PARENT, str(server.getsockname()[1]), parent_is]) as parent:
            try:
                workers = [server.accept()[0] for _ in range(2)]
                starts = {worker.recv(6, socket.MSG_WAITALL) for worker in workers}
            finally:
                parent.kill()
    for worker in workers:
        with worker:
            worker.settimeout(30)
            assert worker.recv(1) == b""
    assert starts == {b"forked" if parent_is == "alone" and sys.platform == "linux" else b"afresh"}


@pytest.mark.skipif(sys.platform != "linux", reason="It finds the workers in /proc")
def test_a_scan_whose_forked_worker_is_killed_gives_the_same_results(cli, tmp_path):
    for number in range(200):
        save(tmp_path / f"in/{number}.png", Surface(seed=number).pit((50, 50), 5, -number / 3).pixels())
    with running("flawmap", "scan", tmp_path / "in", "--out", tmp_path / "two", "-j", 2) as process:
        wait_for(lambda: lines(tmp_path / "two/results.jsonl"))
        children = Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text().split()
        os.kill(int(children[-1]), signal.SIGKILL)
        assert process.wait() == 0
    cli("scan", tmp_path / "in", "--out", tmp_path / "one", "-j", 1)
    assert records(tmp_path / "two") == records(tmp_path / "one")


@pytest.mark.skipif(os.name == "nt", reason="Windows has no SIGTERM to handle")
def test_sigterm_gives_one_line_and_whole_records(tmp_path):
    for number in range(300):
        save(tmp_path / f"in/{number}.png", Surface(seed=number).pixels())
    with running("flawmap", "scan", tmp_path / "in", "--out", tmp_path / "out", "-j", 2) as process:
        wait_for(lambda: lines(tmp_path / "out/results.jsonl"))
        process.send_signal(signal.SIGTERM)
        assert (process.wait(), len(process.stderr.readlines())) == (130, 1)
    assert 0 < len(records(tmp_path / "out")) < 300
