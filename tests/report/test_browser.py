import re
import shutil

import numpy as np
import pytest
from PIL import Image

from skinseg_d2.report.predict import predict_photos

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
LONG_NAME = f"{'c' * 80}.png"
PHONE = {"width": 360, "height": 700}


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api")
    if not CHROMIUM:
        pytest.skip("needs chromium on PATH")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=CHROMIUM)


@pytest.fixture
def open_report(browser):
    def opened(path):
        page.goto(path.as_uri())
        return page

    page, errors = browser.new_page(viewport=PHONE), []
    page.on("pageerror", errors.append)
    yield opened
    page.close()
    assert not errors


def test_on_a_phone_the_report_fits_sorts_enlarges_and_prints(predictor, draw, photos, out, open_report):
    def order():
        cards = [name[0] for name in page.locator("#photos h3").all_text_contents()]
        assert cards == [name[0] for name in page.locator("#summary a").all_text_contents()]
        return "".join(cards)

    def sort_by(title):
        page.get_by_role("button", name=title).click()
        return order()

    draw(photos / "a.png", [(20, 20, 30), (60, 60, 5)])
    draw(photos / "b.png", [], skin=False)
    draw(photos / LONG_NAME, [(20, 20, 60)])
    draw(photos / "d.png", [])
    predict_photos(predictor(), [photos], out)
    page = open_report(out / "report.html")

    assert order() == "bacd"
    assert [sort_by(title) for title in ("Share", "Share", "Photo", "Certainty")] == [
        "cadb",
        "dacb",
        "abcd",
        "bdca",
    ]
    assert not page.evaluate(
        "[...document.querySelectorAll('html, .scroll')].some(n => n.scrollWidth > n.clientWidth)"
    )
    page.locator("#photos figure").first.click()
    viewer = page.locator("#viewer")
    assert viewer.get_by_role("button", name="Back").is_disabled()
    viewer.get_by_role("button", name="Next").click()
    page.keyboard.press("ArrowRight")
    assert viewer.locator("h3").text_content() == LONG_NAME
    assert viewer.locator("svg").bounding_box() == viewer.locator("img").bounding_box()
    assert viewer.locator("img").bounding_box()["width"] > 340
    viewer.get_by_label("Outlines").uncheck()
    assert not viewer.locator("svg").is_visible()
    viewer.get_by_role("button", name="Back").click()
    assert viewer.locator("h3").text_content() == "d.png"
    page.keyboard.press("Escape")
    page.emulate_media(media="print")
    assert [key.is_visible() for key in page.locator("#photos .printed-key").all()] == [True] * 4


def test_a_large_report_holds_thumbnails_and_enlarges_from_its_folder(
    predictor, photos, out, open_report, monkeypatch, tmp_path
):
    monkeypatch.setattr("skinseg_d2.report.summaries.MAX_EMBEDDED_BYTES", 0)
    photos.mkdir()
    grain = np.random.default_rng(0).integers(0, 2, (150, 200, 3), np.uint8) * np.uint8([0, 100, 255])
    Image.fromarray(grain + np.uint8([200, 120, 0])).resize((800, 600)).save(photos / "a #1?.jpg")
    predict_photos(predictor(), [photos], out)
    text = (out / "report.html").read_text()
    own = (
        re.search("<article.*</article>", text, re.DOTALL)[0]
        + re.search("<tr><th.*?</tr>", text, re.DOTALL)[0]
    )
    assert 1000 * len(own) < 19e6

    width = "document.querySelector('#viewer img').naturalWidth"
    page = open_report(out / "report.html")
    page.locator("#photos figure").click()
    page.locator("#viewer img[src^='overlays/']").wait_for(timeout=10_000)
    page.get_by_label("Outlines").uncheck()
    page.locator("#viewer img[src^='previews/']").wait_for(timeout=10_000)
    page = open_report(shutil.move(out / "report.html", tmp_path / "alone.html"))
    page.locator("#photos figure").click()
    assert 0 < page.evaluate(width) <= 400
