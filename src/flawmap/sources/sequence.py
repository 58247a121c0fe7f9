"""Put a coil's files in order by their names, and tell which frames are missing."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

from flawmap.errors import SettingError
from flawmap.sources.counting import NO_COUNTER, gaps, step, unwrapped
from flawmap.sources.fields import SEVERAL, Fields, FramePattern, ranks
from flawmap.sources.frames import located

REMEMBERED = 16  # Names, from which the way of counting is told.


@dataclass(frozen=True)
class Order:
    """Each file, in order, with the number of files missing before it. `caveat` says what cannot be told."""

    missing: dict[Path, int]
    caveat: str | None = None


def arrange(paths: Sequence[Path], pattern: FramePattern | None = None) -> Order:
    """Raises `SettingError` if the names are not those of one camera and one coil. All must match a `pattern`."""
    if len(paths) < 2:
        return Order(dict.fromkeys(paths, 0))
    fields = Fields(paths, pattern)
    counter = None if fields.counter is None else fields.columns[fields.counter]
    columns = {at: ranks(fields.columns[at]) for at in fields.times} | ({-1: unwrapped(counter)} if counter else {})
    keys = list(zip(*columns.values(), strict=True)) or [()] * len(paths)
    own = [column for at, column in columns.items() if at not in fields.parts]
    ordered = sorted(range(len(paths)), key=keys.__getitem__)
    for one, other in pairwise(ordered):
        if keys[one] == keys[other]:
            fields.refuse(one, other, "take the same place: are they one frame twice, or from two cameras?")
        # Only the user can say that a count which starts again is still the same coil.
        onward = step(counter[one], counter[other]) > 0 if counter else [c[one] for c in own] < [c[other] for c in own]
        if own and not (onward or pattern):
            fields.refuse(one, other, f"do not follow on: {SEVERAL}")
    missing, caveat = gaps([counter[at] for at in ordered]) if counter else ([0] * (len(paths) - 1), NO_COUNTER)
    return Order({paths[at]: count for at, count in zip(ordered, [0, *missing], strict=True)}, caveat)


def following(known: list[Path], paths: Sequence[Path], pattern: FramePattern | None) -> tuple[Order, dict[Path, str]]:
    """Those that follow the `known` files, which are `located`, and why each of the others does not."""
    own = {located(path): path for path in paths}
    fitting = [path for path in own if path not in known]
    others: dict[Path, str] = {}
    try:
        order = arrange(known + fitting, pattern)
    except SettingError:
        fitting, others = _sifted(known, fitting, pattern)
        order = arrange(known + fitting, pattern)
    names = list(order.missing)
    later = [path for path in names[names.index(known[-1]) + 1 if known else 0 :] if path in own]
    reasons = {own[path]: others.get(path, "it arrived after later frames") for path in own.keys() - set(later)}
    return Order({own[path]: order.missing[path] for path in later}, order.caveat), reasons


def _sifted(known: list[Path], paths: list[Path], pattern: FramePattern | None) -> tuple[list[Path], dict[Path, str]]:
    fitting: list[Path] = []
    others = {}
    for path in paths:
        try:
            arrange([*(known + fitting)[-REMEMBERED:], path], pattern)
            fitting.append(path)
        except SettingError as error:
            others[path] = str(error)
    try:
        arrange(known + fitting, pattern)
    except SettingError as error:
        return [], dict.fromkeys(paths, str(error))
    return fitting, others
