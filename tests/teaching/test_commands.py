"""From a stored run, through sorted crops, to new verdicts."""

import csv
import json
import shutil

import numpy as np
import pytest
import tifffile

import flawmap
from flawmap import Recipe, pretrained
from flawmap.decoding.images import read_image
from flawmap.store import crops as stored_crops
from tests.cli.test_coil import cut, summary
from tests.conftest import files_in, records, save
from tests.records.test_released import FIRST
from tests.teaching.coils import coil, true_kind
from tests.teaching.test_teach import counts, with_one

pytestmark = pytest.mark.usefixtures("network")
NAMES = {"scratch": "划痕", "pit": "=1+1 & pit's", "water": "ماء"}


def table(path):
    with path.open(encoding="utf-8-sig") as file:
        return list(csv.DictReader(file))


def place(row):
    return (int(row["x0"]) + int(row["x1"])) / 2, (int(row["y0"]) + int(row["y1"])) / 2


@pytest.fixture
def first(cli, tmp_path):
    """A stored coil whose frames are gone, and its truth."""
    pixels, truth = coil(1)
    cli("coil", cut(pixels, tmp_path / "A"), "--out", tmp_path / "a")
    shutil.rmtree(tmp_path / "A")
    return tmp_path / "a", truth


def test_renaming_groups_teaches_another_coil(cli, first, tmp_path):
    (run, truth), crops, recipe = first, tmp_path / "crops", tmp_path / "recipes/r.toml"
    assert "30 crops" in cli("report", run, "--crops", crops)[1]
    kinds = {}
    for row in table(crops / "crops.csv"):
        kinds.setdefault(row["file"].partition("/")[0], set()).add(true_kind(place(row), truth))
    for group, (kind,) in kinds.items():
        shutil.move(crops / group, crops / NAMES[kind] / group)
    status, said, _ = cli("teach", crops, "--out", recipe, "--harmless", NAMES["water"])
    assert (status, counts(Recipe.load(recipe))) == (0, dict.fromkeys(NAMES.values(), 10))
    assert f"100%      0%       0%  {NAMES['pit']}" in said
    assert "=1+1 &amp; pit&#39;s" in (tmp_path / "recipes/r.kinds.html").read_text("utf-8")

    pixels, truth = coil(3, 12)
    cli("coil", cut(pixels, tmp_path / "B"), "--out", out := tmp_path / "b", "-r", recipe)
    rows = table(out / "defects.csv")
    assert [row["kind"].lstrip("'") for row in rows] == [NAMES[true_kind(place(row), truth)] for row in rows]
    assert not any(row["kind"].startswith("=") for row in rows)
    assert {d["kind"] for record in records(out) for d in record["defects"]} == set(NAMES.values())
    cli("report", out, "--coco", tmp_path / "live.json")
    cli("report", out, "--coco", tmp_path / "again.json", "-r", recipe)
    live, again = (json.loads((tmp_path / f"{name}.json").read_text()) for name in ("live", "again"))
    assert {category["name"] for category in live["categories"]} > set(NAMES.values())
    assert live == again

    wet = coil(4, 5, ["water"])[0]
    cli("coil", cut(wet, tmp_path / "W"), "--out", tmp_path / "w", "-r", recipe)
    assert [summary(tmp_path / "w")[key] for key in ("verdict", "defects")] == ["pass", 5]
    assert {record["verdict"] for record in records(tmp_path / "w")} == {"pass"}


