import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from flawmap import Recipe
from flawmap.inspection.measuring import Shape, make_defects
from flawmap.records.station import Camera, Description
from flawmap.strip.assembly import Assembly
from flawmap.synthetic import Surface
from tests.conftest import files_in, records, save
from tests.station.rig import serving

STATION = """
[products]
sheet = "sheet.toml"
[[cameras]]
name = "left"
folder = "in/left"
[[cameras]]
name = "right"
folder = "in/right"
offset = {offset}
lag = 200
[[cameras]]
name = "below"
folder = "in/below"
side = "bottom"
mirror = true
"""
# In the overlap: one pit, two close together, and one that only the left camera sees whole.
PITS = [(100, 300), (310, 600), (300, 900), (312, 900), (277, 1200), (500, 1500)]


def write_line(root, offset=280):
    """A strip from x 40 to 600, with a crack across both upper cameras and a long scratch in their overlap."""
    top, bottom = (Surface(3200, 640, seed=seed, vignette=0) for seed in (1, 2))
    for x, y in PITS:
        top.pit((x, y + 200), 6, -55)
    top.values[2000:2004, 150:520] -= 50
    top.values[2150:2900, 320:323] -= 50
    bottom.pit((100, 500), 6, -55)
    for side in (top, bottom):
        side.values[:, :40] /= 25
        side.values[:, 600:] /= 25
    brighter = (top.pixels()[:, offset:] * 1.2).astype(np.uint8)
    for name, pixels in {
        "left": top.pixels()[200:, :350],
        "right": brighter,
        "below": bottom.pixels()[200:, ::-1],
    }.items():
        for number, frame in enumerate(np.split(pixels, len(pixels) // 200)):
            save(root / f"in/{name}/C7/{number}.png", frame)
        (root / f"in/{name}/C7/END").touch()
    (root / "sheet.toml").write_text("pixel_size = {across = 1, along = 1}")
    (root / "station.toml").write_text(STATION.format(offset=offset))
    return root / "station.toml"


def test_coil_and_the_station_make_one_coil_of_three_cameras(cli, tmp_path):
    station_file, out = write_line(tmp_path), tmp_path / "out"
    status, said, _ = cli("coil", "C7", "--station", station_file, "--out", out)
    assert (status, "Coil C7, both: hold: 9 defects" in said) == (0, True)
    found = [line["defect"] for line in records(out, "defects.jsonl")]
    expected = [("top", x, y, x + 6, y + 6) for x, y in PITS] + [("bottom", 100, 300, 106, 306)]
    expected += [("top", 150, 1800, 520, 1804), ("top", 320, 1950, 323, 2700)]
    ordered = sorted((d["side"], *d["box"]) for d in found)
    assert [row[0] for row in ordered] == [row[0] for row in sorted(expected)]
    assert np.abs(np.array([row[1:] for row in ordered]) - [row[1:] for row in sorted(expected)]).max() <= 2
    assert {tuple(d["edges"]) for d in found} == {(40, 600)}
    assert next(d["area"] for d in found if d["box"][1] > 1790 and d["box"][3] < 1810) == pytest.approx(1480, rel=0.1)
    assert len(records(out)) == 46
    assert cli("report", out, "--coco", tmp_path / "coco.json")[0] == 0

    described = {"cameras": list(Description.load(station_file).cameras)}
    with serving(tmp_path / "data", **described) as station:
        (coil,) = station.closed()
        assert sorted((d["side"], *d["box"]) for d in station.defects(coil)) == ordered
        assert (coil["coil_id"], coil["verdict"], coil["rows"], station.gaps(coil)) == ("C7", "hold", 3000, [])

    before = files_in(out)
    for mode in ("--resume", "--overwrite"):
        assert cli("coil", "C7", "--station", station_file, "--out", out, mode)[0] == 0
        assert (files_in(out), len(records(out, "defects.jsonl"))) == (before, 9)


def test_a_lane_that_no_camera_sees_is_not_inspected(cli, tmp_path):
    assert cli("coil", "C7", "--station", write_line(tmp_path, offset=360), "--out", tmp_path / "out")[0] == 1
    (gap,) = records(tmp_path / "out", "coil.json")[0]["not_inspected"]
    assert gap == {"start": 0, "stop": 3000, "why": "blind: no camera sees the strip between left and right"}


def test_a_camera_with_fewer_frames_leaves_length_not_inspected(cli, tmp_path):
    station_file = write_line(tmp_path)
    (tmp_path / "in/below/C7/14.png").unlink()
    assert cli("coil", "C7", "--station", station_file, "--out", tmp_path / "out")[0] == 1
    assert [(g["start"], g["stop"]) for g in records(tmp_path / "out", "coil.json")[0]["not_inspected"]] == [
        (2800, 3000)
    ]
    assert "camera left has no frames" in cli("coil", "C8", "--station", station_file, "--out", tmp_path / "new")[2]


def box_defect(x0, y0, x1, y1):
    outline = np.array([(x0, y0), (x1 - 1, y0), (x1 - 1, y1 - 1), (x0, y1 - 1)])
    return make_defects([Shape(outline, (x1 - x0) * (y1 - y0), outline.mean(axis=0), -0.2, 2, (0, 200))], None)[0]


@given(st.lists(st.tuples(st.integers(0, 495), st.integers(3, 400), st.integers(3, 20)), max_size=12), st.randoms())
def test_each_defect_counts_once_in_whatever_order_the_cameras_report(marks, random):
    boxes = [(x, 40 * at, min(x + width, 500), 40 * at + height) for at, (x, width, height) in enumerate(marks)]
    assembly = Assembly(Recipe(), [Camera(name=f"c{at}", offset=150 * at) for at in range(3)])
    steps, found = {}, []
    for view in assembly.views.values():
        view.width, offset = 200, view.camera.offset
        seen = [(max(x0 - offset, 0), y0, min(x1 - offset, 200), y1) for x0, y0, x1, y1 in boxes]
        steps[view] = [(box[3], [], [box_defect(*box)] if box[0] < box[2] else []) for box in seen]
    while steps:
        view = random.choice(list(steps))
        found += assembly.add(view, *steps[view].pop(0)) if steps[view] else (steps.pop(view) or assembly.end(view))
    assert [defect.id for defect in found] == list(range(1, len(boxes) + 1))
    assert np.abs(np.subtract([d.box for d in sorted(found, key=lambda d: d.box[1])], boxes)).max(initial=0) <= 8
