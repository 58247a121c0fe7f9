import re
import shutil
from pathlib import Path

import numpy as np
import pytest
from selenium.webdriver import Keys

from flawmap.cli import run
from flawmap.synthetic import Surface
from tests.browser import LAPTOP, PAPER, PHONE, TABLET
from tests.cli.test_coil import cut
from tests.conftest import save

SCALE = "pixel_size = {across = 1, along = 5}\n"
CLUSTER = "[[rules]]\nname = 'cluster'\nverdict = 'hold'\ncount = 5\nper_metres = 1.5\n"
CRACK = "[[rules]]\nname = 'crack'\nverdict = 'reject'\nmin_length_mm = 200\nangle = [170, 10]\n"
ROLLS = "".join(f"[[rolls]]\nname = '<i>Stand F{k} work roll'\ndiameter_mm = {337 + 50 * k}\n" for k in range(14))
MORE_RULES = "".join(
    f"[[rules]]\nname = 'surface class B, zone {k}'\nverdict = 'hold'\ncount = 2\nper_metres = 2.5\n"
    f"zone = [0.0{k}, 0.95]\nmin_contrast = 0.05\nmax_area_mm2 = 5000\n"
    for k in range(6)
)
LOST = {2: 1, 5: 1, 8: 1, 11: 1, 14: 1, 56: 4}  # Frames of 200 rows, and how many are missing from there.


@pytest.fixture(scope="module")
def coils(tmp_path_factory):
    """A strip of 70 m and 400 mm, 60 pixels in from the camera's side, of which the last 80 mm are left out."""
    root, surface = tmp_path_factory.mktemp("coils"), Surface(14_000, 512, vignette=0)
    for k, row in enumerate((4000, 4035, 4090, 4120, 4200, 4260)):
        surface.pit((100 + 45 * k, row), 5, -30)
    surface.values[6000:6004] -= 50
    surface.pit((300, 7000), 5, -70)
    for lane, pitch in enumerate((400, 330, 270, 230, 190)):
        for turn in range(7 + lane):
            surface.pit((100 + 50 * lane, 8500 + 23 * lane + pitch * turn), 5, -60)
    surface.values[:, :60] /= 25
    surface.values[:, 460:] /= 25
    lost = {first + k for first, count in LOST.items() for k in range(count)}
    for number, frame in enumerate(np.split(surface.pixels(), 70)):
        if number not in lost:
            save(root / f"in/{number}.png", frame)
    head = SCALE + "roi = [0, 0, 380, 200]\nother_defects = 'pass'\n"
    for name, rules in (("few", CLUSTER + CRACK), ("many", CLUSTER + CRACK + MORE_RULES)):
        (root / "r.toml").write_text(head + rules + ROLLS)
        run(["coil", str(root / "in"), "--out", str(root / name), "-r", str(root / "r.toml"), "--coil-id", "<b>7"])
    return root


def at(page, row, x):
    return page.value(f"(([left, top]) => [left({row}), top({x})])(map.projection())")


def colour(page, row, x):
    return "#" + bytes(page.colour("#map", *at(page, row, x))).hex()


def test_what_holds_a_coil_is_listed_and_drawn(open_page, coils):
    page = open_page(coils / "few/report.html")
    assert "<b>7" in page.text("header h1")
    assert re.search(r"cluster: .*6 at 20\.000 to 21\.325 m", page.text("#holds"))
    page.sees("#facts", "reject: crack")
    assert "30.000 to 30.020 m" in page.text("#facts")
    assert {colour(page, 6002, x) for x in (20, 150, 310)} == {"#a11d16"}
    assert [colour(page, *place) for place in ((4092, 132), (7002, 242), (7500, 360))] == [
        "#e08a00",
        "#9db4c8",
        "#b9c2cc",
    ]
    assert "Up to 80 mm" in page.text("#gaps")
    assert [text[:6] for text in page.texts("#gaps p")[1:]] == ["4.00 m"] + ["1.00 m"] * 5
    edges = re.findall(r"(\d+) mm from the left edge", page.text("#repeats"))
    assert list(map(int, edges)) == pytest.approx([242.5, 192.5, 142.5, 92.5, 42.5], abs=1)
    assert "matches <i>Stand F6" in page.text("#repeats")
    assert page.text("#worst").count("the worst of") == 5
    assert page.texts("#cuts button")[:2] == ["30.020 to 42.500 m", "60.000 to 70.000 m"]


def test_a_laptop_shows_the_crop_with_its_outline(open_page, coils):
    page = open_page(coils / "few/report.html")
    page.press("#map", [at(page, 7002, 242)])
    page.sees("#facts", "35.000 to 35.025 m")
    assert re.search(r"34\.975 to 35\.000 m\s+From the left edge\s+240 to 245 mm", page.text("#facts"))
    assert page.box("#facts")["bottom"] <= LAPTOP[1]
    on_the_outline = page.value("crop.placeOf(302.5, 7000.5)")
    assert page.colour("#crop", *on_the_outline)[0] > 180
    page.click("#outline")
    assert page.colour("#crop", *on_the_outline)[0] < 140


