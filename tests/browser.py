"""Drive a page in Chromium or Firefox, as a person would: by mouse, keys, fingers and printer."""

import base64
import io
import json
import os
import shutil
import time
from contextlib import contextmanager

import pypdf
from PIL import Image
from selenium import webdriver
from selenium.webdriver.common.print_page_options import PrintOptions

LAPTOP, TABLET, PHONE = (1366, 650), (800, 1150), (390, 750)  # The laptop's screen is 1366 x 768.
PAPER = {"A4": (21.0, 29.7), "Letter": (21.59, 27.94)}
_PROGRAMS = {
    "chromium": (("chromium", "chromium-browser", "google-chrome"), "chromedriver"),
    "firefox": (("firefox-esr", "firefox"), "geckodriver"),
}
_WATCH = """() => {
  window.faults = [];
  addEventListener("error", ({ message, target }) => faults.push(message ?? `not loaded: ${target.src}`), true);
  addEventListener("unhandledrejection", ({ reason }) => faults.push(`${reason}`));
}"""


@contextmanager
def launched(name):
    """Raises LookupError if the browser or its driver is not on PATH. Selenium is never left to download one."""
    browsers, driver = _PROGRAMS[name]
    program, driver = next(filter(None, map(shutil.which, browsers)), None), shutil.which(driver)
    if not (program and driver):
        raise LookupError(f"no {browsers[0]} with {_PROGRAMS[name][1]} on PATH")
    options = webdriver.ChromeOptions() if name == "chromium" else webdriver.FirefoxOptions()
    options.binary_location, options.enable_bidi = program, True
    options.add_argument("--headless")
    if name == "chromium":
        as_root = hasattr(os, "geteuid") and os.geteuid() == 0
        for flag in ("--disable-background-networking", "--disable-component-update", *["--no-sandbox"] * as_root):
            options.add_argument(flag)
        browser = webdriver.Chrome(options, webdriver.ChromeService(driver))
    else:
        browser = webdriver.Firefox(options, webdriver.FirefoxService(driver))
    with browser:
        browser.script.pin(_WATCH)
        yield browser


class Page:
    def __init__(self, browser, path, size=LAPTOP):
        self.browser = browser
        viewport = dict(zip(("width", "height"), size, strict=True))
        browser.get("about:blank")
        browser.browsing_context.set_viewport(context=browser.current_window_handle, viewport=viewport)
        browser.get(path if isinstance(path, str) else path.as_uri())

    def value(self, expression):
        """Of JavaScript, in the page's own scope. A promise is waited for."""
        target = {"context": self.browser.current_window_handle}
        wrapped = f"(async () => JSON.stringify((await ({expression})) ?? null))()"
        answer = self.browser.script.evaluate(expression=wrapped, target=target, await_promise=True)
        assert answer["type"] == "success", answer
        return json.loads(answer["result"]["value"])

    def all(self, selector):
        return self.browser.find_elements("css selector", selector)

    def texts(self, selector):
        return self.browser.execute_script(
            "return [...document.querySelectorAll(arguments[0])].map((one) => one.innerText.trim())", selector
        )

    def text(self, selector):
        return "\n".join(self.texts(selector))

    def until(self, condition, explain=lambda: None):
        deadline = time.monotonic() + 10
        while not (result := condition()):
            assert time.monotonic() < deadline, explain()
            time.sleep(0.02)
        return result

    def sees(self, selector, words):
        self.until(lambda: words in self.text(selector), lambda: f"no {words!r} in {self.text(selector)!r}")

    def settle(self):
        self.value(
            "new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(() => setTimeout(done, 120))))"
        )

    def reload(self):
        self.settle()
        self.browser.refresh()

    def click(self, selector):
        self.browser.find_element("css selector", selector).click()

    def keys(self, *keys):
        webdriver.ActionChains(self.browser).send_keys(*keys).perform()

    def shifted(self, key):
        shift = webdriver.Keys.SHIFT
        webdriver.ActionChains(self.browser).key_down(shift).send_keys(key).key_up(shift).perform()

    def type(self, selector, text):
        field = self.browser.find_element("css selector", selector)
        field.click()
        self.browser.execute_script("arguments[0].select()", field)
        field.send_keys(text)

    def box(self, selector):
        """In the window."""
        return self.browser.execute_script(
            "return document.querySelector(arguments[0]).getBoundingClientRect()", selector
        )

    def colour(self, selector, x, y):
        """As it is on the screen, at a point within the element."""
        box, screen = self.box(selector), Image.open(io.BytesIO(self.browser.get_screenshot_as_png())).convert("RGB")
        return screen.getpixel((int(box["x"] + x), int(box["y"] + y)))

    def press(self, selector, *paths, by="mouse"):
        """Each path is one pointer's points within the element: it goes down at the first, and up at the last."""
        box, pointers = self.box(selector), []
        for number, path in enumerate(paths):
            first, *rest = (
                {"type": "pointerMove", "x": round(box["x"] + x), "y": round(box["y"] + y)} for x, y in path
            )
            actions = [first, {"type": "pointerDown", "button": 0}, *rest, {"type": "pointerUp", "button": 0}]
            pointers.append(
                {"type": "pointer", "id": f"{by}{number}", "parameters": {"pointerType": by}, "actions": actions}
            )
        self.browser.execute("actions", {"actions": pointers})
        self.settle()

    def pinch(self, selector, x, y):
        """Spread two fingers to three times their distance."""
        self.press(selector, *([(x + side * gap, y) for gap in (20, 40, 60)] for side in (-1, 1)), by="touch")

    def printed(self, paper="A4"):
        options = PrintOptions()
        options.page_width, options.page_height = PAPER[paper]
        return pypdf.PdfReader(io.BytesIO(base64.b64decode(self.browser.print_page(options))))

    def faults(self):
        """Errors, files that were not found, anything fetched from elsewhere, and sideways scrolling."""
        self.settle()
        fetched = "performance.getEntriesByType('resource').map(({ name }) => name)"
        foreign = f"{fetched}.filter((name) => /^http/.test(name) && !name.startsWith(location.origin))"
        overflow = "document.documentElement.scrollWidth > innerWidth ? ['wider than the window'] : []"
        return self.value(f"[...faults, ...{foreign}, ...({overflow})]")
