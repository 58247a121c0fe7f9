import os
import shutil

import pytest

from flawmap.sources import watch
from flawmap.synthetic import Surface
from tests.conftest import records, save
from tests.runs.camera import Site


@pytest.fixture
def site(tmp_path):
    site = Site(tmp_path, "scan")
    yield site
    site.kill()


def verdicts(site):
    return [record["verdict"] for record in records(site.out)]


def test_a_file_replaced_under_its_name_size_and_time_is_inspected_again(site):
    before = site.write("a.bmp").stat()
    site.run()
    os.utime(site.write("a.bmp", flawed=True), ns=(before.st_atime_ns, before.st_mtime_ns))
    site.run()
    assert verdicts(site) == ["pass", "hold"]


@pytest.mark.parametrize(("filled", "expected"), [(True, ["hold"]), (False, ["not_inspected"])])
def test_a_file_given_its_size_before_its_content(site, tmp_path, filled, expected):
    whole = save(tmp_path / "a.bmp", Surface(400, 64).pit((30, 20), 6, -60).pixels()).read_bytes()
    (site.root / "a.bmp").write_bytes(whole[:-4000] + bytes(4000))
    site.run()
    assert verdicts(site) == []
    if filled:
        (site.root / "a.bmp").write_bytes(whole)
    site.run(12)
    assert verdicts(site) == expected


def test_a_frozen_camera_does_not_pass(site):
    first = site.write("f1.png")
    for number in (2, 3):
        site.stamp(shutil.copy(first, site.root / f"f{number}.png"))
    site.run()
    assert verdicts(site) == ["pass", "not_inspected", "not_inspected"]


def test_an_idle_look_touches_no_more_files_for_those_already_done(tmp_path, monkeypatch):
    touched, stamp, listing = [], watch.Stamp.of, os.scandir
    monkeypatch.setattr(watch.Stamp, "of", lambda path: touched.append(path) or stamp(path))
    monkeypatch.setattr(os, "scandir", lambda path: touched.extend(os.listdir(path)) or listing(path))  # noqa: PTH208
    now = [0.0]

    def idle_cost(count):
        (folder := tmp_path / str(count)).mkdir()
        for number in range(count):
            (folder / f"{number}.png").touch()
        watcher = watch.Watcher([folder], 10, 600, print, clock=lambda: now[0])
        for step in (0, 3, watch.POLL):
            now[0] += step
            touched.clear()
            watcher.look()
            for file in watcher.ready(count):
                watcher.done(file.path)
        return len(touched)

    assert 0 < idle_cost(5000) <= 1.1 * idle_cost(1000)
