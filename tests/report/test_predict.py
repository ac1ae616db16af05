import base64
import csv
import io
import json
import re
import subprocess
import sys

import numpy as np
import pytest
from PIL import ExifTags, Image
from pycocotools import mask as coco_mask
from pycocotools.coco import COCO

from skinseg_d2.bench.markers import Scene
from skinseg_d2.cli import main
from skinseg_d2.labels.coco import load_coco
from skinseg_d2.report.predict import predict_photos
from skinseg_d2.structures.segmentation import paint_labels
from skinseg_d2.utils.errors import InputError


def label_map(out, name):
    return np.array(Image.open(out / "labels" / f"{name}.png"))


def files(folder):
    return {path.relative_to(folder).as_posix() for path in folder.rglob("[!.]*") if path.is_file()}


def test_every_output_tells_the_same_story(predictor, draw, photos, out, rows):
    draw(photos / "arm.png", [(20, 20, 30), (70, 80, 10)])
    draw(photos / "clear.png", [])
    draw(photos / "leg.png")
    predict_photos(predictor(), [photos], out)

    assert (out / "results.csv").read_text().startswith("file,status,lesion_count,lesion_share,")
    arm, clear, leg = rows(out).values()
    assert (arm["status"], arm["lesion_count"], float(arm["lesion_share"]), arm["flags"]) == (
        "ok",
        "2",
        0.1,
        "",
    )
    assert (arm["largest_lesion_pixels"], clear["lesion_count"], float(clear["lesion_share"])) == (
        "900",
        "0",
        0,
    )
    listed = json.loads((out / "results.json").read_text())["photos"][0]
    assert list(listed) == list(arm)
    assert (listed["lesion_count"], listed["lesion_share"], listed["certainty"]) == (2, 0.1, 0.81)
    labels = label_map(out, "arm.png")
    assert np.bincount(labels.ravel()).tolist() == [9200, 1000, 9000]
    found = json.loads((out / "coco_instances_results.json").read_text())
    assert [(one["image_id"], one["category_id"], one["bbox"]) for one in found] == [
        (int(arm["image_id"]), 1, [20, 20, 30, 30]),
        (int(arm["image_id"]), 1, [70, 80, 10, 10]),
        (int(leg["image_id"]), 1, [20, 20, 30, 30]),
    ]
    assert (coco_mask.decode([one["segmentation"] for one in found[:2]]).any(2) == (labels == 1)).all()
    red, _, blue = Image.open(out / "overlays/arm.png.jpg").getpixel((35, 35))
    assert red > 150 > blue
    page = (out / "report.html").read_text()
    assert "10.0\xa0%" in page
    assert page.count("diagnosis") == 1
    assert "no test figures" in page
    assert not re.search(r'(src|href)="(?!data:|#)|url\(', page)


def test_the_report_shows_test_figures_and_not_those_it_was_tuned_on(predictor, draw, photos, out):
    metrics = {
        "p_val": {"pixels": {"dice/psoriasis": 0.97}},
        "p_test": {
            "pixels": {"dice/psoriasis": 0.881, "share_error": None},
            "lesions": {"recall": 0.64},
            "review": {"measured": 20},
        },
    }
    predict_photos(predictor(metrics=metrics, test_sets=("p_test",)), [draw(photos / "a.png")], out)
    model = (out / "report.html").read_text().partition('id="model"')[2]
    assert re.findall(r'class="number">(.*?)<', model) == ["0.88", "64\xa0%", "20"]


def test_a_rotated_photo_gives_the_label_map_of_its_upright_twin(predictor, draw, photos, out):
    predict_photos(predictor(), [draw(photos / "a.jpg"), draw(photos / "b.jpg", orientation=6)], out)
    assert np.array_equal(label_map(out, "a.jpg"), label_map(out, "b.jpg"))


