"""Runs that are stopped, resumed and replaced."""

import re
import shutil

import pytest

from flawmap.runs import feeding, scan
from flawmap.synthetic import Surface
from tests.cli.test_coil import cut, summary
from tests.conftest import files_in, records, save

OWN_FILES = ["coils/K1/a.txt", "crops/0/999.png", "masks/000099-mine.png", "pictures/site.jpg", "page/7.js", "a.txt"]


@pytest.fixture
def frames(tmp_path):
    surface = Surface(6000, 128).scratch((60, 2500), 2400, 89.5, 40).pit((20, 700), 5, -50).pit((100, 5000), 5, -50)
    return cut(surface.pixels(), tmp_path / "in")


@pytest.fixture
def stop_at(cli, monkeypatch):
    """Runs a command, and interrupts it as it comes to the frame with this name."""

    def run(name, *arguments):
        read = feeding.read_frame

        def reading(job):
            if job.path.name == name:
                raise KeyboardInterrupt
            return read(job)

        with monkeypatch.context() as patch:
            for module in (feeding, scan):
                patch.setattr(module, "read_frame", reading)
            assert cli(*arguments, "-j", 1)[0] == 130

    return run


def words(page):
    return re.sub(r"(?s)<(script|style).*?</\1>|<[^>]+>", " ", page.read_text())


@pytest.mark.parametrize("mode", ["--overwrite", "--resume"])
@pytest.mark.parametrize("command", ["scan", "coil"])
def test_the_users_files_in_a_runs_folder_are_kept(cli, stop_at, frames, tmp_path, command, mode):
    stop_at("frame12.png", command, frames, "--out", out := tmp_path / "out")
    for name in OWN_FILES:
        (out / name).parent.mkdir(parents=True, exist_ok=True)
        (out / name).write_text("mine")
    assert cli(command, frames, "--out", out, mode, "-j", 1)[0] == 0
    assert {(out / name).read_text() for name in OWN_FILES} == {"mine"}
    cli(command, frames, "--out", tmp_path / "unbroken", "-j", 1)
    assert files_in(out) == files_in(tmp_path / "unbroken") | set(OWN_FILES)


@pytest.mark.parametrize("command", ["scan", "coil"])
def test_resuming_from_another_folder_repeats_nothing(cli, stop_at, frames, tmp_path, monkeypatch, command):
    monkeypatch.chdir(tmp_path)
    stop_at("frame12.png", command, "in", "--out", "out")
    monkeypatch.chdir(frames)
    assert cli(command, ".", "--out", "../out", "--resume", "-j", 1)[0] == 0
    assert [row["source"].rpartition("frame")[2] for row in records(tmp_path / "out")] == [
        f"{number}.png" for number in range(1, 21)
    ]


@pytest.mark.parametrize("name", ["frame13.png", "frame17.png", "frame20.png"])
def test_a_coil_resumes_without_the_frames_that_have_records(cli, stop_at, frames, tmp_path, name):
    cli("coil", frames, "--out", whole := tmp_path / "unbroken")
    stop_at(name, "coil", frames, "--out", out := tmp_path / "out")
    assert records(out)
    for record in records(out):
        (frames / record["source"]).unlink()
    assert cli("coil", frames, "--out", out, "--resume")[0] == 0
    assert [summary(out)[key] for key in ("rows", "frames", "defects", "not_inspected")] == [6000, 20, 3, []]
    for one, other in zip(records(out, "defects.jsonl"), records(whole, "defects.jsonl"), strict=True):
        assert one["defect"]["box"] == pytest.approx(other["defect"]["box"], abs=1)


def test_an_unreadable_first_frame_keeps_its_length(cli, frames, tmp_path):
    (frames / "frame1.png").write_bytes(b"")
    cli("coil", frames, "--out", out := tmp_path / "out")
    assert [(gap["start"], gap["stop"]) for gap in summary(out)["not_inspected"]] == [(0, 300)]
    assert (summary(out)["rows"], records(out, "defects.jsonl")[0]["defect"]["box"][1]) == (6000, 700)


def test_a_stopped_scans_page_says_so(cli, stop_at, frames, tmp_path):
    stop_at("frame6.png", "scan", frames, "--out", out := tmp_path / "out")
    assert "Only 5 of 20" in words(out / "report.html")
    cli("scan", frames, "--out", out, "--resume", "-j", 1)
    assert "nfinished" not in words(out / "report.html")


def test_a_killed_coil_is_on_the_shift_page_and_does_not_pass(cli, stop_at, tmp_path):
    frames, night = cut(Surface(6000, 128).pixels(), tmp_path / "KILLED"), tmp_path / "night"
    cli("coil", save(tmp_path / "GOOD/1.png", Surface().pixels()), "--out", night / "GOOD")
    stop_at("frame15.png", "coil", frames, "--out", night / "KILLED")
    # A kill leaves no time to write these.
    for name in ("coil.json", "report.html", "defects.csv"):
        (night / "KILLED" / name).unlink(missing_ok=True)
    shutil.rmtree(night / "KILLED/page", ignore_errors=True)
    cli("report", night)
    assert re.search(r"not inspected\s+KILLED\s+top\s+no defects; unfinished", words(night / "shift.html"))
