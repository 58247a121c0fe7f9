"""Every feature, through Python and the command line, on an awkward input and on one ten times its size."""

import shutil
import subprocess
import sys
import tempfile
import time
import warnings
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import get_args

import cv2
import numpy as np
import psutil

import flawmap
from benchmarks.timing import DATA, seconds, stacked_frames, table
from flawmap import lowrank
from flawmap.records.recipe import MethodName
from flawmap.report import write_report
from flawmap.synthetic import Surface
from tests.lowrank.planted import planted


def crowded(height, width, spacing=60, seed=0):
    surface = Surface(height, width, seed=seed)
    for y in range(20, height - 20, spacing):
        for x in range(20, width - 20, spacing):
            surface.pit((x + y * 7 % 13, y + x * 5 % 11), 5, -45)
    return surface


def saved(path, pixels):
    path.parent.mkdir(parents=True, exist_ok=True)
    cv2.imwrite(str(path), pixels)
    return path


def cases(folder, times):
    """For each feature: a job for Python, and the arguments of its command."""
    out, size = ("--out", folder / "out"), (round(417 * times**0.5), round(531 * times**0.5))
    deep = (np.dstack([Surface(*size, seed=n).patch((200, 200), 40, -40).values for n in range(3)]) * 200).astype(
        np.uint16
    )
    image, busy = saved(folder / "deep.tif", deep), saved(folder / "busy.bmp", crowded(*size).pixels())
    for method in get_args(MethodName):
        yield (
            f"{method}, 16-bit colour",
            partial(flawmap.segment, image, method),
            ("scan", image, "--method", method, *out),
        )
    yield "default, crowded", partial(flawmap.segment, busy), ("scan", busy, *out)
    for number in range(20 * times):
        surface = crowded(131, 173, seed=number)
        saved(folder / f"set/images/{number}.png", surface.pixels())
        saved(folder / f"set/masks/{number}.png", surface.truth * np.uint8(255))
    images = folder / "set/images"
    yield "calibrate", partial(flawmap.calibrate, images), ("calibrate", images, *out)
    yield "evaluate", partial(flawmap.evaluate, folder / "set"), ("evaluate", folder / "set")
    frames = [crowded(1001, 1531, 150, seed).pixels() for seed in range(4 * times)]

    def stream():
        line = flawmap.LineScan()
        return [line.push(frame) for frame in frames], line.finish()

    for number, frame in enumerate(frames):
        saved(folder / f"coil/{number}.bmp", frame)
    yield "coil, crowded", stream, ("coil", folder / "coil", *out)
    (folder / "out").rename(folder / "run")
    yield "report", partial(write_report, folder / "run"), ("report", folder / "run")
    for name, solver in lowrank.SOLVERS.items():
        matrix = planted(2003 * times, 101, 3, 0.05)[1]
        matrix = matrix.T if name in ("bilinear", "inductive") else matrix
        np.save(folder / "m.npy", matrix)
        loss = {"loss": "l1"} if name == "schatten" else {}
        flags = ("--plain", "--solver", name, *(["--loss", "l1"] if loss else []))
        yield f"decompose, {name}", partial(solver, matrix, **loss), ("decompose", folder / "m.npy", *flags, *out)


def watched(arguments):
    """A command's time, and the peak memory of it and its workers in MB."""
    start, peak = time.perf_counter(), 0
    process = psutil.Popen([sys.executable, "-m", "flawmap", *map(str, arguments)], stdout=subprocess.DEVNULL)
    while process.poll() is None:
        with suppress(psutil.Error):
            peak = max(peak, sum(one.memory_info().rss for one in (process, *process.children())))
        time.sleep(0.02)
    if process.returncode:
        raise RuntimeError(f"{arguments} failed")
    return time.perf_counter() - start, round(peak / 1e6)


def main():
    measured = {}
    for times in (1, 10):
        with tempfile.TemporaryDirectory() as scratch, warnings.catch_warnings(action="ignore"):
            out = Path(scratch) / "out"
            for name, job, arguments in cases(Path(scratch), times):
                shutil.rmtree(out) if out.is_dir() else out.unlink(missing_ok=True)
                fastest = min(seconds(job) for _ in range(2 if times == 1 else 1))
                measured.setdefault(name, []).append((fastest, *watched(arguments)))
    rows = [(name, a[0], b[0] / a[0], a[1], b[1] / a[1], a[2], b[2]) for name, (a, b) in measured.items()]
    header = (
        "feature",
        "Python, s",
        "at ten times, ratio",
        "command, s",
        "at ten times, ratio",
        "MB",
        "MB at ten times",
    )
    table("Growth, against each feature's own small case", header, rows)
    large_frames()


def large_frames():
    frames, rows = {"drawn": crowded(1024, 2048, 900).pixels()}, []
    for name in ("kolektor", "fabric", "severstal") if DATA else ():
        frames[f"{name} frames, tiled"] = stacked_frames(name)
    for name, pixels in frames.items():
        # A long strip is cut into lengths, which are laid side by side.
        lengths = np.resize(pixels, (-(-16384 // pixels.shape[1]), 4096, pixels.shape[1]))
        whole = np.hstack(lengths)[:, :16384]
        with tempfile.TemporaryDirectory() as scratch:
            rows.append(
                (name, *watched(("scan", saved(Path(scratch) / "a.bmp", whole), "--out", Path(scratch) / "out")))
            )
    table("One frame of 16384 x 4096", ("scan of", "seconds", "peak MB"), rows)