def test_a_photo_decoded_small_is_labelled_at_full_size(predictor, draw, photos, out):
    Image.open(draw(photos / "a.jpg")).resize((2080, 1560), Image.Resampling.NEAREST).save(photos / "a.jpg")
    (result,) = predict_photos(predictor(), [photos], out)
    assert label_map(out, "a.jpg").shape == (1560, 2080)
    assert Image.open(out / "overlays/a.jpg.jpg").size == (1024, 768)
    assert result.figures["lesion_share"] == pytest.approx(0.09, abs=0.003)


def test_namesakes_keep_their_own_results_in_order(predictor, draw, photos, out, tmp_path, rows):
    paths = [photos / "a/1.bmp", photos / "a/1.png", photos / "b/1.png", tmp_path / "z/a/1.png"]
    for index, path in enumerate(paths, 1):
        draw(path, [(20, 20, 10 * index)])
    model = predictor()
    predict_photos(model, [photos, tmp_path / "z"], out)
    areas = [
        (int(row["lesion_pixels"]), (label_map(out, name) == 1).sum()) for name, row in rows(out).items()
    ]
    assert areas == [(100, 100), (400, 400), (1600, 1600), (900, 900)]


def test_a_bad_photo_costs_only_its_row(predictor, draw, photos, out, monkeypatch, capsys, rows):
    whole = draw(photos / "good.jpg").read_bytes()
    (photos / "cut.jpg").write_bytes(whole[: len(whole) // 2])
    (photos / "empty.jpg").touch()
    (photos / "._good.jpg").touch()
    (photos / "z.jpg").symlink_to("z.jpg")
    (photos / f"{'n' * 250}.jpg").write_bytes(whole)
    monkeypatch.setattr("skinseg_d2.cli.predict.Predictor", lambda _, **options: predictor(**options))

    assert main(["predict", "model", str(photos), "--out", str(out)]) == 1
    assert [row["status"] for row in rows(out).values()] == ["failed", "failed", "ok", "failed", "failed"]
    assert rows(out)["cut.jpg"]["lesion_count"] == rows(out)["cut.jpg"]["lesion_share"] == ""
    assert files(out / "labels") == {"good.jpg.png"}
    assert "cut.jpg" in capsys.readouterr().err
    assert "empty.jpg" in (out / "report.html").read_text()
    assert str(photos) not in (out / "report.html").read_text()
    assert main(["predict", "model", str(photos / "good.jpg"), "--out", str(out)]) == 0
    assert main(["predict", "model", str(photos / "empty.jpg"), "--out", str(out), "--export-labels"]) == 1
    assert len(json.loads((out / "coco_instances_results.json").read_text())) == 1


def test_an_undefined_share_is_empty(predictor, draw, photos, out, rows):
    predict_photos(predictor(), [draw(photos / "wall.png", [], skin=False)], out)
    assert [(row["lesion_share"], row["flags"]) for row in rows(out).values()] == [("", "no_skin")]
    predict_photos(predictor(("wound",)), [draw(photos / "foot.png")], out, afresh=True)
    assert [(row["lesion_count"], row["lesion_share"], row["flags"]) for row in rows(out).values()] == [
        ("1", "", "")
    ]


def test_hayashi_counts_only_the_declared_classes(predictor, draw, photos, out, rows):
    model = predictor(("papule", "comedone"))
    draw(photos / "cheek.png", [(15 + 10 * n, 20, 4) for n in range(5)], second=[(20, 60, 4), (40, 60, 4)])
    predict_photos(model, [photos], out, half_face=True, inflammatory=["papule"])
    row = rows(out)["cheek.png"]
    assert (row["lesion_count"], row["count_comedone"], row["hayashi_grade"]) == ("7", "2", "mild")
    assert "Hayashi" in (out / "report.html").read_text()
    predict_photos(model, [photos], out, afresh=True)
    assert "hayashi" not in ((out / "report.html").read_text() + (out / "results.csv").read_text()).lower()


def test_exported_labels_load_back_least_certain_first(predictor, draw, photos, out):
    draw(photos / "a.png", [])
    draw(photos / "b/unsure.jpg", orientation=6)
    predict_photos(predictor(), [photos], out)
    draw(photos / "c_doubtful.png", [])
    predict_photos(predictor(), [photos], out, export_labels=True)
    coco = json.loads((out / "annotations/instances_default.json").read_text())
    assert [image["file_name"] for image in coco["images"]] == ["c_doubtful.png", "b/unsure.jpg", "a.png"]
    assert {image["status"] for image in coco["images"]} == {"model-labelled"}
    assert "Model-labelled" in coco["info"]["description"]
    dataset = load_coco(out / "annotations/instances_default.json", photos)
    for photo in dataset.photos:
        assert np.array_equal(
            paint_labels(photo.regions(dataset.class_names), photo.size), label_map(out, photo.name)
        )


def test_names_stay_text(predictor, draw, photos, out, rows):
    for name in "=CMD().png", '<script>"x.png':
        draw(photos / name)
    predict_photos(predictor(("<script>a", "=b", "normal_skin")), [photos], out)
    assert (out / "report.html").read_text().count("<script") == 1
    with (out / "results.csv").open() as file:
        assert not [cell for row in csv.reader(file) for cell in row if cell.startswith("=")]
    assert "'=CMD().png" in rows(out)


def test_nothing_written_carries_the_photos_tags(predictor, draw, photos, out):
    source = draw(photos / "a.jpg", tags={ExifTags.IFD.GPSInfo: {ExifTags.GPS.GPSMapDatum: "HOMETOWN"}})
    assert b"HOMETOWN" in source.read_bytes()
    predict_photos(predictor(), [photos], out, export_labels=True)
    (embedded,) = map(base64.b64decode, re.findall(r'base64,([^"]+)', (out / "report.html").read_text()))
    assert not Image.open(io.BytesIO(embedded)).getexif()
    assert not [name for name in files(out) if b"HOMETOWN" in (out / name).read_bytes()]


def test_labelme_opens_an_upright_copy_with_the_outlines(predictor, draw, photos, out):
    predict_photos(predictor(), [draw(photos / "a.jpg", orientation=6)], out, export_labels=True)
    labelme = json.loads((out / "labelme/a.jpg.json").read_text())
    assert Image.open(out / "labelme" / labelme["imagePath"]).size == (160, 120)
    (plaque,) = [np.array(shape["points"]) for shape in labelme["shapes"] if shape["label"] == "psoriasis"]
    assert np.allclose([plaque.min(0), plaque.max(0)], [[20, 20], [50, 50]], atol=1)


def test_the_results_attach_to_no_other_datasets_photos(predictor, draw, photos, out):
    predict_photos(predictor(), [draw(photos / "a.png"), draw(photos / "b.png")], out, export_labels=True)
    results = str(out / "coco_instances_results.json")
    other = COCO()
    other.dataset = {"images": [{"id": number} for number in range(100_000)], "categories": []}
    other.createIndex()
    with pytest.raises(AssertionError, match="do not correspond"):
        other.loadRes(results)
    own = COCO(out / "annotations/instances_default.json")
    attached = own.loadRes(results).anns.values()
    assert [own.imgs[one["image_id"]]["file_name"] for one in attached] == ["a.png", "b.png"]


@pytest.mark.parametrize("acceptance", [{"accept": ["Doubtful.png"]}, {"accept_all": True}])
def test_a_photo_to_review_has_outlines_but_no_figure_until_accepted(
    predictor, draw, photos, out, rows, tmp_path, acceptance
):
    model = predictor(("papule", "pustule", "normal_skin"))
    draw(photos / "doubtful.png", [(20, 20, 37)])
    (tmp_path / "scales.csv").write_text("file,pixels_per_mm\ndoubtful.png,1\n")
    options = {"half_face": True, "inflammatory": ["papule"], "scales": tmp_path / "scales.csv"}
    predict_photos(model, [photos], out, **options)
    row = rows(out)["doubtful.png"]
    assert {column for column, cell in row.items() if cell} == {
        *("file", "status", "flags", "certainty", "width", "height", "image_id")
    }
    assert (row["status"], row["flags"]) == ("review", "blurred")
    assert (label_map(out, "doubtful.png") == 1).sum() == 1369
    for path in [*out.glob("[!.]*.*"), *out.glob(".*/*")]:
        assert not re.search(r"\b(1,?369|13\.69|13\.7)\b", re.sub('"[^"]{99,}"', "", path.read_text())), path

    predict_photos(model, [photos], out, **options, **acceptance)
    predict_photos(model, [photos, draw(photos / "later_doubtful.png")], out, **options)
    row, later = rows(out).values()
    assert (row["status"], row["flags"], later["status"]) == ("ok", "blurred", "review")
    assert (row["lesion_share"], row["lesion_cm2"], row["hayashi_grade"]) == ("0.136900", "13.6900", "mild")
    assert "Accepted despite" in (out / "report.html").read_text()
    draw(photos / "doubtful.png", [(20, 20, 10)])
    assert predict_photos(model, [photos], out, **options)[0].status == "review"


def test_a_mistyped_name_accepts_nothing(predictor, draw, photos, out):
    with pytest.raises(InputError, match=r"Did you mean doubtful\.png"):
        predict_photos(predictor(), [draw(photos / "doubtful.png")], out, accept=["doubtful.jpg"])


def test_areas_come_from_a_marker_or_a_given_scale_or_say_why_not(
    predictor, draw, photos, out, rows, tmp_path
):
    draw(photos / "bare.png")
    draw(photos / "sub/ruler.png")
    scene = Scene(tilt=25, size=(480, 640))
    Image.fromarray(scene.draw()[0]).save(photos / "marker.png")
    (tmp_path / "scales.csv").write_text("Photo;px/mm\nsub\\ruler.png;1,5\nanother.png;2\nbare.png;\n")
    model = predictor(marker_mm=30)
    predict_photos(model, [photos], out, scales=tmp_path / "scales.csv")
    predict_photos(model, [photos], out)
    bare, marker, ruler = rows(out).values()
    assert (bare["lesion_cm2"], bare["no_area"], bare["lesion_count"]) == ("", "no_marker", "1")
    assert (ruler["lesion_cm2"], ruler["no_area"]) == ("4.0000", "")
    assert float(marker["lesion_cm2"]) == pytest.approx(model(photos / "marker.png").lesion_cm2, abs=1e-4)
    lesion = rows(out, "lesions.csv")["marker.png"]
    sizes = [float(lesion[column]) for column in ("area_cm2", "length_mm", "width_mm")]
    assert sizes == pytest.approx([scene.area_cm2, 40, 24], rel=0.04)
    assert "No marker found" in (out / "report.html").read_text()


@pytest.mark.parametrize(
    ("lines", "message"),
    [("a.png,0", "row 2"), ("a.png,ten", "row 2"), ("a.png,2\na.png,3", "row 3"), ("b.png,2", "names none")],
)
def test_a_bad_sheet_of_scales_is_refused(predictor, draw, photos, out, tmp_path, lines, message):
    (tmp_path / "scales.csv").write_text(f"file,pixels_per_mm\n{lines}\n")
    with pytest.raises(InputError, match=message):
        predict_photos(predictor(), [draw(photos / "a.png")], out, scales=tmp_path / "scales.csv")


def test_the_commands_import_neither_torch_nor_detectron2():
    code = "import sys, skinseg_d2.cli.predict, skinseg_d2.cli.pasi; print(*sys.modules)"
    assert not {"torch", "detectron2"} & set(
        subprocess.check_output([sys.executable, "-c", code], text=True).split()
    )
