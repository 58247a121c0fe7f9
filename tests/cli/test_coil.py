import csv
import json

import numpy as np
import pytest
from PIL import Image

import flawmap
from flawmap.synthetic import Surface
from tests.conftest import records, save


def cut(pixels, folder, height=300, overlap=0):
    for number, top in enumerate(range(0, len(pixels) - overlap, height - overlap), 1):
        save(folder / f"frame{number}.png", pixels[top : top + height])
    return folder


def summary(out):
    return json.loads((out / "coil.json").read_text())


@pytest.mark.parametrize("overlap", [0, 50])
def test_frames_give_what_the_stream_gives(cli, tmp_path, overlap):
    surface = Surface(3300, 256).scratch((100, 700), 500, 85, 40).pit((200, 2800), 5, -45)
    (tmp_path / "r.toml").write_text(f"frame_overlap = {overlap}\n[pixel_size]\nacross = 0.5\nalong = 1")
    frames, out = cut(surface.pixels(), tmp_path / "=C7", overlap=overlap), tmp_path / "out"
    assert (
        cli("coil", frames, "--out", out, "--recipe", tmp_path / "r.toml", "--side", "bottom", "--fail-on-defect")[0]
        == 3
    )
    line = flawmap.LineScan()
    expected = line.push(surface.pixels()) + line.finish()
    joined = records(out, "defects.jsonl")
    assert [tuple(one["defect"]["box"]) for one in joined] == [defect.box for defect in expected]
    assert all(Image.open(out / one["crop"]).width > 20 for one in joined)
    coil = summary(out)
    assert (coil["coil_id"], coil["side"], coil["verdict"], coil["length_m"]) == ("=C7", "bottom", "hold", 3.3)
    masks = [np.array(Image.open(out / row["mask"]))[overlap * bool(n) :] > 0 for n, row in enumerate(records(out))]
    assert np.vstack(masks).sum() == sum(defect.area for defect in expected)
    assert [row["verdict"] == "hold" for row in records(out)] == [mask.any() for mask in masks]
    with (out / "defects.csv").open(encoding="utf-8-sig") as file:
        pit = list(csv.DictReader(file))[1]
    assert (pit["coil"], float(pit["from_tail_m"])) == ("'=C7", pytest.approx(0.4975, abs=0.002))


@pytest.mark.parametrize("fault", ["none", "black", "unreadable", "missing", "narrow"])
def test_a_coil_with_a_lost_frame_does_not_pass(cli, tmp_path, fault):
    frames, out = cut(Surface(1800, 256).pixels(), tmp_path / "in"), tmp_path / "out"
    path = frames / "frame3.png"
    if fault in ("black", "narrow"):
        save(path, np.ones((300, 256), np.uint8) if fault == "black" else Surface(300, 200).pixels())
    elif fault == "unreadable":
        path.write_bytes(path.read_bytes()[:999])
    elif fault == "missing":
        path.unlink()
    status, coil = cli("coil", frames, "--out", out)[0], summary(out)
    gaps = [(gap["start"], gap["stop"]) for gap in coil["not_inspected"]]
    assert (status, coil["verdict"], gaps) == (
        (0, "pass", []) if fault == "none" else (1, "not_inspected", [(600, 900)])
    )
    assert (coil["rows"], len(records(out))) == (1800, 6 - (fault == "missing"))
    assert len(list(out.glob("masks/*"))) == 1