@pytest.mark.parametrize("separator", [",", ";"])
def test_labels_in_a_stored_run(cli, first, tmp_path, separator):
    run, truth = first
    rows = [
        row | {"Label": true_kind(place(row), truth) * (at < 15)} for at, row in enumerate(table(run / "defects.csv"))
    ]
    rows[0]["Label"] = "water"

    def write():
        with (run / "labels.csv").open("w", newline="", encoding="utf-8-sig") as file:
            csv.writer(file, delimiter=separator).writerows(
                [["Night shift"], list(rows[0]), *(r.values() for r in rows)]
            )

    assert "no labelled examples" in cli("teach", run, "--out", tmp_path / "r.toml")[2]
    write()
    assert cli("teach", run, "--out", tmp_path / "r.toml")[0] == 0
    assert counts(Recipe.load(tmp_path / "r.toml")) == {"water": 6, "pit": 5, "scratch": 4}
    _, suspects, wanted = (tmp_path / "r.kinds.html").read_text().split('class="suspects"')
    assert ("A, defect 1<" in suspects.split("</figure>")[0], "defect 20<" in wanted, "defect 2<" in wanted) == (
        True,
        True,
        False,
    )
    assert "exists" in cli("teach", run, "--out", tmp_path / "r.toml")[2]
    rows[3]["defect"] = 999
    write()
    assert "labels.csv, line 6: the run has no such defect" in cli("teach", run, "--out", tmp_path / "s.toml")[2]


def test_new_teaching_regrades_a_scan_without_its_images_and_computes_features_once(cli, taught, tmp_path, monkeypatch):
    taught.replace(rules=[{"verdict": "reject", "kind": "scratch"}]).save(recipe := tmp_path / "r.toml")
    for kind in ("water", "scratch", "patch"):
        save(tmp_path / f"in/{kind}.png", with_one(kind).pixels())
    cli("scan", tmp_path / "in", "--out", out := tmp_path / "out", "-j", 1)
    cli("scan", tmp_path / "in", "--out", tmp_path / "fresh", "-j", 2, "-r", recipe)
    shutil.rmtree(tmp_path / "in")
    said = cli("report", out, "-r", recipe)[1]
    assert ("scratch.png: hold -> reject" in said, "water.png: hold -> pass" in said, "2 verdicts" in said) == (
        True,
    ) * 3
    assert [r["defects"] for r in records(out / "regraded")] == [r["defects"] for r in records(tmp_path / "fresh")]
    monkeypatch.setattr(stored_crops, "describe", None)
    assert cli("report", out, "-r", recipe)[1] == said
    cli("scan", save(tmp_path / "clean.png", with_one("pit").pixels()[:80]), "--out", out, "--overwrite")
    assert not [name for name in files_in(out) if "crops/" in name or "features" in name]


@pytest.mark.parametrize("command", ["scan", "coil"])
@pytest.mark.parametrize("form", ["12 bits", "float", "colour"])
def test_crops_are_exported_without_loss_even_with_no_model(cli, tmp_path, monkeypatch, command, form):
    values = with_one("pit").values
    forms = {
        "12 bits": (values * 16).astype(np.uint16),
        "float": values,
        "colour": (values[..., None] * (9, 8, 7)).astype(np.uint16),
    }
    tifffile.imwrite(tmp_path / "1.tif", forms[form], photometric="rgb" if form == "colour" else None)
    monkeypatch.setenv(pretrained.VARIABLE, str(tmp_path))
    cli(command, tmp_path / "1.tif", "--out", tmp_path / "out")
    assert "flawmap model" in cli("report", tmp_path / "out", "--crops", tmp_path / "crops")[2]
    (path,), (defect,) = tmp_path.glob("crops/*/*"), flawmap.segment(forms[form]).defects
    x0, y0, x1, y1 = defect.crop_box
    np.testing.assert_array_equal(read_image(path), forms[form][y0:y1, x0:x1], strict=True)
    assert "in use" in cli("report", tmp_path / "out", "--crops", tmp_path / "crops")[2]


@pytest.mark.parametrize("run", ["scan", "coil"])
def test_a_run_with_no_stored_pixels_says_so(cli, taught, tmp_path, run):
    taught.save(tmp_path / "r.toml")
    folder = shutil.copytree(FIRST / run, tmp_path / run)
    for options in (("--crops", tmp_path / "crops"), ("-r", tmp_path / "r.toml")):
        status, _, errors = cli("report", folder, *options)
        assert (status, "inspect its images again" in errors) == (2, True)
