"""Read the numbers in the names of a coil's frames: which counts the frames, and which tell the time."""

import os
import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple, NoReturn

from flawmap.errors import SettingError
from flawmap.sources.counting import single_steps
from flawmap.sources.frames import located

Column = Sequence[str]  # One field of every name.

_DATE = r"20\d\d(?P<dash>[-_.]?)(?:0[1-9]|1[0-2])(?P=dash)(?:0[1-9]|[12]\d|3[01])"
_CLOCK = r"(?:[01]\d|2[0-3])(?P<colon>[-_.:h])[0-5]\d(?:(?P=colon)|m)[0-5]\d"
# A date, or a time with separators, is one field however many runs of digits it has.
_FIELD = re.compile(rf"({_DATE}(?!\d)|{_CLOCK}(?!\d)|\d+)", re.ASCII)
_PLAIN_CLOCK = re.compile(r"([01]\d|2[0-3])[0-5]\d[0-5]\d(\d\d\d)?")
_LEAST_TIME = 10**9  # Seconds since 1970, and every finer clock, are above this. No counter is.
_MOST_CAMERAS = 4  # A number with no more values than this, each used again and again, names cameras.
_LEAST_COIL_ID = 10_000  # A folder with a lower number is one part of a coil, if the count runs on through it.
SEVERAL = "are they from two cameras, sides or coils?"


class FramePattern(NamedTuple):
    """The end of a frame's path, with `{n}` for its counter, `{t}` for a number that only orders, and `*`."""

    expression: re.Pattern[str]

    @classmethod
    def parse(cls, text: str) -> "FramePattern":
        pieces = {"{n}": r"(?<!\d)(?P<n>\d+)(?!\d)", "{t}": r"(?<!\d)(\d+(?:[-_.:hm]\d+)*?)(?!\d)", "*": "[^/]*?"}
        parts = re.split(r"(\{n\}|\{t\}|\*)", text.replace("\\", "/"))
        if parts.count("{n}") > 1 or not {"{n}", "{t}"} & set(parts):
            raise SettingError(f"--frame-pattern needs one {{n}} for the counter, or {{t}} for a time: {text}")
        body = "".join(pieces.get(part) or re.escape(part) for part in parts)
        return cls(re.compile(rf"/{body}(?:\.\w+)?$", re.ASCII | re.IGNORECASE))

    def match(self, path: Path) -> re.Match[str] | None:
        return self.expression.search(located(path).as_posix())


def _value(field: str) -> int:
    return int(field if field.isdigit() else re.sub(r"\D", "", field))


def _is_date(field: str) -> bool:
    return bool(re.fullmatch(_DATE, field)) or (field.isdigit() and int(field) > _LEAST_TIME)


def _is_clock(column: Column) -> bool:
    """Whether these are times of day. Six digits that mostly rise by one, and never jump from 59, count frames."""
    if not all(field.isdigit() for field in column):
        return all(re.fullmatch(_CLOCK, field) for field in column)
    if not all(map(_PLAIN_CLOCK.fullmatch, column)) or max(column) < "01":
        return False
    return len({field[:4] for field in column}) > 1 or 3 * single_steps(column) < 2 * (len(column) - 1)


def ranks(times: Column) -> list[int]:
    """Numbers that put times in order. Times of day with no date may run through midnight."""
    values = list(map(_value, times))
    day = max(values) + 1 if min(times)[:2] < "03" and max(times)[:2] > "20" and _is_clock(times) else 0
    return [own + day * (field[:2] < "12") for own, field in zip(values, times, strict=True)]


