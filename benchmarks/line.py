"""Line speed, what is found, and how time and memory grow with a coil's length."""

import math
import shutil
import subprocess
import sys
import tempfile
import tracemalloc
from functools import partial
from pathlib import Path

import cv2
import numpy as np

import flawmap
from benchmarks.growth import crowded
from benchmarks.timing import DATA, command, crops, race, seconds, stacked_frames, table, threads
from flawmap.decoding.images import read_image, read_mask
from flawmap.evaluation.datasets import find_samples
from flawmap.synthetic import Surface
from tests import plain_dlmd

WIDTH = 2048
LOOP = 16384  # Rows. A strip that repeats sooner, to the last bit, is taken for a frozen camera's.


def plant(surface, count, contrast, seed=0):
    """Pits, scratches and patches in turn, well apart. Gives their centres."""
    random, height = np.random.default_rng(seed), len(surface.values)
    centres = [
        (int(random.uniform(250, WIDTH - 250)), int((n + random.uniform(0.4, 0.6)) * height / count))
        for n in range(count)
    ]
    for n, centre in enumerate(centres):
        signed = contrast * random.choice([-1, 1])
        if n % 3 == 0:
            surface.pit(centre, 4, signed)
        elif n % 3 == 1:
            surface.scratch(centre, 120, random.uniform(0, 180), signed)
        else:
            surface.patch(centre, 18, signed)
    return centres


def drawn_strip(rows=8192, defects=8, seed=0, texture="rolled", edges=True):
    surface = Surface(rows, WIDTH, seed=seed, texture=texture)
    centres = plant(surface, defects, 6 * surface.values[:64, 900:964].std(), seed)
    pixels = surface.pixels()
    if edges:
        left = 70 + 20 * np.sin(np.arange(rows)[:, None] * 2 * np.pi / 4096)
        pixels[(np.arange(WIDTH) < left) | (np.arange(WIDTH) > left + 1900)] //= 25
    return pixels, centres


def real_strip(rows=8192, source="kolektor", defects=8, seed=0):
    """One real image that has no label and passes, mirrored so that it has no seams."""
    samples = (sample for sample in find_samples(DATA / source) if not read_mask(sample.mask).any())
    clean = next(result.image for sample in samples if (result := flawmap.segment(sample.image)).score < 0.5)
    surface = Surface(rows, WIDTH)
    padding = [(0, rows - len(clean)), (0, WIDTH - clean.shape[1])]
    surface.values = np.pad(clean, padding, "symmetric").astype(np.float32)
    centres = plant(surface, defects, 6 * clean[16:80, 16:80].std(), seed)
    return surface.pixels(), centres


def stream(pixels, times=1, recipe=None, **settings):
    line = flawmap.LineScan(recipe, **settings)
    found = [
        defect
        for _ in range(times)
        for top in range(0, len(pixels), 512)
        for defect in line.push(pixels[top : top + 512])
    ]
    return found + line.finish()


def speed():
    images, rows = crops(6), []
    strips = {"drawn, with edges": np.tile(drawn_strip(LOOP, 16)[0], (4, 1))}
    if DATA:
        real = real_strip(LOOP, defects=16)[0]
        real ^= np.random.default_rng(0).integers(2, size=real.shape, dtype=np.uint8)
        strips["one clean kolektor image, mirrored"] = np.tile(real, (4, 1))
        strips["kolektor frames, four abreast"] = stacked_frames("kolektor", 4)
        strips |= {f"{name} frames": stacked_frames(name) for name in ("fabric", "severstal")}
    plain = threads(1)(lambda: [plain_dlmd.segment(image) for image in images])
    for name, pixels in strips.items():
        with tempfile.TemporaryDirectory() as folder:
            for n, top in enumerate(range(0, len(pixels), 1024)):
                cv2.imwrite(f"{folder}/{n}.bmp", pixels[top : top + 1024])
            coil = ["-m", "flawmap", "coil", folder, "--out", Path(folder) / "out", "--overwrite"]
            job = partial(subprocess.run, [sys.executable, *coil], capture_output=True)
            times = race({"line": partial(stream, pixels), "plain": plain, "coil": job}, 2)
        rate, density = pixels.size / times["line"], len(stream(pixels)) / pixels.size * 1e6
        plain_rate = sum(image.size for image in images) / times["plain"]
        rows.append((name, density, rate / 1e6, rate / plain_rate, times["line"] / times["coil"]))
    header = (
        "strip",
        "defects a megapixel",
        "LineScan, megapixels a second",
        "times plain DLMD",
        "coil, share of that",
    )
    table("Strips on two cores", header, rows)


