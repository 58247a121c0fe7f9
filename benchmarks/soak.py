"""The station's memory over 20 minutes at 30 megapixels a second, with a browser, MQTT, parts and decisions."""

import tempfile
import time
from itertools import count
from pathlib import Path

import cv2
import psutil

from benchmarks.line import LOOP, drawn_strip
from benchmarks.station import RECIPES, Paced
from benchmarks.timing import table
from flawmap.station.service import tuned_process
from tests.browser import Page, launched
from tests.station.rig import Broker, serving

MINUTES, COIL_SECONDS = 20, 15


def main():
    pixels, rows = drawn_strip(LOOP, 100)[0], []
    part = cv2.imencode(".png", pixels[:512])[1].tobytes()
    with tempfile.TemporaryDirectory() as scratch, launched("chromium") as browser, Broker(Path(scratch)) as broker:
        links = {"cameras": [{"name": "top"}], "mqtt": {"port": broker.port}, "opcua": {"port": 0}}
        with tuned_process(), serving(Path(scratch, "data"), {"top": Paced(pixels, 30e6)}, RECIPES, **links) as station:
            Page(browser, str(station.base_url))
            start, process, names = time.monotonic(), psutil.Process(), count()
            for minute in range(2, MINUTES + 1, 2):
                sizes = []
                while time.monotonic() < start + 60 * minute:
                    coil = station.tell("line/start", coil_id=f"C{next(names)}")["id"]
                    station.post("/api/inspect", content=part)
                    for _ in range(COIL_SECONDS):
                        time.sleep(1)
                        sizes.append(process.memory_info().rss / 1e6)
                    station.get(f"/coils/{coil}/")
                    station.tell(f"coils/{coil}/decisions", decision="hold", name="soak", note="a trial")
                defects = sum(one["defects"] for one in station.ask("coils", limit=1000)["items"])
                rows.append(
                    (minute, coil, defects, round(sum(sizes) / len(sizes)), process.num_threads(), process.num_fds())
                )
    table("A soak", ("minute", "coils", "defects", "mean MB", "threads", "open files"), rows)
