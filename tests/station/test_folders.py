import shutil

import pytest

from flawmap import Recipe
from tests.conftest import save, wait_for
from tests.station.rig import frames, serving


@pytest.fixture
def watching(tmp_path, monkeypatch):
    monkeypatch.setattr("flawmap.sources.endings._QUIET", 0.5)
    (tmp_path / "in").mkdir()
    cameras = [{"name": "top", "folder": tmp_path / "in", "patience": 1.5}]
    recipes = {"sheet": Recipe(), "coarse": Recipe(min_area=500)}
    return lambda: serving(tmp_path / "data", recipes=recipes, cameras=cameras)


def write(place, shots, first=0, *, end=False):
    for number, shot in enumerate(shots, first):
        if shot is not None:
            save(place / f"f{number}.png", shot)
    if end:
        (place / "END").touch()


def verdicts(coils):
    return [(coil["coil_id"], coil["verdict"], coil["rows"]) for coil in coils]


def test_each_subfolder_is_a_coil_and_none_is_taken_twice(watching, tmp_path):
    root, shots = tmp_path / "in", frames(4, pits=[(99, 300)])
    write(root / "A", frames(3))
    write(root / "B", shots, end=True)
    write(root / "C", [shots[0], None, *shots[2:]], end=True)
    for name, product in (("D", "coarse"), ("E", "unheard of")):
        write(root / name, shots if name == "D" else frames(2), end=True)
        (root / name / "product.txt").write_text(f"\ufeff{product}\r\n", "utf-8")
    (root / "F").mkdir()
    write(root / "F", [], end=True)
    write(root / "G", frames(2), end=True)
    (root / "G/f2.png").write_bytes(b"\x89PNG")
    expected = [("A", "pass", 600), ("B", "hold", 800), ("C", "not_inspected", 800), ("D", "pass", 800)]
    expected += [("E", "not_inspected", 400), ("F", "not_inspected", 0), ("G", "not_inspected", 600)]
    with watching() as station:
        assert sorted(verdicts(station.closed(7))) == expected
    with watching() as station:
        write(root / "H", frames(1), end=True)
        assert sorted(verdicts(station.closed(8))) == [*expected, ("H", "pass", 200)]


@pytest.mark.parametrize("deleted", [False, True])
def test_a_coil_that_a_restart_cuts_in_two_passes_in_neither_part(watching, tmp_path, deleted):
    shots = frames(4)
    write(tmp_path / "in/A", shots[:2])
    with watching() as station:
        wait_for(lambda: station.ask("health")["cameras"][0]["frames"] == 2)
    for path in tmp_path.glob("in/A/*") if deleted else ():
        path.unlink()
    write(tmp_path / "in/A", shots[2:], 2, end=True)
    with watching() as station:
        assert verdicts(station.closed(2)) == [("A", "not_inspected", 400)] * 2


def test_late_frames_do_not_pass_but_an_id_may_be_used_again(watching, tmp_path):
    with watching() as station:
        write(tmp_path / "in/A", frames(2), end=True)
        station.closed(1)
        write(tmp_path / "in/A", frames(1, seed=1), 2)
        station.closed(2)
        shutil.rmtree(tmp_path / "in/A")
        write(tmp_path / "in/A", frames(3, seed=2), end=True)
        assert verdicts(station.closed(3)) == [("A", "pass", 400), ("A", "not_inspected", 200), ("A", "pass", 600)]


def test_a_coil_with_no_end_whose_id_comes_again_is_closed_first(watching, tmp_path):
    with watching() as station:
        write(tmp_path / "in/A", frames(3))
        wait_for(lambda: station.ask("health")["cameras"][0]["frames"] == 3)
        shutil.rmtree(tmp_path / "in/A")
        write(tmp_path / "in/A", frames(2, seed=2), end=True)
        assert verdicts(station.closed(2)) == [("A", "not_inspected", 600), ("A", "pass", 400)]


def test_loose_files_go_to_the_coil_that_was_open_when_they_were_written(watching, tmp_path):
    shots = frames(7, pits=[(99, 700)])
    with watching() as station:
        write(tmp_path / "in", shots[:1])
        wait_for(lambda: "no coil was open" in str(station.ask("health")["alarms"]))
        station.tell("line/start", coil_id="A")
        write(tmp_path / "in", shots[1:4], 1)
        station.tell("line/start", coil_id="B")
        write(tmp_path / "in", shots[4:], 4)
        station.tell("line/end")
        assert verdicts(station.closed(2)) == [("A", "hold", 600), ("B", "pass", 600)]


def test_a_coil_that_ends_while_its_folder_is_away_does_not_pass(watching, tmp_path):
    with watching() as station:
        station.tell("line/start", coil_id="A")
        write(tmp_path / "in", frames(2))
        wait_for(lambda: station.ask("health")["cameras"][0]["frames"] == 2)
        (tmp_path / "in").rename(tmp_path / "away")
        assert station.tell("line/end")["verdict"] == "not_inspected"
        wait_for(lambda: "no such folder" in station.ask("health")["alarms"].get("camera top", ""))
        (tmp_path / "away").rename(tmp_path / "in")
        wait_for(lambda: station.ask("health")["status"] == "ok")


def test_a_coil_that_ends_after_its_camera_has_stopped_writing_does_not_pass(tmp_path):
    (tmp_path / "in").mkdir()
    with serving(tmp_path / "data", cameras=[{"name": "top", "folder": tmp_path / "in", "silence": 1}]) as station:
        station.tell("line/start", coil_id="A")
        write(tmp_path / "in", frames(2))
        wait_for(lambda: (health := station.ask("health"))["cameras"][0]["frames"] == 2 and health["alarms"])
        coil = station.tell("line/end")
        assert (coil["verdict"], "no frame for 1 seconds" in coil["reason"]) == ("not_inspected", True)


def test_a_side_whose_folder_never_comes_is_not_inspected(tmp_path):
    cameras = [{"name": side, "side": side, "folder": tmp_path / side, "patience": 1} for side in ("top", "bottom")]
    write(tmp_path / "top/A", frames(2), end=True)
    (tmp_path / "bottom").mkdir()
    with serving(tmp_path / "data", cameras=cameras) as station:
        assert verdicts(station.closed()) == [("A", "not_inspected", 400)]
