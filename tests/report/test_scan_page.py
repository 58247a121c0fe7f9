import os
import re
import shlex
import shutil

import numpy as np
import pytest
from selenium.webdriver import Keys

from flawmap.cli import run
from flawmap.synthetic import Surface
from tests.browser import LAPTOP, PHONE, TABLET
from tests.conftest import records, save

NAMES = ["=1+1.png", "a#b%20c.png", "钢板.png", *['<b>"x"&.png'] * (os.name != "nt")]
DEEP = "plant-north/cold-mill-2/camera-top-left/2027-01-08/night-shift/coil-40417"
RULES = "[[rules]]\nverdict = 'reject'\ncount = 3\n[[rules]]\nverdict = 'pass'\nmax_score = 1.6\n"


@pytest.fixture(scope="module")
def scanned(tmp_path_factory):
    """A scan of many kinds of image, moved away from them."""
    root = tmp_path_factory.mktemp("scan")
    for number, name in enumerate(NAMES):
        save(root / DEEP / name, Surface(200, 400).pit((50, 50), 6, -70 + 10 * number).pit((300, 99), 5, 30).pixels())
    crowded = Surface(256, 1600, vignette=0).pit((800, 100), 60, 100)
    for x, y in [(870, 120), (785, 120), (825, 85), *((100 + 60 * k, 200) for k in range(8))]:
        crowded.pit((x, y), 4, 60)
    save(root / DEEP / "crowded.png", crowded.pixels())
    save(root / DEEP / "clean.png", Surface(256, 4096).pixels())
    (margin := Surface(200, 400, vignette=0)).values[:, :100] /= 25
    save(root / DEEP / "margin.png", margin.pixels())
    save(root / DEEP / "black.png", np.zeros((99, 99), np.uint8))
    (root / DEEP / "empty.png").touch()
    (root / "r.toml").write_text("pixel_size = {across = 0.02, along = 0.02}")
    run(["scan", str(root / DEEP), "--out", str(root / "out"), "-j", "1", "-r", str(root / "r.toml")])
    shutil.rmtree(root / DEEP)
    return (root / "out").rename(root / "moved #1") / "report.html"


def search(page, words):
    page.type("#search", words)
    page.sees("#name", words)
    page.until(lambda: page.text("#fit") != "Fit")


def colour(page, x, y):
    return page.colour("#canvas", *page.value(f"viewer.placeOf({x}, {y})"))


@pytest.mark.parametrize("size", [LAPTOP, TABLET, PHONE])
def test_a_moved_scan_can_be_stepped_through_and_filtered(open_page, scanned, size):
    page = open_page(scanned, size)
    page.sees("#defect-count", "12 defects")
    for name in NAMES:
        page.keys(Keys.DOWN)
        page.sees("#name", name)
    page.sees("#defect-count", "2 defects")
    page.click("#filters [value=not_inspected]")
    assert page.texts(".row b") == ["black.png", "empty.png"]
    for cause in ("constant", "empty"):
        page.sees("#reason", cause)
        assert page.text("#defect-count") == "Not inspected"
        page.keys(Keys.DOWN)


def test_a_laptop_shows_names_small_sizes_and_several_defects(open_page, scanned):
    page = open_page(scanned)
    page.sees("#defects", "0.0064 mm²")
    assert page.texts(".row b")[0] == "crowded.png"
    assert page.box(".defect:nth-child(7)")["bottom"] <= page.box("#defects")["bottom"] <= LAPTOP[1]


def test_a_passed_image_has_its_score_its_pixels_and_shade_where_it_was_left_out(open_page, scanned):
    page = open_page(scanned)
    search(page, "clean")
    score = next(record["score"] for record in records(scanned.parent) if "clean" in record["source"])
    assert f"score {score:.2f}" in page.text(".row")
    assert page.value("picture.naturalWidth") == 4096
    search(page, "margin")
    page.sees("#reason", "left out")
    (red, _, blue), inside = colour(page, 50, 100), colour(page, 250, 100)
    assert blue > red + 30
    assert np.ptp(inside) <= 2


@pytest.mark.parametrize(("size", "by"), [(LAPTOP, "mouse"), (TABLET, "touch"), (PHONE, "touch")])
def test_a_press_picks_the_defect_under_it_and_no_other_image(open_page, scanned, size, by):
    page = open_page(scanned, size)
    page.sees("#defect-count", "12 defects")
    for point, area in (((830, 130), 3600), ((402, 202), 16)):
        page.press("#canvas", [page.value(f"viewer.placeOf(...{list(point)})")], by=by)
        assert page.value("viewer.chosen.area") == pytest.approx(area * 0.02**2, rel=0.3)
        assert (page.text("#name"), page.value("scrollY")) == ("crowded.png", 0)


