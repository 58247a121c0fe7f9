import os
import re
import shutil
from contextlib import contextmanager

import pytest
from playwright.sync_api import expect, sync_playwright

import flawmap
from flawmap.report import write_teaching_page
from flawmap.synthetic import Surface
from tests.cli.test_coil import cut
from tests.conftest import save
from tests.teaching.coils import coil, true_kind

NAMES = ["=1+1.png", "a#b%20c.png", "钢板.png", *['<b>"x"&.png'] * (os.name != "nt")]


@pytest.fixture(scope="module")
def browser():
    path = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    if not path:
        (pytest.fail if "FLAWMAP_REQUIRE_BROWSER" in os.environ else pytest.skip)("no Chromium on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path)


@contextmanager
def opened(browser, path, width=1366):
    page, faults = browser.new_page(viewport={"width": width, "height": 800}), []
    page.on("console", lambda message: message.type == "error" and faults.append(message.text))
    page.on("pageerror", lambda error: faults.append(error))
    page.on("requestfailed", lambda request: "ABORTED" in request.failure or faults.append(request.url))
    page.on("request", lambda request: request.url.startswith(path.parent.as_uri()) or faults.append(request.url))
    page.goto(path.as_uri())
    yield page
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    page.close()
    assert faults == []


@pytest.mark.parametrize("width", [1366, 390])
def test_a_moved_scan_can_be_filtered_opened_and_zoomed(cli, browser, tmp_path, width):
    for number, name in enumerate(NAMES):
        save(
            tmp_path / "in" / name, Surface(200, 400).pit((50, 50), 6, -80 + 10 * number).pit((300, 99), 5, 40).pixels()
        )
    save(tmp_path / "in/clean.png", Surface().pixels())
    (tmp_path / "in/empty.png").touch()
    assert "report.html" in cli("scan", tmp_path / "in", "--out", tmp_path / "out", "-j", 1)[1]
    shutil.rmtree(tmp_path / "in")
    moved = (tmp_path / "out").rename(tmp_path / "moved #1")
    with opened(browser, moved / "report.html", width) as page:
        expect(page.locator("#name")).to_contain_text(NAMES[0])
        expect(page.locator(".defect")).to_have_count(2)
        fitted = page.inner_text("#fit")
        page.click("#zoom-in")
        assert int(page.inner_text("#fit")[:-1]) > int(fitted[:-1])
        page.keyboard.press("ArrowRight")
        expect(page.locator(".defect").first).to_have_attribute("aria-selected", "true")
        for name in NAMES[1:]:
            page.keyboard.press("ArrowDown")
            expect(page.locator("#name")).to_contain_text(name)
        page.click("#filters [value=not_inspected]")
        expect(page.locator("#reason")).to_contain_text("empty")
        page.click("#filters [value='']")
        page.fill("#search", "clean.png")
        expect(page.locator(".row")).to_have_count(1)
        page.click("text=Heat map")
        expect(page.locator("#legend")).to_be_visible()
        page.locator("#trial").fill("1000")
        expect(page.locator("#effect")).to_contain_text(f"{len(NAMES)} more would pass")


def test_a_coil_map_its_certificate_and_the_shift(cli, browser, tmp_path):
    surface = Surface(4200, 256).patch((190, 2100), 14, -60)
    for turn in range(10):
        surface.pit((60, 100 + 400 * turn), 5, -45)
    recipe = tmp_path / "r.toml"
    recipe.write_text("pixel_size = {across = 1, along = 4.712}\n[[rolls]]\nname = '<i>F3'\ndiameter_mm = 600")
    cli(
        "coil", cut(surface.pixels(), tmp_path / "a"), "--out", tmp_path / "runs/b#1", "-r", recipe, "--coil-id", "<b>7"
    )
    cli("coil", cut(Surface(600, 256).pixels(), tmp_path / "clean"), "--out", tmp_path / "runs/a")
    with opened(browser, tmp_path / "runs/b#1/report.html") as page:
        expect(page.locator("h1")).to_contain_text("<b>7")
        expect(page.locator("main")).to_contain_text("matches <i>F3")
        expect(page.locator("#facts")).to_contain_text("9.89")
        x, y = page.evaluate("(([left, top]) => [left(102), top(62)])(projection())")
        page.click("#map", position={"x": x, "y": y})
        expect(page.locator("#facts")).to_contain_text(re.compile(r"head0\.48.*tail19\.3"))
        page.wait_for_function("document.getElementById('crop').naturalWidth > 0")
        before = page.inner_text("#along-title")
        page.click("#zoom-in", click_count=3)
        expect(page.locator("#along-title")).not_to_have_text(before)
        assert len(re.findall(rb"/Type\s*/Page\b", page.pdf())) == 1
    assert cli("report", tmp_path / "runs/a", tmp_path / "runs/b#1")[0] == 0
    with opened(browser, tmp_path / "runs/shift.html") as page:
        assert page.locator("a").all_inner_texts() == ["<b>7", "clean"]
        page.click("text=clean")
        expect(page.locator(".summary .badge")).to_have_text("pass")


@pytest.mark.parametrize("width", [1366, 390])
def test_kinds_are_shown_as_text(cli, browser, network, tmp_path, width):
    (pixels, truth), names = coil(1, 15), {"scratch": "划痕", "pit": "</script><b>pit", "water": "water"}
    found = flawmap.segment(pixels).defects
    examples = {name: [d for d in found if true_kind(d.centroid, truth) == kind] for kind, name in names.items()}
    (recipe := flawmap.teach(examples, harmless=["water"])).save(tmp_path / "r.toml")
    with opened(browser, write_teaching_page(recipe, examples, tmp_path / "kinds.html"), width) as page:
        assert page.locator("#confusions bdi").all_inner_texts() == list(names.values())
    for command in ("scan", "coil"):
        cli(command, save(tmp_path / "1.png", pixels[:450]), "--out", tmp_path / command, "-r", tmp_path / "r.toml")
    with opened(browser, tmp_path / "scan/report.html", width) as page:
        for name in ("划痕", names["pit"], "water (harmless)"):
            expect(page.locator("#defects")).to_contain_text(name)
        page.fill("#search", "划痕")
        expect(page.locator(".row")).to_have_count(1)
    with opened(browser, tmp_path / "coil/report.html", width) as page:
        expect(page.locator("#kinds")).to_contain_text(f"{names['pit']}: 1")
        expect(page.locator("#worst tr").last).to_contain_text("water (harmless)")
