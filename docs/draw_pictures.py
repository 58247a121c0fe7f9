"""Redraw the manual's pictures. They show only drawn surfaces."""

import shutil
import tempfile
from contextlib import chdir
from pathlib import Path

from matplotlib.figure import Figure
from playwright.sync_api import sync_playwright

import flawmap
from flawmap.cli import run
from flawmap.synthetic import Surface, samples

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


def report():
    with tempfile.TemporaryDirectory() as folder, chdir(folder), sync_playwright() as playwright:
        run(["demo", "--out", "demo"])
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        page.set_viewport_size({"width": 1366, "height": 700})
        page.goto(Path("demo/report.html").resolve().as_uri())
        page.click(".row >> nth=1")
        page.wait_for_timeout(500)
        page.screenshot(path=PICTURES / "report.png")


PICTURES.mkdir(exist_ok=True)
stages()
report()
