import base64
import csv
import errno
import io
import json
import re
import subprocess
import sys

import numpy as np
import pytest
from PIL import ExifTags, Image
from pycocotools import mask as coco_mask

from skinseg_d2.cli import main
from skinseg_d2.labels.coco import load_coco
from skinseg_d2.report.predict import predict_photos
from skinseg_d2.structures.segmentation import paint_labels
from skinseg_d2.utils.errors import InputError


@pytest.fixture
def photos(tmp_path):
    return tmp_path / "photos"


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


def rows(out):
    with (out / "results.csv").open(encoding="utf-8", newline="") as file:
        return {row["file"]: row for row in csv.DictReader(file)}


def label_map(out, name):
    return np.array(Image.open(out / "labels" / f"{name}.png"))


def files(folder):
    return {path.relative_to(folder).as_posix() for path in folder.rglob("[!.]*") if path.is_file()}


def test_every_output_tells_the_same_story(predictor, draw, photos, out):
    draw(photos / "arm.png", [(20, 20, 30), (70, 80, 10)])
    draw(photos / "clear.png", [])
    draw(photos / "leg.png")
    predict_photos(predictor(), [photos], out)

    assert (out / "results.csv").read_text().startswith("file,status,lesion_count,lesion_share,")
    arm, clear, _ = rows(out).values()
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
    labels = label_map(out, "arm.png")
    assert np.bincount(labels.ravel()).tolist() == [9200, 1000, 9000]
    found = json.loads((out / "coco_instances_results.json").read_text())
    assert [(one["image_id"], one["category_id"], one["bbox"]) for one in found] == [
        (1, 1, [20, 20, 30, 30]),
        (1, 1, [70, 80, 10, 10]),
        (3, 1, [20, 20, 30, 30]),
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
        "p_test": {"pixels": {"dice/psoriasis": 0.881, "share_error": None}, "lesions": {"recall": 0.64}},
    }
    predict_photos(predictor(metrics=metrics, test_sets=("p_test",)), [draw(photos / "a.png")], out)
    model = (out / "report.html").read_text().partition('id="model"')[2]
    assert re.findall(r'class="number">(.*?)<', model) == ["0.88", "64\xa0%"]


def test_a_rotated_photo_gives_the_label_map_of_its_upright_twin(predictor, draw, photos, out):
    predict_photos(predictor(), [draw(photos / "a.jpg"), draw(photos / "b.jpg", orientation=6)], out)
    assert np.array_equal(label_map(out, "a.jpg"), label_map(out, "b.jpg"))


def test_a_photo_decoded_small_is_labelled_at_full_size(predictor, draw, photos, out):
    Image.open(draw(photos / "a.jpg")).resize((2080, 1560), Image.Resampling.NEAREST).save(photos / "a.jpg")
    (result,) = predict_photos(predictor(), [photos], out)
    assert label_map(out, "a.jpg").shape == (1560, 2080)
    assert Image.open(out / "overlays/a.jpg.jpg").size == (1024, 768)
    assert result.lesion_share == pytest.approx(0.09, abs=0.003)


def test_namesakes_keep_their_own_results_in_order(predictor, draw, photos, out, tmp_path):
    paths = [photos / "a/1.bmp", photos / "a/1.png", photos / "b/1.png", tmp_path / "z/a/1.png"]
    for index, path in enumerate(paths, 1):
        draw(path, [(20, 20, 10 * index)])
    model = predictor()
    predict_photos(model, [photos, tmp_path / "z"], out)
    areas = [
        (int(row["lesion_pixels"]), (label_map(out, name) == 1).sum()) for name, row in rows(out).items()
    ]
    assert areas == [(100, 100), (400, 400), (900, 900), (1600, 1600)]


