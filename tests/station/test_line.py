import errno
import threading
import time

import numpy as np
import pytest

import flawmap
from flawmap.sources.cameras.messages import CameraError, Lost
from flawmap.station.line import coil as open_coil
from flawmap.station.line import supervisor
from flawmap.strip import stream
from flawmap.synthetic import Surface
from tests.conftest import wait_for
from tests.station.rig import Played, frames, one_coil, serving

PITS = [(50, 300), (200, 1020), (120, 2390)]


def test_a_coil_has_the_defects_of_linescan_and_its_product_chooses_the_recipe(station, camera):
    shots = frames(12, pits=PITS)
    with flawmap.LineScan() as line:
        expected = line.push(np.vstack(shots))
    held = one_coil(station, camera, "A/1", shots)
    assert [tuple(d["box"]) for d in station.defects(held)] == [d.box for d in expected + line.poll()]
    assert (held["verdict"], held["rows"], held["length_m"], held["defects"]) == ("hold", 2400, 12, 3)
    assert station.get(station.defects(held)[0]["crop"]).content.startswith(b"\x89PNG")
    again = one_coil(station, camera, "A/1", shots, product="coarse")
    assert (again["verdict"], again["pass_number"]) == ("pass", 2)
    assert [event["verdict"] for event in station.events("verdict") if event["final"]] == ["hold", "pass"]


def test_the_frame_that_holds_a_weld_goes_to_both_coils(station, camera):
    shots = frames(5, pits=[(99, 500)])
    station.tell("line/start", coil_id="A")
    camera.give(*shots[:2])
    assert station.tell("line/start", coil_id="A")["id"] == 1
    station.tell("line/start", coil_id="B")
    camera.give(*shots[2:])
    assert station.post("/api/line/end", json={"coil_id": "A"}).status_code == 409
    assert station.post("/api/line/start", json={"coil_id": "C", "product": "none"}).status_code == 404
    assert station.tell("line/end")["open"] is False
    assert [(coil["rows"], coil["defects"]) for coil in station.closed(2)] == [(600, 1), (600, 1)]
    assert [event["source"] for event in station.events("fault")] == ["command"] * 2


def test_frames_that_come_while_a_coil_is_being_opened_are_its_own(station, camera, monkeypatch):
    shots, begin = frames(5, pits=[(99, 99)]), open_coil.coils.begin
    monkeypatch.setattr(open_coil.coils, "begin", lambda *given: camera.give(*shots[:3]) or begin(*given))
    coil = one_coil(station, camera, "A", shots[3:])
    assert (coil["rows"], coil["defects"]) == (1000, 1)


def test_an_open_coil_never_passes_and_an_endless_scratch_holds_it_at_once(station, camera):
    (surface := Surface(4800, 256, vignette=0)).values[1500:, 100:103] -= 50
    shots, coil = np.split(surface.pixels(), 24), station.tell("line/start", coil_id="A")
    camera.give(*shots[:6])
    wait_for(lambda: station.ask("live")["coil"]["rows"])
    assert station.ask("live")["coil"]["sound_so_far"]
    assert station.ask("coils")["items"][0]["verdict"] == "not_inspected"
    decision = {"decision": "release", "name": "Ann", "note": "fine"}
    assert station.post(f"/api/coils/{coil['id']}/decisions", json=decision).status_code == 409
    camera.give(*shots[6:])
    wait_for(lambda: station.ask("coils")["items"][0]["verdict"] == "hold")
    assert station.events("defect") == []


def test_a_repeating_mark_is_told_once_while_the_coil_is_open(station, camera):
    station.tell("line/start", coil_id="A")
    camera.give(*frames(30, pits=[(99, 100 + 300 * turn) for turn in range(19)]))
    wait_for(lambda: station.events("repeat"))
    station.tell("line/end")
    assert [event["pitch_mm"] for event in station.events("repeat")] == [1500]


def test_lost_odd_and_frozen_frames_are_not_inspected(station, camera):
    good = frames(6)
    shots = [
        Lost(1, "missing: one"),
        *good[:2],
        Lost(2, "incomplete: two"),
        good[2],
        good[3][:, :99],
        *good[4:],
        good[5],
    ]
    coil = one_coil(station, camera, "A", shots)
    spans = [(start, stop, why.split(":")[0]) for start, stop, why in station.gaps(coil)]
    assert spans == [(0, 200, "missing"), (600, 1000, "incomplete"), (1200, 1400, "unreadable"), (1800, 2000, "frozen")]
    assert coil["verdict"] == "not_inspected"


def test_a_camera_that_stops_just_before_the_end_leaves_the_tail_not_inspected(tmp_path, camera):
    with serving(tmp_path, {"top": camera}, cameras=[{"name": "top"}]) as station:
        assert one_coil(station, camera, "A", frames(3))["verdict"] == "pass"
        station.tell("line/start", coil_id="B")
        camera.give(*frames(3))
        assert [gap[:2] for gap in station.gaps(station.tell("line/end"))] == [(600, 800)]


def test_a_coil_with_no_frames_does_not_pass(station):
    station.tell("line/start", coil_id="A")
    assert station.tell("line/end")["verdict"] == "not_inspected"


