"""Redraw the manual's pictures. They show only drawn surfaces. Run it as `python -m docs.draw_pictures`."""

import tempfile
from contextlib import chdir
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from PIL import Image

import flawmap
from flawmap.cli import run
from flawmap.records.rule import Rule
from flawmap.synthetic import Surface, samples
from tests.browser import Page, launched
from tests.conftest import wait_for
from tests.station.rig import serving_process

PICTURES = Path(__file__).resolve().parent / "pictures"


def stages():
    surfaces = [samples()["patch-and-scratch"], Surface(320, 480, texture="weave").roughen((250, 170), 50, 14)]
    surfaces.append(Surface(320, 480, vignette=0.4).pit((300, 200), 5, -40))
    surfaces[-1].values[:, :70] /= 25
    figure = Figure(figsize=(13, 5.6), layout="constrained")
    for row, surface in zip(figure.subplots(3, 5), surfaces, strict=True):
        result = flawmap.segment(surface.pixels())
        row[0].imshow(result.image, cmap="gray", vmin=0, vmax=255)
        row[1].imshow(result.stages["background"], cmap="gray", vmin=0, vmax=255 / result.image.max())
        row[2].imshow(result.stages["oddness"], cmap="magma", vmin=0, vmax=12)
        row[3].imshow(result.score_map, vmin=0, vmax=2)
        row[4].imshow(result.overlay())
        for panel, title in zip(row, ("input", "background", "oddness", "score map", "outlines"), strict=True):
            panel.set(xticks=[], yticks=[], title=title if surface is surfaces[0] else "")
    figure.savefig(PICTURES / "default.png", dpi=80)


def scan_page(browser):
    run(["demo", "--out", "demo"])
    page = Page(browser, Path("demo/report.html").resolve(), (1366, 700))
    page.click(".row:nth-child(2)")
    page.settle()
    browser.save_screenshot(PICTURES / "report.png")


def coil_page(browser):
    surface, random = Surface(16_000, 640, vignette=0), np.random.default_rng(0)
    surface.scratch((300, 9000), 300, 10, -45, 3)
    places = [*random.integers((40, 0), (600, 15_900), (25, 2)), *random.integers((300, 4000), (500, 4400), (9, 2))]
    for x, y in [*places, *((120, 12_500 + 377 * turn) for turn in range(9))]:
        surface.pit((int(x), int(y)), 5, -50)
    Path("C-40417").mkdir()
    for number, frame in enumerate(np.split(surface.pixels(), 80)):
        if number != 5:
            Image.fromarray(frame).save(f"C-40417/{number}.png")
    rules = [
        Rule(name="crack", verdict="reject", min_length_mm=200),
        Rule(name="cluster of pits", verdict="hold", count=6, per_metres=3),
    ]
    scale, rolls = {"across": 1, "along": 5}, [{"name": "F3", "diameter_mm": 600}]
    flawmap.Recipe(pixel_size=scale, rolls=rolls, rules=rules, other_defects="pass").save("recipe.toml")
    run(["coil", "C-40417", "--out", "coil", "--recipe", "recipe.toml"])
    Page(browser, Path("coil/report.html").resolve(), (1366, 760)).settle()
    browser.save_screenshot(PICTURES / "coil.png")


def live_screen(browser):
    with serving_process("--demo") as station:
        page = Page(browser, str(station.base_url), (1366, 800))
        wait_for(lambda: (coil := station.ask("live")["coil"]) and coil["repeats"] and coil["length_m"] > 32, pause=0.2)
        page.sees("#now", "repeating")
        page.settle()
        browser.save_screenshot(PICTURES / "station.png")


PICTURES.mkdir(exist_ok=True)
stages()
with tempfile.TemporaryDirectory() as folder, chdir(folder), launched("chromium") as chromium:
    scan_page(chromium)
    coil_page(chromium)
    live_screen(chromium)
