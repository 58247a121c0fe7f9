"""A station in this process, on a free loopback port, with cameras that a test plays by hand."""

import getpass
import os
import queue
import shutil
import socket
import subprocess
import sys
import threading
import time
from contextlib import contextmanager

import httpx
import numpy as np
from paho.mqtt import client as mqtt

from flawmap.records.station import Description
from flawmap.sources.cameras.messages import Rows, Source
from flawmap.station.service import running
from flawmap.station.web.app import listen, server_for
from flawmap.synthetic import Surface
from tests.conftest import wait_for


class Played(Source):
    """A live camera. `give` returns once the station has taken what it was given, which may be an error to raise."""

    def __init__(self):
        self._queue = queue.Queue()

    def give(self, *messages):
        for message in messages:
            self._queue.put(Rows(message) if isinstance(message, np.ndarray) else message)
        self._queue.join()

    def messages(self):
        while True:
            try:
                message = self._queue.get(timeout=0.02)
            except queue.Empty:
                yield None
                continue
            try:
                if isinstance(message, Exception):
                    raise message
                yield message
            finally:
                self._queue.task_done()


class Client(httpx.Client):
    def ask(self, path, **query):
        return self.get(f"/api/{path}", params=query).raise_for_status().json()

    def tell(self, path, **body):
        answer = self.post(f"/api/{path}", json=body)
        assert answer.is_success, answer.text
        return answer.json() if answer.content else None

    def closed(self, count=1):
        """The coils, oldest first, once so many are closed."""
        wait_for(lambda: sum(not coil["open"] for coil in self.ask("coils")["items"]) >= count, pause=0.1)
        return sorted(self.ask("coils")["items"], key=lambda coil: coil["id"])

    def events(self, kind):
        return [event for event in self.ask("events", after=0, limit=1000)["items"] if event["type"] == kind]

    def defects(self, coil):
        return self.ask("defects", coil=coil["id"], limit=1000)["items"][::-1]

    def gaps(self, coil):
        return [tuple(gap.values()) for gap in self.ask(f"coils/{coil['id']}")["summary"]["not_inspected"]]

    def result(self, job):
        wait_for(lambda: self.ask(f"jobs/{job['id']}")["state"] in ("done", "failed"), pause=0.2, seconds=200)
        job = self.ask(f"jobs/{job['id']}")
        assert not job["error"], job
        return job["result"]


@contextmanager
def serving(folder, sources=None, recipes=None, **described):
    described = Description.model_validate({"http": {"port": 0}, "storage": {"alarm_gb": 0}} | described)
    with serving_this(running(described, folder, sources, recipes)) as client:
        yield client


@contextmanager
def serving_this(run):
    with run as station:
        bound, address = listen(station.described.http.model_copy(update={"port": 0}))
        server = server_for(station)
        (thread := threading.Thread(target=server.run, args=([bound],))).start()
        try:
            with Client(base_url=address, timeout=60, trust_env=False) as client:
                client.station = station
                yield client
        finally:
            server.should_exit = True
            thread.join()


def frames(count, seed=0, pits=(), width=256, height=200):
    surface = Surface(count * height, width, seed=seed, vignette=0)
    for corner in pits:
        surface.pit(corner, 6, -55)
    return np.split(surface.pixels(), count)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as bound:
        return bound.getsockname()[1]


def one_coil(client, camera, name, shots, **command):
    """The last frame comes after the end, as the one that was being taken."""
    coil = client.tell("line/start", coil_id=name, **command)
    camera.give(*shots[:-1])
    ending = client.station.line.end_coil(name)
    camera.give(shots[-1])
    assert ending.closed.wait(60)
    return client.ask(f"coils/{coil['id']}")


class Broker:
    """Debian's mosquitto on a free loopback port. It remembers its subscribers when it is stopped and started."""

    def __init__(self, folder):
        self.port, self._process, self._config = free_port(), None, folder / "mosquitto.conf"
        self._program = shutil.which("mosquitto", path=f"{os.environ['PATH']}{os.pathsep}/usr/sbin")
        if not self._program:
            raise LookupError("no mosquitto on PATH")
        settings = [f"listener {self.port} 127.0.0.1", "allow_anonymous true", f"user {getpass.getuser()}"]
        settings += [
            "persistence true",
            f"persistence_location {folder}/",
            "max_queued_messages 0",
            "set_tcp_nodelay true",
        ]
        self._config.write_text("\n".join(settings))

    def __enter__(self):
        self._process = subprocess.Popen([self._program, "-c", self._config], stderr=subprocess.DEVNULL)

        def listening():
            with socket.socket() as probe:
                return probe.connect_ex(("127.0.0.1", self.port)) == 0

        wait_for(listening)
        return self

    def __exit__(self, *_):
        self._process.terminate()
        self._process.wait()

    @contextmanager
    def subscriber(self):
        """Its `heard` has each message's arrival time, topic and text."""
        client, ready = mqtt.Client(mqtt.CallbackAPIVersion.VERSION2, "test", clean_session=False), threading.Event()
        client.heard = []
        client.on_message = lambda _, __, one: client.heard.append((time.time(), one.topic, one.payload.decode()))
        client.on_connect = lambda *_: client.subscribe("flawmap/+", 1)
        client.on_subscribe = lambda *_: ready.set()
        client.reconnect_delay_set(1, 1)
        client.connect("127.0.0.1", self.port)
        client.loop_start()
        assert ready.wait(30)
        try:
            yield client
        finally:
            client.disconnect()
            client.loop_stop()


@contextmanager
def serving_process(*arguments):
    """`flawmap serve` in a process of its own, which is killed at the end."""
    command = [sys.executable, "-m", "flawmap", "serve", "--port", "0", *map(str, arguments)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            address = next(line.split()[1] for line in process.stdout if line.startswith("Station:"))
            with Client(base_url=address, timeout=60, trust_env=False) as client:
                client.process = process
                yield client
        finally:
            process.kill()
