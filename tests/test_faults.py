import os
import struct
import subprocess
import sys
import zlib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numba
import numpy as np
import pytest
import tifffile

import flawmap
from flawmap import _jit, lowrank
from flawmap.runs import scan
from flawmap.synthetic import Surface
from tests.conftest import records, save, save_video


def test_a_header_that_claims_ten_gigapixels(cli, tmp_path, flawed):
    path = save(tmp_path / "bomb.png", flawed.pixels())
    data = bytearray(path.read_bytes())
    data[16:24] = struct.pack(">II", 100_000, 100_000)
    data[29:33] = struct.pack(">I", zlib.crc32(data[12:29]))
    path.write_bytes(data)
    status, _, errors = cli("scan", path, "--out", tmp_path / "out")
    assert status == 1
    assert "bomb.png: too large: 10,000,000,000 pixels" in errors
    assert "FLAWMAP_MAX_PIXELS" in errors


def test_a_later_page_past_the_limit_is_not_decoded(cli, tmp_path, flawed, monkeypatch):
    with tifffile.TiffWriter(tmp_path / "a.tif") as writer:
        for pixels in (flawed.pixels(), np.tile(flawed.pixels(), (3, 3)), flawed.pixels()):
            writer.write(pixels)
    monkeypatch.setenv("FLAWMAP_MAX_PIXELS", "50000")
    cli("scan", tmp_path / "a.tif", "--out", tmp_path / "out", "-j", 1)
    assert [row["status"][:9] for row in records(tmp_path / "out")] == ["ok", "too large", "ok"]


def test_limits_on_matrices_and_videos(cli, tmp_path, monkeypatch):
    with pytest.raises(flawmap.FlawmapError, match="FLAWMAP_MAX_VALUES"):
        lowrank.rpca(np.broadcast_to(1.0, (10**6, 10**6)))
    save_video(tmp_path / "a.avi", np.zeros((30, 32, 32), np.uint8))
    monkeypatch.setenv("FLAWMAP_MAX_VALUES", "9999")
    status, _, errors = cli("decompose", tmp_path / "a.avi", "--out", tmp_path / "out")
    assert (status, "a.avi: too large" in errors) == (2, True)


def test_kernels_compile_where_no_cache_can_be_written(monkeypatch):
    monkeypatch.setattr(numba.core.caching.CacheImpl, "_locator_classes", [])

    def double(x):
        return 2 * x

    with pytest.raises(RuntimeError, match="no locator"):
        numba.njit(cache=True)(double)
    assert _jit.kernel(double)(4) == 8


def test_an_output_folder_that_cannot_be_made(cli, tmp_path, flawed):
    image = save(tmp_path / "a.png", flawed.pixels())
    status, _, errors = cli("scan", image, "--out", image / "out")
    assert (status, errors.count("\n"), "a.png" in errors) == (1, 1, True)


@pytest.mark.skipif(os.name == "nt", reason="links need special rights, and names must be valid Unicode")
def test_link_loops_dead_links_and_raw_names(cli, tmp_path, flawed):
    folder = save(tmp_path / "in/sub/a.png", flawed.pixels()).parent
    (folder / "up").symlink_to(folder.parent)
    (folder / "self.png").symlink_to(folder / "self.png")
    if sys.platform == "linux":
        (folder / "a.png").rename(folder / os.fsdecode(b"a\xe9.png"))
    assert cli("scan", tmp_path / "in", "--out", tmp_path / "out", "-j", 1)[0] == 1
    assert [row["verdict"] for row in records(tmp_path / "out")] == ["hold", "not_inspected"]


def test_a_file_that_vanishes_during_a_run(cli, tmp_path, flawed, monkeypatch):
    paths = [save(tmp_path / f"in/{number}.png", flawed.pixels()) for number in range(3)]
    store = scan.store_pictures
    monkeypatch.setattr(scan, "store_pictures", lambda *given: paths[1].unlink(missing_ok=True) or store(*given))
    assert cli("scan", tmp_path / "in", "--out", tmp_path / "out", "-j", 1)[0] == 1
    assert [row["status"] for row in records(tmp_path / "out")] == ["ok", "no such file", "ok"]


@pytest.mark.parametrize("method", ["default", "dlmd", "rpca"])
def test_several_threads(flawed, method):
    images = [np.roll(flawed.pixels(), 9 * shift, 0) for shift in range(8)]
    with ThreadPoolExecutor(4) as pool:
        together = list(pool.map(lambda image: flawmap.segment(image, method).defects, images))
    assert together == [flawmap.segment(image, method).defects for image in images]


PROCESSES = """
import multiprocessing, sys, flawmap
from flawmap.synthetic import Surface

def area(method):
    return int(flawmap.segment(Surface(600, 600).patch((99, 99), 30, -50).pixels(), method).mask.sum())

if __name__ == "__main__":
    methods = ["default", "dlmd"]
    before = list(map(area, methods))
    with multiprocessing.get_context(sys.argv[1]).Pool(1) as pool:
        print(pool.map_async(area, methods).get(60) == before)
"""


@pytest.mark.parametrize("start", ["spawn", *["fork"] * (sys.platform == "linux")])
def test_in_a_child_process(tmp_path, start):
    Path(tmp_path / "run.py").write_text(PROCESSES)
    assert subprocess.check_output([sys.executable, tmp_path / "run.py", start], text=True).strip() == "True"


def test_a_frame_longer_than_a_jpeg_can_be(cli, tmp_path):
    path = save(tmp_path / "long.bmp", Surface(70_000, 64, vignette=0).pit((30, 69_000), 5, -50).pixels())
    assert cli("scan", path, "--out", tmp_path / "out")[0] == 0
    assert records(tmp_path / "out")[0]["defects"][0]["box"][1] == 69_000
