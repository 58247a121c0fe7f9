"""Follow a strip's edge as it wanders, and tell where the real edge leaves that course: a notch, or a burr."""

from dataclasses import dataclass

import cv2
import numpy as np

from flawmap._arrays import Array

DEEPEST_FLAW = 8  # Pixels by which a sound edge may stray from its course.
_SHOULDER = 2  # Pixels. A notch begins and ends where it is this deep.
_STEP = 8  # Rows.
_CALM = 4  # Steps. An edge that moves no more than a shoulder in so many is one that the course keeps up with.
# In pixels for each row: how fast the course gives way to the edge, and how fast its slant changes and to what.
# An edge that turns in more sharply than about 1 in 7 is a notch.
_GIVE, _BEND, _MOST_SLANT = 0.07, 0.0014, 0.3
_GENTLE = 1.0  # Pixels in a step. The floor of a notch that moves no faster is moving with the strip.
_LONGEST_BURR = 64  # Rows. An edge that stays further out for longer is the true one.


@dataclass
class Course:
    """Where one edge should be, in pixels from its own side of the frame. It goes on from one call to the next."""

    place: float
    slant: float = 0.0
    last: float = 0.0
    floor: float = 0.0
    outside: float = 0

    @classmethod
    def at_head(cls, reach: Array, tolerance: int) -> "Course":
        """Found by coming up the edge from its far end, so that it may begin within a notch."""
        steps = np.diff(last := _coarse(reach[-16 * _STEP :]))
        slant = float(steps[np.abs(steps) <= _MOST_SLANT * _STEP + 1].sum()) / max(len(steps), 1) / _STEP
        back = cls(end := float(last[-1]), -slant, end)
        back.follow(reach[::-1], tolerance)
        return cls(back.place, -back.slant, back.last, back.place)

    def follow(self, reach: Array, tolerance: int) -> Array:
        """The course in each row. `reach` has the margin's real width in each."""
        edges = _coarse(reach)
        path = np.append(self.place, edges)
        calm = len(edges) > _CALM and max(np.abs(path[n:] - path[:-n]).max() for n in (1, _CALM)) <= _SHOULDER
        # Nearly every edge is so calm that it is its own course, which spares the slow loop.
        if calm:
            self.place = self.floor = self.last = float(edges[-1])
            self.slant, self.outside = float(edges[-1] - edges[-_CALM - 1]) / (_CALM * _STEP), 0
        places = edges if calm else self._steer(edges, tolerance)
        return np.rint(np.repeat(places, _STEP)[: len(reach)]).clip(0).astype(int)

    def _steer(self, edges: Array, tolerance: int) -> Array:
        places = []
        for edge in edges.tolist():
            moved, self.last = edge - self.last, edge
            error = edge - (self.place + self.slant * _STEP)
            self.outside = self.outside + _STEP if error < -tolerance else 0
            if self.outside > _LONGEST_BURR:
                self.place = self.floor = edge
            elif abs(error) <= tolerance:
                self.place = self.floor = edge - error + _within(error, _GIVE * _STEP)
                self.slant = _within(self.slant + _within(error / 300, _BEND * _STEP), _MOST_SLANT)
            elif abs(moved) <= _GENTLE:
                self.floor -= _GIVE * _STEP
                self.place, self.slant = max(self.place + moved, self.floor), 0
            places.append(self.place)
        return np.array(places)


def _within(value: float, limit: float) -> float:
    return limit if value > limit else -limit if value < -limit else value


def _coarse(reach: Array) -> Array:
    steps = np.append(reach, reach[-1:].repeat(-len(reach) % _STEP)).reshape(-1, _STEP)
    return np.sort(steps)[:, 2:-2].mean(axis=1)


def flaws(reach: Array, course: Array, tolerance: int, *, under_way: bool = False) -> Array:
    """The pixels between an edge and its course, where they are too far apart, in columns from the edge's side."""
    apart = np.abs(reach - course)
    if not (apart.max() > tolerance or under_way):
        return np.zeros((len(reach), 0), bool)
    runs = cv2.connectedComponents((apart > _SHOULDER).view(np.uint8)[:, None])[1][:, 0]
    rows = (runs > 0) & np.isin(runs, [*runs[apart > tolerance], *runs[: int(under_way)]])
    columns = np.arange(max(reach.max(), course.max()))
    mask = np.zeros((len(reach), len(columns)), bool)
    mask[rows] = (columns < reach[rows, None]) != (columns < course[rows, None])
    return mask
