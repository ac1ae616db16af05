import hashlib
import json
import os
import shutil

import pytest

from skinseg_d2.report.predict import predict_photos
from skinseg_d2.utils.errors import InputError
from skinseg_d2.utils.ledger import Ledger, open_ledger


def files(folder):
    return {path: path.read_bytes() for path in folder.rglob("[!.]*") if path.is_file()}


def areas(table):
    return {name: row["lesion_pixels"] for name, row in table.items()}


def test_more_photos_give_the_folder_of_one_run_and_done_ones_are_skipped(
    predictor, draw, photos, out, rows, tmp_path
):
    model = predictor()
    predict_photos(model, [draw(photos / "P10.png"), draw(photos / "P1.png", [])], out)
    predict_photos(model, [draw(photos / "P2.png", [(20, 20, 10)])], out)
    predict_photos(model, [photos], out)
    predict_photos(model, [shutil.move(photos, tmp_path / "moved")], out)
    assert sorted(model.measured) == ["P1.png", "P10.png", "P2.png"]
    assert list(rows(out)) == ["P1.png", "P2.png", "P10.png"]
    predict_photos(model, [tmp_path / "moved"], tmp_path / "at_once")
    for name in "results.csv", "results.json", "coco_instances_results.json", "report.html":
        assert (out / name).read_bytes() == (tmp_path / "at_once" / name).read_bytes()


def test_a_later_namesake_takes_no_earlier_result(predictor, draw, photos, out, rows):
    model = predictor()
    draw(photos / "monday/1.png", [(20, 20, 10)])
    draw(photos / "friday/1.png", [(20, 20, 20)])
    for folder in "monday", "friday", "friday", ".":
        predict_photos(model, [photos / folder], out)
    assert areas(rows(out)) == {"1.png": "100", "1~2.png": "400"}
    assert len(model.measured) == 2


def test_a_changed_photo_is_noticed_and_its_earlier_result_kept(predictor, draw, photos, out, rows):
    before = draw(photos / "a.bmp", [(20, 20, 10)]).stat()
    (first,) = predict_photos(predictor(), [photos], out)
    label_map = (out / "labels/a.bmp.png").read_bytes()
    os.utime(draw(photos / "a.bmp", [(20, 20, 20)]), ns=(before.st_atime_ns, before.st_mtime_ns))
    predict_photos(predictor(), [photos], out)
    assert (areas(rows(out)), areas(rows(out / "earlier"))) == ({"a.bmp": "400"}, {"a.bmp": "100"})
    assert (out / f"earlier/{first.image_id}/labels/a.bmp.png").read_bytes() == label_map
    (photos / "a.bmp").write_bytes(b"")
    predict_photos(predictor(), [photos], out)
    assert rows(out)["a.bmp"]["status"] == "failed"
    assert not (out / "labels/a.bmp.png").exists()


def test_a_photo_leaves_with_its_pictures_and_a_failure_with_its_file(predictor, draw, photos, out, rows):
    draw(photos / "a.png")
    (photos / "empty.png").touch()
    predict_photos(predictor(), [photos], out)
    predict_photos(predictor(), [draw(photos / "b.png")], out)
    assert list(rows(out)) == ["a.png", "b.png", "empty.png"]
    for path in [photos / "a.png", photos / "empty.png", *out.glob("*/a.png.*")]:
        path.unlink()
    predict_photos(predictor(), [photos], out)
    assert list(rows(out)) == ["b.png"]


@pytest.mark.parametrize(
    ("model", "options", "message"),
    [
        ({"blind_side": True}, {}, "another model"),
        ({"class_names": ("wound",)}, {}, "another model"),
        ({"marker_mm": 30}, {}, "without --marker-mm"),
        ({}, {"half_face": True, "inflammatory": ["psoriasis"]}, "without --inflammatory"),
    ],
)
def test_other_results_never_mix_in(predictor, draw, photos, out, rows, model, options, message):
    predict_photos(predictor(), [draw(photos / "a.png")], out, export_labels=True)
    before = files(out)
    with pytest.raises(InputError, match=message):
        predict_photos(predictor(**model), [draw(photos / "b.png")], out, **options)
    assert files(out) == before
    predict_photos(predictor(**model), [photos / "b.png"], out, afresh=True, **options)
    assert list(rows(out)) == ["b.png"]
    assert not [*out.glob("*/a.png.*"), *out.glob("annotations/*")]


