"""Line speed, what is found, and how time and memory grow with a coil's length."""

import tempfile
import tracemalloc
from functools import partial
from pathlib import Path

import cv2
import numpy as np

import flawmap
from benchmarks.timing import DATA, command, crops, race, seconds, table, threads
from flawmap.io.images import read_image, read_mask
from flawmap.synthetic import Surface
from tests import plain_dlmd

WIDTH = 2048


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


def real_strip(rows=8192):
    """One clean commutator surface, mirrored so that it has no seams."""
    path = next(
        p
        for p in sorted((DATA / "kolektor/images").iterdir())
        if not read_mask(DATA / f"kolektor/masks/{p.stem}.png").any()
    )
    surface = Surface(rows, WIDTH)
    clean = read_image(path)[:, 40:-40]
    surface.values = np.pad(clean, [(0, rows - len(clean)), (0, WIDTH - clean.shape[1])], "symmetric").astype(
        np.float32
    )
    plant(surface, rows // 1024, 6 * clean.std())
    return surface.pixels()


def stream(pixels, times=1):
    line = flawmap.LineScan()
    found = [
        defect
        for _ in range(times)
        for top in range(0, len(pixels), 512)
        for defect in line.push(pixels[top : top + 512])
    ]
    return found + line.finish()


def speed():
    images = crops(6)
    strips = {"drawn, with edges": drawn_strip()[0]} | ({"real background": real_strip()} if DATA else {})
    rows = []
    for name, pixels in strips.items():
        with tempfile.TemporaryDirectory() as folder:
            for n in range(16 * len(pixels) // 1024):
                cv2.imwrite(f"{folder}/{n}.bmp", pixels[n * 1024 % len(pixels) :][:1024])
            with threads(1):
                plain = race({"": lambda: [plain_dlmd.segment(image) for image in images]}, 2)[""] / len(images)
            job = command("coil", folder, "--out", Path(folder) / "out", "--overwrite")
            times = race({"line": partial(stream, pixels, 16), "coil": job}, 1)
        rate = 16 * pixels.size / times["line"]
        rows.append((name, rate / 1e6, rate * plain / 40_000, times["line"] / times["coil"]))
    header = ("strip", "LineScan, megapixels a second", "times plain DLMD", "coil, share of that")
    table("A 2048-pixel strip on two cores, 268 megapixels", header, rows)


def findings():
    rows = []
    for texture in ("plain", "rolled"):
        once = planted = 0
        for seed in range(4):
            pixels, centres = drawn_strip(8192, 24, seed, texture)
            places = np.array([defect.centroid for defect in stream(pixels)]).reshape(-1, 2)
            once += sum((np.hypot(*(places - centre).T) < 70).sum() == 1 for centre in centres)
            planted += len(centres)
        false = sum(len(stream(drawn_strip(8192, 0, seed, texture)[0])) for seed in range(10, 22))
        rows.append((texture, f"{once} of {planted}", false))
    table("Defects at 6 times the noise", ("texture", "found once", "false in 201 clean megapixels"), rows)


def growth():
    pixels, rows = drawn_strip()[0], []
    for times in (2, 20):
        tracemalloc.start()
        stream(pixels, times)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        rows.append((times * len(pixels), seconds(partial(stream, pixels, times)), peak / 1e6))
    table("A coil ten times as long", ("rows", "seconds", "peak MB"), rows)


def main():
    speed()
    findings()
    growth()
