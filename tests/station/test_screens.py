import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

from selenium.webdriver import Keys

from flawmap.station.demo import running_demo
from flawmap.synthetic import Surface
from tests.browser import LAPTOP, TABLET
from tests.conftest import save, wait_for
from tests.station.rig import frames, one_coil, serving_this
from tests.teaching.coils import coil as taught_coil
from tests.teaching.coils import true_kind

NAME = "<img src=x onerror=alert(1)>"


def screen(open_page, station, path, size=LAPTOP):
    # The station is gone by the time that the page would be checked, so each test checks its own.
    page = open_page(f"{station.base_url}{path}", size, whole=False)
    page.until(lambda: page.all("#person"))
    page.type("#person", "Ann")
    return page


def test_the_demo_fills_every_screen(open_page, tmp_path):
    with serving_this(running_demo(tmp_path)) as station:
        assert {coil["verdict"] for coil in station.closed(14)} == {"pass", "hold", "reject", "not_inspected"}
        seen = {"": "#latest img", "coils": "#coils a", "coils/3/": "#facts dd", "review": "#grid img"}
        seen |= {"missed": "#frames img", "products": "#versions .badge", "trends": "#by-lane i"}
        for path, selector in seen.items():
            page = open_page(f"{station.base_url}{path}", TABLET)
            page.until(partial(page.all, selector))
            assert page.text(".problem:not([hidden])") == ""
        open_page("about:blank", whole=False)


def test_live_shows_the_coil_its_crops_an_absent_camera_and_a_station_that_has_gone(open_page, station, camera):
    page = screen(open_page, station, "")
    page.click("summary")
    page.type("#coil-id", NAME)
    page.click("#start")
    page.sees("#now", NAME)
    page.sees("#now", "nothing holds it so far")
    camera.give(*frames(7, pits=[(99, 99)]), RuntimeError("<b>cable"))
    page.sees("#alarms", "<b>cable")
    page.sees("#now", "hold so far")
    page.sees("#latest", "6 mm")
    page.sees("#news", "began")
    assert page.faults() == []
    page.value("(window.fetch = () => Promise.reject(new Error()), 0)")
    page.sees("#alarms", "out of date")


def test_an_operator_finds_a_coil_releases_it_and_prints_it(open_page, station, camera):
    for name, pits in ((NAME, [(99, 99)]), ("clean", [])):
        one_coil(station, camera, name, frames(3, pits=pits))
    page = screen(open_page, station, "coils")
    page.until(lambda: page.texts("#coils a") == ["clean", NAME])
    page.type("[name=text]", "img")
    page.until(lambda: page.texts("#coils a") == [NAME])
    page.click("#coils a")
    page.sees("#decisions", "No decision yet")
    page.click("#release")
    page.sees(".problem", "note")
    page.type("#note", "<i>only water")
    page.keys(Keys.TAB, Keys.ENTER)
    page.sees("#decisions", "by Ann")
    assert page.text("main .heading .badge") == "HOLD"
    (sheet,) = page.printed().pages
    assert "<i>onlywater" in "".join(sheet.extract_text().split())
    assert (station.ask("coils", decision="release")["total"], page.faults()) == (1, [])