def test_a_folder_without_records_loses_nothing_unasked(predictor, draw, photos, out, rows):
    draw(out / "overlays/old.png.jpg")
    (out / "results.csv").write_text("file\nold.png\n")
    before = files(out)
    ledger = {
        path.relative_to(out).as_posix(): hashlib.sha256(data).hexdigest() for path, data in before.items()
    }
    (out / ".skinseg-predict.json").write_text(json.dumps(ledger))
    with pytest.raises(InputError, match="earlier skinseg"):
        predict_photos(predictor(), [draw(photos / "a.png")], out)
    assert files(out) == before
    predict_photos(predictor(), [photos], out, afresh=True)
    assert list(rows(out)) == ["a.png"]


def test_after_ctrl_c_the_done_photos_have_rows_and_the_rest_follow(predictor, draw, photos, out, rows):
    def segment(photo):
        if photo.path.name == "2.png":
            raise KeyboardInterrupt
        return predictor().segment(photo)

    names = {draw(photos / f"{number}.png").name for number in range(9)}
    stopped, model = predictor(), predictor()
    stopped.segment = segment
    with pytest.raises(KeyboardInterrupt):
        predict_photos(stopped, [photos], out)
    done = set(rows(out))
    assert {"0.png", "1.png"} <= done < names
    predict_photos(model, [photos], out)
    assert (set(model.measured), set(rows(out))) == (names - done, names)


def test_a_kill_before_any_file_appears_costs_nothing(
    predictor, draw, photos, out, rows, tmp_path, monkeypatch
):
    def note(ledger, name, digest):
        real_note(ledger, name, digest)
        states.append(shutil.copytree(out, tmp_path / f"killed_{len(states)}"))

    predict_photos(predictor(), [draw(photos / "a.png"), draw(photos / "b.png")], out)
    draw(photos / "b.png", [(20, 20, 10)])
    states, real_note = [], Ledger.note
    with monkeypatch.context() as patch:
        patch.setattr(Ledger, "note", note)
        predict_photos(predictor(), [photos], out)
    assert len(states) > 10
    for state in states:
        model = predictor()
        predict_photos(model, [photos], state)
        assert "a.png" not in model.measured
        assert rows(state) == rows(out)
        assert areas(rows(state / "earlier")) == {"b.png": "900"}
        assert not list(state.rglob("*.partial"))


def test_a_second_run_at_the_same_time_is_refused(predictor, draw, photos, out):
    with open_ledger(out, "predict"), pytest.raises(InputError, match="Another skinseg predict"):
        predict_photos(predictor(), [draw(photos / "a.png")], out)
    assert not files(out)


def test_edited_files_stay_while_the_folder_grows(predictor, draw, photos, out, rows):
    predict_photos(predictor(), [draw(photos / "doubtful.png")], out, export_labels=True)
    edited = ["labels/doubtful.png.png", "labelme/doubtful.png.json", "annotations/instances_default.json"]
    for name in edited:
        (out / name).write_text("corrected")
    draw(photos / "new.png")
    predict_photos(predictor(), [photos], out, accept_all=True)
    assert [row["status"] for row in rows(out).values()] == ["ok", "ok"]
    draw(photos / "doubtful.png", [])
    for options in {}, {"afresh": True}:
        with pytest.raises(InputError, match="has changed"):
            predict_photos(predictor(), [photos], out, **options)
    assert {(out / name).read_text() for name in edited} == {"corrected"}


def test_an_edited_table_stops_the_run_until_it_is_renamed(predictor, draw, photos, out, rows):
    predict_photos(predictor(), [draw(photos / "a.png")], out)
    (out / "results.csv").write_text("my notes")
    with pytest.raises(InputError, match=r"results\.csv has changed"):
        predict_photos(predictor(), [draw(photos / "b.png")], out)
    (out / "results.csv").rename(out / "notes.csv")
    predict_photos(predictor(), [photos / "b.png"], out)
    assert (list(rows(out)), (out / "notes.csv").read_text()) == (["a.png", "b.png"], "my notes")


def test_a_mistyped_rerun_keeps_the_earlier_results(predictor, draw, photos, out, rows):
    predict_photos(predictor(), [draw(photos / "a.png")], out)
    for wrong in photos / "b.png", out / "overlays":
        with pytest.raises(InputError):
            predict_photos(predictor(), [wrong], out)
    assert list(rows(out)) == ["a.png"]


def test_outputs_among_the_photos_are_never_read_back(predictor, draw, photos, rows):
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
        predict_photos(predictor(), [photos], out, export_labels=True)
    assert files(out) == before


def test_a_ledger_cannot_delete_outside_its_folder(predictor, draw, photos, out):
    photo = draw(photos / "a.png")
    out.mkdir()
    (out / "link").symlink_to(photos)
    (out / ".skinseg-predict.json").write_text(
        json.dumps(dict.fromkeys(["../photos/a.png", str(photo), "link/a.png"]))
    )
    predict_photos(predictor(), [photo], out, afresh=True)
    assert photo.exists()