def test_the_keyboard_alone_zooms_on_the_selection_and_takes_a_range(open_page, coils):
    page = open_page(coils / "few/report.html")
    page.sees("#facts", "crack")
    page.keys(Keys.RIGHT, *"+" * 8)
    page.sees("#facts", "35.000")
    start, span = page.value("[map.from, map.span]")
    assert start < 7000 < start + span < start + 400
    page.keys(Keys.TAB, Keys.TAB)
    page.until(lambda: page.value("document.activeElement.id") == "from" or page.keys(Keys.TAB))
    page.keys("19,5", Keys.TAB, "22", Keys.ENTER)
    assert page.value("[map.from, map.span]") == pytest.approx([3900, 500])
    page.reload()
    page.sees("#facts", "35.000")
    assert page.value("[map.from, map.span]") == pytest.approx([3900, 500])
    page.keys("0")
    assert page.value("map.span") == 14_000


@pytest.mark.parametrize("size", [TABLET, PHONE])
def test_fingers_zoom_the_map_and_pick_from_it(open_page, coils, size):
    page = open_page(coils / "few/report.html", size)
    page.pinch("#map", at(page, 7002, 0)[0], 80)
    assert page.value("map.span") == pytest.approx(14_000 / 3, rel=0.05)
    page.press("#map", [at(page, 7002, 242)], by="touch")
    page.sees("#facts", "35.000")


@pytest.mark.parametrize("paper", PAPER)
def test_a_crowded_certificate_is_one_legible_page(open_page, coils, paper):
    page = open_page(coils / "many/report.html")
    page.keys("+", "+")
    (sheet,), sizes = page.printed(paper).pages, []

    def note_size(text, outer, inner, _, size):
        sizes.extend([abs(size * outer[3] * inner[3])] * bool(text.strip()))

    text = " ".join(sheet.extract_text(visitor_text=note_size).split())
    assert min(sizes) > 7.5
    assert re.search(r"\d{4}-\d\d-\d\d \d\d:\d\d", text[:120])
    for words in ("Hold for 5 or more defects within 1.5 m", "20.000 to 21.325 m", "F8 work roll", "4.00 m at 56.000"):
        assert words.replace(" ", "") in text.replace(" ", "")


def test_a_page_without_its_folder_still_shows_the_worst(open_page, coils, tmp_path):
    page = open_page(shutil.copy(coils / "few/report.html", tmp_path / "report.html"), whole=False)
    page.sees("#facts", "crack")
    assert page.value("crop.defects.length") == 1
    assert "No defects" not in page.text("main")
    page.keys(Keys.RIGHT)
    page.sees("#missing", "its own folder")
    assert "35.000" in page.text("#facts")


def test_a_shift_ranks_links_and_follows_a_trial(cli, open_page, tmp_path):
    strips = {"clean": Surface(600, 256), "<i>deep": Surface(600, 256).pit((99, 99), 8, -70)}
    strips["slight"] = Surface(600, 256).pit((99, 99), 5, -25)
    for number, (name, surface) in enumerate(strips.items()):
        frames = cut(surface.pixels(), tmp_path / f"in{number}")
        cli("coil", frames, "--out", tmp_path / f"night/#{number}", "--coil-id", name)
    cli("report", tmp_path / "night")
    cli("report", tmp_path / "night", "--out", tmp_path / "week.html")
    assert "slight: hold -> pass" in cli("report", tmp_path / "night/#2", "--threshold", 3)[1]
    for path in (tmp_path / "night/shift.html", tmp_path / "week.html"):
        page = open_page(path)
        assert page.texts("td a") == ["<i>deep", "slight", "clean"]
        assert page.texts("td .badge") == ["hold", "hold", "trial: pass", "pass"]
        assert re.fullmatch(r"2 of 2 held: its worst defect scores \d\.\d\d", page.texts(".rank")[1])
    page.all("td a")[1].click()
    page.sees("main .heading", "TRIAL: PASS")
    assert "not a certificate" in page.printed().pages[0].extract_text().replace("ﬁ", "fi")
    cli("report", tmp_path / "night/#2")
    page.click("#shift")
    page.sees("h1", "Shift overview")
    page.reload()
    assert page.texts("td .badge") == ["hold", "hold", "pass"]


def test_results_of_format_1_are_shown(cli, open_page, tmp_path):
    for name, selector in (("scan", "#defects"), ("coil", "#facts")):
        folder = shutil.copytree(Path(__file__).parent.parent / "released/1" / name, tmp_path / name)
        cli("report", folder)
        open_page(folder / "report.html").sees(selector, "Score")