def test_a_bad_photo_costs_only_its_row(predictor, draw, photos, out, monkeypatch, capsys):
    whole = draw(photos / "good.jpg").read_bytes()
    (photos / "cut.jpg").write_bytes(whole[: len(whole) // 2])
    (photos / "empty.jpg").touch()
    (photos / "._good.jpg").touch()
    (photos / "z.jpg").symlink_to("z.jpg")
    (photos / f"{'n' * 250}.jpg").write_bytes(whole)
    monkeypatch.setattr("skinseg_d2.cli.predict.Predictor", lambda _: predictor())

    assert main(["predict", "model", str(photos), "--out", str(out)]) == 1
    assert [row["status"] for row in rows(out).values()] == ["failed", "failed", "ok", "failed", "failed"]
    assert rows(out)["cut.jpg"]["lesion_count"] == rows(out)["cut.jpg"]["lesion_share"] == ""
    assert files(out / "labels") == {"good.jpg.png"}
    assert "cut.jpg" in capsys.readouterr().err
    assert "empty.jpg" in (out / "report.html").read_text()
    assert str(photos) not in (out / "report.html").read_text()
    assert main(["predict", "model", str(photos / "good.jpg"), "--out", str(out)]) == 0
    assert main(["predict", "model", str(photos / "empty.jpg"), "--out", str(out), "--export-labels"]) == 1
    assert json.loads((out / "coco_instances_results.json").read_text()) == []


def test_an_undefined_share_is_empty(predictor, draw, photos, out):
    predict_photos(predictor(), [draw(photos / "wall.png", [], skin=False)], out)
    assert [(row["lesion_share"], row["flags"]) for row in rows(out).values()] == [("", "no_skin")]
    predict_photos(predictor(("wound",)), [draw(photos / "foot.png")], out)
    assert [(row["lesion_count"], row["lesion_share"], row["flags"]) for row in rows(out).values()] == [
        ("1", "", "")
    ]


def test_hayashi_counts_only_the_declared_classes(predictor, draw, photos, out):
    model = predictor(("papule", "comedone"))
    draw(photos / "cheek.png", [(15 + 10 * n, 20, 4) for n in range(5)], second=[(20, 60, 4), (40, 60, 4)])
    predict_photos(model, [photos], out, half_face=True, inflammatory=["papule"])
    row = rows(out)["cheek.png"]
    assert (row["lesion_count"], row["count_comedone"], row["hayashi_grade"]) == ("7", "2", "mild")
    assert "Hayashi" in (out / "report.html").read_text()
    predict_photos(model, [photos], out)
    assert "hayashi" not in ((out / "report.html").read_text() + (out / "results.csv").read_text()).lower()


def test_exported_labels_load_back_least_certain_first(predictor, draw, photos, out):
    draw(photos / "a.png", [])
    draw(photos / "b/unsure.jpg", orientation=6)
    predict_photos(predictor(blind_side=True), [photos], out, export_labels=True)
    coco = json.loads((out / "annotations/instances_default.json").read_text())
    assert [image["file_name"] for image in coco["images"]] == ["b/unsure.jpg", "a.png"]
    assert "Model-labelled" in coco["info"]["description"]
    dataset = load_coco(out / "annotations/instances_default.json", photos)
    for photo in dataset.photos:
        assert np.array_equal(
            paint_labels(photo.regions(dataset.class_names), photo.size), label_map(out, photo.name)
        )


def test_names_stay_text(predictor, draw, photos, out):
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


def test_a_rerun_leaves_nothing_stale_and_nothing_of_the_users_is_lost(predictor, draw, photos, out):
    draw(photos / "old.png")
    draw(photos / "broken.png")
    predict_photos(predictor(), [photos], out, export_labels=True)
    draw(out / "labels/mine.png")
    (photos / "broken.png").write_bytes(b"")
    predict_photos(predictor(), [photos / "broken.png"], out)
    assert files(out) == {"labels/mine.png", "results.csv", "report.html", "coco_instances_results.json"}


def test_a_run_that_stops_leaves_no_earlier_report_and_can_be_repeated(predictor, draw, photos, out):
    def disk_full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    predict_photos(predictor(), [draw(photos / "a.png")], out)
    broken = predictor()
    broken.segment = disk_full
    with pytest.raises(OSError, match="No space"):
        predict_photos(broken, [photos], out)
    assert not files(out)
    assert len(predict_photos(predictor(), [photos], out)) == 1


def test_a_mistyped_rerun_keeps_the_earlier_results(predictor, draw, photos, out):
    predict_photos(predictor(), [draw(photos / "a.png")], out)
    for wrong in photos / "b.png", out / "overlays":
        with pytest.raises(InputError):
            predict_photos(predictor(), [wrong], out)
    assert list(rows(out)) == ["a.png"]


def test_outputs_among_the_photos_are_never_read_back(predictor, draw, photos):
    draw(photos / "a.png")
    draw(photos / "labels/bottle.png")
    for out in photos, photos, photos / "results", photos / "results":
        predict_photos(predictor(), [photos], out)
        assert list(rows(out)) == ["a.png", "labels/bottle.png"]


@pytest.mark.parametrize("name", ["labels/a.png.png", "results.csv"])
def test_a_users_file_is_never_overwritten(predictor, draw, photos, out, name):
    (out / "labels").mkdir(parents=True)
    (out / name).write_text("mine")
    with pytest.raises(InputError, match="would be overwritten"):
        predict_photos(predictor(), [draw(photos / "a.png")], out)
    assert (out / name).read_text() == "mine"


def test_corrected_labels_saved_over_the_export_are_not_lost(predictor, draw, photos, out):
    predict_photos(predictor(), [draw(photos / "a.png")], out, export_labels=True)
    (out / "annotations/instances_default.json").write_text("corrected")
    before = files(out)
    with pytest.raises(InputError, match=r"instances_default\.json has changed"):
        predict_photos(predictor(), [photos], out)
    assert files(out) == before


def test_a_ledger_cannot_delete_outside_its_folder(predictor, draw, photos, out):
    photo = draw(photos / "a.png")
    out.mkdir()
    (out / "link").symlink_to(photos)
    (out / ".skinseg-predict.json").write_text(
        json.dumps(dict.fromkeys(["../photos/a.png", str(photo), "link/a.png"]))
    )
    predict_photos(predictor(), [photo], out)
    assert photo.exists()


def test_the_commands_import_neither_torch_nor_detectron2():
    code = "import sys, skinseg_d2.cli.predict, skinseg_d2.cli.pasi; print(*sys.modules)"
    assert not {"torch", "detectron2"} & set(
        subprocess.check_output([sys.executable, "-c", code], text=True).split()
    )
