"""The station: its rate with a browser open, its delay to MQTT, and its answers from a large archive."""

import json
import os
import signal
import subprocess
import tempfile
import time
from contextlib import contextmanager
from datetime import datetime, timedelta
from functools import partial
from itertools import count
from pathlib import Path
from unittest.mock import patch

import cv2
import numpy as np

from benchmarks.growth import crowded
from benchmarks.line import LOOP, WIDTH, drawn_strip, stream
from benchmarks.timing import DATA, race, seconds, table
from flawmap import Recipe
from flawmap.decoding.images import read_image
from flawmap.sources.cameras.messages import TICK, Player, Rows, Source
from flawmap.station import status
from flawmap.station.archive import coils, trends
from flawmap.station.archive.schema import coils as coil_rows
from flawmap.station.service import tuned_process
from flawmap.store.run_folder import RunInfo
from tests.conftest import wait_for
from tests.station.rig import Broker, serving

HEIGHT, TIMES, ROUNDS = 512, 6, 5
RECIPES = {"sheet": Recipe(pixel_size={"across": 0.5, "along": 0.5})}


class Eager(Player):
    """Gives a strip as fast as it is taken."""

    def __init__(self, pixels, times):
        super().__init__()
        self._frames = np.split(pixels, len(pixels) // HEIGHT) * times

    def play(self, coil):
        return map(Rows, self._frames)

    def unasked(self):
        time.sleep(TICK / 10)
        yield None


class Paced(Source):
    """A camera that does not wait. `times` has when each frame was given."""

    def __init__(self, pixels, rate):
        self._frames, self._interval = np.split(pixels, len(pixels) // HEIGHT), HEIGHT * WIDTH / rate
        self.times = []

    def messages(self):
        start = time.monotonic()
        for number in count():
            time.sleep(max(0, start + number * self._interval - time.monotonic()))
            self.times.append(time.time())
            del self.times[:-10_000]
            yield Rows(self._frames[number % len(self._frames)].copy())


def real_frames():
    """kolektor's frames, four abreast."""
    tiles = [read_image(path)[:1024, :500] for path in sorted((DATA / "kolektor/images").iterdir())]
    tiles = [cv2.resize(tile, (512, 1024)) for tile in tiles]
    return np.vstack([np.hstack(tiles[at : at + 4]) for at in range(0, 4 * LOOP // 1024, 4)])


def one_coil(station, names):
    station.tell("line/start", coil_id=f"C{next(names)}")
    station.station.line.end_coil(None).closed.wait()


@contextmanager
def watched_station(folder, camera, broker):
    """With Chromium on its live screen, and no driver to add to the work. Also gives a function to signal Chromium."""
    links = {"cameras": [{"name": "top"}], "mqtt": {"port": broker.port}, "opcua": {"port": 0}}
    flags = ["--headless", "--remote-debugging-port=0", "--window-size=1366,768", f"--user-data-dir={folder}/browser"]
    flags += ["--disable-background-networking", "--disable-component-update", *["--no-sandbox"] * (os.geteuid() == 0)]
    with (
        serving(folder / "data", {"top": camera}, RECIPES, **links) as station,
        patch.object(status, "live", wraps=status.live) as looks,
        subprocess.Popen(
            ["chromium", *flags, str(station.base_url)], stderr=subprocess.DEVNULL, start_new_session=True
        ) as browser,
    ):
        try:
            wait_for(lambda: looks.call_count > 3)
            yield station, partial(os.killpg, browser.pid)
        finally:
            os.killpg(browser.pid, signal.SIGKILL)


def rate_and_delay(folder, broker, plant):
    strips = {"drawn": drawn_strip(LOOP, 16)[0]} | ({"kolektor frames, four abreast": real_frames()} if DATA else {})
    rows = []
    for at, (name, pixels) in enumerate(strips.items()):
        names, pairs, times = count(), [], TIMES // (1 + at)
        with watched_station(folder / f"rate{at}", Eager(pixels, times), broker) as (station, send):
            for _ in range(ROUNDS):
                send(signal.SIGSTOP)
                time.sleep(0.5)  # For the last coil's page to be drawn.
                alone = seconds(partial(stream, pixels, times, RECIPES["sheet"]))
                send(signal.SIGCONT)
                with tuned_process():
                    pairs.append((times * pixels.size / alone, alone / seconds(partial(one_coil, station, names))))
        line, share = map(float, np.median(pairs, axis=0))
        with (
            tuned_process(),
            watched_station(folder / f"delay{at}", camera := Paced(pixels, 0.85 * line), broker) as (station, _),
        ):
            plant.heard.clear()
            coil = station.station.line.start_coil("C", None)
            wait_for(lambda coil=coil: coil.sent["top"], pause=0.001)
            first = len(camera.times) - coil.sent["top"] // HEIGHT
            time.sleep(15)
            lost = station.tell("line/end")["not_inspected_m"]
        heard = [(when, json.loads(text)["box"][3]) for when, topic, text in plant.heard if topic == "flawmap/defect"]
        delays = [when - camera.times[first + (row - 1) // HEIGHT] for when, row in heard]
        rows.append((name, line / 1e6, share, *map(float, np.quantile(delays, (0.5, 1))), lost))
    header = (
        "strip",
        "LineScan, megapixels a second",
        "station, share of that",
        "seconds to MQTT, median",
        "worst",
        "m skipped",
    )
    table("With the live screen, MQTT and OPC UA; delays at 85% of LineScan's rate", header, rows)


def fill(station, template, total, each):
    """Copies of one inspected coil's rows, over a year, with five products and five kinds. They share its files."""
    archive, source = station.station.archive, coils.folder_of(station.station.archive, template)
    places, info, chance = (
        [place for place, _ in coils.placed_defects(source)],
        RunInfo.of(source),
        np.random.default_rng(0),
    )
    with archive.writing() as connection:
        for number in range(total):
            started = (datetime.now().astimezone() - timedelta(days=365 * (1 - number / total))).isoformat()
            coil, _ = coils.add(
                connection, info.model_copy(update={"coil_id": f"C-{number}", "started": started}), f"P{number % 5}", 1
            )
            classes = zip(chance.integers(5, size=each).tolist(), chance.integers(20, size=each).tolist(), strict=True)
            rows = [(coil, k + 1, places[k], f"kind {kind}", 0, lane) for k, (kind, lane) in enumerate(classes)]
            connection.exec_driver_sql("INSERT INTO defects VALUES (?, ?, ?, ?, ?, ?)", rows)
            facts = {"verdict": ("pass", "hold", "reject")[number % 3], "score": chance.uniform(1, 9), "defects": each}
            connection.execute(
                coil_rows.update()
                .where(coil_rows.c.id == coil)
                .values(**facts, length_m=2000, not_inspected_m=0, open=False)
            )
            trends.add_coil(connection, coil)
            coils.vacant_folder(archive, coil).symlink_to(source)


def large_archive(folder):
    camera = Eager(crowded(1024, 1152, 45).pixels(), 1)
    with serving(folder / "large", {"top": camera}, RECIPES, cameras=[{"name": "top"}]) as station:
        one_coil(station, count())
        fill(station, 1, 10_000, min(500, station.ask("coils/1")["defects"]))
        page = coils.folder_of(station.station.archive, 1) / "report.html"

        def first_time():
            page.unlink(missing_ok=True)
            station.get("/coils/1/").raise_for_status()

        paths = [
            *(
                f"coils?{query}"
                for query in ("", "order=worst", "text=C-99", "verdict=hold&product=P1&offset=500", "limit=1000")
            ),
            "coils/5000",
            *(f"trends?by={by}" for by in ("day", "product", "kind", "lane")),
            *(
                f"defects?{query}"
                for query in ("", "kind=none", "labelled=yes", "product=P2&like_coil=9&like_number=1")
            ),
        ]
        jobs = {f"`/api/{path}`": lambda path=path: station.get(f"/api/{path}").raise_for_status() for path in paths}
        times = race(jobs | {"a coil's page, the first time": first_time}, 3)
        defects = sum(point["defects"] for point in station.ask("trends")["items"])
    table(f"With 10,000 coils and {defects:,} defects", ("request", "seconds"), times.items())


def main():
    with tempfile.TemporaryDirectory() as scratch:
        with Broker(Path(scratch)) as broker, broker.subscriber() as plant:
            rate_and_delay(Path(scratch), broker, plant)
        large_archive(Path(scratch))
