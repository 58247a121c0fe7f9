"""Draw test defects of graded strength on good images, and count those that are caught."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from flawmap import detectors
from flawmap._arrays import Array
from flawmap._threads import one_blas_thread
from flawmap.calibration.sources import Bench, Item, Seen
from flawmap.calibration.thresholds import scores, short
from flawmap.detectors.detection import THRESHOLD
from flawmap.imaging.filters import wide_blur
from flawmap.records.calibration import Proof, TradeOff, Trial
from flawmap.synthetic import Surface

KINDS = ("scratch", "pit", "stain")
CONTRASTS = (0.03, 0.05, 0.08, 0.12, 0.2, 0.32, 0.5)  # Shares of the surface's brightness.
TRIALS = 8  # Of each kind at each contrast.
RELIABLY = 0.75
_LIT = 0.6  # Of the usual brightness. In a deeper shadow, no share of the light that is there makes a plain defect.
# A test defect that crosses a mark would be caught for the crossing. If most images have marks, this share must do.
_CLEANEST = 1 / 3
_APART = 6  # Tokens between the middles of test defects.
_TOKENS_A_DEFECT, _MOST_AN_IMAGE = 55, 6
_THRESHOLDS = (0.6, 0.7, 0.8, 0.9, 1.0, 1.1, 1.25, 1.5, 2.0)


def sizes(pitch: float) -> dict[str, tuple[float, float]]:
    """Each kind's length and width in pixels, for tokens of this side."""
    pit, stain = max(8, round(0.75 * pitch)), round(2.6 * pitch)
    return {"scratch": (round(5 * pitch), max(2, round(pitch / 6))), "pit": (pit, pit), "stain": (stain, stain)}


@dataclass(frozen=True)
class Sheet:
    """One good image, and the test defects to draw on it: their contrast's number, and each one's kind."""

    item: Item
    grade: int
    kinds: tuple[int, ...]
    seed: int


def plan_sheets(images: Sequence[Seen], tokens: float) -> list[Sheet]:
    """Enough sheets for every trial, on images of about so many tokens. Only the contrast differs between grades."""
    marks = [seen.survey.strongest_mark for seen in images]
    most = max(THRESHOLD, np.quantile(marks, _CLEANEST))
    items = [seen.item for seen, mark in zip(images, marks, strict=True) if mark <= most]
    each, kinds = int(np.clip(tokens // _TOKENS_A_DEFECT, 1, _MOST_AN_IMAGE)), tuple(range(len(KINDS))) * TRIALS
    starts = range(0, len(kinds), each)
    return [
        Sheet(items[seed * len(items) // len(starts)], grade, kinds[start : start + each], seed)
        for grade in range(len(CONTRASTS))
        for seed, start in enumerate(starts)
    ]


@one_blas_thread()
def survey_sheet(sheet: Sheet, bench: Bench) -> tuple["detectors.Survey", list[int]]:
    """The survey, and the kinds of the defects that there was room for."""
    picture, random = bench.frame_again(sheet.item).picture, np.random.default_rng(sheet.seed)
    pitch, contrast = bench.learner.lens.pitch, CONTRASTS[sheet.grade] / bench.learner.gain
    grey, numbers = picture.grey.copy(), np.zeros(picture.grey.shape, np.uint8)
    light, drawn = np.abs(wide_blur(grey, pitch)), []
    lit = picture.valid & (light >= _LIT * np.median(light[picture.valid]))
    for kind, (y, x) in zip(sheet.kinds, _places(lit, pitch, random), strict=False):
        reach = round(_APART * pitch / 2)
        window = np.s_[max(0, y - reach) : y + reach, max(0, x - reach) : x + reach]
        centre = x - window[1].start, y - window[0].start
        cover = _cover(KINDS[kind], grey[window].shape, centre, pitch, random) * picture.valid[window]
        polarity = bench.recipe.polarity
        bright = polarity == "bright" or (polarity == "both" and KINDS[kind] == "scratch" and random.random() < 0.5)
        grey[window] += cover * np.float32(contrast) * (light[window] if bright else -np.abs(grey[window]))
        drawn.append(kind)
        numbers[window][cover >= cover.max() / 2] = len(drawn)
    return bench.learner.survey(picture.with_planes(grey), numbers), drawn


def _places(valid: Array, pitch: float, random: np.random.Generator) -> list[tuple[int, int]]:
    """Random pixels that are well apart, and a token inside the product if it is wide enough."""
    depth = cv2.distanceTransform(np.pad(valid, 1).view(np.uint8), cv2.DIST_C, 3)[1:-1, 1:-1]
    places: list[tuple[int, int]] = []
    for at in random.choice(np.flatnonzero(depth >= min(1.5 * pitch, depth.max())), 200):
        y, x = divmod(int(at), valid.shape[1])
        if all(max(abs(y - other[0]), abs(x - other[1])) >= _APART * pitch for other in places):
            places.append((y, x))
    return places


def _cover(
    kind: str, shape: tuple[int, ...], centre: tuple[int, int], pitch: float, random: np.random.Generator
) -> Array:
    blank = Surface(*shape, seed=int(random.integers(2**31)), texture="plain", level=0, noise=0)
    length, width = sizes(pitch)[kind]
    if kind == "scratch":
        return blank.scratch(centre, length, random.uniform(0, 180), 1, width).values
    return blank.patch(centre, length / 2, 1).values


@dataclass(frozen=True)
class Evidence:
    """One way's cues, from models that had not seen the image. `trials` has them by kind, and then by contrast.

    `stray` has them for those good images whose marks are defects all the same.
    """

    good: Array
    trials: list[list[Array]]
    real: Array
    stray: Array

    def proof(self, bars: Array, rate: float, pitch: float, contrasts: Sequence[float]) -> Proof:
        def over(cues: Array, threshold: float = 1.0) -> float:
            return short(np.mean(scores(cues, bars) > threshold)) if len(cues) else 0.0

        trials = []
        for kind, by_contrast in zip(KINDS, self.trials, strict=True):
            caught = [over(cues) for cues in by_contrast]
            first = max((grade + 1 for grade, share in enumerate(caught) if share < RELIABLY), default=0)
            (length, width), faintest = sizes(pitch)[kind], contrasts[first] if first < len(contrasts) else None
            trials.append(Trial(kind=kind, length=length, width=width, caught=tuple(caught), faintest=faintest))
        drawn, known = np.vstack([cues for by_contrast in self.trials for cues in by_contrast]), len(self.real) > 0
        rows = [
            TradeOff(
                threshold=t,
                false_alarms=over(self.good, t),
                drawn=over(drawn, t),
                real=over(self.real, t) if known else None,
            )
            for t in _THRESHOLDS
        ]
        real = over(self.real) if known else None
        return Proof(false_alarm_rate=short(rate), real_caught=real, trials=tuple(trials), trade_off=tuple(rows))
