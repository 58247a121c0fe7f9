"""The steps of a calibration."""

import math
import os
import warnings
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import compress, cycle, islice
from pathlib import Path
from typing import Any, Literal, TypeVar

import cv2
import numpy as np

from flawmap import detectors, pretrained
from flawmap._arrays import Array
from flawmap._threads import one_blas_thread
from flawmap.calibration import fixed, proof, screening
from flawmap.calibration.folds import Folds, Placed
from flawmap.calibration.sources import Bench, Defects, Images, Item, Seen, defective_items, good_items
from flawmap.calibration.strays import with_stray_marks
from flawmap.calibration.thresholds import short, supported
from flawmap.calibration.ways import WAYS, set_way
from flawmap.errors import SettingError
from flawmap.imaging.columns import fixed_pattern
from flawmap.limits import LINE_SPEED
from flawmap.records.calibration import Calibration, Suspect
from flawmap.records.learnt import Learnt, require_speed
from flawmap.records.recipe import Recipe, RecipeLike, resolve
from flawmap.runs.executors import Workers

FEWEST_IMAGES = 5
_GLANCES = 40
# Good and defective images beyond so many tokens are judged but not fitted, which bounds time and memory.
_GOOD_TOKENS, _DEFECTIVE_TOKENS, _FEWEST_TAKEN = 60_000, 60_000, 8
_DRAWN_TOKENS, _MOST_DRAWN = 10_000, 160
_VARIED_TOKENS, _VARIANTS = 20_000, 6
_SUSPECTS = 12

Job = TypeVar("Job")
Answer = TypeVar("Answer")


class CalibrationWarning(UserWarning):
    """The recipe was made, but not quite as asked."""


def calibrate(
    images: Images,
    false_alarm_rate: float = 0.05,
    *,
    defects: Defects | str | os.PathLike[str] = (),
    features: Literal["pretrained", "builtin"] = "pretrained",
    model: str | os.PathLike[str] | None = None,
    line_speed: float = LINE_SPEED,
    recipe: RecipeLike = None,
    workers: Workers | None = None,
    progress: Callable[[float], None] = lambda share: None,
    **settings: Any,
) -> Recipe:
    """Make a recipe from good images of one product. `recipe.calibration` says what it catches.

    Each image that is left out, and whatever else is not done as asked, is also a `CalibrationWarning`.

    Args:
        images: Paths of files or folders, or arrays.
        false_alarm_rate: The share of good images of this size that may be flagged.
        defects: Defective images to learn from too, each as `(image, mask)`. A mask may be None.
        features: `builtin` needs no pretrained network, and catches less.
        model: A folder that `flawmap model` filled. By default `FLAWMAP_MODEL`, or else the Hugging Face hub.
        line_speed: Megapixels a second that a strip must reach on two cores. A slower line gets more judged.
        recipe: A recipe whose other settings and rules are kept.
        workers: Where to do the work; by default in the calling thread.
        progress: Called with the share of the work done.
        **settings: `min_area`, `polarity` and `roi`, as for `segment`.
    """
    if not 0 < false_alarm_rate < 1:
        raise SettingError(f"false_alarm_rate must lie between 0 and 1, not {false_alarm_rate}")
    require_speed(line_speed)
    if features not in ("pretrained", "builtin"):
        raise SettingError(f"features must be 'pretrained' or 'builtin', not {features!r}")
    learnt_before = dict.fromkeys(("normal", "model", "calibration", "threshold")) | {"column_pattern": ()}
    base = resolve(recipe, **settings).model_copy(update=learnt_before)
    good, defective = good_items(images), defective_items(defects or ())
    run = _Run(Bench(base, detectors.learner(base, None)), workers or Workers(), progress)
    with one_blas_thread():
        run.prepare(good, line_speed, partial(run.find_network, model) if features == "pretrained" else lambda: None)
        return run.recipe(good, defective, false_alarm_rate)


