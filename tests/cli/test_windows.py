"""What Windows does, simulated."""

import os
from pathlib import Path

import pytest

from flawmap import Recipe
from flawmap.synthetic import Surface
from tests.cli.test_coil import cut, summary
from tests.conftest import records, save


@pytest.fixture
def frames(tmp_path):
    return cut(Surface(900, 128).pit((50, 400), 6, -60).pixels(), tmp_path / "in")


@pytest.mark.parametrize("writable", [True, False])
@pytest.mark.parametrize("command", ["scan", "coil"])
def test_a_reader_that_blocks_a_replace_does_not_end_a_run(cli, frames, tmp_path, monkeypatch, command, writable):
    out, replace, opener = tmp_path / "out", Path.replace, Path.open
    last = (frames / "frame3.png").rename(tmp_path / "later.png")
    cli(command, frames, "--out", out, "-j", 1)
    last.rename(frames / "frame3.png")
    held = {path for path in out.rglob("*") if writable or path.name in ("report.html", "defects.csv", "0.js")}

    def refuse(path):
        raise PermissionError(13, "Access is denied", str(path))

    def opening(path, mode="r", *others, **options):
        locked = path in held and not writable and set(mode) & set("wa+")
        return refuse(path) if locked else opener(path, mode, *others, **options)

    with monkeypatch.context() as patch:
        patch.setattr(Path, "replace", lambda path, to: refuse(to) if Path(to) in held else replace(path, to))
        patch.setattr(Path, "open", opening)
        assert cli(command, frames, "--out", out, "--resume", "-j", 1)[0] == 0
    assert [record["verdict"] for record in records(out)] == ["pass", "hold", "pass"]
    assert command == "scan" or summary(out)["rows"] == 900
    assert not list(out.rglob("*.part"))


def test_paths_on_two_drives(cli, frames, tmp_path, monkeypatch):
    def refuse(*_):
        raise ValueError("path is on mount 'D:', start on mount 'C:'")

    mask = save(tmp_path / "d/mask.png", Surface(300, 128).pixels() > 0)
    monkeypatch.setattr(os.path, "relpath", refuse)
    Recipe(roi=str(mask)).save(tmp_path / "r.toml")
    assert Path(Recipe.load(tmp_path / "r.toml").roi) == mask
    for name in ("a", "b"):
        assert cli("coil", frames, "--out", tmp_path / name, "-r", tmp_path / "r.toml")[0] == 0
    assert cli("report", tmp_path / "a", tmp_path / "b")[0] == 0
    assert (tmp_path / "a/report.html").as_uri() in (tmp_path / "shift.html").read_text()