def test_a_camera_that_drops_out_is_reconnected_and_its_absence_has_a_length(station, camera):
    shots = frames(8)
    station.tell("line/start", coil_id="A")
    for shot in shots[:5]:
        camera.give(shot)
        time.sleep(0.1)
    camera.give(CameraError("it was unplugged"))
    wait_for(lambda: "unplugged" in station.ask("health")["alarms"].get("camera top", ""))
    camera.give(*shots[5:])
    ((start, stop, why),) = station.gaps(coil := station.tell("line/end"))
    assert (start, why, coil["verdict"], coil["rows"]) == (
        1000,
        "absent: it was unplugged",
        "not_inspected",
        stop + 600,
    )
    assert stop - start >= 400
    assert station.ask("health")["status"] == "ok"
    assert [event["state"] for event in station.events("fault") if event["state"] != "once"] == ["raised", "ended"]


def test_a_silent_camera_is_absent_for_as_long_as_the_other_side_runs(tmp_path):
    top, bottom, shots = Played(), Played(), frames(10)
    cameras = [{"name": "top", "whole_frames": True}, {"name": "bottom", "side": "bottom", "silence": 0.5}]
    with serving(tmp_path, {"top": top, "bottom": bottom}, cameras=cameras) as station:
        station.tell("line/start", coil_id="A")
        bottom.give(*shots[:2])
        top.give(*shots)
        wait_for(lambda: station.ask("health")["alarms"])
        coil = station.tell("line/end")
        assert [(start, stop, why[:6], why[-8:]) for start, stop, why in station.gaps(coil)] == [
            (400, 2000, "absent", "(bottom)")
        ]


def test_when_it_cannot_keep_up_memory_is_bounded_and_the_rest_is_not_inspected(tmp_path, camera, monkeypatch):
    monkeypatch.setattr(supervisor, "ROOM", 10 * 200 * 256)
    going, inspect_band = threading.Event(), stream.inspect_band
    monkeypatch.setattr(stream, "inspect_band", lambda *given: going.wait() and inspect_band(*given))
    with serving(tmp_path, {"top": camera}, cameras=[{"name": "top", "whole_frames": True}]) as station:
        station.tell("line/start", coil_id="A")
        camera.give(*frames(150))
        skipped = station.ask("health")["cameras"][0]["skipped_rows"]
        going.set()
        coil = station.tell("line/end")
        assert skipped > 80 * 200
        assert sum(stop - start for start, stop, why in station.gaps(coil) if "keep up" in why) == skipped
        assert (coil["verdict"], coil["rows"]) == ("not_inspected", 30_000)


def test_a_failure_of_the_inspection_costs_one_coil(station, camera, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(stream, "inspect_band", lambda *_: 1 / 0)
        failed = one_coil(station, camera, "A", frames(12))
    assert (failed["verdict"], failed["not_inspected_m"], "ZeroDivision" in failed["reason"]) == (
        "not_inspected",
        12,
        True,
    )
    assert one_coil(station, camera, "B", frames(3))["verdict"] == "pass"


def test_a_full_disk_raises_an_alarm_and_loses_nothing(station, camera, monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(open_coil, "store_crop", full)
        station.tell("line/start", coil_id="A")
        camera.give(*frames(12, pits=PITS))
        station.station.line.end_coil("A")
        wait_for(lambda: "No space" in station.ask("health")["alarms"].get("storage", ""))
        assert station.ask("coils")["items"][0]["open"]
    assert len(station.defects(station.closed()[0])) == len(station.events("defect")) == 3


def test_a_filling_disk_raises_an_alarm_first(tmp_path):
    with serving(tmp_path, storage={"alarm_gb": 1e9}) as station:
        wait_for(lambda: "GB are free" in station.ask("health")["alarms"].get("disk", ""))
        assert "flawmap_alarms 1.0" in station.get("/metrics").text


def test_stopping_closes_the_open_coil_as_unfinished(tmp_path, camera):
    with serving(tmp_path, {"top": camera}, cameras=[{"name": "top"}]) as station:
        station.tell("line/start", coil_id="A")
        camera.give(*frames(3))
    with serving(tmp_path) as station:
        (coil,) = station.closed()
        assert (coil["verdict"], coil["rows"], "was stopped" in coil["reason"]) == ("not_inspected", 600, True)


@pytest.mark.parametrize("first", ["left", "right"])
def test_a_start_between_two_cameras_deliveries_of_one_frame_keeps_them_level(tmp_path, first):
    sources, shots = {"left": Played(), "right": Played()}, frames(4, pits=[(220, 500)], width=456)
    parts = {"left": [shot[:, :256] for shot in shots], "right": [shot[:, 200:] for shot in shots]}
    order = sorted(sources, key=lambda name: name != first)
    with serving(tmp_path, sources, cameras=[{"name": "left"}, {"name": "right", "offset": 200}]) as station:
        for name in order:
            sources[name].give(parts[name][0])
        time.sleep(2)
        sources[first].give(parts[first][1])
        station.tell("line/start", coil_id="A")
        for name in order:
            sources[name].give(*parts[name][1 + (name == first) :])
        for feed in station.station.line.feeds:
            feed.interval = 0
        assert [defect["box"] for defect in station.defects(station.tell("line/end"))] == [[220, 300, 226, 306]]
