import io
import os
import re
import socket
import ssl
import subprocess
import sys

import httpx
import numpy as np
import pytest
from PIL import Image

import flawmap
from flawmap.station.jobs import Jobs
from flawmap.station.web import common, guard
from flawmap.store.records import Record
from flawmap.synthetic import Surface
from tests.station.rig import frames, one_coil, serving

USERS = [{"name": right, "password": f"{right}-pässword-1", "right": right} for right in ("read", "decide", "manage")]


def file_of(pixels, form="PNG", **options):
    Image.fromarray(pixels).save(data := io.BytesIO(), form, **options)
    return data.getvalue()


def test_a_part_gets_the_record_of_a_scan(station, flawed):
    answer = station.post("/api/inspect", params={"name": "../../x.png"}, content=file_of(flawed.pixels(), "TIFF"))
    record, expected = (
        Record.model_validate(answer.json()),
        flawmap.segment(flawed.pixels(), pixel_size={"across": 1, "along": 5}),
    )
    assert (record.source, record.verdict, record.defects, record.file) == (
        "../../x.png",
        "hold",
        expected.defects,
        None,
    )
    assert np.array_equal(
        Image.open(io.BytesIO(station.get(f"/api/parts/{record.number}/mask").content)), expected.mask * 255
    )
    assert station.ask(f"parts/{record.number}") == answer.json()
    assert station.post("/api/inspect", content=file_of(Surface().pixels())).json()["verdict"] == "pass"
    assert [event["verdict"] for event in station.events("part")] == ["hold", "pass"]


@pytest.mark.parametrize(
    "body",
    [
        b"",
        b"no image",
        file_of(Surface().pixels())[:999],
        file_of(Surface().pixels(), "TIFF", save_all=True, append_images=[Image.new("L", (99, 99))]),
    ],
    ids=["empty", "text", "cut", "pages"],
)
def test_a_part_that_cannot_be_read_does_not_pass(station, body):
    record = station.post("/api/inspect", content=body).json()
    assert (record["verdict"], "tmp" in record["reason"]) == ("not_inspected", False)


def test_what_is_too_large_is_refused_before_it_is_sent_or_decoded(station, monkeypatch):
    with socket.create_connection((station.base_url.host, station.base_url.port), 10) as raw:
        raw.sendall(b"POST /api/inspect HTTP/1.1\r\nHost: localhost\r\nContent-Length: 999999999\r\n\r\n")
        assert b" 413 " in raw.recv(999)
    assert station.post("/api/inspect", content=file_of(np.zeros((9000, 9000), bool))).status_code == 413
    monkeypatch.setattr(guard, "MOST_UPLOAD", 1000)
    monkeypatch.setattr(guard, "MOST_BODY", 1000)
    for path in ("/api/inspect", "/api/line/start"):
        assert station.post(path, content=iter([b" " * 600] * 2)).status_code == 413
    monkeypatch.setattr(common, "MOST_UPLOADS", 0)
    assert station.post("/api/inspect", content=b"").status_code == 429


def test_too_many_requests_are_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(guard, "RATE", 0.01)
    monkeypatch.setattr(guard, "BURST", 3)
    with serving(tmp_path) as station:
        assert [station.get("/api/health").status_code for _ in range(5)] == [200] * 3 + [429] * 2


@pytest.mark.parametrize(
    "headers",
    [
        {"Origin": "http://other.example"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "cross-site"},
        {"Sec-Fetch-Site": "same-site", "Sec-Fetch-Dest": "script"},
        {"Host": "rebound.example"},
    ],
)
def test_another_page_can_neither_drive_nor_read_it(station, headers):
    assert station.post("/api/line/start", json={"coil_id": "A"}, headers=headers).status_code == 403
    assert station.get("/api/coils", headers=headers).status_code == 403
    assert station.ask("coils")["items"] == []


