"""Run methods over a labelled set."""

import math
import os
import time
import zlib
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from flawmap._arrays import Array
from flawmap._files import require_unused
from flawmap.evaluation import metrics
from flawmap.evaluation.datasets import Sample, find_samples
from flawmap.evaluation.maps import StoredMaps, common_threshold, map_of
from flawmap.evaluation.summary import ALL, COLUMNS, Estimate, Evaluation, summarise
from flawmap.evaluation.worst import worst_images
from flawmap.inspection.area import load
from flawmap.inspection.segmentation import segment
from flawmap.records.recipe import Recipe, RecipeLike, resolve
from flawmap.records.result import Verdict
from flawmap.runs.executors import Workers, start_workers

Contender = Recipe | StoredMaps


class Prediction(NamedTuple):
    score_map: Array
    mask: Array
    score: float
    verdict: Verdict
    ms: float = math.nan


def evaluate(
    dataset: str | os.PathLike[str],
    methods: str | Sequence[str] | Mapping[str, Recipe] = (),
    *,
    recipe: RecipeLike = None,
    maps: str | os.PathLike[str] | None = None,
    only: Sequence[str] = (),
    snr: float | None = None,
    out: str | os.PathLike[str] | None = None,
    workers: int | str | Workers | None = None,
    progress: Callable[[float], None] = lambda share: None,
    **settings: Any,
) -> Evaluation:
    """Score methods against a set's masks.

    Args:
        dataset: A folder with `images/` and `masks/`, or with MVTec AD's `test/` and `ground_truth/`.
        methods: Names of methods, or recipes by label. With none, the recipe's own method.
        recipe: The settings to use.
        maps: A folder of another tool's score maps, named like the images. They are scored as `maps`, all at
            `threshold`, or else at the one that flags 5% of the clean images.
        only: Keep the images whose names start with one of these.
        snr: Add Gaussian noise at this many decibels under each image's mean square.
        out: A new or empty folder for the tables and plots.
        workers: The number of processes, by default one for each core, or a Dask scheduler's address.
        progress: Called with the share of the work done.
        **settings: As for `segment`.
    """
    if out is not None:
        require_unused(Path(out))
    base = resolve(recipe, **settings)
    if not isinstance(methods, Mapping):
        names = [methods] if isinstance(methods, str) else methods or ([base.method] if recipe or not maps else [])
        methods = {name: base.replace(method=name) for name in names}
    contenders: dict[str, Contender] = {
        **methods,
    }
    samples = find_samples(Path(dataset), [only] if isinstance(only, str) else only, Path(maps) if maps else None)
    if maps:
        contenders["maps"] = StoredMaps(common_threshold(samples) if base.threshold is None else base.threshold)

    rows = np.zeros((len(contenders), len(samples), len(COLUMNS)))
    curves = np.zeros((len(contenders), 4, metrics.LEVELS))
    histograms = np.zeros((len(contenders), 3 << metrics.POOL_BITS))
    with start_workers(workers, len(samples)) as pool:
        for number, answers in enumerate(pool.map(partial(_score, contenders=contenders, snr=snr), samples)):
            for which, measured in enumerate(answers):
                rows[which, number] = [measured.figures.get(name, math.nan) for name in COLUMNS]
                curves[which] += 0 if measured.curves is None else measured.curves
                histograms[which, measured.counts.bins] += measured.counts.weights
            progress((number + 1) / len(samples))

    defective = rows[0, :, COLUMNS.index("defective")] > 0
    groups = np.array([sample.group for sample in samples])
    figures = {}
    for label, table, histogram in zip(contenders, rows, histograms, strict=True):
        overall = summarise(table) | {name: Estimate(round(v, 3)) for name, v in metrics.pooled(histogram).items()}
        if isinstance(contender := contenders[label], StoredMaps):
            overall["threshold"] = Estimate(contender.threshold)
        # A class with no clean images of its own is ranked against all the clean ones.
        members = {g: (groups == g) | (~defective & defective[groups == g].all()) for g in sorted(set(groups.tolist()))}
        figures[label] = {ALL: overall} | {
            f"{g} (class)" if g == ALL else g: summarise(table[chosen])
            for g, chosen in members.items()
            if members.keys() - {g}
        }
    mean_curves = dict(zip(contenders, curves / max(defective.sum(), 1), strict=True))
    evaluation = Evaluation(figures, mean_curves, [s.name for s in samples], dict(zip(contenders, rows, strict=True)))
    if out is not None:
        _store(evaluation, Path(out), samples, contenders, snr)
    return evaluation


def with_noise(pixels: Array, snr: float | None, name: str) -> Array:
    if snr is None:
        return pixels
    values = pixels.astype(np.float64)
    sigma = np.sqrt(np.mean(values**2) / 10 ** (snr / 10))
    return values + np.random.default_rng(zlib.crc32(os.fsencode(name))).normal(0, sigma, values.shape)


def _predict(contender: Contender, sample: Sample, pixels: Array) -> Prediction:
    if isinstance(contender, StoredMaps):
        score_map = map_of(sample, pixels)
        mask = score_map > np.float64(contender.threshold)
        return Prediction(score_map, mask, float(score_map.max()), "hold" if mask.any() else "pass")
    start = time.perf_counter()
    result = segment(pixels, recipe=contender)
    ms = 1000 * (time.perf_counter() - start)
    return Prediction(result.score_map, result.mask, result.score, result.verdict, ms)


def _score(sample: Sample, contenders: dict[str, Contender], snr: float | None) -> list[metrics.Measured]:
    pixels = with_noise(load(sample.image), snr, sample.name)
    truth = sample.truth(pixels.shape[:2])
    defective, answers = bool(truth.any()), []
    for contender in contenders.values():
        guess = _predict(contender, sample, pixels)
        answers.append(metrics.measure(guess.score_map, guess.mask, truth))
        figures = answers[-1].figures
        figures.update(
            score=guess.score, defective=defective, not_inspected=guess.verdict == "not_inspected", ms=guess.ms
        )
        if defective:
            figures.update(images_found=figures["found"] > 0, escapes=guess.verdict == "pass")
        else:
            figures.update(false_alarm_rate=bool(guess.mask.any()), stopped=guess.verdict != "pass")
    return answers


def _store(
    evaluation: Evaluation, out: Path, samples: list[Sample], contenders: dict[str, Contender], snr: float | None
) -> None:
    from flawmap.evaluation import plots

    out.mkdir(parents=True, exist_ok=True)
    evaluation.save(out)
    plots.curves(evaluation.curves, out / "curves.png")
    sheet = {}
    for number, fault in worst_images(list(evaluation.per_image.values())).items():
        sample = samples[number]
        pixels = with_noise(load(sample.image), snr, sample.name)
        masks = {"truth": sample.truth(pixels.shape[:2])}
        masks |= {label: _predict(contender, sample, pixels).mask for label, contender in contenders.items()}
        outlined = {label: plots.outlined(pixels, mask) for label, mask in masks.items()}
        sheet[f"{fault}: {sample.name}"] = {"input": pixels, **outlined}
    plots.sheet(sheet, out / "worst.png")
