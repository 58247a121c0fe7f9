"""A camera, a clock and watches that run in the test's own thread."""

import json
import os
from concurrent.futures import Executor, Future
from contextlib import ExitStack

from flawmap import Recipe
from flawmap.runs.executors import Workers
from flawmap.runs.follow import Follower
from flawmap.runs.scan import Scan
from flawmap.sources.endings import is_wanted
from flawmap.sources.watch import Watcher
from flawmap.store.run_folder import RunInfo, claim
from flawmap.synthetic import Surface
from tests.conftest import save

HEIGHT = 400


class AtOnce(Executor):
    def submit(self, function, *arguments):
        (future := Future()).set_result(function(*arguments))
        return future


class Site:
    """Its clock moves only in `run`. Each file that it writes is a second younger than the one before."""

    def __init__(self, folder, kind="coils"):
        self.root, self.out, self._kind = folder / "in", folder / "out", kind
        self.root.mkdir()
        self.now, self.written, self.alerts = 0.0, 0, []
        self._held = ExitStack()
        self.start()

    def write(self, name, *, flawed=False):
        surface = Surface(HEIGHT, 64, seed=self.written, vignette=0)
        return self.stamp(save(self.root / name, (surface.pit((30, 200), 6, -60) if flawed else surface).pixels()))

    def coil(self, name, numbers, *, flawed=(), end=True):
        for number in numbers:
            self.write(f"{name}/f{number}.png", flawed=number in flawed)
        if end:
            self.end(name)

    def end(self, name):
        (self.root / name).mkdir(exist_ok=True)
        (self.root / name / "END").touch()
        self.stamp(self.root / name / "END")

    def stamp(self, path):
        self.written += 1
        os.utime(path, (1e9 + self.written,) * 2)
        return path

    def start(self):
        self._held.enter_context(claim(self.out, RunInfo.new(self._kind, Recipe()), [], "resume"))
        wanted = {"wanted": is_wanted} if self._kind == "coils" else {}
        self.watcher = Watcher([self.root], 10, 60, self.alerts.append, clock=lambda: self.now, **wanted)
        if self._kind == "scan":
            self._scan = self._held.enter_context(Scan(self.out, Recipe(), Workers()))
        else:
            self._follower = Follower(
                self.root, self.out, Recipe(), Workers(AtOnce()), self.watcher, None, id, lambda *_: None
            )
            self._follower.__enter__()

    def kill(self):
        """Nothing more is written, as after kill -9."""
        for one in self._follower._open.values() if self._kind == "coils" else ():
            one.coil._files.close()
        self._held.close()

    def run(self, seconds=4):
        for _ in range(seconds):
            self.now += 1
            if self._kind == "scan":
                self.watcher.look()
                list(self._scan.take_arrivals(self.watcher))
            else:
                self._follower.step()

    def summary(self, name):
        path = self.out / "coils" / name / "coil.json"
        return json.loads(path.read_text()) if path.exists() else {"verdict": "open"}

    def verdicts(self):
        return {folder.name: self.summary(folder.name)["verdict"] for folder in self.out.glob("coils/*")}
