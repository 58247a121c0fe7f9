"""Set the bars of each way of inspecting: for the false-alarm rate, but never so that plain defects pass."""

from typing import NamedTuple

import numpy as np

from flawmap.calibration.proof import CONTRASTS, KINDS, RELIABLY, Evidence
from flawmap.calibration.thresholds import bars_for, keep_sight, scores, short
from flawmap.records.learnt import Bars


class Way(NamedTuple):
    """`margins` say how far over the good images' peak the bars lie, for the learnt cue and the marks score.

    `sure` is the share of plain test defects of each kind that must be caught, and `remedy` what to do if that is dear.
    """

    name: str
    margins: tuple[float, float]
    sure: float
    remedy: str = ""


# Where everything is judged, marks alone only back the model up, for pits too small for it, and add no false alarms.
WAYS = {
    "whole": Way("images", (1.0, 1.6), 0.8),
    "budgeted": Way("strips", (1.0, 1.0), RELIABLY, ". --thorough or a lower --line-speed lets the model judge more"),
}
_LEAST = np.array([2.0, 1.0])  # The marks detector's own threshold is already clear of noise.
# On an even product, nearly all images have no mark to speak of and their peaks are only noise. A whole coil reaches
# far higher ones than a few images do, and any defect is higher still.
_NEARLY_ALL, _EVEN, _CLEAR_OF_NOISE = 0.9, 0.85, 5.5
_PLAIN = CONTRASTS.index(0.5)


def set_way(way: Way, evidence: Evidence, rank: int, rate: float) -> tuple[Bars, float, str | None]:
    """The bars, the false-alarm rate that they give, and a note if that is over the rate that was asked."""
    bars, blind = bars_for(evidence.good, rank, rate, way.margins, _LEAST), []
    if np.quantile(evidence.good[:, 1], _NEARLY_ALL) < _EVEN:
        bars[0] = max(bars[0], _CLEAR_OF_NOISE)
    plain = {kind: (trials[_PLAIN], way.sure) for kind, trials in zip(KINDS, evidence.trials, strict=True)}
    # The model has learnt stray marks as normal, so only their own score can catch them.
    for kind, (cues, share) in ({"mark": (evidence.stray * (0, 1), 1.0)} | plain).items():
        lowered = keep_sight(bars, evidence.good, cues, share)
        blind += [kind] * bool((lowered < bars).any())
        bars = lowered
    flagged, note = int(np.sum(scores(evidence.good, bars) > 1)), None
    if (cost := (flagged + 1) / (len(evidence.good) + 1)) > rate and blind and flagged > rank:
        note = (
            f"on {way.name}, a false-alarm rate of {rate:.1%} would let a plain {' or '.join(blind)} pass, because "
            f"{flagged} of {len(evidence.good)} good images have marks that score as high. The recipe keeps its "
            f"sensitivity, which costs {cost:.0%} false alarms{way.remedy}"
        )
    return Bars(learnt=short(bars[0]), marks=short(bars[1])), cost if note else rate, note
