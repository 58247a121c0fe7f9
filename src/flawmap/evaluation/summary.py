"""Figures over many images, with bootstrap intervals."""

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np

from flawmap._arrays import Array
from flawmap._files import write_whole
from flawmap._version import __version__
from flawmap.store.records import csv_bytes

_MASK_MEANS = ("auc", "mae", "precision", "recall", "f1", "iou", "aupro", "images_found", "false_alarm_rate", "ms")
_VERDICT_MEANS = ("escapes", "stopped")
TOTALS = ("found", "missed", "false", "not_inspected")
COLUMNS = (*_MASK_MEANS, *TOTALS, "score", "defective", *_VERDICT_MEANS)
FALSE_ALARMS = 0.05
ALL = "all"
_RESAMPLES = 1000


class Estimate(NamedTuple):
    """A figure, and its 95% interval where it has one."""

    value: float
    low: float | None = None
    high: float | None = None


Figures = dict[str, Estimate]


def alarm_bar(clean_scores: Array) -> float:
    """The score that `FALSE_ALARMS` of the clean images exceed."""
    return float(np.quantile(clean_scores, 1 - FALSE_ALARMS))


def summarise(rows: Array) -> Figures:
    """From one row of `COLUMNS` for each image. NaN marks a figure that an image does not have."""
    column = dict(zip(COLUMNS, rows.T, strict=True))
    defective = column["defective"] > 0
    scores, ranks = np.unique(column["score"], return_inverse=True)
    known, values = ~np.isnan(rows), np.nan_to_num(rows)
    names = _VERDICT_MEANS + _MASK_MEANS + TOTALS

    def figures(counts: Array) -> dict[str, float]:
        sums, sizes = (dict(zip(COLUMNS, counts @ table, strict=True)) for table in (values, known))
        found = {name: sums[name] / (1 if name in TOTALS else sizes[name]) for name in names if sizes[name]}
        bad, good = (np.bincount(ranks, counts * side) for side in (defective, ~defective))
        if bad.any() and good.any():
            found["image_auc"] = bad @ (np.cumsum(good) - good / 2) / (bad.sum() * good.sum())
            bar = alarm_bar(np.repeat(scores, good.astype(int)))
            found = {"caught": bad[scores > bar].sum() / bad.sum(), **found}
        return found

    random = np.random.default_rng(0)
    draws = [
        figures(np.bincount(random.integers(0, len(rows), len(rows)), minlength=len(rows)).astype(float))
        for _ in range(_RESAMPLES)
    ]
    summary = {"images": Estimate(len(rows)), "defective_images": Estimate(int(defective.sum()))}
    for name, value in figures(np.ones(len(rows))).items():
        low, high = np.quantile([draw[name] for draw in draws if name in draw], [0.025, 0.975])
        summary[name] = Estimate(*(round(float(number), 3) for number in (value, low, high)))
    return summary


@dataclass(frozen=True, eq=False)
class Evaluation:
    """`figures[method][group][metric]` is an `Estimate`. The group `all` holds every image.

    A metric that a group cannot have, such as a false-alarm rate with no clean image, is absent.

    Attributes:
        curves: For each method, mean precision, recall, false positive rate and F1 at 256 thresholds.
        per_image: For each method, a row of `COLUMNS` for each of `names`.
    """

    figures: dict[str, dict[str, Figures]]
    curves: dict[str, Array] = field(repr=False)
    names: list[str] = field(repr=False)
    per_image: dict[str, Array] = field(repr=False)

    def save(self, folder: Path) -> None:
        """Write `evaluation.json`, `evaluation.csv` and `images.csv`."""
        nested = {
            method: {group: {name: e._asdict() for name, e in figures.items()} for group, figures in groups.items()}
            for method, groups in self.figures.items()
        }
        document = {"format_version": 1, "flawmap_version": __version__, "methods": nested}
        write_whole(folder / "evaluation.json", json.dumps(document, indent=1).encode())
        rows = [
            (1, method, group, name, *estimate)
            for method, groups in self.figures.items()
            for group, figures in groups.items()
            for name, estimate in figures.items()
        ]
        header = ("format_version", "method", "class", "metric", *Estimate._fields)
        write_whole(folder / "evaluation.csv", csv_bytes([header, *rows], first=True))
        images = [
            (1, method, name, *("" if np.isnan(value) else round(value, 3) for value in row))
            for method, table in self.per_image.items()
            for name, row in zip(self.names, table.tolist(), strict=True)
        ]
        write_whole(
            folder / "images.csv", csv_bytes([("format_version", "method", "image", *COLUMNS), *images], first=True)
        )
