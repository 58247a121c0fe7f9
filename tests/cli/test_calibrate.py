import pickle
import shlex
import shutil

import numpy as np
import pytest
from PIL import Image

import flawmap
from flawmap import Recipe
from flawmap.calibration.sources import defective_items
from flawmap.cli import run
from tests.calibration.products import builtin, good, specked
from tests.conftest import records, save

ROI = (8, 0, 120, 96)


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    """A folder with good and defective images, and the recipe that the command line made of them."""
    folder = tmp_path_factory.mktemp("made")
    for seed in range(20):
        save(folder / f"good/<b>{seed}.png", good(seed).pixels())
    for seed in range(3):
        flawed = good(50 + seed).patch((50, 50), 9, -30)
        save(folder / f"bad/{seed}.png", flawed.pixels())
        if seed:
            save(folder / f"bad/{seed}_mask.png", flawed.truth)
    options = ["--features", "builtin", "-j", "2", "--roi", "8,0,120,96", "--defects", str(folder / "bad")]
    assert run(["calibrate", str(folder / "good"), "--out", str(folder / "recipe/product.toml"), *options]) == 0
    return folder


def test_python_a_moved_recipe_and_the_command_line_agree(made, cli, tmp_path):
    recipe = builtin(made / "good", roi=ROI, defects=made / "bad")
    path, flawed = shutil.copytree(made / "recipe", tmp_path / "moved") / "product.toml", made / "bad/0.png"
    assert Recipe.load(path) == recipe
    assert recipe.calibration.whole.real_caught == 1
    cli("scan", flawed, made / "bad/1.png", "--recipe", path, "--out", tmp_path / "out", "-j", 2)
    mask = np.array(Image.open(tmp_path / "out" / records(tmp_path / "out")[0]["mask"])) > 0
    assert mask.any()
    assert np.array_equal(mask, flawmap.segment(flawed, recipe=pickle.loads(pickle.dumps(recipe))).mask)
    cli("scan", flawed, "--recipe", path, "--threshold", 99, "--out", tmp_path / "lax")
    assert records(tmp_path / "lax")[0]["verdict"] == "pass"
    assert cli("coil", made / "good", "--recipe", path, "--thorough", "--out", tmp_path / "coil")[0] == 0

    # Stored results need no model.
    shutil.rmtree(path.parent)
    (tmp_path / "lax.toml").write_text("threshold = 99")
    assert "hold -> pass" in cli("report", tmp_path / "out", "--recipe", tmp_path / "lax.toml")[1]


def test_a_coil_finds_the_model_beside_its_recipe(made, cli, tmp_path):
    cli("coil", made / "bad/0.png", "--recipe", made / "recipe/product.toml", "--out", tmp_path / "out")
    assert records(tmp_path / "out")[0]["verdict"] == "hold"


def test_the_page_has_the_proof_and_names_stay_text(made):
    page, summary = (made / "recipe/product.html").read_text(), Recipe.load(made / "recipe/product.toml").calibration
    assert page.count("data:image/jpeg") == len(summary.suspects) > 0
    assert "&lt;b&gt;" in page
    assert "good/<b>" not in page
    assert f"<b>{100 * summary.whole.trials[0].faintest:.2g}%</b>" in page


def test_it_prints_the_proof_and_replaces_only_its_own_files(made, cli, tmp_path):
    call = "calibrate", made / "good", "--features", "builtin", "-j", 1, "--out", tmp_path / "r.toml"
    (tmp_path / "r.html").write_text("mine")
    assert (cli(*call, "--overwrite")[0], (tmp_path / "r.html").read_text()) == (2, "mine")
    (tmp_path / "r.html").unlink()
    assert cli(*call[:-1], made / "bad/0.png")[0] == 2
    status, printed, _ = cli(*call)
    assert (status, printed.count("Faintest")) == (0, 3)


@pytest.mark.parametrize(
    ("damage", "why"), [(lambda p: p.unlink(), "copy this model file"), (lambda p: p.write_bytes(b"x"), "damaged")]
)
def test_a_missing_or_damaged_model_stops_the_run(made, cli, tmp_path, damage, why):
    folder = shutil.copytree(made / "recipe", tmp_path / "recipe")
    damage(model := next(folder.glob("*.safetensors")))
    for command in ("scan", "coil"):
        status, _, errors = cli(command, made / "good", "--recipe", folder / "product.toml", "--out", tmp_path / "out")
        assert (status, model.name in errors, why in errors) == (2, True, True)
    assert not (tmp_path / "out").exists()


def test_masks_are_paired_in_each_layout(tmp_path):
    for name in ("a/images/x.PNG", "a/masks/x.png", "b/x.jpg", "b/masks/x_mask.png", "b/gas_mask.png"):
        save(tmp_path / name, good(0).pixels())
    pairs = [
        (item.source.path.name, item.mask and item.mask.name)
        for item in defective_items([tmp_path / "a", tmp_path / "b"])
    ]
    assert pairs == [("x.PNG", "x.png"), ("gas_mask.png", None), ("x.jpg", "x_mask.png")]


def test_a_scan_that_holds_most_images_gives_the_next_command(made, cli, tmp_path):
    for seed in range(6):
        save(tmp_path / f"it's good/{seed}.png", specked(seed).pixels())
    printed = cli("scan", tmp_path / "it's good", "--out", tmp_path / "out", "-j", 1)[1]
    (command,) = (shlex.split(line) for line in printed.splitlines() if "flawmap calibrate" in line)
    assert command[:3] == ["flawmap", "calibrate", str(tmp_path / "it's good")]
    assert "flawmap calibrate" not in cli("scan", made / "good", "--out", tmp_path / "fine", "-j", 1)[1]
