"""Run `demo`, `calibrate` and `serve --demo` as a user would: installed, and in an empty folder."""

import json
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from urllib.request import ProxyHandler, build_opener

from PIL import Image

from flawmap.synthetic import Surface

FLAWMAP = [sys.executable, "-m", "flawmap"]
PATIENCE = 180  # Seconds.


def try_files(folder):
    subprocess.run([*FLAWMAP, "demo"], cwd=folder, check=True)
    (folder / "good").mkdir()
    for seed in range(20):
        Image.fromarray(Surface(320, 480, seed=seed).pixels()).save(folder / f"good/{seed}.png")
    subprocess.run([*FLAWMAP, "calibrate", "good", "--out", "product.toml"], cwd=folder, check=True)
    assert (folder / "flawmap-demo/report.html").stat().st_size and (folder / "product.html").stat().st_size
    scan = ["scan", "flawmap-demo/samples/pits.png", "--recipe", "product.toml", "--out", "run", "--fail-on-defect"]
    assert subprocess.run([*FLAWMAP, *scan], cwd=folder).returncode == 3


def try_station(folder):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]

    def get(path):
        with build_opener(ProxyHandler({})).open(f"http://127.0.0.1:{port}{path}", timeout=30) as answer:
            return answer.read()

    with subprocess.Popen([*FLAWMAP, "serve", "--demo", "--port", str(port)], cwd=folder) as station:
        try:
            deadline, coils = time.monotonic() + PATIENCE, []
            while not coils:
                assert station.poll() is None and time.monotonic() < deadline, "the station showed no coil"
                time.sleep(1)
                with suppress(OSError):
                    coils = json.loads(get("/api/coils"))["items"]
            assert b"<script" in get("/")
        finally:
            station.terminate()


with tempfile.TemporaryDirectory() as name:
    try_files(Path(name))
    try_station(Path(name))
