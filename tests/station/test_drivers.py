"""The real drivers, against their makers' emulators and a stream on loopback."""

import threading
import time
from contextlib import closing
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import islice
from pathlib import Path

import cv2
import numpy as np
import pytest

from flawmap.records.station import Camera
from flawmap.sources.cameras import basler
from flawmap.sources.cameras.messages import CameraError, FrameCounter, Lost, Rows
from tests.conftest import save, wait_for
from tests.station.rig import frames, serving


@pytest.fixture
def emulated(tmp_path, monkeypatch):
    """pylon's emulator, playing 200 frames of which the 30th has a pit."""
    monkeypatch.setenv("PYLON_CAMEMU", "1")
    shots = frames(200, pits=[(99, 1900)], height=64)
    for number, shot in enumerate(shots):
        save(tmp_path / f"frames/{number:03d}.png", shot)
    settings = {"TestImageSelector": "Off", "ImageFileMode": "On", "ImageFilename": str(tmp_path / "frames")}
    settings |= {"Width": 256, "Height": 64, "AcquisitionFrameRateEnable": True, "AcquisitionFrameRate": 30.0}
    return {"name": "top", "basler": "0815-0000", "transport": "BaslerCamEmu", "settings": settings}, shots


@pytest.fixture
def devices(monkeypatch):
    opened, plain = [], basler.Basler._open
    monkeypatch.setattr(basler.Basler, "_open", lambda self: opened.append(plain(self)) or opened[-1])
    return opened


def test_basler_frames_come_unchanged_and_lost_buffers_are_counted(emulated):
    settings, shots = emulated
    with closing(basler.Basler(Camera(**settings)).messages()) as messages:
        seen = filter(None, messages)
        assert np.array_equal(next(seen).pixels, shots[0])
        time.sleep(2.5)
        lost, after = next(seen), next(seen)
    assert isinstance(lost, Lost)
    assert np.array_equal(after.pixels, shots[1 + lost.frames])


@pytest.mark.parametrize(("form", "shape", "kind"), [("Mono12", (64, 256), "u2"), ("BayerRG8", (64, 256, 3), "u1")])
def test_basler_pixel_formats(emulated, form, shape, kind):
    camera = Camera(**emulated[0] | {"settings": emulated[0]["settings"] | {"PixelFormat": form}})
    with closing(basler.Basler(camera).messages()) as messages:
        pixels = next(filter(None, messages)).pixels
    assert (pixels.shape, pixels.dtype) == (shape, np.dtype(kind))


@pytest.mark.parametrize(
    ("change", "cause"),
    [({"basler": "7"}, "serial number 7"), ({"settings": {"Wdth": 1}}, "Wdth"), ({"settings": {"Width": -5}}, "-5")],
)
def test_a_wrong_basler_setting_is_named(emulated, change, cause):
    with pytest.raises(CameraError, match=cause):
        next(basler.Basler(Camera(**emulated[0] | change)).messages())


def test_a_basler_coil_with_incomplete_buffers_and_a_dropout(emulated, devices, tmp_path):
    def frames_so_far():
        return station.ask("health")["cameras"][0]["frames"]

    with serving(tmp_path / "data", cameras=[emulated[0]]) as station:
        station.tell("line/start", coil_id="A")
        wait_for(lambda: frames_so_far() > 45)
        assert (station.tell("line/end")["verdict"], len(station.events("defect"))) == ("hold", 1)
        station.tell("line/start", coil_id="B")
        devices[0].ForceFailedBufferCount.Value = 3
        devices[0].ForceFailedBuffer.Execute()
        wait_for(lambda: station.ask("health")["cameras"][0]["lost_frames"] == 3)
        coil = station.tell("line/end")
        assert [(stop - start, why[:10]) for start, stop, why in station.gaps(coil)] == [(3 * 64, "incomplete")]
        station.tell("line/start", coil_id="C")
        object.__setattr__(devices[0], "IsCameraDeviceRemoved", lambda: True)
        wait_for(lambda: len(devices) == 2 and station.ask("health")["status"] == "ok")
        assert station.gaps(station.tell("line/end"))[0][2] == "absent: it was unplugged"


