import matplotlib
import numpy as np
import pytest
import tifffile
from hypothesis import given
from hypothesis import strategies as st
from pycocotools.coco import COCO

import flawmap
from flawmap.store.records import Record, read_lines
from flawmap.synthetic import Surface
from tests.cli.test_coil import cut, summary
from tests.conftest import records, save

SURFACES = {"pit": Surface().pit((50, 50), 4, -30), "patch": Surface().patch((99, 99), 25, -60)}


@pytest.fixture
def run(cli, tmp_path):
    paths = [save(tmp_path / f"{name}.png", surface.pixels()) for name, surface in SURFACES.items()]
    cli("scan", *paths, "--out", tmp_path / "out", "-j", 1)
    for path in paths:
        path.unlink()
    return tmp_path / "out"


def test_grading_again_lists_the_changes_and_keeps_the_original(cli, run, tmp_path):
    original, recipe = (run / "results.jsonl").read_bytes(), tmp_path / "r.toml"
    recipe.write_text(
        "threshold = 2.5\npixel_size = {across = 1, along = 2}\n[[rules]]\nverdict = 'reject'\nmin_area_mm2 = 3000"
    )
    said = cli("report", run, "--recipe", recipe)[1]
    assert "pit.png: hold -> pass" in said
    assert "patch.png: hold -> reject" in said
    assert (run / "results.jsonl").read_bytes() == original
    fresh = [flawmap.segment(surface.pixels(), recipe=recipe) for surface in SURFACES.values()]
    assert [r.defects for r in read_lines(run / "regraded/results.jsonl", Record)] == [r.defects for r in fresh]
    recipe.write_text("threshold = 0.4")
    status, _, errors = cli("report", run, "--recipe", recipe)
    assert (status, "needs a new scan" in errors) == (2, True)


def test_a_coil_is_graded_again(cli, tmp_path):
    cli("coil", cut(SURFACES["pit"].pixels(), tmp_path / "C1"), "--out", tmp_path / "out")
    (tmp_path / "r.toml").write_text("min_area = 50")
    assert "C1: hold -> pass" in cli("report", tmp_path / "out", "-r", tmp_path / "r.toml")[1]
    assert summary(tmp_path / "out")["verdict"] == "hold"


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_coco_loads_and_covers_the_same_pixels(cli, run, tmp_path):
    cli("report", run, "--coco", tmp_path / "coco.json")
    coco = COCO(tmp_path / "coco.json")
    for annotation, surface in zip(coco.loadAnns(coco.getAnnIds()), SURFACES.values(), strict=True):
        assert np.array_equal(coco.annToMask(annotation), flawmap.segment(surface.pixels()).mask)


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_coco_keeps_holes_tells_pages_apart_and_leaves_out_what_was_not_inspected(cli, tmp_path):
    ring = Surface().pit((96, 96), 8, -50)
    ring.values[abs(np.hypot(*(np.mgrid[:256, :256] - 100)) - 50) < 3] -= 60
    pages = [ring.pixels(), Surface().pixels(), np.zeros((256, 256), np.uint8)]
    tifffile.imwrite(tmp_path / "a.tif", pages, photometric="minisblack")
    cli("scan", tmp_path / "a.tif", "--out", tmp_path / "out", "-j", 1)
    cli("report", tmp_path / "out", "--coco", tmp_path / "coco.json")
    coco = COCO(tmp_path / "coco.json")
    assert [image["file_name"][-12:] for image in coco.imgs.values()] == ["a.tif#page=1", "a.tif#page=2"]
    masks = [coco.annToMask(annotation) for annotation in coco.anns.values()]
    assert np.array_equal(sum(masks), flawmap.segment(pages[0]).mask)
    assert not sum(masks)[100, 125]


def test_a_frame_in_doubt_is_not_graded_into_a_pass(cli, tmp_path):
    pixels = SURFACES["pit"].pixels()
    pixels[np.random.default_rng(0).random(pixels.shape) < 0.3] = 255
    pixels[100:120, 100:120] = 0
    cli("scan", save(tmp_path / "a.png", pixels), "--out", tmp_path / "out")
    (tmp_path / "r.toml").write_text("threshold = 1000")
    assert "hold -> not_inspected (saturated" in cli("report", tmp_path / "out", "-r", tmp_path / "r.toml")[1]


def test_a_newer_format_is_refused_by_name(cli, run):
    path = run / "results.jsonl"
    path.write_text(path.read_text().replace('"format_version":1', '"format_version":2'))
    assert "results.jsonl, line 1: format_version is 2" in cli("report", run)[2]
    assert len(records(run)) == 2


@given(st.text(st.characters() | st.just("\udce9")), st.none() | st.floats(0, 1e30))
def test_any_record_comes_back_whole(tmp_path_factory, name, score):
    defects = flawmap.segment(SURFACES["pit"].pixels()).defects
    record = Record(source=name, status="ok", verdict="hold", reason=name, score=score, defects=defects)
    path = tmp_path_factory.getbasetemp() / "results.jsonl"
    path.write_bytes(record.line())
    assert list(read_lines(path, Record)) == [record]


@pytest.mark.parametrize(("method", "stage"), [("default", "background"), ("dlmd", "superpixels")])
def test_a_result_shows_itself(flawed, method, stage):
    matplotlib.use("agg")
    result = flawmap.segment(flawed.pixels(), method)
    assert result._repr_png_().startswith(b"\x89PNG")
    assert {"input", stage, "score map", "mask"} <= {panel.get_title() for panel in result.plot().axes}
