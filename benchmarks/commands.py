"""Start-up, the gain from workers, and what the page, the metrics and Dask add."""

import os
import shutil
import tempfile
from functools import partial
from pathlib import Path
from unittest.mock import patch

import cv2
from distributed import LocalCluster

import flawmap
from benchmarks.timing import command, crops, python, race, seconds, table, threads
from flawmap.evaluation.metrics import measure
from flawmap.report import write_report
from flawmap.runs import scan
from flawmap.runs.executors import start_workers
from flawmap.store import pictures
from flawmap.store.run_folder import RunInfo, claim


def start_up(folder, image):
    out = ("--out", folder / "out", "--overwrite")

    def first_demo():
        with tempfile.TemporaryDirectory() as cache:
            command("demo", "--out", folder / "demo", env=os.environ | {"NUMBA_CACHE_DIR": cache})()

    jobs = {
        "import numpy": python("-c", "import numpy"),
        "--help": command("--help"),
        "scan of one image": command("scan", image, *out),
        "scan of one image, DLMD": command("scan", image, *out, "--method", "dlmd"),
        "a first demo": first_demo,
    }
    times = race(jobs, 4)
    table(
        "Start-up",
        ("command", "seconds", "times `import numpy`"),
        [(n, t, t / times["import numpy"]) for n, t in times.items()],
    )


def scanning(folder, paths):
    def run(pool, method="default", page=True):
        recipe = flawmap.Recipe(method=method)
        shutil.rmtree(folder / "out", ignore_errors=True)
        with (
            claim(folder / "out", RunInfo.new("scan", recipe), [], "new"),
            scan.Scan(folder / "out", recipe, pool) as job,
        ):
            list(job.take(job.new_frames(paths)))
        if page:
            write_report(folder / "out")

    def no_page(pool):
        store = pictures._store

        def all_but_the_pages(folder, name, pixels, **options):
            return name if name.startswith("pictures/") else store(folder, name, pixels, **options)

        with patch.object(pictures, "_store", all_but_the_pages):
            run(pool, page=False)

    cluster = LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None)
    with (
        cluster,
        threads(1),
        start_workers(1) as one,
        start_workers(2) as two,
        start_workers(cluster.scheduler_address) as dask,
    ):
        jobs = {
            "one": partial(run, one),
            "two": partial(run, two),
            "no page": partial(no_page, one),
            "dask": partial(run, dask),
        }
        jobs |= {"dlmd one": partial(run, one, "dlmd"), "dlmd two": partial(run, two, "dlmd")}
        times = race(jobs, 2)
        relay = race({"": lambda: list(dask.map(abs, range(4000)))}, 1)[""] / 4000
    images = crops(30)
    results = [flawmap.segment(image) for image in images]
    with threads(1):
        method = seconds(lambda: [flawmap.segment(image) for image in images])
        metrics = seconds(lambda: [measure(r.score_map, r.mask, r.mask[::-1].copy()) for r in results])
    rows = [
        ("two workers against one", times["one"] / times["two"]),
        ("two workers against one, DLMD", times["dlmd one"] / times["dlmd two"]),
        ("with the page against without", times["one"] / times["no page"]),
        ("two Dask workers' time against two local ones'", times["dask"] / times["two"]),
        ("ms an image through Dask, with no work to do", 1000 * relay),
        ("time on metrics against the default method", metrics / method),
    ]
    table(f"A scan of {len(paths)} images, start-up aside", ("what", "figure"), rows)


def main():
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        paths = [folder / f"{number}.bmp" for number in range(450)]
        for path, image in zip(paths, crops(450), strict=True):
            cv2.imwrite(str(path), image)
        start_up(folder, paths[0])
        scanning(folder, paths)
