"""The page at its largest, in Chromium: 10,000 images, and a coil with 200,000 defects."""

import shutil
import tempfile
from pathlib import Path

import cv2

from benchmarks.growth import crowded, watched
from benchmarks.timing import command, race, table
from flawmap.report import write_report
from flawmap.store.records import Record, read_lines
from tests.browser import Page, launched

FRAME_TIME = """async (step) => {
  const start = performance.now();
  for (let frame = 0; frame < 60; frame++) { step(); await new Promise(requestAnimationFrame); }
  return (performance.now() - start) / 60;
}"""


def crowded_coils(folder):
    """Inspect coils of about 20,000 and 200,000 defects."""
    # With fewer different frames, the camera would seem frozen.
    for seed in range(10):
        cv2.imwrite(str(folder / f"frame{seed}.bmp"), crowded(1024, 2048, 45, seed).pixels())
    rows = []
    for frames in (20, 205):
        (folder / f"in{frames}").mkdir()
        for number in range(frames):
            (folder / f"in{frames}/{number}.bmp").hardlink_to(folder / f"frame{number % 10}.bmp")
        figures = watched(("coil", folder / f"in{frames}", "--out", folder / f"coil{frames}"))
        rows.append((frames, len((folder / f"coil{frames}/defects.jsonl").read_bytes().splitlines()), *figures))
    table("`coil` on a crowded strip", ("frames", "defects", "seconds", "peak MB"), rows)
    return folder / "coil205"


def main():
    with tempfile.TemporaryDirectory() as scratch, launched("chromium") as browser:
        folder = Path(scratch)
        command("demo", "--out", folder / "demo")()
        shutil.copytree(folder / "demo", folder / "many")
        records = list(read_lines(folder / "demo/results.jsonl", Record))
        lines = (records[n % 10].model_copy(update={"source": f"night/{n}.png"}).line() for n in range(10_000))
        (folder / "many/results.jsonl").write_bytes(b"".join(lines))
        write_report(folder / "many")
        scroll, pan = "$('list').scrollTop += 300", "map.look(map.from + map.rows / 500, map.rows * 0.8)"
        pages = [
            ("the demo", folder / "demo", ".defect", scroll),
            ("10,000 images", folder / "many", ".defect", scroll),
            ("200,000 defects", crowded_coils(folder), "#facts dd", pan),
        ]
        rows = []
        for name, run, ready, step in pages:

            def load(run=run, ready=ready):
                page = Page(browser, run / "report.html")
                page.until(lambda: page.all(ready))
                return page

            rows.append((name, race({"": load}, 2)[""], load().value(f"({FRAME_TIME})(() => {step})")))
    table("The page", ("page", "seconds until usable", "ms a frame while scrolling"), rows)
