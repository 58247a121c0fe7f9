"""What the benchmarks share. Rivals take turns within one run, so that a ratio survives a noisy machine."""

import os
import statistics
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import cv2
import numpy as np
from threadpoolctl import threadpool_limits

from flawmap.decoding.images import read_image
from flawmap.evaluation.datasets import find_samples
from flawmap.sources.files import find_images
from flawmap.synthetic import Surface

DATA = Path(os.environ["FLAWMAP_DATA"]) if "FLAWMAP_DATA" in os.environ else None


@contextmanager
def threads(count):
    before = cv2.getNumThreads()
    cv2.setNumThreads(count)
    with threadpool_limits(count):
        yield
    cv2.setNumThreads(before)


def seconds(job):
    start = time.perf_counter()
    job()
    return time.perf_counter() - start


def race(jobs, rounds=5):
    """The median time of each job, after one run to warm up."""
    times = [{name: seconds(job) for name, job in jobs.items()} for _ in range(rounds + 1)][1:]
    return {name: statistics.median(row[name] for row in times) for name in jobs}


def python(*arguments, env=None):
    """A job that runs Python in a new process."""

    def job():
        done = subprocess.run([sys.executable, *map(str, arguments)], capture_output=True, text=True, env=env)
        if done.returncode:
            raise RuntimeError(done.stderr)

    return job


def command(*arguments, env=None):
    return python("-m", "flawmap", *arguments, env=env)


def crops(count):
    """200 x 200 images: real steel if FLAWMAP_DATA is set, else drawn."""
    if DATA is None:
        return [Surface(200, 200, seed=seed).patch((90, 110), 30, -45).pixels() for seed in range(count)]
    paths = find_images([DATA / "steel/images"]).images
    return [read_image(paths[n * len(paths) // count]) for n in range(count)]


def stacked_frames(source, abreast=1):
    """A set's real frames, defective and clean, as one grey strip. Each joint between them is a mark too."""
    frames = [np.atleast_3d(read_image(sample.image))[..., 0] for sample in find_samples(DATA / source)]
    height, width = (min(frame.shape[axis] for frame in frames) for axis in (0, 1))
    rows = zip(*[iter(frames)] * abreast, strict=False)
    return np.vstack([np.hstack([frame[:height, :width] for frame in row]) for row in rows])


def table(title, header, rows):
    print(f"\n### {title}\n\n| " + " | ".join(header) + " |\n|" + "---|" * len(header))
    for row in rows:
        print("| " + " | ".join(f"{c:.3g}" if isinstance(c, float) else str(c) for c in row) + " |", flush=True)
