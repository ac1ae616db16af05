import html
import json
import os
import re
import shutil
import subprocess

import pytest

from skinseg_d2.report.predict import predict_photos

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
FLAGS = (
    "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
    "--disable-component-update --disable-sync --dump-dom"
)
# A frame, since a headless window cannot be as narrow as a phone.
PHONE = """<iframe width="360" height="700" srcdoc="%s"></iframe><output></output><script>
onload = () => {
  const page = document.querySelector("iframe").contentDocument;
  const sortBy = (column) => {
    page.querySelectorAll("#summary button")[column].click();
    return [...page.querySelectorAll("#summary tbody th")].map((cell) => cell.textContent[0]).join("");
  };
  const widths = (tag) => [...page.querySelectorAll(tag)].map((n) => n.getBoundingClientRect().width);
  const seen = {orders: [sortBy(1), sortBy(1), sortBy(0)], photos: widths("img"), outlines: widths("svg")};
  page.querySelector("#show-outlines").click();
  seen.hidden = widths("svg");
  seen.decoded = [...page.images].map((image) => image.naturalWidth);
  seen.overflows = [...page.querySelectorAll("html, .scroll")].map((n) => n.scrollWidth > n.clientWidth);
  document.querySelector("output").textContent = JSON.stringify(seen);
};
</script>"""


@pytest.mark.skipif(not CHROMIUM, reason="needs chromium on PATH")
def test_on_a_phone_the_report_fits_sorts_and_hides_its_outlines(predictor, draw, tmp_path):
    photos = [
        draw(tmp_path / "a.png", [(20, 20, 30)]),
        draw(tmp_path / "b.png", [], skin=False),
        draw(tmp_path / f"{'c' * 80}.png", [(20, 20, 60)]),
        draw(tmp_path / "d.png", []),
    ]
    predict_photos(predictor(), photos, tmp_path / "out")
    phone = tmp_path / "phone.html"
    phone.write_text(PHONE % html.escape((tmp_path / "out/report.html").read_text("utf-8")), "utf-8-sig")
    as_root = ["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []
    command = [CHROMIUM, *FLAGS.split(), *as_root, f"--user-data-dir={tmp_path / 'profile'}", phone.as_uri()]
    dom = subprocess.run(command, capture_output=True, text=True, timeout=120, check=True).stdout

    seen = json.loads(re.search("<output>(.*)</output>", dom)[1])
    assert seen["orders"] == ["cadb", "dacb", "abcd"]
    assert seen["decoded"] == [160] * 4
    assert seen["outlines"] == seen["photos"]
    assert min(seen["photos"]) > 280
    assert seen["hidden"] == [0] * 4
    assert seen["overflows"] == [False, False]
