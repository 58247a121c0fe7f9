import json
import os
import subprocess
import sys
import time
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

import pytest
from hypothesis import settings
from PIL import Image

from flawmap import pretrained
from flawmap.cli import run
from flawmap.decoding.video import VideoFile
from flawmap.synthetic import Surface
from tests.browser import LAPTOP, Page, launched

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture
def data():
    if "FLAWMAP_DATA" not in os.environ:
        pytest.skip("FLAWMAP_DATA does not name the folder of labelled sets")
    return Path(os.environ["FLAWMAP_DATA"])


@pytest.fixture(scope="session")
def network():
    """The pretrained file. CI must have it; elsewhere the tests that need it are skipped when offline."""
    try:
        return pretrained.locate()
    except pretrained.UnavailableError as error:
        if "FLAWMAP_REQUIRE_MODEL" in os.environ:
            raise
        pytest.skip(str(error))


@pytest.fixture(scope="module", params=["chromium", "firefox"])
def browser(request):
    with ExitStack() as stack:
        try:
            driver = stack.enter_context(launched(request.param))
        except LookupError as error:
            (pytest.fail if "FLAWMAP_REQUIRE_BROWSER" in os.environ else pytest.skip)(str(error))
        yield driver


@pytest.fixture
def open_page(browser):
    """Opens a page. It must be free of faults when the next is opened, and at the end."""
    checked = []

    def check():
        while checked:
            assert checked.pop().faults() == []

    def opened(path, size=LAPTOP, *, whole=True):
        check()
        page = Page(browser, path, size)
        checked.extend([page] * whole)
        return page

    yield opened
    check()


@pytest.fixture
def flawed():
    return Surface(160, 200, seed=1).patch((70, 90), 22, -55)


@pytest.fixture
def cli(capsys):
    """Runs a command; gives its exit status, what it printed, and its error output."""

    def call(*arguments):
        status = run([str(argument) for argument in arguments])
        return (status, *capsys.readouterr())

    return call


def save_video(path, frames):
    with closing(VideoFile(path, 25)) as video:
        for frame in frames:
            video.write(frame)
    return path


def save(path, pixels, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(pixels).save(path, **options)
    return path


def records(folder, name="results.jsonl"):
    return [json.loads(line) for line in (folder / name).read_text().splitlines()]


def files_in(folder):
    return {path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file()}


@contextmanager
def running(*arguments):
    with subprocess.Popen([sys.executable, "-m", *map(str, arguments)], stderr=subprocess.PIPE, text=True) as process:
        try:
            yield process
        finally:
            process.kill()


def wait_for(condition, pause=0.02, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(pause)


def lines(path):
    return path.read_bytes().count(b"\n") if path.exists() else 0


def f1(mask, truth):
    return 2 * (mask & truth).sum() / (mask.sum() + truth.sum())
