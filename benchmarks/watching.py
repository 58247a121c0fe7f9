"""What a watch costs as the files that it has done pile up."""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil

from benchmarks.timing import table

IDLE_SECONDS = 20


def watch(folder, count):
    """The files are not images, so that only the watching and the records are timed."""
    (folder / "in").mkdir()
    for number in range(count):
        (folder / f"in/f{number}.png").write_text(str(number))
    arguments = ("scan", folder / "in", "--out", folder / "out", "--watch", "--patience", 1, "--silence", 9999, "-j", 1)
    process = psutil.Popen([sys.executable, "-m", "flawmap", *map(str, arguments)], stderr=subprocess.PIPE)
    try:
        for _ in range(count):
            if not process.stderr.readline():
                raise RuntimeError("the watch has ended")
        backlog = sum(process.cpu_times()[:2])
        # The page is drawn once more after the last record.
        while not page_is_current(folder / "out"):
            time.sleep(1)
        before = sum(process.cpu_times()[:2])
        time.sleep(IDLE_SECONDS)
        idle = (sum(process.cpu_times()[:2]) - before) / IDLE_SECONDS
        return count, 1000 * backlog / count, 100 * idle, round(process.memory_info().rss / 1e6)
    finally:
        process.kill()
        process.communicate()


def page_is_current(out):
    page = out / "report.html"
    return page.exists() and page.stat().st_mtime > (out / "results.jsonl").stat().st_mtime


def main():
    rows = []
    for count in (3000, 30_000, 300_000):
        with tempfile.TemporaryDirectory() as scratch:
            rows.append(watch(Path(scratch), count))
    table("`scan --watch` on one folder", ("files", "ms for each in the backlog", "idle, % of a core", "MB"), rows)
