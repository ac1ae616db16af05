import csv
import json
import re
import shutil
import zipfile
from dataclasses import replace
from itertools import combinations

import cv2
import numpy as np
import pytest
from PIL import Image

from skinseg_d2.bench.markers import Scene
from skinseg_d2.cli import main
from skinseg_d2.clinical.schedule import Baseline
from skinseg_d2.clinical.trial import Trial
from skinseg_d2.clinical.visit_sheet import read_sheet
from skinseg_d2.report.evidence import SHOWN_SIDE, window_mm
from skinseg_d2.report.readings import Measuring, read_photos

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
HEADER = (
    "patient,date,visit,region,area_percent,erythema,induration,scale,photo,covers_percent,label_map,outlines"
)
COCO = json.dumps({"categories": [{"id": 2, "name": "Psoriasis"}, {"id": 1, "name": "Normal skin"}]})


def sheet_text(photo="later/legs.png", more="", extra=""):
    """PASI falls from 24 to 2.4 if the later photo, which has 9 % lesion, counts."""
    rows = [f"A,2025-01-01,Baseline,{region},55,2,2,2" for region in ("head", "arms", "trunk", "legs")]
    rows += [f"A,2025-04-01,Week 12,{region},0" for region in ("head", "arms", "trunk")]
    return "\n".join([HEADER + extra, *rows, f"A,2025-04-01,Week 12,legs,,2,2,2,{photo},100,{more}"])


def label_map(lesion=1, skin=2, side=20):
    labels = np.zeros((120, 160), np.uint8)
    labels[10:110, 10:110] = skin
    labels[20 : 20 + side, 20 : 20 + side] = lesion
    return labels


@pytest.fixture
def pasi(tmp_path, draw, predictor, monkeypatch, capsys):
    """The model finds every photo blurred. A run gives the visits as JSON, or else the error."""

    class Doubting(predictor):
        def __call__(self, photo, **options):
            return replace(super().__call__(photo, **options), reasons=("blurred",))

    monkeypatch.setattr("skinseg_d2.report.readings.Predictor", lambda path, marker_mm: Doubting())
    monkeypatch.chdir(tmp_path)
    draw(tmp_path / "later/legs.png")

    def run(text, *options, sheet="visits.csv"):
        (tmp_path / "visits.csv").write_text(text, "utf-8")
        failed = main(["pasi", sheet, "--json", "--out", "out", *options])
        printed = capsys.readouterr()
        return printed.err if failed else json.loads(printed.out)

    return run


@pytest.fixture
def written(tmp_path):
    def read(name):
        text = (tmp_path / "out" / name).read_text("utf-8-sig")
        return list(csv.DictReader(text.splitlines())) if name.endswith(".csv") else text

    return read


def test_a_flagged_photo_earns_no_response_until_it_is_accepted(pasi, written):
    assert pasi(sheet_text(), "--model", "m")[1]["pasi"] is None
    page = written("pasi.html")
    assert "badge reached" not in page
    assert page.count("data:image/") == 1
    assert re.search(r"(?s)Week 12.*?colspan.*?Blurred.*?--accept &#34;later/legs.png", page)
    for options in (["--accept", "later\\legs.png"], ["--accept", "LEGS.png"], ["--accept-all"]):
        assert pasi(sheet_text(), "--model", "m", *options)[1]["response"] == 90
        assert "accepted, though flagged: blurred" in written("pasi_by_visit.csv")[1]["notes"]
    assert "Did you mean later/legs.png" in pasi(sheet_text(), "--model", "m", "--accept", "later/leg.png")
    twice = sheet_text() + "\nB,2025-01-01,,legs,,,,,first/legs.png,100"
    assert "2 photos of that name" in pasi(twice, "--model", "m", "--accept", "legs.png")


def test_a_model_that_marks_nothing_cannot_clear_a_region_with_graded_signs(
    pasi, draw, predictor, tmp_path, monkeypatch
):
    monkeypatch.setattr("skinseg_d2.report.readings.Predictor", lambda path, marker_mm: predictor())
    draw(tmp_path / "later/legs.png", lesions=())
    assert pasi(sheet_text(), "--model", "m")[1]["pasi"] is None
    assert pasi(sheet_text(), "--model", "m", "--accept", "legs.png")[1]["pasi"] == 0
    assert pasi(sheet_text().replace(",2,2,2,later", ",0,0,0,later"), "--model", "m")[1]["pasi"] == 0


def grey_palette(labels):
    image = Image.fromarray(2 - labels).convert("P")
    image.putpalette([2, 2, 2, 1, 1, 1, 0, 0, 0])
    return image


def colour_palette(labels):
    image = Image.fromarray(labels).convert("P")
    image.putpalette([0, 0, 0, 255, 0, 0, 0, 255, 0])
    return image