def test_fingers_zoom_about_their_middle_and_drag(open_page, scanned):
    page = open_page(scanned, TABLET)
    page.sees("#defect-count", "12 defects")
    before, place = page.value("viewer.scale"), page.value("viewer.placeOf(600, 128)")
    page.pinch("#canvas", *place)
    assert page.value("viewer.scale") == pytest.approx(3 * before, rel=0.05)
    assert page.value("viewer.placeOf(600, 128)") == pytest.approx(place, abs=3)
    page.press("#canvas", [(300, 100), (330, 100), (360, 100)], by="touch")
    assert page.value("viewer.placeOf(600, 128)")[0] == pytest.approx(place[0] + 60, abs=3)
    assert page.value("viewer.chosen") is None


def test_the_keyboard_alone_does_everything_and_a_reload_keeps_it(open_page, scanned):
    page = open_page(scanned)
    page.sees("#defect-count", "12 defects")
    page.keys("/", "png", Keys.DOWN)
    page.sees("#defect-count", "2 defects")
    page.keys("t", "1,5", Keys.ENTER, "/", Keys.END, Keys.TAB)
    for _ in range(20):
        if page.value("document.activeElement.value") == "hold":
            break
        page.shifted(Keys.TAB)
    page.keys(Keys.ENTER, Keys.RIGHT, Keys.RIGHT, "3")
    scale = page.value("viewer.scale")
    page.keys("+")
    assert page.value("viewer.scale") > scale
    state = "[current.name, viewer.chosen?.box, viewer.layer, trial.threshold, filter, $('search').value]"
    name, box, *rest = kept = page.value(state)
    assert (name.endswith(NAMES[0]), box[0], rest) == (True, 300, ["heat", 1.5, "hold", "png"])
    page.reload()
    page.until(lambda: page.value(state) == kept, lambda: page.value(state))


def test_keys_work_after_the_slider(open_page, scanned):
    page = open_page(scanned)
    page.sees("#defect-count", "12 defects")
    width = page.box("#slider")["width"]
    page.press("#slider", [(width / 2, 13), (width - 2, 13)])
    page.sees("#effect", f"{len(NAMES) + 1} hold to pass")
    assert page.text("#defect-count").endswith("and 12 under it")
    page.keys(Keys.RIGHT)
    assert page.value("viewer.chosen.dropped")
    page.keys(Keys.DOWN)
    page.sees("#name", NAMES[0])


@pytest.mark.parametrize("rules", ["", RULES], ids=["no rules", "rules"])
def test_a_trial_lists_what_its_command_then_changes(cli, open_page, tmp_path, rules):
    for number in range(8):
        surface = Surface(128, 256, seed=number)
        for k in range(1 + number % 4):
            surface.pit((30 + 50 * k, 60), 5, -9 - 2 * number - 3 * k)
        save(tmp_path / f"in/{number}.png", surface.pixels())
    cli("scan", tmp_path / "in", "--out", tmp_path / "my run", "-j", 1)
    (tmp_path / "r.toml").write_text(rules)
    assert cli("report", tmp_path / "my run", *["--recipe", tmp_path / "r.toml"] * bool(rules))[0] == 0
    page = open_page(tmp_path / "my run/report.html")
    for threshold in ("0.55", "1.9"):
        page.type("#threshold", threshold)
        page.sees("#setting", f"threshold = {threshold}")
        listed = sorted(zip(page.texts(".row b"), page.texts(".row .trial"), strict=True))
        said = cli(*shlex.split(page.text("#command"))[1:])[1]
        assert listed == [(name, f"trial: {new}") for name, new in re.findall(r"(\d\.png): \w+ -> (\w+)", said)] != []
        assert page.text("#effect").startswith(f"{len(listed)} verdict")
    page.type("#threshold", "0.3")
    page.sees("#effect", "needs a new scan")


def test_a_page_without_its_folder_says_so(open_page, scanned, tmp_path):
    page = open_page(shutil.copy(scanned, tmp_path / "report.html"), whole=False)
    page.sees("#defects", "its own folder")
    assert page.text("#defect-count") == "12 defects"


def test_the_middle_of_each_large_real_mark_picks_it(cli, open_page, data, tmp_path):
    cli("scan", *sorted((data / "severstal/images").glob("01*")), "--out", tmp_path / "out", "-j", 1)
    page = open_page(tmp_path / "out/report.html")
    for record in sorted(records(tmp_path / "out"), key=lambda record: -record["score"])[:3]:
        search(page, record["source"][-13:])
        largest = max(record["defects"], key=lambda defect: defect["area"])
        page.press("#canvas", [page.value(f"viewer.placeOf(...{largest['centroid']})")])
        assert page.value("viewer.chosen.id") == largest["id"]
