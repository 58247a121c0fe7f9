"""Learn what is normal for a product from good images, and set the threshold for a false-alarm rate."""

import math
import os
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np

from flawmap._arrays import Array
from flawmap._threads import one_blas_thread
from flawmap.batch.executors import Workers
from flawmap.batch.scan import Job, plan
from flawmap.detectors.marks import detector as default
from flawmap.detectors.marks import zones
from flawmap.detectors.marks.background import fit_background
from flawmap.detectors.marks.ordinary import Ordinary, distance_map, fit_ordinary
from flawmap.detectors.marks.pyramid import Pyramid
from flawmap.detectors.marks.texture import texture_features
from flawmap.errors import ImageError, SettingError
from flawmap.framing import Frame, NotInspectableError, Source, frame, load
from flawmap.imaging.columns import column_profile, fixed_pattern
from flawmap.imaging.filters import blur
from flawmap.imaging.tiles import CELL, Tile, tiles
from flawmap.imaging.usability import traits
from flawmap.io.files import find_images
from flawmap.io.images import read_image
from flawmap.records.recipe import Calibration, Normal, Recipe, RecipeLike, resolve

FEWEST_IMAGES = 5
_FOLDS = 5
_CELLS_AN_IMAGE = 400
# An allowance is the peak that this share of good images stays under, so a few bad ones cannot move it.
_USUAL = 0.8
# Noise alone must not reach an allowance on a strip thousands of times the area of the good images.
# For marks, then for novelty: the least allowance, and its least ratio to the median peak.
_LEAST_ALLOWANCE, _LEAST_OVER_MEDIAN = (0.85, 5.0), np.array([1.2, 1.7])[:, None, None]
_TRAIT_MARGIN = 1.45


class CalibrationWarning(UserWarning):
    """The recipe was made, but not quite as asked."""


class _Survey(NamedTuple):
    traits: dict[str, float]
    features: Array
    mark_peaks: Array
    pixels: int


