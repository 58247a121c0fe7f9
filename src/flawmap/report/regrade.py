"""Grade stored results by another recipe, without the images."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from flawmap import detectors
from flawmap._files import write_whole
from flawmap.detectors.detection import threshold
from flawmap.errors import SettingError
from flawmap.inspection.grading import grade, worst_score
from flawmap.inspection.measuring import Shape, make_defects, wanted, worst_first
from flawmap.naming.namer import Name, shared_name
from flawmap.records.candidates import Candidate, Candidates
from flawmap.records.defect import Defect
from flawmap.records.recipe import Recipe
from flawmap.records.result import OK
from flawmap.report.renaming import Renaming
from flawmap.report.rendering import in_shards
from flawmap.sources.files import RUN_FILE
from flawmap.store.records import CoilDefect, CoilSummary, Record, read_lines
from flawmap.store.run_folder import RunInfo
from flawmap.store.summary import graded, is_open, so_far, stored_summary

_AT_ONCE = 500  # Defects of a coil that are measured together.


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
        return cls.by(folder, info, recipe, renamed=bool(changes and changes.teaching))

    @classmethod
    def by(cls, folder: Path, info: RunInfo, recipe: Recipe, *, renamed: bool) -> "StoredRun":
        """As a whole other recipe grades it."""
        if reasons := _needs_pixels(info.recipe, recipe) or _too_low(folder, info, recipe):
            raise SettingError(f"{folder}: this recipe needs a new scan, since it {' and '.join(reasons)}")
        recipe.require_kinds_taught()
        return cls(folder, info, recipe, renamed)

    @cached_property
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
        return (self.graded(*numbered) for numbered in self.stored_records())

    def stored_records(self) -> Iterator[tuple[int, Record]]:
        """Each with its place, from 1."""
        return enumerate(read_lines(self.folder / "results.jsonl", Record), 1)

    def graded(self, place: int, record: Record) -> Record:
        if not (self.regraded and is_gradable(record)):
            return record
        bar = (record.threshold or 0) if self.recipe.threshold is None else self.recipe.threshold
        defects = tuple(one.defect for one in self.candidates(place, record) if one.low <= bar < one.high)
        defects = worst_first(defects) if record.candidates else defects
        (verdict, reason), status = grade(defects, self.recipe), OK
        score: float | None = worst_score(defects, self.recipe, min(bar, record.score or bar))
        if verdict == "pass" and record.doubt:
            verdict, reason, status, score = "not_inspected", record.doubt, record.doubt, None
        changes = {"defects": defects, "verdict": verdict, "reason": reason, "status": status, "score": score}
        return record.model_copy(update=changes | {"threshold": bar, "candidates": None})

    def candidates(self, place: int, record: Record) -> list[Candidate]:
        """A record's regions at every threshold. One that is not its own defect is named after those it overlaps."""
        own = self._names.within(place, record) if self.renamed else record.defects
        stored = record.candidates or Candidates.only(own, record.threshold or 0)
        by_id, found = {defect.id: defect for defect in own}, []
        for one in stored.with_own(own):
            one = one.unpacked() if self.regraded else one
            if one.overlaps and self.recipe.teaching:
                parts = sorted((by_id[number] for number in one.overlaps), key=lambda part: -part.area)
                names = (None if part.confidence is None else Name(part.kind, part.confidence) for part in parts)
                if name := shared_name(names, self.recipe):
                    one = replace(one, defect=replace(one.defect, **name._asdict()))
            found.append(one)
        if not self.regraded:
            return found
        kept = self._kept([one.defect for one in found])
        return [replace(found[at], defect=defect) for at, defect in kept.items()]

    def coil_defects(self) -> Iterator[CoilDefect]:
        every = read_lines(self.folder / "defects.jsonl", CoilDefect)
        if not self.regraded:
            yield from every
            return
        over = (stored for stored in every if stored.defect.score > (self.recipe.threshold or 0))
        for _, some in in_shards(over, _AT_ONCE):
            kept = self._kept([self._names.joined(stored) if self.renamed else stored.defect for stored in some])
            yield from (some[at].model_copy(update={"defect": defect}) for at, defect in kept.items())

    @cached_property
    def recorded_coil(self) -> CoilSummary:
        summary = stored_summary(self.folder)
        return summary if summary and not is_open(summary) else so_far(self.folder, summary)

    @cached_property
    def coil(self) -> CoilSummary:
        return graded(self.recorded_coil, self.coil_defects(), self.recipe) if self.regraded else self.recorded_coil

    def store_regraded(self) -> list[str]:
        """Write the new grades beside the original ones, and list the verdicts that differ."""
        (target := self.folder / "regraded").mkdir(exist_ok=True)
        write_whole(target / "recipe.toml", self.recipe.to_toml())
        if self.info.kind == "coil":
            old, new = self.recorded_coil, self.coil
            write_whole(target / "coil.json", new.line())
            return [f"{old.coil_id}: {old.verdict} -> {new.verdict} ({new.reason})"] * (old.verdict != new.verdict)
        changes = []
        with (target / "results.jsonl").open("wb") as file:
            for place, before in self.stored_records():
                file.write((after := self.graded(place, before)).line())
                if before.verdict != after.verdict:
                    changes.append(f"{after.name}: {before.verdict} -> {after.verdict} ({after.reason})")
        return changes

    @cached_property
    def _names(self) -> Renaming:
        return Renaming(self.folder, self.recipe)

    def _kept(self, defects: list[Defect]) -> dict[int, Defect]:
        """By their places, those that the recipe wants, measured by its pixel size."""
        kept = {at: d for at, d in enumerate(defects) if wanted(d.area, d.contrast, self.recipe)}
        if self.recipe.pixel_size == self.info.recipe.pixel_size:
            return kept
        measured = make_defects(list(map(Shape.of, kept.values())), self.recipe.pixel_size)
        pairs = zip(kept.items(), measured, strict=True)
        return {at: replace(d, angle=new.angle, physical=new.physical) for (at, d), new in pairs}


def _needs_pixels(old: Recipe, new: Recipe) -> list[str]:
    """Stored regions can be sifted, but ones that were never outlined cannot be brought back."""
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
    return reasons + ["lowers min_area"] * (new.min_area < old.min_area)


def is_gradable(record: Record) -> bool:
    """An image that was only too doubtful to pass can still be held."""
    return record.status == OK or record.candidates is not None


def lowest_threshold(record: Record) -> float:
    return record.candidates.lowest if record.candidates else record.threshold or 0


def _too_low(folder: Path, info: RunInfo, new: Recipe) -> list[str]:
    if threshold(new) >= (own := threshold(info.recipe)):
        return []
    if info.kind != "scan":
        return [f"lowers threshold, and a coil keeps nothing that scores under its own, {own:g}"]
    records = filter(is_gradable, read_lines(folder / "results.jsonl", Record))
    lowest = max(map(lowest_threshold, records), default=0)
    return [f"lowers threshold, and nothing that scores under {lowest:g} was stored"] * (threshold(new) < lowest)
