"""Grade stored results by another recipe, without the images."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from flawmap import detectors
from flawmap._files import write_whole
from flawmap.detectors.detection import threshold
from flawmap.errors import SettingError
from flawmap.inspection.grading import grade, worst_score
from flawmap.inspection.measuring import make_defect, wanted
from flawmap.records.defect import Defect
from flawmap.records.recipe import Recipe
from flawmap.records.result import OK
from flawmap.report.renaming import Renaming
from flawmap.sources.files import RUN_FILE
from flawmap.store.records import CoilDefect, CoilSummary, Record, read_lines
from flawmap.store.run_folder import RunInfo
from flawmap.store.summary import graded, is_open, so_far, stored_summary


@dataclass(frozen=True)
class StoredRun:
    """A run's results as `recipe` grades them. That is the run's own recipe unless another was laid over it.

    It is `renamed` if that has teaching, which then names every defect anew from its stored crop.
    """

    folder: Path
    info: RunInfo
    recipe: Recipe
    renamed: bool = False

    @classmethod
    def open(cls, folder: Path, changes: Recipe | None = None) -> "StoredRun":
        if not (folder / RUN_FILE).is_file():
            raise SettingError(f"{folder} is not the output of scan or coil: it has no {RUN_FILE}")
        info = RunInfo.of(folder)
        given = {name: getattr(changes, name) for name in changes.model_fields_set} if changes else {}
        # New rules bring their own word on other defects.
        recipe = info.recipe.replace(
            **given | ({"other_defects": changes.other_defects} if changes and "rules" in given else {})
        )
        if reasons := _needs_pixels(info.recipe, recipe):
            raise SettingError(f"{folder}: this recipe needs a new scan, since it {' and '.join(reasons)}")
        recipe.require_kinds_taught()
        return cls(folder, info, recipe, bool(changes and changes.teaching))

    @property
    def regraded(self) -> bool:
        return self.renamed or self.recipe != self.info.recipe

    def progress(self) -> str:
        """How far an unfinished scan has got."""
        if self.info.inputs is None:
            return "this run is watching for files, or was stopped. Its totals are for the images so far."
        with (self.folder / "results.jsonl").open("rb") as file:
            done = sum(line.endswith(b"\n") for line in file)
        return f"this run was stopped or is still going. Only {done:,} of {self.info.inputs:,} images have a record."

    def records(self) -> Iterator[Record]:
        for place, record in enumerate(read_lines(self.folder / "results.jsonl", Record), 1):
            if self.regraded and record.status == OK:
                defects = tuple(filter(None, map(self._kept, self._with_names(place, record))))
                verdict, reason = grade(defects, self.recipe)
                changes: dict[str, object] = {"defects": defects, "verdict": verdict, "reason": reason}
                if verdict == "pass" and record.doubt:
                    changes |= {"verdict": "not_inspected", "reason": record.doubt, "status": record.doubt}
                if defects:
                    changes["score"] = worst_score(defects, self.recipe, threshold(self.recipe))
                record = record.model_copy(update=changes | {"threshold": self.recipe.threshold or record.threshold})
            yield record

    def coil_defects(self) -> Iterator[CoilDefect]:
        for stored in read_lines(self.folder / "defects.jsonl", CoilDefect):
            if not self.regraded:
                yield stored
            elif defect := self._kept(self._names.joined(stored) if self.renamed else stored.defect):
                yield stored.model_copy(update={"defect": defect})

    def coil(self) -> CoilSummary:
        summary = stored_summary(self.folder)
        if not summary or is_open(summary):
            summary = so_far(self.folder, summary)
        return graded(summary, self.coil_defects(), self.recipe) if self.regraded else summary

    def store_regraded(self) -> list[str]:
        """Write the new grades beside the original ones, and list the verdicts that differ."""
        original, target = StoredRun.open(self.folder), self.folder / "regraded"
        target.mkdir(exist_ok=True)
        write_whole(target / "recipe.toml", self.recipe.to_toml())
        if self.info.kind == "coil":
            old, new = original.coil(), self.coil()
            write_whole(target / "coil.json", new.line())
            return [f"{old.coil_id}: {old.verdict} -> {new.verdict} ({new.reason})"] * (old.verdict != new.verdict)
        changes = []
        with (target / "results.jsonl").open("wb") as file:
            for before, after in zip(original.records(), self.records(), strict=True):
                file.write(after.line())
                if before.verdict != after.verdict:
                    changes.append(f"{after.name}: {before.verdict} -> {after.verdict} ({after.reason})")
        return changes

    @cached_property
    def _names(self) -> Renaming:
        return Renaming(self.folder, self.recipe)

    def _with_names(self, place: int, record: Record) -> Iterable[Defect]:
        return self._names.within(place, record) if self.renamed else record.defects

    def _kept(self, d: Defect) -> Defect | None:
        if d.score <= (self.recipe.threshold or 0) or not wanted(d.area, d.contrast, self.recipe):
            return None
        if self.recipe.pixel_size == self.info.recipe.pixel_size:
            return d
        outline, centroid, edges = np.array(d.outline), np.array(d.centroid), np.array(d.edges)
        measured = make_defect(outline, d.area, centroid, d.contrast, d.score, edges, self.recipe.pixel_size)
        return replace(d, angle=measured.angle, physical=measured.physical)


def _needs_pixels(old: Recipe, new: Recipe) -> list[str]:
    """Stored defects can be sifted, but ones that were never reported cannot be brought back."""
    absolute = detectors.for_recipe(old).absolute
    fixed = [
        "method",
        "roi",
        "dlmd",
        "normal",
        "model",
        "thorough",
        "frame_overlap",
        "edge_allowance",
        "column_pattern",
    ]
    fixed += ["threshold"] * (not absolute) + ["polarity"] * (old.polarity != "both")
    reasons = [f"changes {name}" for name in fixed if getattr(old, name) != getattr(new, name)]
    reasons += ["lowers threshold"] * (absolute and threshold(new) < threshold(old))
    return reasons + ["lowers min_area"] * (new.min_area < old.min_area)