def scanning():
    """Each set as it is, where start-up counts, and ten times over."""
    images, rows = crops(6), []
    plain = threads(1)(lambda: [plain_dlmd.segment(image) for image in images])
    for name in ("fabric", "kolektor"):
        with tempfile.TemporaryDirectory() as folder:
            own, out = DATA / name / "images", ("--out", Path(folder) / "out", "--overwrite")
            for copy in range(10):
                shutil.copytree(own, f"{folder}/many/{copy}")
            times = race({"plain": plain, "once": command("scan", own, *out)}, 3)
            many = seconds(command("scan", f"{folder}/many", *out)) / 10
        pixels = sum(math.prod(read_image(path).shape[:2]) for path in own.iterdir())
        plain_rate = sum(image.size for image in images) / times["plain"]
        rows.append((name, *(pixels / time / unit for time in (times["once"], many) for unit in (1e6, plain_rate))))
    rates = ("megapixels a second", "times plain DLMD")
    table("`scan` with its page, on two cores", ("set", *rates, *(f"ten times over: {rate}" for rate in rates)), rows)


def cost_of_a_defect():
    """Against a nearly clean strip. It includes outlining, whose cost for a tile the tile's defects share."""
    spacings = 900, 80, 30
    strips = [np.vstack([crowded(1024, WIDTH, spacing, seed).pixels() for seed in range(4)]) for spacing in spacings]
    with threads(1):
        times = race({at: partial(stream, pixels, threads=1) for at, pixels in enumerate(strips)}, 15)
    more = {at: len(stream(strips[at])) - len(stream(strips[0])) for at in (1, 2)}
    rows = [(count / strips[at].size * 1e6, 1000 * (times[at] - times[0]) / count) for at, count in more.items()]
    table("One thread", ("pits a megapixel", "ms for each"), rows)


def findings():
    strips = {f"drawn, {texture}": partial(drawn_strip, texture=texture) for texture in ("plain", "rolled")}
    strips |= {f"real, {name}": partial(real_strip, source=name) for name in ("steel-crops", "kolektor") if DATA}
    rows = []
    for name, strip in strips.items():
        once = []
        for seed in range(4):
            pixels, centres = strip(defects=24, seed=seed)
            places = np.array([defect.centroid for defect in stream(pixels)]).reshape(-1, 2)
            once += [(np.hypot(*(places - centre).T) < 70).sum() == 1 for centre in centres]
        clean = [strip(defects=0, seed=seed)[0] for seed in range(10, 22 if "drawn" in name else 11)]
        false = f"{sum(len(stream(pixels)) for pixels in clean)} in {sum(pixels.size for pixels in clean) / 1e6:.0f}"
        rows.append((name, *(f"{sum(once[kind::3])} of 32" for kind in range(3)), false))
    header = ("background", "4 x 4 pits", "2-pixel scratches", "patches", "false, in clean megapixels")
    table("Found once, at 6 times the background's standard deviation", header, rows)


def growth():
    pixels, rows = drawn_strip(LOOP, 16)[0], []
    for times in (1, 10):
        tracemalloc.start()
        stream(pixels, times)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        rows.append((times * len(pixels), seconds(partial(stream, pixels, times)), peak / 1e6))
    table("A coil ten times as long", ("rows", "seconds", "peak MB"), rows)


def main():
    speed()
    if DATA:
        scanning()
    cost_of_a_defect()
    findings()
    growth()