@pytest.mark.parametrize(("form", "shape"), [("Mono8", (400, 320)), ("RGBa8", (400, 320, 3))])
def test_a_genicam_producer_gives_frames(tmp_path, form, shape):
    genicam = pytest.importorskip("genicam")
    from flawmap.sources.cameras.genicam import GenICam

    # A simulator that the package ships. It uses no network.
    producer = Path(genicam.__file__).with_name("viky.cti")
    camera = Camera(name="top", genicam=producer, serial="1", settings={"PixelFormat": form, "Width": 320})
    with closing(GenICam(camera).messages()) as messages:
        first, second = islice((one for one in messages if isinstance(one, Rows)), 2)
    assert first.pixels.shape == second.pixels.shape == shape
    for wrong in ({"serial": "none"}, {"genicam": tmp_path / "no.cti"}, {"settings": {"Wdth": 1}}):
        with pytest.raises(CameraError):
            next(GenICam(camera.model_copy(update=wrong)).messages())


def test_frame_numbers_may_wrap_or_stand_still():
    counter = FrameCounter()
    numbers = (65_533, 65_535, 1, 1, 4, 65_534, 2, 500, 3)
    assert [counter.missing_before(number) for number in numbers] == [0, 1, 0, 0, 2, 65_529, 2, 497, 1]


def video(path, shots):
    writer = cv2.VideoWriter(
        str(path), cv2.CAP_FFMPEG, cv2.VideoWriter.fourcc(*"FFV1"), 25, shots[0].shape[::-1], False
    )
    for shot in shots:
        writer.write(shot)
    writer.release()
    return path


def test_a_video_file_is_a_coil_and_one_cut_short_does_not_pass(tmp_path):
    path = video(tmp_path / "C-9.avi", frames(10, pits=[(99, 700)]))
    with serving(tmp_path / "data", cameras=[{"name": "top", "video": str(path)}]) as station:
        (coil,) = station.closed()
        assert (coil["coil_id"], coil["rows"], station.defects(coil)[0]["box"]) == ("C-9", 2000, [99, 700, 105, 706])
        station.tell("line/start", coil_id="again")
        assert station.tell("line/end")["defects"] == 1
        whole = video(tmp_path / "clean.avi", frames(10)).read_bytes()
        path.write_bytes(whole[: len(whole) // 2])
        assert (station.closed(3)[2]["verdict"], station.closed(3)[2]["rows"]) == ("not_inspected", 2000)


def test_a_stream_that_breaks_is_opened_again(tmp_path):
    shots, breaking = iter(frames(400, height=64)), threading.Event()

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.send_header("Content-Type", "multipart/x-mixed-replace; boundary=frame")
            self.end_headers()
            for shot in shots:
                data = cv2.imencode(".jpg", shot, [cv2.IMWRITE_JPEG_QUALITY, 98])[1].tobytes()
                head = f"--frame\r\nContent-Type: image/jpeg\r\nContent-Length: {len(data)}\r\n\r\n"
                self.wfile.write(head.encode() + data + b"\r\n")
                if breaking.wait(0.04):
                    return breaking.clear()

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        address = f"http://user:secret@127.0.0.1:{server.server_port}/"
        with serving(tmp_path, cameras=[{"name": "top", "video": address}]) as station:
            station.tell("line/start", coil_id="A")
            wait_for(lambda: station.ask("health")["cameras"][0]["frames"] > 10)
            breaking.set()
            wait_for(lambda: "ended" in [event["state"] for event in station.events("fault")])
            assert station.gaps(station.tell("line/end"))[0][2] == "absent: its stream has stopped"
            assert "secret" not in station.get("/api/events").text
        server.shutdown()