def test_label_by_keyboard_teach_try_activate_and_go_back(open_page, station, camera, network):
    pixels, truth = taught_coil(1, 18)
    coil = one_coil(station, camera, "A", [pixels[:500], pixels[500:]])
    kinds = {
        d["id"]: true_kind(((d["box"][0] + d["box"][2]) / 2, (d["box"][1] + d["box"][3]) / 2), truth)
        for d in station.defects(coil)
    }
    drops = Surface(600, pixels.shape[1], seed=5).drop((200, 300), 10, -50).pixels()
    wet = one_coil(station, camera, "wet", [drops[:300], drops[300:]])
    page = screen(open_page, station, f"review?coil={coil['id']}&labelled=no")
    for done, kind in enumerate(("water", "scratch", "pit"), 1):
        page.reload()
        page.until(lambda: page.all("#grid .current"))
        left = [d["id"] for d in station.ask("defects", coil=coil["id"], labelled="no")["items"]]
        page.keys(*[Keys.RIGHT] * [kinds[number] for number in left].index(kind), "l")
        page.sees("main", "most like the first")
        for _ in range(list(kinds.values()).count(kind) - 1):
            page.shifted(Keys.RIGHT)
        page.keys("n", kind, Keys.ENTER)
        page.until(lambda done=done: len(page.all("#labels button")) == done)
    assert {d["id"]: d["label"] for d in station.defects(coil)} == kinds

    page.all("#labels input")[page.texts("#labels button").index("water")].click()
    page.click("#teach")
    wait_for(lambda: page.all("#proof") or page.text(".problem:not([hidden])"), pause=0.5, seconds=200)
    assert "Confusions" in station.get(page.all("#proof")[0].get_attribute("href")).text
    page.click(".try")
    wait_for(lambda: "would change" in page.text("#version"), pause=0.5, seconds=200)
    assert (page.texts("#changes a"), page.texts("#changes .badge")) == (["wet"], ["hold", "trial: pass"])
    for verdict in ("pass", "hold"):
        before = page.text("#versions")
        page.click(".activate")
        page.until(lambda before=before: page.text("#versions") != before)
        assert one_coil(station, camera, "wet", [drops[:300], drops[300:]])["verdict"] == verdict
    assert station.ask(f"coils/{wet['id']}")["verdict"] == "hold"
    assert page.faults() == []


def test_mark_a_missed_defect_and_calibrate(open_page, station, tmp_path):
    good = [save(tmp_path / f"{seed}.png", Surface(128, 160, seed=seed).pixels()) for seed in range(8)]
    missed = save(tmp_path / "missed.png", Surface(128, 160, seed=9).patch((80, 60), 14, -9).pixels())
    page = screen(open_page, station, "missed", TABLET)
    page.until(lambda: page.all("#files"))[0].send_keys("\n".join(map(str, [*good, missed])))
    page.until(lambda: len(page.all("#frames button")) == 9)
    page.click("#frames button")
    page.settle()
    page.value("scrollTo(0, 0)")
    box = page.box("#frame")
    scale = box["height"] / 128
    for step in (-15.5, 15.5):
        page.press("#frame", [(box["width"] / 2 + step * scale, (60 + step) * scale)], by="touch")
    page.type("#label", "stain")
    page.click("#mark")
    page.sees("#misses", "stain, by Ann")
    assert station.ask("frames")["items"][0]["misses"][0]["box"] == [64, 44, 96, 76]

    assert page.faults() == []
    page = screen(open_page, station, "products")
    page.until(lambda: page.all("#frames button"))
    page.click("#all")
    page.sees("#chosen", "8 chosen")
    page.type("#target", "<b>new")
    page.click("[value=builtin]")
    page.click("#calibrate")
    page.until(lambda: page.all("progress"))
    wait_for(lambda: page.all("#proof") or page.text(".problem:not([hidden])"), pause=0.5, seconds=200)
    assert "Good images" in station.get(page.all("#proof")[0].get_attribute("href")).text
    page.click(".activate")
    page.sees("#versions", "active")
    assert (
        station.post("/api/inspect", params={"product": "<b>new"}, content=good[0].read_bytes()).json()["status"]
        == "ok"
    )


def test_a_page_on_another_port_cannot_start_a_coil(open_page, station, tmp_path):
    (tmp_path / "other").mkdir()
    with ThreadingHTTPServer(
        ("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path / "other")
    ) as other:
        threading.Thread(target=other.serve_forever, daemon=True).start()
        page = open_page(f"http://127.0.0.1:{other.server_port}/", whole=False)
        for path in ("api/line/start", "api/inspect"):
            sent = "{method: 'POST', mode: 'no-cors', body: new Blob([JSON.stringify({coil_id: 'A'})])}"
            page.value(f"fetch('{station.base_url}{path}', {sent}).then(() => 1, () => 0)")
        other.shutdown()
    assert (station.ask("coils")["items"], station.ask("parts")["items"]) == ([], [])
