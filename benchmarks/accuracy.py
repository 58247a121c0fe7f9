"""The default method on the labelled sets, and what each of its stages earns. Needs FLAWMAP_DATA."""

import shutil
import tempfile
from contextlib import nullcontext
from pathlib import Path
from unittest.mock import patch

import cv2
import numpy as np

import flawmap
from benchmarks.timing import DATA, crops, race, table, threads
from flawmap.decoding.images import read_image
from flawmap.detectors.marks import background, detector, evidence, outlines
from flawmap.detectors.papers import dlmd
from flawmap.evaluation.datasets import find_samples
from flawmap.imaging.filters import distance_from_median, enlarge

SETS = (
    "steel",
    "steel-crops",
    "kolektor",
    "magnetic-tile",
    "severstal",
    "fabric",
    "ball-screw",
    "leather",
    "wood",
    "tile",
)
METRICS = ("auc", "f1", "mae", "images_found", "false_alarm_rate", "image_auc")


def figures(folder, names=METRICS, **options):
    found = next(iter(flawmap.evaluate(folder, **options).figures.values()))["all"]
    return [f"{found[name].value:.3f}" if name in found else "" for name in names]


def copy_set(samples, folder, change=lambda pixels: pixels):
    for kind in ("images", "masks"):
        (folder / kind).mkdir(parents=True)
    for sample in samples:
        cv2.imwrite(str(folder / f"images/{sample.name}.png"), change(read_image(sample.image)))
        shutil.copyfile(sample.mask, folder / f"masks/{sample.name}.png")
    return folder


def labelled_sets(scratch):
    rows = [(name, *figures(DATA / name)) for name in SETS]
    rows.append(("steel, as negatives", *figures(copy_set(find_samples(DATA / "steel"), scratch / "neg", np.invert))))
    table("With no recipe", ("set", "AUC", "F1", "MAE", "found", "alarms", "image AUC"), rows)


class FlatFit:
    """A weighted mean in place of the spline."""

    def __init__(self, shape, span):
        self.shape = shape

    def __call__(self, values, weights, stiffness):
        return np.average(values, weights=weights)

    def for_each(self, values, weights):
        return lambda stiffness: self(values, weights, stiffness)

    def surface(self, level):
        return np.full(self.shape, level, np.float32)

    def fine_surface(self, level):
        return np.full(np.multiply(self.shape, 4), level, np.float32)


def with_dlmd_prior(analyse):
    """Let DLMD's map lower the background's trust in what it marks."""
    trust = background._trust

    def run(picture, recipe):
        doubt = dlmd.detect(picture, recipe).score_map
        with patch.object(background, "_trust", lambda excess, p: trust(excess, p) * (1 - enlarge(doubt, excess)) ** 2):
            return analyse(picture, recipe)

    return run


def ablation():
    changes = {
        "the whole method": nullcontext(),
        "a flat background": patch.object(background, "spline_fit", FlatFit),
        "no reweighting of the fit": patch.object(background, "_trust", lambda excess, _: np.ones_like(excess)),
        "no lines": patch.object(evidence, "_lines", lambda _, residual, __: (0 * residual, 0 * residual)),
        "no spots": patch.object(evidence, "_SURE_SPOT", 1e9),
        "no texture model": patch.multiple(
            detector,
            texture_features=lambda pyramid, _: pyramid.cells[None],
            oddness=lambda features, _: np.ones(features.shape[1:], np.float32),
        ),
        "no test of sharpness": patch.object(outlines, "_SHARP", 1e-9),
        "DLMD's map added as a prior": patch.object(detector, "analyse", with_dlmd_prior(detector.analyse)),
    }
    wanted = {"steel": ("auc", "f1"), "steel-crops": ("image_auc",), "kolektor": ("f1", "image_auc"), "tile": ("auc",)}
    rows, images, pits = [], crops(12), flawmap.synthetic.samples()["pits"].pixels()
    for name, change in changes.items():
        with change:
            row = [value for folder, names in wanted.items() for value in figures(DATA / folder, names, workers=1)]
            with threads(1):
                time = race({"": lambda: [flawmap.segment(image) for image in images]}, 5)[""]
            rows.append((name, *row, len(flawmap.segment(pits).defects), 1000 * time / len(images)))
    header = ("steel AUC", "steel F1", "crops image AUC", "kolektor F1", "kolektor image AUC", "tile AUC")
    table("Ablation of the default method", ("change", *header, "pits of 3", "ms at 200 x 200"), rows)


def dlmd_ablation():
    def no_decomposition(features, laplacian, **_):
        nearness = 1 - distance_from_median(features)
        return flawmap.lowrank.Decomposition(features * nearness, None, None, np.zeros(1), True)

    rows = []
    for name, change in (
        ("DLMD", nullcontext()),
        ("distance from the median column", patch.object(dlmd, "double_low_rank", no_decomposition)),
    ):
        with change:
            rows.append((name, *figures(DATA / "steel", METRICS[:3], methods="dlmd", only=("Pa", "Sc"), workers=1)))
    table("What DLMD's decomposition earns, on patches and scratches", ("stage 4", "AUC", "F1", "MAE"), rows)


def main():
    if DATA is None:
        print("\nAccuracy needs FLAWMAP_DATA.")
        return
    with tempfile.TemporaryDirectory() as scratch:
        labelled_sets(Path(scratch))
    dlmd_ablation()
    ablation()