def calibrate(
    images: Iterable[Source] | str | os.PathLike[str],
    false_alarm_rate: float = 0.05,
    *,
    recipe: RecipeLike = None,
    workers: Workers | None = None,
    progress: Callable[[float], None] = lambda share: None,
    **settings: Any,
) -> Recipe:
    """Make a recipe from good images of one product.

    Images that stand out from the rest are left out, and named in `recipe.calibration.left_out`
    and in a `CalibrationWarning`. So is a rate that the number of images cannot support.

    Args:
        images: Paths of files or folders, or arrays.
        false_alarm_rate: The share of good images of this size that may be flagged.
        recipe: A recipe whose other settings and rules are kept.
        workers: Where to do the work; by default in the calling thread.
        progress: Called with the share of the work done.
        **settings: `min_area`, `polarity` and `roi`, as for `segment`.
    """
    if not 0 < false_alarm_rate < 1:
        raise SettingError(f"false_alarm_rate must lie between 0 and 1, not {false_alarm_rate}")
    base = resolve(recipe, **settings).model_copy(
        update={"normal": None, "calibration": None, "threshold": None, "column_pattern": ()}
    )
    if base.method != "default":
        raise SettingError(f"only the default method can be calibrated, not {base.method}")
    sources, workers = _sources(images), workers or Workers()
    left_out: dict[int, str] = {}

    profiles = workers.map(partial(_column_profile, recipe=base), sources[:: len(sources) // 40 + 1])
    base = base.replace(
        column_pattern=[round(value, 4) for value in fixed_pattern([p for p in profiles if p is not None])]
    )

    surveys: dict[int, _Survey] = {}
    for number, survey in enumerate(workers.map(partial(_survey, recipe=base), sources)):
        if isinstance(survey, str):
            left_out[number] = survey
        else:
            surveys[number] = survey
        progress(0.6 * (number + 1) / len(sources))
    _require_enough(surveys, left_out, sources)
    left_out |= _unlike_the_rest(surveys)
    surveys = {number: survey for number, survey in surveys.items() if number not in left_out}

    # Each image is scored by a model and allowances made without it.
    numbers, good = list(surveys), list(surveys.values())
    folds = np.arange(len(good)) % _FOLDS
    models = [_fit([survey for survey, own in zip(good, folds, strict=True) if own != fold]) for fold in range(_FOLDS)]
    jobs = [(sources[number], models[fold]) for number, fold in zip(numbers, folds, strict=True)]
    peaks = np.zeros((len(good), 2, zones.COUNT, zones.COUNT))
    for row, novelty_peaks in enumerate(workers.map(partial(_novelty_peaks, recipe=base), jobs)):
        peaks[row] = good[row].mark_peaks, novelty_peaks
        progress(0.6 + 0.4 * (row + 1) / len(jobs))
    allowances = np.array([_allowances(peaks[folds != fold]) for fold in range(_FOLDS)])
    scores = (peaks / allowances[folds]).max(axis=(1, 2, 3))

    sound = ~_far_out(np.log(scores), math.log(1.6), high_only=True)
    left_out |= {numbers[row]: f"it looks defective (score {scores[row]:.1f})" for row in np.flatnonzero(~sound)}
    good = [survey for survey, keep in zip(good, sound, strict=True) if keep]
    threshold, rate = _threshold(scores[sound], false_alarm_rate)
    megapixels = float(np.mean([survey.pixels for survey in good])) / 1e6
    names = tuple(f"{_name(sources[number], number)}: {why}" for number, why in sorted(left_out.items()))
    for name in names:
        warnings.warn(f"left out {name}", CalibrationWarning, stacklevel=2)
    summary = Calibration(
        images=len(good),
        false_alarm_rate=_short(rate),
        false_alarms_per_megapixel=_short(-math.log1p(-rate) / megapixels),
        megapixels_per_image=_short(megapixels),
        left_out=names,
    )
    return base.replace(threshold=_short(threshold), calibration=summary, normal=_normal(good, peaks[sound]))


def _sources(images: Iterable[Source] | str | os.PathLike[str]) -> list[Job | Array]:
    sources: list[Job | Array] = []
    for image in [images] if isinstance(images, str | os.PathLike) else images:
        is_path = isinstance(image, str | os.PathLike)
        sources += plan(find_images([Path(image)]).images) if is_path else [np.asanyarray(image)]  # type: ignore[arg-type]
    return sources


def _name(source: Job | Array, number: int) -> str:
    return source.name if isinstance(source, Job) else f"image {number}"


def _frame(source: Job | Array, recipe: Recipe) -> Frame:
    return frame(load(read_image(source.path, source.page) if isinstance(source, Job) else source), recipe)


def _column_profile(source: Job | Array, recipe: Recipe) -> Array | None:
    try:
        part = _frame(source, recipe)
    except (ImageError, NotInspectableError):
        return None
    profile = np.full(part.image_width, np.nan)
    profile[part.window[1]] = column_profile(part.picture)
    return profile


@one_blas_thread()
def _survey(source: Job | Array, recipe: Recipe) -> _Survey | str:
    """What the fit needs from one image, or why it cannot be used."""
    try:
        part = _frame(source, recipe)
    except ImageError as error:
        return error.cause
    except NotInspectableError as error:
        return str(error)
    picture, samples, peaks = part.picture, [], []
    for tile in tiles(picture.grey.shape):
        places = tile_zones(tile, picture.grey.shape)
        analysis = default.analyse(picture.crop(tile.seen), recipe)
        samples.append(analysis.features.reshape(len(analysis.features), -1)[:, analysis.pyramid.places(CELL)])
        cells = cv2.dilate(analysis.scores, np.ones((CELL, CELL), np.uint8), anchor=(0, 0))[::CELL, ::CELL]
        peaks.append(zones.zone_maxima(cells, *places))
    features = np.hstack(samples)
    chosen = np.random.default_rng(0).permutation(features.shape[1])[:_CELLS_AN_IMAGE]
    return _Survey(
        traits(picture, part.product_share), features[:, chosen], np.max(peaks, axis=0), int(picture.valid.sum())
    )


@one_blas_thread()
def _novelty_peaks(job: tuple[Job | Array, Ordinary], recipe: Recipe) -> Array:
    picture = _frame(job[0], recipe).picture

    def each_tile() -> Iterator[Array]:
        for tile in tiles(picture.grey.shape):
            pyramid = Pyramid(picture.crop(tile.seen))
            new = novelty(texture_features(pyramid, fit_background(pyramid)), job[1])
            yield zones.zone_maxima(new, *tile_zones(tile, picture.grey.shape))

    return np.max(list(each_tile()), axis=0)


def _require_enough(surveys: dict[int, _Survey], left_out: dict[int, str], sources: Sequence[Job | Array]) -> None:
    if len(surveys) < FEWEST_IMAGES:
        example = "".join(f"; {_name(sources[n], n)}: {why}" for n, why in list(left_out.items())[:1])
        raise SettingError(f"calibration needs {FEWEST_IMAGES} usable good images, and has {len(surveys)}{example}")


def _far_out(values: Array, least: float, *, high_only: bool = False) -> Array:
    """Tukey's far-out rule, with fences at least `least` beyond the quartiles."""
    low, high = np.quantile(values, [0.25, 0.75])
    reach = max(3 * (high - low), least)
    return (values > high + reach) | ((values < low - reach) & (not high_only))


def _unlike_the_rest(surveys: dict[int, _Survey]) -> dict[int, str]:
    numbers = np.array(list(surveys))
    odd: dict[int, str] = {}
    for name in surveys[numbers[0]].traits:
        far = _far_out(np.log([survey.traits[name] for survey in surveys.values()]), math.log(_TRAIT_MARGIN))
        odd |= dict.fromkeys(numbers[far].tolist(), f"it is unlike the others in {name.replace('_', ' ')}")
    # If that many differ, they are the product's own variety.
    return odd if len(odd) <= 0.25 * len(surveys) else {}


def _fit(surveys: Sequence[_Survey]) -> Ordinary:
    count = max(len(survey.features) for survey in surveys)
    sample = np.hstack([as_many(survey.features, count) for survey in surveys])
    return fit_ordinary(sample[:, :: sample.shape[1] // 100_000 + 1], 0.95)[0]


def _allowances(peaks: Array) -> Array:
    """For marks and for novelty, the usual peak in each zone. No zone is stricter than the middle."""
    median, usual = np.quantile(peaks, [0.5, _USUAL], axis=0, method="lower")
    # Where good images differ a lot, a high peak says little.
    usual = np.maximum(usual * np.clip(usual / np.maximum(median, 1), 1, 2) ** 1.5, _LEAST_OVER_MEDIAN * median)
    middle = usual[:, zones.MIDDLE, zones.MIDDLE]
    return np.maximum(usual, np.maximum(middle, _LEAST_ALLOWANCE)[:, None, None])


def _threshold(scores: Array, rate: float) -> tuple[float, float]:
    """A new good image exceeds the k-th highest of n with probability k / (n + 1)."""
    rank = int(rate * (len(scores) + 1) + 1e-9)
    if rank < 1:
        warnings.warn(
            f"{len(scores)} good images support a false-alarm rate of {1 / (len(scores) + 1):.2%} at best; "
            f"{rate:.2%} needs {math.ceil(1 / rate) - 1}",
            CalibrationWarning,
            stacklevel=3,
        )
        rank, rate = 1, 1 / (len(scores) + 1)
    return max(1.02 * float(np.sort(scores)[-rank]), 1.0), rate


def _normal(surveys: Sequence[_Survey], peaks: Array) -> Normal:
    seen = {name: [survey.traits[name] for survey in surveys] for name in surveys[0].traits}
    limits = {name: _short([min(values) / _TRAIT_MARGIN, max(values) * _TRAIT_MARGIN]) for name, values in seen.items()}
    marks, novelty = _short(_allowances(peaks))
    model = {name: _short(values) for name, values in _fit(surveys)._asdict().items()}
    return Normal(limits=limits, mark_allowance=marks, novelty_allowance=novelty, **model)


def _short(values: Any) -> Any:
    """Numbers to four figures, so that the recipe reads well."""
    return [_short(value) for value in values] if np.ndim(values) else float(f"{values:.4g}")


def novelty(features: Array, model: Ordinary) -> Array:
    """Each cell's distance from the good images' model."""
    return blur(distance_map(model, as_many(features, len(model.centre))), 0.8)


def as_many(features: Array, count: int) -> Array:
    """Drop the colour features, or add them as zeros, to suit a model."""
    return np.pad(features[:count], [(0, max(0, count - len(features)))] + [(0, 0)] * (features.ndim - 1))


def tile_zones(tile: Tile, shape: tuple[int, ...]) -> tuple[Array, Array]:
    return zones.zones_along(tile.seen[0], shape[0]), zones.zones_along(tile.seen[1], shape[1])