class Fields:
    """The columns of numbers in some names. These attributes say which of them give the order.

    Attributes:
        times: Those that only order the frames.
        parts: Those among them that number subfolders.
        counter: The one that counts the frames, if any does.
    """

    def __init__(self, paths: Sequence[Path], pattern: FramePattern | None) -> None:
        """All paths must match a `pattern`. With none, names that differ in anything else are refused."""
        self.paths = paths
        self.times: list[int] = []
        self.parts: list[int] = []
        self.counter: int | None = None
        self._texts: tuple[str, ...] = ()
        if pattern:
            rows = [match.groups() for path in paths if (match := pattern.match(path))]
            self.columns: list[Column] = list(zip(*rows, strict=True))
            self.counter = own - 1 if (own := pattern.expression.groupindex.get("n")) else None
            self.times = [at for at in range(len(self.columns)) if at != self.counter]
        else:
            self._guess()

    def _guess(self) -> None:
        names = [path.absolute().as_posix().removesuffix(path.suffix) for path in self.paths]
        shared = os.path.commonprefix(names).rfind("/") + 1  # noqa: RUF071 (two drives share nothing)
        parts = [_FIELD.split(name[shared:]) for name in names]
        texts = [tuple(own[::4]) for own in parts]
        self._texts = Counter(texts).most_common(1)[0][0]
        usual = [at for at, own in enumerate(texts) if own == self._texts]
        self.columns = list(zip(*(parts[at][1::4] for at in usual), strict=True))
        varying = [at for at, column in enumerate(self.columns) if len(set(map(_value, column))) > 1]
        self.parts = [at for at in varying if self._is_part(at)]
        for at in varying:
            self.times += [at] * (at in self.parts or self._is_time(at))
        rest = [at for at in varying if at not in self.times and self._may_count(self.columns[at])]
        self.counter = max(reversed(rest), key=self._likeness_to_a_counter, default=None)
        if len(usual) < len(names):
            odd = next(at for at, own in enumerate(texts) if own != self._texts)
            self.refuse(usual[0], odd, f"are named differently: {SEVERAL}", parts[usual[0]][1::4])
        for column in (self.columns[at] for at in varying if at not in (*self.times, self.counter)):
            # A number that is new in every frame is a position or a time.
            if len(set(column)) < len(column):
                other = next(at for at, field in enumerate(column) if field != column[0])
                self.refuse(0, other, f"differ in more than a counter or a time: {SEVERAL}")

    def _likeness_to_a_counter(self, at: int) -> tuple[int, int]:
        return len(set(self.columns[at])), single_steps(self.columns[at])

    def _may_count(self, column: Column) -> bool:
        values = len(set(column))
        return all(map(str.isdigit, column)) and not (
            self.times and values <= _MOST_CAMERAS and 2 * values < len(column)
        )

    def _is_part(self, at: int) -> bool:
        before, after = self._texts[at : at + 2]
        alone = after.startswith("/") and (before.endswith("/") or not (at or before))
        return alone and max(map(_value, self.columns[at])) < _LEAST_COIL_ID

    def _is_time(self, at: int) -> bool:
        """Whether a field is a date, a time of day, or the fraction of a second after one."""
        if all(map(_is_date, column := self.columns[at])) or _is_clock(column):
            return True
        follows = at > 0 and self._texts[at] in "_-.," and (at - 1 in self.times or _is_date(self.columns[at - 1][0]))
        return follows and set(map(len, column)) <= {3, 6} and 2 * single_steps(column) < len(column) - 1

    def refuse(self, one: int, other: int, cause: str, fields: Sequence[str] = ()) -> NoReturn:
        """Name two files and the cause, and suggest a pattern that the first of them matches."""
        advice = "give a --frame-pattern that matches only one series"
        if self._texts and self.columns:
            marks: dict[int | None, str] = {at: "{t}" for at in self.times if at not in self.parts}
            marks[len(self.columns) - 1 if self.counter is None and not self.times else self.counter] = "{n}"
            fields = [marks.get(at, own) for at, own in enumerate(fields or [own[one] for own in self.columns])]
            example = "".join(text + field for text, field in zip(self._texts, [*fields, ""], strict=True))
            advice = f'give --frame-pattern "{example}{self.paths[one].suffix}", or the like for another'
            advice += ". If the folders are parts of one coil, put {t} for their number" * bool(self.parts)
        raise SettingError(f"{self.paths[one]} and {self.paths[other]} {cause} To inspect one series, {advice}")
