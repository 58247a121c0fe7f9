import errno
import json
import os
import signal
from pathlib import Path

import pytest

from flawmap.synthetic import Surface
from tests.conftest import lines, records, running, save, wait_for


def frame(folder, number):
    return save(folder / f"{number}.png", Surface(128, 128, seed=number).pit((50, 50), 5, -50).pixels())


def test_watching_waits_for_whole_files_and_resumes_after_a_kill(cli, tmp_path):
    folder, out = tmp_path / "in", tmp_path / "out"
    whole = frame(folder, 2).read_bytes()
    frame(folder, 1)
    (folder / "2.png").write_bytes(whole[:500])
    with running("flawmap", "scan", folder, "--out", out, "--watch", "--silence", 1, "-j", 1):
        wait_for(lambda: lines(out / "events.jsonl"))
        assert lines(out / "results.jsonl") == 1
        assert "another run" in cli("scan", folder, "--out", out, "--resume")[2]
        (folder / "2.png").write_bytes(whole)
        wait_for(lambda: lines(out / "results.jsonl") == 2)
    with (out / "results.jsonl").open("ab") as file:
        file.write(b'{"format_version":1,"sour')
    frame(folder, 3)
    assert "threshold" in cli("scan", folder, "--out", out, "--resume", "--threshold", 2)[2]
    assert cli("scan", folder, "--out", out, "--resume", "-j", 1)[0] == 0
    cli("scan", folder, "--out", tmp_path / "unbroken", "-j", 1)
    for name in ("results.jsonl", "defects.csv"):
        assert (out / name).read_bytes() == (tmp_path / "unbroken" / name).read_bytes()
    assert "camera" in records(out, "events.jsonl")[0]["message"]


@pytest.mark.skipif(os.name == "nt", reason="Windows cannot send Ctrl-C to one process")
def test_watched_coils_close_and_an_interrupted_one_never_passes(tmp_path):
    root, out = tmp_path / "in", tmp_path / "out"
    watch = ("flawmap", "coil", root, "--out", out, "--watch", "--resume")

    def coil(name):
        path = out / "coils" / name / "coil.json"
        return json.loads(path.read_text()) if path.exists() else {}

    for number in (1, 2):
        frame(root / "Z", number)
    with running(*watch) as process:
        save(root / "A/1.png", Surface(128, 128).pixels())
        wait_for(lambda: coil("Z"))
        process.send_signal(signal.SIGTERM)
        assert process.wait() == 130
        assert "--resume" in process.stderr.read()
    assert (coil("Z")["frames"], coil("Z")["defects"], coil("A")["verdict"]) == (2, 2, "not_inspected")
    with running(*watch):
        save(root / "A/2.png", Surface(128, 128, seed=1).pixels())
        (root / "A/END").touch()
        wait_for(lambda: coil("A").get("complete"))
    assert [Path(row["source"]).name for row in records(out / "coils/A")] == ["1.png", "2.png"]


def test_a_full_disk_leaves_valid_results(cli, tmp_path, monkeypatch):
    for number in range(3):
        frame(tmp_path / "in", number)
    opener = Path.open

    def filling_up(path, mode="r", *arguments, **options):
        if mode == "wb" and lines(tmp_path / "out/results.jsonl") == 2:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        return opener(path, mode, *arguments, **options)

    with monkeypatch.context() as patch:
        patch.setattr(Path, "open", filling_up)
        status, _, errors = cli("scan", tmp_path / "in", "--out", tmp_path / "out", "-j", 1)
    assert (status, errors.count("\n"), len(records(tmp_path / "out"))) == (1, 1, 2)
    assert "000003-2.jpg: No space" in errors
    assert cli("scan", tmp_path / "in", "--out", tmp_path / "out", "--resume")[0] == 0
    assert len(records(tmp_path / "out")) == 3


def test_dask_gives_the_same_results_even_if_a_worker_dies(cli, tmp_path):
    folder, contact = tmp_path / "set/images", tmp_path / "scheduler.json"
    for number in range(150):
        frame(folder, number)
    for number in range(150):
        save(tmp_path / f"set/masks/{number}.png", Surface(128, 128).pit((50, 50), 5, -50).truth)
    local = ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0", "--scheduler-file", contact)
    worker = ("dask", "worker", *local, "--no-nanny", "--nthreads", 1, "--local-directory", tmp_path)
    with running("dask", "scheduler", "--port", 0, *local), running(*worker) as doomed, running(*worker) as spare:
        for process in (doomed, spare):
            wait_for(lambda process=process: "Registered to" in process.stderr.readline())
        address = json.loads(contact.read_text())["address"]
        with running("flawmap", "scan", folder, "--out", tmp_path / "scan", "--scheduler", address) as scan:
            wait_for(lambda: lines(tmp_path / "scan/results.jsonl"))
            doomed.kill()
            assert lines(tmp_path / "scan/results.jsonl") < 150
            assert scan.wait() == 0
        cli("coil", folder, "--out", tmp_path / "coil", "--scheduler", address)
        remote = cli("evaluate", tmp_path / "set", "--only", "1", "--scheduler", address)[1]
    for command in ("scan", "coil"):
        cli(command, folder, "--out", tmp_path / "local", "--overwrite", "-j", 1)
        assert records(tmp_path / command) == records(tmp_path / "local")
    here = cli("evaluate", tmp_path / "set", "--only", "1", "-j", 1)[1]
    assert [row.split() for row in remote.splitlines() if row[:2] != "ms"] == [
        row.split() for row in here.splitlines() if row[:2] != "ms"
    ]
    status, _, errors = cli("scan", folder, "--out", tmp_path / "none", "--scheduler", address)
    assert (status, "no Dask scheduler answers" in errors) == (2, True)