@pytest.mark.parametrize(
    "saved",
    [
        Image.fromarray,
        grey_palette,
        colour_palette,
        lambda labels: Image.fromarray(labels).convert("RGBA"),
        lambda labels: Image.fromarray(labels.astype(np.uint16)),
        lambda labels: Image.fromarray(labels[::2, ::2]),
    ],
)
def test_a_corrected_label_map_replaces_the_models_and_says_so(pasi, written, saved):
    saved(label_map()).save("map.png")
    assert pasi(sheet_text(more="map.png"), "--model", "m")[1]["bsa"] == 0.4 * 4
    assert "corrected by a person" in written("pasi.html")
    assert [row["source"] for row in written("pasi_by_region.csv")[-2:]] == ["typed", "corrected"]


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        (label_map(lesion=7), "holds the value 7. Save it with 0 background, 1 psoriasis, 2 normal_skin"),
        (label_map().T, "is 120×160, but its photo is 160×120"),
        (np.dstack([label_map(), label_map(), label_map(0)]), "is in colour"),
    ],
    ids=["value", "frame", "colour"],
)
def test_a_doubtful_label_map_is_refused(pasi, labels, message):
    Image.fromarray(labels).save("map.png")
    assert f"row 9: map.png {message}" in pasi(sheet_text(more="map.png"), "--model", "m")


@pytest.mark.parametrize("lesion", [1, 255])
def test_a_map_of_lesions_alone_gives_no_share(pasi, written, lesion):
    Image.fromarray(label_map(lesion, skin=0)).save("map.png")
    assert pasi(sheet_text(more="map.png"), "--classes", "psoriasis", "normal skin")[1]["pasi"] is None
    assert "marks no normal skin" in written("pasi.html")
    assert "Pass --classes" in pasi(sheet_text(more="map.png"))


def test_a_ruler_is_no_lesion_and_skin_may_have_another_name(pasi):
    labels = label_map()
    labels[60:110, 10:110] = 3
    Image.fromarray(labels).save("map.png")
    for first in ([], ["Background"]):
        classes = [*first, "plaque", "Healthy skin", "ruler"]
        assert pasi(sheet_text(more="map.png"), "--classes", *classes)[1]["bsa"] == 0.4 * 8


def test_a_zip_file_needs_no_model(pasi, tmp_path):
    def zipped(*options, photo="images/a.png", more="labels/a.png,model,"):
        with zipfile.ZipFile("saved.zip", "w") as archive:
            archive.writestr("saved/visits.csv", sheet_text(photo, more, ",review_reasons"))
            archive.writestr("__MACOSX/saved/._visits.csv", "")
            archive.write("later/legs.png", "saved/images/a.png")
            archive.writestr("saved/labels/a.png", cv2.imencode(".png", label_map(2, 1))[1].tobytes())
            archive.writestr("saved/annotations/instances_default.json", COCO)
        return pasi("", *options, sheet="saved.zip")

    assert zipped()[1]["bsa"] == 1.6
    assert zipped(more="labels/a.png,model,blurred grey")[1]["bsa"] is None
    assert zipped("--accept", "images/a.png", more="labels/a.png,model,blurred")[1]["bsa"] == 1.6
    assert zipped(more="labels/a.png,reviewed,blurred")[1]["bsa"] == 1.6
    assert re.search(r"there is no photo saved.zip.images.b.png", zipped(photo="images/b.png"))
    assert "row 9: legs.png lies outside" in zipped(photo=tmp_path / "later/legs.png")
    (tmp_path / "saved.zip").write_text("cut short")
    assert "cannot be unzipped" in pasi("", sheet="saved.zip")


def test_other_columns_are_carried_through_as_text(pasi, written):
    pasi(sheet_text(more=",,=1+1,mine", extra=",Dose,notes"), "--model", "m", "--accept-all")
    first, later = written("pasi_by_visit.csv")
    assert (first["Dose"], later["Dose"], later["sheet_notes"]) == ("", "'=1+1", "mine")
    assert [(row["response"], row["responders"]) for row in written("responders.csv")] == [
        *(("75", "1"), ("90", "1"), ("100", "0"))
    ]


