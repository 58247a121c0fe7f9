import csv
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import tifffile
from PIL import Image

import flawmap
from flawmap.synthetic import Surface
from tests.conftest import records, save


@pytest.fixture
def frames(tmp_path):
    for seed, name in enumerate(["a/1.png", "b/1.png", "a/1.bmp", "a/10.PNG", "a/2.png"]):
        save(tmp_path / "in" / name, Surface(96, 128, seed=seed).patch((30 + 15 * seed, 50), 14, -60).pixels())
    return tmp_path / "in"


def test_each_image_has_its_own_record_mask_and_overlay(cli, frames, tmp_path):
    out = tmp_path / "out"
    assert cli("scan", frames, "--out", out, "-j", 1)[0] == 0
    rows = records(out)
    names = [Path(row["source"]).relative_to(frames).as_posix() for row in rows]
    assert names == ["a/1.bmp", "a/1.png", "a/2.png", "a/10.PNG", "b/1.png"]
    for row in rows:
        result = flawmap.segment(row["source"])
        assert (row["format_version"], row["status"], row["verdict"]) == (1, "ok", "hold")
        assert row["score"] == result.score
        assert np.array_equal(np.array(Image.open(out / row["mask"])) > 0, result.mask)
        assert Image.open(out / row["overlay"]).size == (128, 96)
    with (out / "defects.csv").open(encoding="utf-8-sig") as file:
        assert [int(d["area"]) for d in csv.DictReader(file)] == [d["area"] for r in rows for d in r["defects"]]


def test_the_number_of_workers_changes_nothing(cli, frames, tmp_path):
    def output(workers):
        out = tmp_path / f"out{workers}"
        cli("scan", frames, "--out", out, "--workers", workers)
        return [path.read_bytes() for path in [out / "results.jsonl", *sorted(out.glob("masks/*"))]]

    assert output(1) == output(2)


def test_bad_files_get_a_record_and_the_rest_are_inspected(cli, frames, tmp_path):
    (frames / "empty.png").touch()
    (frames / "text.jpg").write_text("not a picture")
    (frames / "notes.txt").write_text("shift 2")
    status, said, errors = cli("scan", frames, "--out", tmp_path / "out", "-j", 1, "--fail-on-defect")
    rows = records(tmp_path / "out")
    assert status == 1
    assert [row["verdict"] for row in rows] == ["hold"] * 5 + ["not_inspected"] * 2
    assert "empty" in rows[5]["status"]
    assert "text.jpg: cannot be decoded" in errors
    assert "notes.txt" in said


def test_fail_on_defect(cli, frames, tmp_path):
    assert cli("scan", frames / "b", "--out", tmp_path / "out", "--fail-on-defect")[0] == 3


def test_every_page_has_a_record(cli, tmp_path, flawed):
    tifffile.imwrite(tmp_path / "stack.tif", np.stack([flawed.pixels(), flawed.pixels()[::-1]]))
    cli("scan", tmp_path / "stack.tif", "--out", tmp_path / "out", "-j", 1)
    first, second = records(tmp_path / "out")
    assert (first["page"], second["page"]) == (1, 2)
    assert first["defects"][0]["box"] != second["defects"][0]["box"]


@pytest.mark.parametrize("inside", ["out", "."])
def test_runs_never_mix_and_never_read_their_own_output(cli, frames, inside):
    out = frames / inside
    cli("scan", frames, "--out", out, "-j", 1)
    status, _, errors = cli("scan", frames, "--out", out)
    assert status == 2
    assert "earlier run" in errors
    (frames / "a/2.png").unlink()
    cli("scan", frames, "--out", out, "-j", 1, "--overwrite")
    assert len(records(out)) == len(list(out.glob("masks/*"))) == 4


def test_inputs_and_foreign_files_are_never_replaced(cli, frames, tmp_path, flawed):
    own = save(tmp_path / "labels/masks/1.png", flawed.truth)
    assert cli("scan", frames, "--out", tmp_path / "labels", "--overwrite")[0] == 2
    assert own.exists()
    out = tmp_path / "out"
    cli("scan", frames / "b", "--out", out)
    status, _, errors = cli("scan", out / "overlays", "--out", out, "--overwrite")
    assert status == 2
    assert "is an input" in errors


@pytest.mark.parametrize("wrong", [["--method", "magic"], ["--rho", "0.5"], ["--workers", "0"], ["--nope"], ["gone"]])
def test_a_wrong_call_gets_one_line(cli, frames, tmp_path, wrong):
    status, _, errors = cli("scan", frames, "--out", tmp_path / "out", *wrong)
    assert (status, errors.count("\n")) == (2, 1)
    assert wrong[0].strip("-") in errors
    assert not (tmp_path / "out").exists()


def test_a_name_is_not_a_formula(cli, tmp_path, flawed, monkeypatch):
    monkeypatch.chdir(tmp_path)
    cli("scan", save(Path("=1+1.png"), flawed.pixels()), "--out", "out")
    assert ",'=1+1.png," in Path("out/defects.csv").read_text("utf-8-sig")


def test_the_demo_can_run_twice_but_not_in_a_used_folder(cli, tmp_path, frames):
    assert cli("demo", "--out", tmp_path / "demo")[0] == cli("demo", "--out", tmp_path / "demo")[0] == 0
    assert len(records(tmp_path / "demo")) == 10
    assert cli("demo", "--out", frames)[0] == 2


def test_help_loads_no_numerical_library():
    code = "import sys, flawmap.cli; flawmap.cli.run(['--help']); print('numpy' in sys.modules)"
    said = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert "scan" in said
    assert said.strip().endswith("False")
