import os
from contextlib import ExitStack

import pytest

from tests.browser import LAPTOP, Page, launched


@pytest.fixture(scope="package", params=["chromium", "firefox"])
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
