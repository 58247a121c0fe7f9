"""Make one strip of what several cameras see of it: side by side, one after another, and from both sides."""

from bisect import bisect_left
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise

import numpy as np

from flawmap.imaging.product import tolerance
from flawmap.inspection.measuring import Shape, make_defects
from flawmap.records.defect import Defect, Side
from flawmap.records.recipe import Recipe
from flawmap.records.settings import Box
from flawmap.records.station import Camera
from flawmap.strip.bands import Gap
from flawmap.strip.overlaps import SLACK, are_near, grouped, united
from flawmap.strip.tally import Tally

# Defects that wait for a slower camera. Beyond this they go on without it, and one in an overlap may count twice.
_MOST_WAITING = 5000
_BLIND = "blind: no camera sees the strip between"


@dataclass(eq=False)
class View:
    """One camera's part. Its `tally` is in its own rows and columns, and everything else in the strip's."""

    camera: Camera
    tally: Tally
    width: int = 0
    reached: int = 0
    ended: bool = False
    waiting: list[Defect] = field(default_factory=list)
    growing: list[Box] = field(default_factory=list)

    def columns(self, left: int, right: int) -> tuple[int, int]:
        offset = self.camera.offset
        return (
            (offset + self.width - right, offset + self.width - left)
            if self.camera.mirror
            else (offset + left, offset + right)
        )

    def box(self, box: Box) -> Box:
        (left, right), lag = self.columns(box[0], box[2]), self.camera.lag
        return left, box[1] - lag, right, box[3] - lag

    def edges_at(self, row: float) -> tuple[int, int]:
        trace = self.tally.edges
        at = min(bisect_left(trace, (row + self.camera.lag,)), len(trace) - 1)
        return self.columns(*(trace[at][1:] if trace else (0, self.width)))


