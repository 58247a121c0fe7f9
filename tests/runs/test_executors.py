import os
import signal
import socket
import subprocess
import sys

import pytest

from flawmap.runs.executors import start_workers
from flawmap.synthetic import Surface
from tests.conftest import lines, records, running, save, wait_for

PARENT = """
import socket, sys, time
from flawmap.runs.executors import start_workers

def call(port):
    with socket.create_connection(("127.0.0.1", port)):
        time.sleep(100)

with start_workers(2) as workers:
    list(workers.map(call, [int(sys.argv[1])] * 2))
"""


def test_a_dead_worker_is_replaced_and_only_its_killer_is_given_up():
    def double(item):
        return os._exit(1) if item == 5 else 2 * item

    with start_workers(2) as workers:
        answers = list(workers.map(double, range(40), fatal=lambda item: None))
    assert answers == [None if item == 5 else 2 * item for item in range(40)]


def test_workers_end_when_their_parent_is_killed():
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.settimeout(60)
        with subprocess.Popen([sys.executable, "-c", PARENT, str(server.getsockname()[1])]) as parent:
            try:
                workers = [server.accept()[0] for _ in range(2)]
            finally:
                parent.kill()
    for worker in workers:
        with worker:
            worker.settimeout(30)
            assert worker.recv(1) == b""


@pytest.mark.skipif(os.name == "nt", reason="Windows has no SIGTERM to handle")
def test_sigterm_gives_one_line_and_whole_records(tmp_path):
    for number in range(300):
        save(tmp_path / f"in/{number}.png", Surface(seed=number).pixels())
    with running("flawmap", "scan", tmp_path / "in", "--out", tmp_path / "out", "-j", 2) as process:
        wait_for(lambda: lines(tmp_path / "out/results.jsonl"))
        process.send_signal(signal.SIGTERM)
        assert (process.wait(), len(process.stderr.readlines())) == (130, 1)
    assert 0 < len(records(tmp_path / "out")) < 300