class _Run:
    def __init__(self, bench: Bench, workers: Workers, progress: Callable[[float], None]) -> None:
        self._bench, self._workers, self._progress = bench, workers, progress
        self._notes: list[str] = []
        self._left_out: dict[int, str] = {}
        self._done = 0.0

    def find_network(self, folder: str | os.PathLike[str] | None) -> Path | None:
        try:
            return pretrained.locate(folder)
        except pretrained.UnavailableError as error:
            self._note(
                f"{error}. Using built-in features, which catch less. For the pretrained model, {pretrained.ADVICE}"
            )
            return None

    def prepare(self, items: Sequence[Item], line_speed: float, network: Callable[[], Path | None]) -> None:
        """From a first look at some of the images: the camera's pattern, and the scale."""
        usable = self._usable(self._bench.glance, _spread(items), 0, 0.02)
        glances = [answer for _, answer in islice(usable, _GLANCES)]
        self._require_enough(len(glances), items)
        pattern = [round(value, 4) for value in fixed_pattern([profile for profile, _ in glances])]
        learner = detectors.learner(self._bench.recipe, network())
        suited = learner.suited_to([glance for _, glance in glances], line_speed)
        self._bench = Bench(self._bench.recipe.replace(column_pattern=pattern), suited)

    def recipe(self, items: Sequence[Item], defective: Sequence[Item], asked: float) -> Recipe:
        bench, learner = self._bench, self._bench.learner
        surveyed = (Seen(item, *answer) for item, answer in self._usable(bench.survey, _spread(items), 0.02, 0.45))
        folds, more_defective = self._fit(_first(surveyed, _GOOD_TOKENS), defective, items)
        good = folds.judged_good() + [folds.judged_by_all(seen) for seen in surveyed]
        real = folds.judged(folds.real) + [folds.judged_by_all(seen) for seen in more_defective]
        flawed = screening.looks_defective(*np.array([one.peaks[0] for one in good]).T)
        flawed[: len(folds.good)] = ~folds.sound
        sound = [one for one, bad in zip(good, flawed, strict=True) if not bad]
        stray = list(compress(sound, with_stray_marks([seen.survey.marks for seen in folds.kept])))

        rank, rate = supported(len(sound), asked)
        if rate > asked:
            needed = math.ceil(1 / asked) - 1
            self._note(
                f"{len(sound)} good images support a false-alarm rate of {rate:.2%} at best; {asked:.2%} needs {needed}"
            )
        contrasts, trials = [short(share / learner.gain) for share in proof.CONTRASTS], self._trials(folds)
        bars, proofs = {}, {}
        for number, way in enumerate(WAYS):
            own = [np.array([one.peaks[number] for one in some]).reshape(-1, 2) for some in (sound, real, stray)]
            evidence = proof.Evidence(own[0], [[cues[:, number] for cues in kind] for kind in trials], *own[1:])
            bars[way], cost, note = set_way(WAYS[way], evidence, rank, rate)
            proofs[way] = evidence.proof(
                np.array([bars[way].learnt, bars[way].marks]), cost, learner.lens.pitch, contrasts
            )
            if note:
                self._note(note)
        for note in fixed.shared_marks(bench.recipe.column_pattern, folds.good):
            self._note(note)

        suspects = [one.suspect(bars["whole"], bool(bad)) for one, bad in zip(good, flawed, strict=True)]
        self._left_out |= {
            one.number: f"it looks defective (score {one.score:.1f})" for one in suspects if one.left_out
        }
        names = tuple(f"{items[number].name}: {why}" for number, why in sorted(self._left_out.items()))
        for name in names:
            _warn(f"left out {name}")
        megapixels, rate = float(np.mean([one.megapixels for one in sound])), proofs["whole"].false_alarm_rate
        summary = Calibration(
            images=len(sound),
            false_alarm_rate=rate,
            false_alarms_per_megapixel=short(-math.log1p(-min(rate, 0.999)) / megapixels),
            megapixels_per_image=short(megapixels),
            left_out=names,
            notes=tuple(self._notes),
            defective_images=len(real) or None,
            contrasts=tuple(contrasts),
            suspects=_most_suspicious(suspects),
            **proofs,
        )
        limits = screening.limits([one.traits for one in sound])
        data = learner.pack(folds.models[-1])
        learnt = Learnt.of(data, features=learner.features, budget=learner.budget, limits=limits, **bars)
        self._progress(1)
        return bench.recipe.replace(threshold=1.0, calibration=summary, model=learnt)

    def _fit(self, good: list[Seen], defective: Sequence[Item], items: Sequence[Item]) -> tuple[Folds, Iterator[Seen]]:
        """The fitted models, and the defective images that there was no room for."""
        good.sort(key=lambda seen: seen.item.number)
        odd = screening.unlike_the_rest([seen.traits for seen in good])
        self._left_out |= {good[place].item.number: why for place, why in odd.items()}
        folds = Folds(self._bench.learner, [seen for place, seen in enumerate(good) if place not in odd])
        turns = list(islice(cycle(_spread(range(len(folds.good)))), _MOST_DRAWN))
        surveys = self._map(self._bench.rehearse, [(folds.good[p].item, n) for n, p in enumerate(turns)], 0.45, 0.6)
        folds.drawn = _first(zip(turns, surveys, strict=True), _DRAWN_TOKENS, lambda drawn: drawn[1].size)
        folds.screen()
        self._require_enough(int(folds.sound.sum()), items)
        real = self._defective(defective)
        folds.real = _first(real, _DEFECTIVE_TOKENS)
        if unmarked := [place for place, seen in enumerate(folds.real) if seen.item.mask is None]:
            folds.fit()
            outlined = self._defective([self._with_likeliest_mask(folds, place) for place in unmarked])
            by_number = {seen.item.number: seen for seen in outlined}
            folds.real = [by_number.get(seen.item.number, seen) for seen in folds.real]
        folds.varied = self._variants(folds)
        folds.fit()
        return folds, real

    def _variants(self, folds: Folds) -> Placed:
        hosts = cycle(seen.item for seen in folds.kept)
        places = [place for place, seen in enumerate(folds.real) if seen.survey.places]
        jobs = [(folds.real[place].item, next(hosts), number) for number in range(_VARIANTS) for place in places]
        surveys = zip(places * _VARIANTS, self._map(self._bench.vary, jobs, 0.6, 0.7), strict=True)
        return _first(surveys, _VARIED_TOKENS, lambda varied: varied[1].size)

    def _with_likeliest_mask(self, folds: Folds, place: int) -> Item:
        """A defect that came with no mask is taken to be where the image scores highest."""
        seen = folds.real[place]
        mask = np.zeros(seen.item.pixels().shape[:2], np.uint8)
        tokens = folds.without(place).peaks(seen.survey)[1].view(np.uint8)
        mask[seen.window] = cv2.resize(tokens, mask[seen.window].shape[::-1], interpolation=cv2.INTER_NEAREST)
        return seen.item._replace(mask=mask)

    def _defective(self, items: Sequence[Item]) -> Iterator[Seen]:
        for item, answer in zip(items, self._workers.map(self._bench.survey, items), strict=True):
            if isinstance(answer, str):
                self._note(f"did not learn from {item.name}: {answer}")
            else:
                yield Seen(item, *answer)

    def _trials(self, folds: Folds) -> list[list[Array]]:
        """The cues at test defects: by kind, then by contrast, each as defects x ways x cues."""
        places = {seen.item.number: place for place, seen in enumerate(folds.good) if folds.sound[place]}
        sheets = proof.plan_sheets(folds.kept, folds.tokens_an_image)
        found: list[list[list[Array]]] = [[[] for _ in proof.CONTRASTS] for _ in proof.KINDS]
        answers = self._map(partial(proof.survey_sheet, bench=self._bench), sheets, 0.8, 0.99)
        for sheet, (survey, kinds) in zip(sheets, answers, strict=True):
            for kind, cues in zip(kinds, folds.without(places[sheet.item.number]).at_defects(survey), strict=True):
                found[kind][sheet.grade].append(cues)
        return [[np.array(cues).reshape(-1, 2, 2) for cues in kind] for kind in found]

    def _map(
        self, function: Callable[[Job], Answer], jobs: Sequence[Job], start: float, end: float
    ) -> Iterator[Answer]:
        for done, answer in enumerate(self._workers.map(function, jobs), 1):
            self._done = max(self._done, start + (end - start) * done / len(jobs))
            self._progress(self._done)
            yield answer

    def _usable(
        self, function: Callable[[Item], Answer | str], items: Sequence[Item], start: float, end: float
    ) -> Iterator[tuple[Item, Answer]]:
        for item, answer in zip(items, self._map(function, items, start, end), strict=True):
            if isinstance(answer, str):
                self._left_out[item.number] = answer
            else:
                yield item, answer

    def _require_enough(self, usable: int, items: Sequence[Item]) -> None:
        if usable < FEWEST_IMAGES:
            example = "".join(f"; {items[number].name}: {why}" for number, why in sorted(self._left_out.items())[:1])
            raise SettingError(f"calibration needs {FEWEST_IMAGES} usable good images, and has {usable}{example}")

    def _note(self, text: str) -> None:
        self._notes.append(text)
        _warn(text)


def _warn(text: str) -> None:
    warnings.warn(text, CalibrationWarning, stacklevel=2)


def _spread(items: Sequence[Job]) -> list[Job]:
    """In an order whose first few are a fair sample."""
    return [items[place] for place in np.random.default_rng(0).permutation(len(items))]


def _first(
    stream: Iterator[Answer], tokens: int, size: Callable[[Any], int] = lambda seen: seen.survey.size
) -> list[Answer]:
    """The first that have so many tokens between them, and at least a few. The rest stay in the stream."""
    taken = []
    for one in stream:
        taken.append(one)
        tokens -= size(one)
        if tokens <= 0 and len(taken) >= _FEWEST_TAKEN:
            break
    return taken


def _most_suspicious(suspects: list[Suspect]) -> tuple[Suspect, ...]:
    """The worst of those left out, and the worst of those kept."""
    ranked = sorted(suspects, key=lambda one: (-one.score, one.number))
    return tuple(one for out in (True, False) for one in [one for one in ranked if one.left_out == out][:_SUSPECTS])
