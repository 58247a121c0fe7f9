import numpy as np
import pytest

import flawmap
from flawmap.naming import likeness
from flawmap.strip import budget
from flawmap.synthetic import Surface
from tests.cli.test_coil import cut, summary
from tests.conftest import records
from tests.strip.test_scanner import stream
from tests.teaching.coils import coil, true_kind


def test_another_coil_is_named_whatever_the_block_height(taught):
    pixels, truth = coil(2)
    found, line = stream(pixels, recipe=taught)
    assert np.mean([defect.kind == true_kind(defect.centroid, truth) for defect in found]) >= 0.9
    assert not any(defect.kind == "water" and true_kind(defect.centroid, truth) != "water" for defect in found)
    assert (line.verdict, "harmless marks" in line.reason) == ("hold", True)
    assert stream(pixels, 77, taught)[0] == found


def test_drops_at_a_steady_pitch_and_across_a_seam_pass(taught):
    surface = Surface(2400, 256)
    for turn in range(8):
        surface.drop((100, 256 * (turn + 1)), 10, -50)
    assert stream(surface.pixels())[1].repeats
    found, line = stream(surface.pixels(), recipe=taught)
    assert ([defect.kind for defect in found], line.verdict) == (["water"] * 8, "pass")


def test_a_defect_across_a_seam_goes_through_the_network_once(taught, monkeypatch):
    looks, describe = [], likeness.describe
    monkeypatch.setattr(likeness, "describe", lambda *arguments: looks.append(1) or describe(*arguments))
    (drop,) = stream(Surface(2000, 256, seed=8).drop((100, 1024), 10, -50).pixels(), recipe=taught)[0]
    assert (drop.kind, len(looks)) == ("water", 1)


def test_a_scratch_that_ends_in_a_drop_beyond_a_seam_is_not_water(taught):
    surface = Surface(2400, 256).drop((100, 1034), 11, -50).scratch((100, 900), 250, 90, -35, 1)
    assert stream(surface.pixels(), recipe=taught)[1].verdict == "hold"


@pytest.fixture
def wet(monkeypatch):
    """Six drops in each of three bands, and a budget that holds four names."""
    monkeypatch.setattr(budget, "MOST_AT_ONCE", 4)
    surface = Surface(3072, 256)
    for number in range(18):
        surface.drop((128, 1024 * (number // 6) + 150 * (number % 6) + 120), 10, -43 - 3 * (number % 6))
    return surface.pixels()


def test_the_budget_goes_to_the_worst_and_the_rest_hold(taught, examples, wet):
    found, line = stream(wet, recipe=taught)
    worst = sorted(found[:6], key=lambda defect: -defect.score)[:4]
    assert {defect.id for defect in found if defect.confidence is not None} == {defect.id for defect in worst}
    assert (line.verdict, "14 not named" in line.reason) == ("hold", True)
    assert stream(wet, recipe=taught.replace(thorough=True))[1].verdict == "pass"
    slow = flawmap.teach(examples, recipe=taught, line_speed=5)
    assert 4 < sum(defect.confidence is not None for defect in stream(wet, recipe=slow)[0]) < 18


def test_what_the_budget_left_is_named_from_the_stored_run(cli, taught, wet, tmp_path):
    taught.save(recipe := tmp_path / "r.toml")
    cli("coil", cut(wet, tmp_path / "C"), "--out", tmp_path / "out", "-r", recipe)
    assert "C: hold -> pass" in cli("report", tmp_path / "out", "-r", recipe)[1]


def test_a_resumed_coil_keeps_its_names_and_its_budget(cli, taught, wet, tmp_path):
    taught.save(recipe := tmp_path / "r.toml")
    frames = cut(wet, tmp_path / "C", 512)
    cli("coil", frames, "--out", whole := tmp_path / "whole", "-r", recipe)
    last = (frames / "frame6.png").rename(tmp_path / "later.png")
    cli("coil", frames, "--out", out := tmp_path / "out", "-r", recipe)
    last.rename(frames / "frame6.png")
    cli("coil", frames, "--out", out, "-r", recipe, "--resume")
    assert [row["defect"]["kind"] for row in records(out, "defects.jsonl")] == [
        row["defect"]["kind"] for row in records(whole, "defects.jsonl")
    ]
    assert all((out / row["pixels"]).exists() for row in records(out, "defects.jsonl"))
    assert "14 not named" in summary(out)["reason"]
