"""Files that earlier releases stored."""

import shutil
import tomllib
from pathlib import Path

import pytest

import flawmap
from flawmap import Recipe
from flawmap.synthetic import Surface
from tests.conftest import records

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