def test_a_wound_is_shown_straight_on_at_one_scale(tmp_path):
    scenes = [Scene(axes=(20, 12), tilt=10, roll=10), Scene(axes=(10, 6), tilt=30, roll=80, distance=330)]
    rows = ["patient,date,site,photo,label_map,pixels_per_mm"]
    for month, scene in enumerate(scenes, 1):
        pixels, mask = scene.draw()
        Image.fromarray(pixels).save(tmp_path / f"{month}.jpg")
        Image.fromarray(mask).save(tmp_path / f"{month}.png")
        rows.append(f"A,2025-0{month}-01,heel,{month}.jpg,{month}.png")
    for month, scale in ((3, 2), (4, "")):
        Image.new("RGB", (160, 120), (month, 0, 0)).save(tmp_path / f"{month}.png")
        rows.append(f"A,2025-0{month}-01,heel,{month}.png,square.png,{scale}")
    Image.fromarray(label_map(skin=0)).save(tmp_path / "square.png")
    path = tmp_path / "wounds.csv"
    path.write_text("\n".join(rows))
    sheet = read_sheet(path)
    measured = read_photos(path, sheet, Measuring(marker_mm=30, classes=["wound"]))
    *targets, unscaled = Trial.of(sheet, measured.readings, Baseline.of([])).targets

    areas = [*(scene.area_cm2 for scene in scenes), 1]
    assert [target.area_cm2 for target in targets] == pytest.approx(areas, rel=0.03)
    assert targets[1].improvement == pytest.approx(75, abs=1)
    assert (unscaled.area_cm2, unscaled.improvement) == (None, None)
    assert "No marker found" in unscaled.notes[0]
    window = window_mm(targets, measured.evidence)
    for target, size in zip(targets, [(40, 24), (12, 20), (10, 10)], strict=True):
        path_data = measured.evidence[target.row].preview(window).outlines["wound"]
        points = np.array(re.findall(r"\d+", path_data), int).reshape(-1, 2) * window / SHOWN_SIDE
        assert np.ptp(points, axis=0) == pytest.approx(size, abs=1)
        assert (points.min(0) + points.max(0)) / 2 == pytest.approx([window / 2] * 2, abs=1)


def test_with_many_photos_each_patient_has_a_page(pasi, written, tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("skinseg_d2.report.pasi.MAX_PHOTOS_ON_PAGE", 0)
        pasi(sheet_text(), "--model", "m")
    assert 'href="patients/1.html"' in written("pasi.html")
    assert [written(name).count("data:image/") for name in ("pasi.html", "patients/1.html")] == [0, 1]
    pasi(sheet_text(), "--model", "m")
    assert not (tmp_path / "out/patients/1.html").exists()


@pytest.mark.skipif(not CHROMIUM, reason="needs chromium on PATH")
def test_the_page_fits_a_phone_and_prints_with_its_patients(pasi, tmp_path, draw):
    playwright = pytest.importorskip("playwright.sync_api")
    rows = ["patient,date,visit,arm,rater,region,area_percent,erythema,induration,scale,photo,covers_percent"]
    for patient, arm in (("P10", "Placebo"), ("P2", "<i>" + "x" * 60)):
        for day, area in ((1, 5), (2, 95), (3, 90), (28, 0)):
            start = f"{patient},2025-01-{day:02},Day {day - 1},{arm}"
            for rater, grade in (("X", 1), ("Y", 2)):
                rows += [f"{start},{rater},{r},{area},{grade},4,4" for r in ("head", "arms", "trunk")]
            photo = draw(tmp_path / f"{patient}{'y' * 50}{day}.png", [(20, 20, day + 9 * len(patient))])
            rows.append(f"{start},,legs,,1,1,1,{photo.name},100")
    assert len(pasi("\n".join(rows), "--model", "m", "--accept-all")) == 8

    with playwright.sync_playwright() as driver:
        page = driver.chromium.launch(executable_path=CHROMIUM).new_page(
            viewport={"width": 360, "height": 700}
        )
        page.goto((tmp_path / "out/pasi.html").as_uri())
        assert page.evaluate("document.documentElement.scrollWidth") == 360
        assert page.locator("h2").all_inner_texts()[:2] == ["Responders", "Patients"]
        assert page.locator("#patients a").all_inner_texts() == ["P2", "P10"]
        boxes = "texts => texts.map(text => text.getBoundingClientRect().toJSON())"
        labels = page.locator(".plot text").evaluate_all(boxes)
        assert len(labels) > 20
        for a, b in combinations(labels, 2):
            assert (
                a["right"] <= b["left"] or b["right"] <= a["left"] or abs(a["top"] - b["top"]) >= a["height"]
            )
        photo = page.locator(".shots svg").first
        small = photo.bounding_box()["width"]
        photo.click()
        assert photo.bounding_box()["width"] > 2 * small
        page.uncheck("#with-outlines")
        assert page.locator(".drawn").first.is_hidden()
        printed = page.pdf(format="A4")

    pdf = pytest.importorskip("pypdfium2").PdfDocument(printed)
    sheets = [sheet.get_textpage().get_text_bounded() for sheet in pdf]
    of_patients = [text for text in sheets if "Adds to PASI" in text]
    assert len(of_patients) > 2
    assert all(re.match(r"(?s)P(2|10)\b.*psoriasis.*A dash is unknown", text) for text in of_patients)
