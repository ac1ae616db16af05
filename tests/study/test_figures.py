"""These comparisons are of records written by hand, so each figure can be worked out on paper."""

import shutil
from pathlib import Path

import numpy as np
import pytest

from skinseg_d2.structures.card import ModelCard
from skinseg_d2.structures.findings import Thresholds
from skinseg_d2.structures.framing import Framing
from skinseg_d2.study.compare import Report
from skinseg_d2.study.scored_run import ScoredRun
from skinseg_d2.study.subgroups import PhotoSheet

CARD = ModelCard("tiny", "SkinSegmentor", ("plaque", "normal_skin"), Framing(64), Thresholds())
CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")


def record(true, found, skin=True, reasons=(), certainty=1.0):
    """A photo has 1,000 pixels of skin, and the smaller of its two lesions lies in the larger."""
    hits, matrix = min(true, found), np.zeros((3, 3), int)
    matrix[1] = 0, hits, true - hits
    matrix[2 if skin else 0] = 0, found - hits, 1000 - true - found + hits
    return {
        "confusion": matrix.tolist(),
        "lesions": (int(hits > 0), int(true > 0), int(found > 0)),
        "true_lesions": [(true / 1000, hits > 0)] * (true > 0),
        "shares": (true / 1000 if skin else 1, found / 1000),
        "reasons": list(reasons),
        "certainty": certainty,
    }


SETS = {
    "home": [
        record(100, 100 - 10 * n, reasons=["blurred"] * (n > 3), certainty=1 - n / 10) for n in range(6)
    ],
    "clinic": [record(100, 50, skin=False)] * 6,
    "healthy": [record(0, found) for found in (0, 0, 0, 5, 25)] + [record(0, 300, reasons=["unfamiliar"])],
}


def compare(out, arms=("model",), without=()):
    def run(name):
        kept = [{k: v for k, v in record.items() if k not in without} for record in SETS[name]]
        records = [record | {"file": str(n), "group": str(n)} for n, record in enumerate(kept)]
        return ScoredRun(Path("nowhere"), CARD, {}, name, records, [])

    report = Report()
    report.add_test_sets([{arm: [run(name)] for arm in arms} for name in SETS], False, {})
    return report.write(out)


@pytest.fixture(scope="module")
def found(tmp_path_factory, cells):
    out = compare(tmp_path_factory.mktemp("figures")).parent
    return {s: {k: v[0] for k, v in cells(out, s).items()} for s in ("All test sets", *SETS)}


def test_test_sets_stand_side_by_side_and_what_their_labels_lack_is_undefined(found):
    def beside(figure):
        return [found["All test sets"]["Side by side", figure, "model", name] for name in SETS]

    assert beside("lesion Dice") == pytest.approx([900 / 1050, 2 / 3, np.nan], nan_ok=True)
    assert beside("share error, points") == pytest.approx([2.5, np.nan, 5.5], nan_ok=True)
    for name, figures in {
        "clinic": ("share ICC", "area score kappa", "pixel precision", "pixel F1"),
        "healthy": ("Dice by photo", "lesion F1", "share ICC", "area score kappa"),
    }.items():
        assert np.isnan([found[name]["Figures", figure, "model"] for figure in figures]).all()


def test_measured_photos_stand_beside_all(found):
    table = {key[1]: value for key, value in found["home"].items() if key[0].startswith("Measured")}
    assert table["measured, %"] == pytest.approx(100 * 4 / 6)
    assert table["lesion Dice: measured"] == pytest.approx(680 / 740)
    assert [table[f"share error, points: {part}"] for part in ("measured", "all")] == pytest.approx(
        [1.5, 2.5]
    )
    assert found["home"]["Reasons for withholding", "Blurred", "model"] == 2
    assert found["home"]["How well certainty ranks errors", "with 1 − Dice", "model"] == pytest.approx(-1)


def test_a_withheld_false_alarm_is_not_given(found):
    table = {key[1]: value for key, value in found["healthy"].items() if key[0] == "Clear photos"}
    assert [table[f"{name}: all"] for name in ("photos", "mean share, %", "over 1 %")] == pytest.approx(
        [6, 5.5, 2]
    )
    assert [table[f"{n}: measured"] for n in ("photos", "mean share, %", "over 1 %")] == pytest.approx(
        [5, 0.6, 1]
    )
    assert not any(key[0] == "Clear photos" for key in found["home"])


def test_older_records_do_not_pass_for_all_measured(tmp_path, cells):
    page = compare(tmp_path, without=("reasons", "certainty"))
    assert np.isnan(cells(tmp_path)["Side by side", "measured, %", "model", "home"][0])
    assert "do not say which photos would be withheld" in page.read_text("utf-8")


def test_a_column_of_many_numbers_is_cut_into_thirds_and_free_text_is_left_out(tmp_path):
    rows = [f'{n}.jpg,{n + 5},"note {n}",P{n}' for n in (*range(15), 90, 91)]
    (tmp_path / "photos.csv").write_text("\n".join(["photo,age,remark,patient", *rows]))
    sheet, names = PhotoSheet(tmp_path / "photos.csv"), [f"{n}.jpg" for n in range(16)]
    sizes = [(level, len(photos)) for level, photos in sheet.subgroups("age", names).items()]
    assert sizes == [("5 to 9", 5), ("10 to 14", 5), ("15 to 19", 5), ("not given", 1)]
    assert "remark is left out" in sheet.notes(names)[1]
    assert len(PhotoSheet(tmp_path / "photos.csv", ["Remark"]).subgroups("remark", names)) == 16


@pytest.mark.skipif(not CHROMIUM, reason="needs chromium on PATH")
def test_five_arms_lose_no_figure_on_a_phone_or_on_paper(tmp_path):
    from playwright.sync_api import sync_playwright

    arms = [f"yolactpp_lite_with_a_long_name_{n}" for n in range(5)]
    spilling = """[document.documentElement, ...document.querySelectorAll("td, th, figure")]
        .filter((node) => node.scrollWidth > node.clientWidth + 1).map((node) => node.textContent)"""
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=CHROMIUM).new_page()
        page.goto(compare(tmp_path, arms).as_uri())
        for media, width in (("screen", 360), ("print", 688)):  # A4, less its margins
            page.emulate_media(media=media)
            page.set_viewport_size({"width": width, "height": 800})
            assert page.evaluate(spilling) == []
        assert all(page.evaluate("[...document.images].map((image) => image.naturalWidth)"))
        first_table = page.locator("table").first
        dice = first_table.locator("tbody td:nth-child(3)").all_inner_texts()
        assert [text.split()[0] for text in dice] == ["0.857"] * 5 + ["0.667"] * 5 + ["—"] * 5
