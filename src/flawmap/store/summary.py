"""`coil.json`, from a strip's tally or from what a coil has stored."""

from collections.abc import Iterable
from pathlib import Path

from flawmap.inspection.grading import WORST_FIRST
from flawmap.records.findings import Repeat, Stretch
from flawmap.records.recipe import Recipe
from flawmap.store.records import CoilDefect, CoilSummary, Record, read_lines, read_one
from flawmap.store.run_folder import RunInfo
from flawmap.strip.assembly import Assembly
from flawmap.strip.bands import columns_left_out
from flawmap.strip.tally import STOPPED, Tally


def summarise(facts: CoilSummary, tally: Tally, repeats: list[Repeat] | None = None) -> CoilSummary:
    """The summary with its verdict, lengths, counts and repeating marks filled in."""
    verdict, reason, repeats = tally.judge(None if facts.complete else facts.unfinished or STOPPED, repeats=repeats)
    scale, lost = tally.recipe.pixel_size, sum(stop - start for start, stop, _ in tally.gaps)
    lengths = {"length_m": tally.rows, "not_inspected_m": lost}
    return facts.model_copy(
        update={name: scale and round(rows * scale.along / 1000, 3) for name, rows in lengths.items()}
        | {"verdict": verdict, "reason": reason, "defects": tally.grader.count, "score": tally.grader.worst}
        | {"rows": tally.rows, "repeats": tuple(repeats), "edges": tuple(tally.edges)}
        | {"not_inspected": tuple(Stretch(start=start, stop=stop, why=why) for start, stop, why in tally.gaps)}
    )


def assembled(facts: CoilSummary, assembly: Assembly, repeats: list[Repeat] | None = None) -> CoilSummary:
    sizes = {"width": assembly.width, "outside_roi": columns_left_out(assembly.tally.recipe, assembly.width)}
    return summarise(facts.model_copy(update=sizes), assembly.tally, repeats)


def stored_summary(folder: Path) -> CoilSummary | None:
    return read_one(folder / "coil.json", CoilSummary) if (folder / "coil.json").exists() else None


def is_open(summary: CoilSummary | None) -> bool:
    """Whether the coil never came to an end, good or bad."""
    return summary is None or not (summary.complete or summary.unfinished)


def graded(facts: CoilSummary, defects: Iterable[CoilDefect], recipe: Recipe) -> CoilSummary:
    return summarise(facts, _tally(facts, defects, recipe))


def _tally(facts: CoilSummary, defects: Iterable[CoilDefect], recipe: Recipe) -> Tally:
    tally = Tally(recipe, facts.rows, [(gap.start, gap.stop, gap.why) for gap in facts.not_inspected], facts.edges)
    for stored in defects:
        tally.add_defect(stored.numbered)
    return tally


def so_far(folder: Path, facts: CoilSummary | None = None) -> CoilSummary:
    """The summary of an open coil, from its records. It cannot pass."""
    info = RunInfo.of(folder)
    facts = facts or CoilSummary(coil_id=info.coil_id or folder.resolve().name, side=info.side)
    tally = _tally(facts, read_lines(folder / "defects.jsonl", CoilDefect), info.recipe)
    frames, width, reached = 0, facts.width, 0
    # A defect that has not ended yet is only in the records of its frames.
    worst: Record | None = None
    for frames, record in enumerate(read_lines(folder / "results.jsonl", Record), 1):  # noqa: B007
        start, stop = record.rows or (reached, reached)
        if start > reached:
            tally.add_gap(reached, start, "missing")
        if record.verdict == "not_inspected" and not record.inspected_share:
            tally.add_gap(start, stop, record.reason)
        width, reached = width or record.width or 0, stop
        worst = min(worst or record, record, key=lambda one: WORST_FIRST.index(one.verdict))
    tally.rows = max(tally.rows, reached)
    summary = summarise(facts.model_copy(update={"frames": frames, "width": width}), tally)
    if worst and WORST_FIRST.index(worst.verdict) < WORST_FIRST.index(summary.verdict):
        return summary.model_copy(update={"verdict": worst.verdict, "reason": f"{worst.reason}; {STOPPED}"})
    return summary