class Assembly:
    """Takes each camera's findings in its own order, and gives each defect once, numbered, in `tally`."""

    def __init__(self, recipe: Recipe, cameras: Sequence[Camera]) -> None:
        self.tally = Tally(recipe)
        # Only the whole strip is graded.
        own = recipe.model_copy(update={"rules": (), "other_defects": "hold"})
        self.views = {camera.name: View(camera, Tally(own)) for camera in cameras}
        self._sides: dict[Side, list[View]] = {}
        for view in sorted(self.views.values(), key=lambda view: (view.camera.side != "top", view.camera.offset)):
            self._sides.setdefault(view.camera.side, []).append(view)
        self._traced = 0

    @property
    def sides(self) -> list[Side]:
        return list(self._sides)

    @property
    def width(self) -> int:
        return max(view.camera.offset + view.width for view in self.views.values())

    def has_neighbours(self, view: View) -> bool:
        return len(self._sides[view.camera.side]) > 1

    def add(
        self, view: View, rows: int, gaps: Iterable[Gap], defects: Iterable[Defect], growing: Iterable[Box] = ()
    ) -> list[Defect]:
        """The camera has inspected `rows` of its own. `growing` defects have no end yet."""
        lag = view.camera.lag
        view.reached, view.growing = rows - lag, [view.box(box) for box in growing]
        self.tally.rows = max(self.tally.rows, view.reached)
        for start, stop, why in gaps:
            if stop > lag or start == stop:
                self._add_gap(view, max(start - lag, 0), max(stop - lag, 0), why)
        view.waiting += self._placed(view, [defect for defect in defects if defect.box[3] > lag])
        return self._release(view.camera.side)

    def end(self, view: View) -> list[Defect]:
        view.ended, view.growing = True, []
        return self._release(view.camera.side)

    def close(self, slack: dict[str, int] | None = None) -> None:
        """After all have ended. A camera may be short by its `slack` rows just because frames come whole."""
        for name, view in self.views.items():
            if self.tally.rows - view.reached > (slack or {}).get(name, 0):
                self._add_gap(view, max(view.reached, 0), self.tally.rows, "missing: it saw less than another camera")
            elif view.reached <= 0:
                self._add_gap(view, 0, 0, "no rows were inspected")

    def _add_gap(self, view: View, start: int, stop: int, why: str) -> None:
        self.tally.add_gap(start, stop, f"{why} ({view.camera.name})" if len(self.views) > 1 else why)

    def _placed(self, view: View, defects: list[Defect]) -> list[Defect]:
        camera = view.camera
        if not (camera.offset or camera.lag or camera.mirror):
            return defects
        flip, shift = ((-1, 1), view.width - 1) if camera.mirror else ((1, 1), 0)
        shapes = []
        for defect in defects:
            outline, centroid = (
                np.maximum(np.multiply(points, flip) + np.array((camera.offset + shift, -camera.lag)), 0)
                for points in (defect.outline, defect.centroid)
            )
            shapes.append(
                Shape.of(defect)._replace(outline=outline, centroid=centroid, edges=view.columns(*defect.edges))
            )
        placed = []
        for defect, moved in zip(defects, make_defects(shapes, self.tally.recipe.pixel_size), strict=True):
            crop = defect.crop[:, ::-1] if camera.mirror and defect.crop is not None else defect.crop
            crop_box = defect.crop_box and view.box(defect.crop_box)
            placed.append(replace(moved, kind=defect.kind, confidence=defect.confidence, crop=crop, crop_box=crop_box))
        return placed

    def _release(self, side: Side) -> list[Defect]:
        views = self._sides[side]
        self._trace()
        if len(views) == 1:
            ready, views[0].waiting = views[0].waiting, []
        else:
            ready = sorted(self._settled(views), key=lambda defect: (defect.box[3], defect.box))
        first = self.tally.grader.count + 1
        numbered = [replace(defect, id=number, side=side) for number, defect in enumerate(ready, first)]
        for defect in numbered:
            self.tally.add_defect(defect)
        return numbered

    def _settled(self, views: list[View]) -> list[Defect]:
        """Those to which no camera of this side can add any more."""
        passed = min((view.reached for view in views if not view.ended), default=np.inf)
        hurried = sum(len(view.waiting) for view in views) > _MOST_WAITING
        if not hurried and not any(defect.box[3] + SLACK < passed for view in views for defect in view.waiting):
            return []
        growing, seen = [box for view in views for box in view.growing], [view.waiting for view in views]
        spans = [view.columns(0, view.width) for view in views]
        for view in views:
            view.waiting = []
        settled = []
        for group in grouped(seen, spans):
            boxes = [defect.box for _, defect in group]
            unsure = any(box[3] + SLACK >= passed or any(are_near(box, other) for other in growing) for box in boxes)
            if unsure and not hurried:
                for at, defect in group:
                    views[at].waiting.append(defect)
                continue
            row = group[0][1].centroid[1]
            edges = views[0].edges_at(row)[0], views[-1].edges_at(row)[1]
            settled.append(([defect for _, defect in group], edges))
        return united(settled, self.tally.recipe)

    def _trace(self) -> None:
        """Follow the whole strip's edges, as far as every camera has come."""
        passed = min((view.reached for view in self.views.values() if not view.ended), default=self.tally.rows)
        limit = tolerance(self.tally.recipe.edge_allowance)
        while (row := self._traced) < passed:
            self._traced += self.tally.edge_spacing
            sides = [[view.edges_at(row) for view in views] for views in self._sides.values()]
            left, right = max(((own[0][0], own[-1][1]) for own in sides), key=lambda pair: pair[1] - pair[0])
            self.tally.add_edges([(row, left, right)])
            for views, edges in zip(self._sides.values(), sides, strict=True):
                for (one, (_, end)), (other, (start, _)) in pairwise(zip(views, edges, strict=True)):
                    # Next to what it takes for the strip's edge, a camera leaves some pixels out.
                    trimmed = end < one.columns(0, one.width)[1] or start > other.camera.offset
                    if one.tally.edges and other.tally.edges and start + 2 * limit * trimmed > end:
                        why = f"{_BLIND} {one.camera.name} and {other.camera.name}"
                        self.tally.add_gap(row, min(self._traced, self.tally.rows), why)