def test_a_link_from_elsewhere_opens_a_screen_that_cannot_be_framed(station):
    answer = station.get("/coils", headers={"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "document"})
    assert (answer.status_code, "frame-ancestors 'none'" in answer.headers["content-security-policy"]) == (200, True)


@pytest.mark.parametrize(
    "path",
    [
        "/static/../app.py",
        "/static/%2e%2e/app.py",
        "/coils/1/crops/0/..%2f..%2fcoil.json",
        "/coils/1/page/..%2fcoil.js",
    ],
)
def test_no_request_names_a_file(station, camera, path):
    one_coil(station, camera, "../A", frames(2))
    assert station.get(path).status_code in (404, 422)
    edit = station.post("/api/versions/1/edits", json={"name": "Ann", "settings": "roi = '/etc/passwd'"})
    assert (edit.status_code, "cannot be set here" in edit.text) == (409, True)


def test_each_right_allows_only_its_own(tmp_path, camera):
    with serving(tmp_path, {"top": camera}, cameras=[{"name": "top"}], users=USERS) as station:
        routes = station.get("/openapi.json", auth=("read", USERS[0]["password"])).json()["paths"]
        changing = [
            (method, re.sub(r"\{\w+\}", "99", path))
            for path, own in routes.items()
            for method in own
            if method != "get"
        ]
        assert {station.get(path).status_code for path in ("/", "/static/app.js", "/api/health", "/metrics")} == {401}
        refused = {
            user["name"]: {
                path
                for method, path in changing
                if station.request(method, path, auth=(user["name"], user["password"])).status_code == 403
            }
            for user in USERS
        }
        assert refused["read"] == {path for _, path in changing}
        assert refused["decide"] == {path for _, path in changing if re.search("versions|calibrations|teachings", path)}
        assert refused["manage"] == set()
        assert [station.get("/", auth=("read", "guess")).status_code for _ in range(12)] == [401] * 10 + [429] * 2


def test_it_makes_its_own_certificate(tmp_path):
    with serving(tmp_path, users=USERS, http={"tls": True}) as station:
        trust = ssl.create_default_context(cafile=tmp_path / "keys/certificate.pem")
        trust.verify_flags &= ~ssl.VERIFY_X509_STRICT
        answer = httpx.get(
            station.base_url.join("/api/station"), verify=trust, auth=("read", USERS[0]["password"]), trust_env=False
        )
        assert (answer.url.scheme, answer.json()["right"]) == ("https", "read")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("[http]\nhost = '0.0.0.0'", "needs [[users]]"),
        ("[opcua]\nhost = '192.0.2.1'", "needs [[users]]"),
        ("[[users]]\nname = 'a'\npassword = 'hunter2'", "password: value should have at least 12"),
        ("[[cameras]]\nname = 'a'\nfoldr = 'x'", "unknown key 'cameras.0.foldr'"),
        ("[[cameras]]\nname = 'a'", "needs one of folder"),
        ("[[cameras]]\nname = 'a'\n[[cameras]]\nname = 'b'", "same side and offset"),
        ("product = 'x'", "no product 'x'"),
        ("[products]\nx = 'none.toml'", "none.toml: No such file"),
    ],
)
def test_a_wrong_station_file_is_refused_by_name(cli, tmp_path, text, cause):
    (tmp_path / "station.toml").write_text(text)
    status, _, errors = cli("serve", tmp_path / "station.toml", "--port", 0)
    assert (status, cause.lower() in errors.lower(), "hunter2" in errors) == (2, True, False), errors


def test_the_api_keeps_to_its_description(tmp_path, camera, monkeypatch):
    # Jobs would each start a process, and what they do is tested elsewhere.
    monkeypatch.setattr(Jobs, "_run", lambda self, job, task: setattr(job, "state", "done"))
    monkeypatch.setattr(guard, "BURST", 10**6)
    with serving(tmp_path / "data", {"top": camera}, cameras=[{"name": "top"}]) as station:
        one_coil(station, camera, "A", frames(4, pits=[(99, 99)]))
        command = [sys.executable, "-m", "schemathesis.cli", "run", str(station.base_url.join("/openapi.json"))]
        # The stream has no end, and so no answer to check.
        options = [
            "--exclude-path",
            "/api/events/stream",
            "--max-examples",
            "10",
            "--seed",
            "1",
            "--phases",
            "coverage,fuzzing",
        ]
        done = subprocess.run(
            command + options, cwd=tmp_path, capture_output=True, text=True, env=os.environ | {"NO_PROXY": "*"}
        )
        assert done.returncode == 0, done.stdout[-12000:]
