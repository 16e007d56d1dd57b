import re
import shutil

import pytest
from playwright.sync_api import sync_playwright

from tests.conftest import require

OFFLINE = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]
A4_TEXT_PIXELS = 672


@pytest.fixture(scope="module")
def tab():
    chromium = shutil.which("chromium")
    require(chromium, "chromium is not on PATH")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=OFFLINE)
        yield browser.new_page()
        browser.close()


@pytest.mark.parametrize("run", ["mapped", "wide"])
def test_the_page_needs_nothing_else_and_fits_a_phone_and_a4(tab, run, request):
    address = (request.getfixturevalue(run).folder / "report.html").as_uri()
    asked = []
    tab.on("request", lambda sent: asked.append(sent.url))
    tab.goto(address)
    assert [url for url in asked if not url.startswith("data:")] == [address]
    assert tab.evaluate("[...document.images].every(image => image.naturalWidth > 0)")

    for media, width in (("screen", 360), ("print", A4_TEXT_PIXELS)):
        tab.emulate_media(media=media)
        tab.set_viewport_size({"width": width, "height": 800})
        assert tab.evaluate("document.documentElement.scrollWidth") == width
    size = re.search(rb"/MediaBox \[0 0 (\d+)\S* (\d+)", tab.pdf(prefer_css_page_size=True))
    assert list(map(int, size.groups())) == pytest.approx([595, 842], abs=1)
