"""A stored scan at another threshold must be what a new scan at that threshold gives."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import flawmap
from flawmap import Recipe
from flawmap.detectors.detection import Detection, threshold
from flawmap.imaging.run_lengths import RunLengths
from flawmap.inspection import candidates
from flawmap.inspection.grading import verdicts_by_threshold
from flawmap.inspection.judging import summarise
from flawmap.records.candidates import Candidate, Candidates
from flawmap.store.records import Record, read_lines
from flawmap.synthetic import Surface
from tests.conftest import records, save
from tests.teaching.coils import coil, true_kind

PIXELS = Surface(64, 80).pixels()
SCORES = (0.25, 0.625, 0.75, 1, 1.25, 2, 3)
RULES = [{"verdict": "reject", "count": 3, "per_rows": 20}, {"verdict": "pass", "max_area": 60}]
boxes = st.tuples(*[st.integers(0, 50)] * 2, *[st.integers(1, 25)] * 2, st.sampled_from(SCORES))


def scoring(marks):
    """A detector that finds these boxes."""
    scores = np.zeros(PIXELS.shape, np.float32)
    for x, y, width, height, score in marks:
        scores[y : y + height, x : x + width] = score
    surface = np.random.default_rng(0).uniform(0.5, 1, (8, 10)).astype(np.float32)
    return lambda _, recipe: Detection(
        RunLengths.of(scores), scores.copy(), threshold(recipe), float(scores.max()), surface
    )


def shapes(defects):
    return sorted((d.box, d.area, d.score, d.contrast, d.outline) for d in defects)


@given(st.lists(boxes, max_size=12), st.sampled_from([0.3, 0.75, 1, 2.5]))
def test_candidates_are_the_defects_at_every_threshold(marks, own):
    recipe = Recipe(threshold=own, rules=RULES)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("flawmap.detectors.marks.detector.detect", scoring(marks))
        result, *_, stored = summarise(PIXELS, recipe)
        every = list(stored.with_own(result.defects))
        steps = verdicts_by_threshold(every, stored.lowest, recipe)
        for tried in (stored.lowest, *SCORES[1:], 1.1):
            fresh = flawmap.segment(PIXELS, recipe=recipe, threshold=tried)
            assert shapes(one.unpacked().defect for one in every if one.low <= tried < one.high) == shapes(
                fresh.defects
            )
            assert [verdict for low, verdict in steps if low <= tried][-1] == fresh.verdict


def test_a_region_of_countless_scores_is_bounded_and_right_at_its_own_threshold(monkeypatch):
    ramp = [(x, 10, 1, 40, 0.6 + x / 60) for x in range(75)]
    monkeypatch.setattr("flawmap.detectors.marks.detector.detect", scoring(ramp))
    monkeypatch.setattr(candidates, "_MOST_WORK", 2)
    result, *_, stored = summarise(PIXELS, Recipe())
    every = sorted(stored.with_own(result.defects), key=lambda one: one.low)
    assert len(every) < 10
    assert [one.high for one in every[:-1]] == [one.low for one in every[1:]]
    assert [one.defect for one in every if one.low <= 1 < one.high] == list(result.defects)


def same_as_a_new_scan(cli, paths, folder, recipe):
    (folder / "r.toml").write_text(recipe)
    cli("scan", *paths, "--out", folder / "out", "-r", folder / "r.toml", "-j", 1)
    verdicts = set()
    for tried in (0.5, 0.8, 2):
        assert cli("report", folder / "out", "--threshold", tried, "--coco", folder / f"{tried}.json")[0] == 0
        for path, record in zip(paths, read_lines(folder / "out/regraded/results.jsonl", Record), strict=True):
            fresh = flawmap.segment(path, recipe=folder / "r.toml", threshold=tried)
            assert (record.verdict, record.reason, record.status) == (fresh.verdict, fresh.reason, fresh.status)
            assert shapes(record.defects) == shapes(fresh.defects)
            verdicts.add((path, record.verdict))
    assert len(verdicts) > len(paths)


def test_faint_doubtful_and_notched_images(cli, tmp_path):
    glare = Surface(seed=1).pit((99, 99), 5, -11).pixels()
    glare[:, :90] = 255
    (notched := Surface(vignette=0)).values[:, :40] /= 25
    notched.values[100:120, 40:60] /= 25
    images = [Surface().pit((50, 50), 5, -11).pixels(), glare, notched.pixels(), np.zeros((50, 50), np.uint8)]
    same_as_a_new_scan(
        cli, [save(tmp_path / f"{k}.png", one) for k, one in enumerate(images)], tmp_path, "threshold = 9"
    )


def test_damaged_corners_are_refused_by_name(cli, tmp_path):
    image = save(tmp_path / "a.png", Surface().pit((50, 50), 5, -11).pixels())
    cli("scan", image, "--out", tmp_path / "out", "--threshold", 9)
    stored = tmp_path / "out/results.jsonl"
    stored.write_text(stored.read_text().replace('"corners":"', '"corners":"AAAA'))
    status, _, problem = cli("report", tmp_path / "out")
    assert status == 2
    assert "results.jsonl, line 1" in problem
    assert "corners" in problem


def test_real_steel_with_rules(cli, data, tmp_path):
    rules = "other_defects = 'pass'\n[[rules]]\nverdict = 'reject'\nmin_area = 3000\n"
    rules += "[[rules]]\nverdict = 'hold'\ncount = 25\nper_rows = 100\n"
    same_as_a_new_scan(cli, sorted((data / "severstal/images").iterdir())[::6], tmp_path, rules)


def test_a_region_that_takes_in_a_real_defect_is_not_harmless(cli, network, tmp_path):
    pixels, truth = coil(1, 15)
    found = flawmap.segment(pixels).defects
    examples = {kind: [d for d in found if true_kind(d.centroid, truth) == kind] for kind in ("pit", "water")}
    flawmap.teach(examples, harmless=["water"]).save(tmp_path / "r.toml")
    cli("scan", save(tmp_path / "a.png", pixels[:450]), "--out", tmp_path / "out", "-r", tmp_path / "r.toml")
    (record,) = read_lines(tmp_path / "out/results.jsonl", Record)
    water, pit = (next(d for d in record.defects if d.kind == kind) for kind in ("water", "pit"))
    nameless = replace(water, kind=None, confidence=None)
    joined = [Candidate(0.5, 0.6, nameless, (water.id, pit.id)), Candidate(0.6, 0.7, nameless, (water.id,))]
    stored = Candidates(0.5, tuple((0.7, d.score) for d in record.defects), tuple(joined))
    (tmp_path / "out/results.jsonl").write_bytes(record.model_copy(update={"candidates": stored}).line())
    for tried, verdict in ((0.55, "hold"), (0.65, "pass")):
        cli("report", tmp_path / "out", "--threshold", tried)
        assert records(tmp_path / "out/regraded")[0]["verdict"] == verdict


def test_a_coil_refuses_a_lower_threshold(cli, tmp_path):
    cli("coil", save(tmp_path / "C/1.png", Surface().pixels()), "--out", tmp_path / "out")
    status, _, errors = cli("report", tmp_path / "out", "--threshold", 0.8)
    assert (status, "a coil keeps nothing" in errors) == (2, True)
