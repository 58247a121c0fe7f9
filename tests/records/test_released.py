"""Files that earlier releases stored."""

import json
import re
import shutil
import tomllib
from pathlib import Path

import pytest

import flawmap
from flawmap import Recipe
from flawmap.store.records import CoilDefect, CoilSummary, Record, read_lines
from flawmap.store.run_folder import RunInfo
from flawmap.synthetic import Surface
from tests.conftest import files_in, records

FIRST = Path(__file__).parent.parent / "released/1"


def test_a_recipe_of_format_1_loads_whole_and_stops_the_same_images(tmp_path):
    recipe = Recipe.load(FIRST / "product.toml")
    recipe.save(tmp_path / "again.toml")
    stored, again = (tomllib.loads(path.read_text()) for path in (FIRST / "product.toml", tmp_path / "again.toml"))
    assert again.pop("calibration").items() >= stored.pop("calibration").items()
    assert again == stored | {"format_version": 2, "other_defects": "pass", "edge_allowance": 0}
    inspected = [record for record in records(FIRST / "scan") if record["status"] == "ok"]
    verdicts = [flawmap.segment(FIRST / record["source"], recipe=recipe).verdict for record in inspected]
    assert [verdict == "pass" for verdict in verdicts] == [record["verdict"] == "pass" for record in inspected]


@pytest.mark.parametrize("run", ["scan", "coil"])
def test_results_of_format_1_are_graded_again(cli, tmp_path, run):
    folder = shutil.copytree(FIRST / run, tmp_path / run)
    assert cli("report", folder, "--recipe", FIRST / "rules.toml")[0] == 0
    assert Recipe.load(folder / "regraded/recipe.toml").normal == Recipe.load(FIRST / "product.toml").normal


def is_within(stored, loaded):
    if isinstance(stored, dict):
        return all(is_within(value, loaded[key]) for key, value in stored.items())
    if isinstance(stored, list):
        return len(stored) == len(loaded) and all(map(is_within, stored, loaded))
    return stored == loaded


@pytest.mark.parametrize(
    ("name", "kind"),
    [
        ("scan/results.jsonl", Record),
        ("coil/results.jsonl", Record),
        ("coil/defects.jsonl", CoilDefect),
        ("coil/coil.json", CoilSummary),
        ("scan/flawmap-run.json", RunInfo),
        ("coil/flawmap-run.json", RunInfo),
    ],
)
def test_every_stored_field_of_format_1_is_loaded(name, kind):
    stored, loaded = records(FIRST, name), [json.loads(one.line()) for one in read_lines(FIRST / name, kind)]
    if kind is RunInfo:
        assert stored[0]["recipe"].pop("format_version") == 1
    assert stored
    assert is_within(stored, loaded)


def test_results_of_format_1_are_drawn_exported_and_replaced(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(folder := shutil.copytree(FIRST, tmp_path / "copy"))
    for run in ("scan", "coil"):
        (folder / run / "report.html").unlink()
        assert cli("report", run, "--coco", f"{run}.json")[0] == 0
        assert "nfinished" not in re.sub(r"(?s)<(script|style).*?</\1>", "", (folder / run / "report.html").read_text())
        defects = sum(len(record["defects"]) for record in records(FIRST / run))
        assert len(json.loads((folder / f"{run}.json").read_text())["annotations"]) == defects > 0
    for run, inputs in (("scan", "images/clean.png"), ("coil", "C-7/f0.png")):
        cli(run, inputs, "--out", run, "--overwrite")
        cli(run, inputs, "--out", f"new-{run}")
        assert files_in(folder / run) == files_in(folder / f"new-{run}")


def test_high_allowances_forgive_specks_but_no_plain_defect():
    recipe = Recipe.load(FIRST / "product.toml")
    by_texture = recipe.replace(normal=recipe.normal.model_copy(update={"mark_allowance": ((9.0,) * 5,) * 5}))
    blind = recipe.replace(normal=by_texture.normal.model_copy(update={"novelty_allowance": ((99.0,) * 5,) * 5}))
    draws = [
        (lambda s: s.pit((80, 60), 4, -50), "pass"),
        (lambda s: s.pit((80, 60), 6, -60), "hold"),
        (lambda s: s.scratch((80, 60), 40, 30, -40), "hold"),
        (lambda s: s.patch((80, 60), 20, -40), "hold"),
    ]
    for draw, verdict in draws:
        pixels = draw(Surface(128, 160, seed=41)).pixels()
        assert flawmap.segment(pixels, recipe=blind).verdict == verdict
        assert flawmap.segment(pixels, recipe=by_texture).verdict == "hold"
