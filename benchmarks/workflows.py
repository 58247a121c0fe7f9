"""Recipes, teaching, reports, tables and the station, through each interface: a usual case, and ten times that."""

import shutil
import tempfile
import warnings
from collections import deque
from functools import partial
from itertools import count
from pathlib import Path

import cv2
import numpy as np
import pandas as pd

import flawmap
from benchmarks.growth import crowded, saved
from benchmarks.line import stream
from benchmarks.station import Eager, one_coil
from benchmarks.timing import command, seconds, table
from flawmap import lowrank
from flawmap.report import write_report
from flawmap.synthetic import Surface
from tests.conftest import wait_for
from tests.station.rig import serving

INTERFACES = ("Python", "command", "HTTP")


def marked(height, width, seed):
    """A drop and a scratch for every 100,000 pixels."""
    surface, random = Surface(height, width, seed=seed), np.random.default_rng(seed)
    for _ in range(height * width // 100_000):
        drop, scratch = (tuple(random.integers(60, (width - 60, height - 60)).tolist()) for _ in range(2))
        surface.drop(drop, random.uniform(8, 12), -50).scratch(scratch, 80, random.uniform(0, 180), -45)
    return surface.pixels()


def finished(station, job):
    wait_for(lambda: station.ask(f"jobs/{job['id']}")["state"] in ("done", "failed"), pause=0.1, seconds=1000)
    return station.result(job)


def inspecting(folder, times, station, camera):
    """Each feature's name, then its job through each interface."""
    out, recipe = ("--out", folder / "out"), folder.parent / "recipe.toml"
    frame = saved(folder / "frame.png", marked(round(731 * times**0.5), round(1003 * times**0.5), 1))

    def posted(product):
        return lambda: station.post(f"/api/inspect?product={product}", content=frame.read_bytes()).raise_for_status()

    yield "a frame of 0.7 megapixels", partial(flawmap.segment, frame), command("scan", frame, *out), posted("plain")
    in_python = partial(flawmap.segment, frame, recipe=recipe)
    yield "the same with a recipe", in_python, command("scan", frame, "--recipe", recipe, *out), posted("learnt")
    for number, rows in enumerate(np.split(camera, len(camera) // 512)):
        saved(folder / f"coil/{number}.bmp", rows)
    coil = ("coil", folder / "coil", *out)
    yield "a coil of 8 megapixels", partial(stream, camera), command(*coil), partial(one_coil, station, count())
    yield "the same with a recipe", partial(stream, camera, 1, recipe), command(*coil, "--recipe", recipe), None


def learning(folder, times, station):
    images = [saved(folder / f"good/{n}.png", Surface(201, 263, seed=n).pixels()) for n in range(20 * times)]
    uploads = [station.post("/api/uploads?product=plain", content=path.read_bytes()).json()["id"] for path in images]
    yield (
        "calibrate on 20 images",
        partial(flawmap.calibrate, images),
        command("calibrate", folder / "good", "--out", folder / "out.toml"),
        lambda: finished(station, station.tell("calibrations", name="A", product="new", frames=uploads)),
    )
    defects = station.ask("defects", limit=1000)["items"]
    for kind, elongated in (("water", False), ("scratch", True)):
        chosen = [one for one in defects if (one["length"] > 3 * one["width"]) == elongated][: 10 * times]
        keys = [{"coil": one["coil"], "number": one["id"]} for one in chosen]
        station.tell("labels", defects=keys, label=kind, name="A")
        for number, one in enumerate(chosen):
            crop = cv2.imdecode(np.frombuffer(station.get(one["crop"]).content, np.uint8), cv2.IMREAD_UNCHANGED)
            saved(folder / f"sorted/{kind}/{number}.png", crop)
    yield (
        "teach from 20 crops",
        partial(flawmap.teach, {kind.name: sorted(kind.iterdir()) for kind in (folder / "sorted").iterdir()}),
        command("teach", folder / "sorted", "--out", folder / "taught.toml"),
        lambda: finished(station, station.tell("teachings", name="A", product="plain")),
    )


def reporting(folder, times, station):
    for number in range(20 * times):
        saved(folder / f"busy/{number}.png", crowded(201, 263, 110, number).pixels())
    command("scan", folder / "busy", "--out", scan := folder / "scan")()
    command("coil", folder / "coil", "--out", coil := folder / "run")()
    yield "a scan's page, of 20 images", partial(write_report, scan), command("report", scan), None
    yield "the same at another threshold", None, command("report", scan, "--threshold", 0.7), None
    yield "its COCO file", None, command("report", scan, "--coco", folder / "coco.json"), None
    yield "its crops, grouped", None, command("report", scan, "--crops", folder / "out"), None
    yield "naming its defects anew", None, command("report", scan, "--recipe", folder / "taught.toml"), None

    def served():
        for page in (folder / "station").glob("coils/**/report.html"):
            page.unlink()
        station.get("/coils/1/").raise_for_status()

    yield "the coil's page", partial(write_report, coil), command("report", coil), served
    version = station.ask("products")["items"]
    active = next(product["active"] for product in version if product["name"] == "plain")
    edit = station.tell(f"versions/{active}/edits", name="A", settings="min_area = 100")
    (folder / "stricter.toml").write_text("min_area = 100")
    yield (
        "grading it again",
        None,
        command("report", coil, "--recipe", folder / "stricter.toml"),
        lambda: finished(station, station.tell(f"versions/{edit['id']}/trials")),
    )
    for number in range(10 * times):
        shutil.copytree(folder.parent / "1/run", folder / f"shift/{number}", ignore=shutil.ignore_patterns("*.png"))
    yield "a shift of 10 coils", None, command("report", folder / "shift"), None


def splitting(folder, times):
    random, out = np.random.default_rng(times), ("--out", folder / "out")
    values = random.normal(size=(1013 * times, 4)) @ random.normal(size=(4, 23))
    values += random.normal(0, 0.1, values.shape) + 20 * (random.random(values.shape) < 0.02)
    values[random.random(values.shape) < 0.1] = np.nan
    pd.DataFrame(values).add_prefix("c").to_csv(folder / "table.csv", sep=";", decimal=",", index=False)
    yield "`complete`, 1013 x 23", partial(lowrank.complete, values), None, None
    yield (
        "`table_rpca`, the same",
        partial(lowrank.table_rpca, values),
        command("decompose", folder / "table.csv", *out),
        None,
    )
    cube = np.einsum("ir,jr,kr->ijk", *(random.normal(size=(side, 3)) for side in (31 * times, 37, 41)))
    cube += 20 * (random.random(cube.shape) < 0.05)
    yield "`tensor_rpca`, 31 x 37 x 41", partial(lowrank.tensor_rpca, cube), None, None
    still, frames = Surface(121, 163).values, []
    for number in range(60 * times):
        frames.append(np.clip(still + random.normal(0, 2, still.shape), 0, 255).astype(np.uint8))
        frames[-1][50:70, number % 140 :][:, :20] = 250
        saved(folder / f"clip/{number}.bmp", frames[-1])
    samples = np.reshape(frames, (len(frames), -1)).astype(np.float32)
    clip = ("decompose", folder / "clip", *out)
    yield "60 frames of 163 x 121", partial(lowrank.rpca, samples.T, noise="auto"), command(*clip), None
    yield "the same online", lambda: deque(lowrank.online_rpca(samples), 0), command(*clip, "--online"), None


def cases(folder, times):
    strip = np.vstack([marked(1024, 1000, seed) for seed in range(8 * times)])
    recipes = {"plain": flawmap.Recipe(), "learnt": flawmap.Recipe.load(folder.parent / "recipe.toml")}
    with serving(folder / "station", {"top": Eager(strip, 1)}, recipes, cameras=[{"name": "top"}]) as station:
        yield from inspecting(folder, times, station, strip)
        yield from learning(folder, times, station)
        yield from reporting(folder, times, station)
    yield from splitting(folder, times)


def main():
    measured = []
    with tempfile.TemporaryDirectory() as scratch, warnings.catch_warnings(action="ignore"):
        flawmap.calibrate([Surface(731, 1003, seed=seed).pixels() for seed in range(8)]).save(f"{scratch}/recipe.toml")
        for times in (1, 10):
            (folder := Path(scratch) / str(times)).mkdir()
            measured.append(rows := [])
            for name, *jobs in cases(folder, times):
                shutil.rmtree(folder / "out", ignore_errors=True)
                rows.append((name, [job and seconds(job) for job in jobs]))
    rows = [
        (name, *(cell for a, b in zip(small, large, strict=True) for cell in ((a, b / a) if a else ("", ""))))
        for (name, small), (_, large) in zip(*measured, strict=True)
    ]
    header = [title for interface in INTERFACES for title in (f"{interface}, s", "at ten times, ratio")]
    table("Workflows, against each one's own usual case", ("usual case", *header), rows)
