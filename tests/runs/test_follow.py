import shutil
from pathlib import Path

import pytest

from flawmap.synthetic import Surface
from tests.conftest import records, save
from tests.runs.camera import HEIGHT, Site


@pytest.fixture
def site(tmp_path):
    site = Site(tmp_path)
    yield site
    site.kill()


@pytest.mark.parametrize("emptied", [True, False])
@pytest.mark.parametrize("verdicts", [("hold", "pass"), ("pass", "hold")])
def test_each_pass_of_an_id_is_kept(site, verdicts, emptied):
    for verdict in verdicts:
        if emptied:
            shutil.rmtree(site.root / "A", ignore_errors=True)
        site.coil("A", range(3), flawed=[1] * (verdict == "hold"))
        site.run()
    assert site.verdicts() == dict(zip(["A~1", "A"], verdicts, strict=True))


def test_an_end_file_from_the_last_pass_does_not_close_the_next(site):
    site.coil("A", range(2))
    site.run()
    site.coil("A", range(3), end=False)
    site.run(20)
    assert site.verdicts() == {"A~1": "pass", "A": "open"}


def test_frames_after_the_end_reopen_the_coil_even_if_the_others_are_gone(site):
    site.coil("A", range(3))
    site.run()
    for path in site.root.glob("A/*.png"):
        path.unlink()
    site.coil("A", [3, 4], flawed=[3], end=False)
    site.run()
    assert (site.verdicts(), site.summary("A")["rows"]) == ({"A": "hold"}, 5 * HEIGHT)
    assert records(site.out / "coils/A", "defects.jsonl")[0]["defect"]["box"][1] == 3 * HEIGHT + 200


@pytest.mark.parametrize(("delay", "verdict"), [(2, "pass"), (9, "not_inspected")])
def test_a_late_frame_counts_once(site, delay, verdict):
    site.coil("A", [0, 1, 3], end=False)
    site.run(delay)
    site.coil("A", [2])
    site.run(6)
    assert [site.summary("A")[key] for key in ("verdict", "rows", "frames")] == [verdict, 4 * HEIGHT, 4]


def test_a_replaced_frame_ends_the_pass_verdict(site):
    site.coil("A", range(3))
    site.run()
    site.write("A/f1.png", flawed=True)
    site.run()
    assert site.verdicts() == {"A": "not_inspected"}
    assert [(gap["start"], gap["stop"]) for gap in site.summary("A")["not_inspected"]] == [(HEIGHT, 2 * HEIGHT)]


@pytest.mark.parametrize("stray", ["logs/camera.log", "@eaDir/f0.png", "thumbs/f0.png", "A/@eaDir/f0.png"])
def test_a_stray_folder_neither_closes_a_coil_nor_stalls_the_watch(site, stray):
    site.coil("A", range(2), end=False)
    site.run()
    save(site.root / stray, Surface(32, 32).pixels(), format="png")
    site.run(100)
    assert site.verdicts()["A"] != "pass"
    site.coil("A", [2])
    site.coil("B", range(2), flawed=[0])
    site.run()
    assert (site.verdicts()["A"], site.verdicts()["B"]) == ("pass", "hold")


@pytest.mark.parametrize("away", [3, 30])
def test_a_folder_that_vanishes_for_a_while_is_not_passed(site, tmp_path, away):
    site.coil("A", range(2), end=False)
    site.run()
    (site.root / "A").rename(tmp_path / "away")
    site.run(away)
    assert site.verdicts()["A"] != "pass"
    (tmp_path / "away").rename(site.root / "A")
    site.coil("A", [2])
    site.run()
    assert (site.verdicts(), site.summary("A")["frames"]) == ({"A": "pass"}, 3)


def test_the_next_coil_closes_one_but_a_second_camera_does_not(site):
    for number in range(2):
        site.coil("TOP", [number], end=False)
        site.coil("BOTTOM", [number], end=False)
    site.run(30)
    assert site.verdicts() == {"TOP": "open", "BOTTOM": "open"}
    site.coil("NEXT", [0], end=False)
    site.run()
    assert site.verdicts() == {"TOP": "pass", "BOTTOM": "pass", "NEXT": "open"}


def test_two_cameras_in_one_folder_an_empty_coil_and_a_loose_frame(site):
    for name in ("A/f0_top", "A/f0_bottom", "A/f1_top", "A/f1_bottom", "loose"):
        site.write(f"{name}.png")
    site.end("A")
    site.end("E")
    site.run()
    assert site.verdicts() == {"A": "not_inspected", "E": "not_inspected"}
    assert site.summary("A")["rows"] == 2 * HEIGHT
    assert "loose.png" in site.alerts[0]


def test_a_pass_waits_while_a_reader_holds_the_earlier_ones_folder(site, monkeypatch):
    def refuse(*_):
        raise PermissionError

    site.coil("A", range(2), flawed=[0])
    site.run()
    site.coil("A", range(2))
    with monkeypatch.context() as patch:
        patch.setattr(Path, "rename", refuse)
        site.run(3)
    site.run()
    assert (site.verdicts(), len(site.alerts)) == ({"A~1": "hold", "A": "pass"}, 1)
