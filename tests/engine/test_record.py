"""A run knows what it has seen."""

import json
import shutil

import pytest

from skinseg_d2.utils.errors import InputError


def drop_a_label(coco):
    coco["annotations"].pop(0)


def test_a_resume_notices_relabelled_training_data(finished, edit, tmp_path):
    run = finished("bcp").copy(tmp_path / "run")
    edit("spots/train.json", drop_a_label)
    with pytest.raises(InputError, match="spots_train has changed"):
        run.but({"SOLVER.MAX_ITER": 8}).train(resume=True)
    with pytest.raises(InputError, match="spots_train has changed"):
        run.but({"DATASETS.TEST": "spots_train"}).evaluate()
    assert run.files() == finished("bcp").files()


def test_figures_of_a_changed_test_set_are_scored_again_or_dropped(finished, edit, tmp_path):
    run, other = (finished("yolact").copy(tmp_path / name) for name in ("run", "other"))
    edit("plaques/test.json", drop_a_label)
    assert run.train(resume=True)["plaques_test"] != finished("yolact").card["metrics"]["plaques_test"]
    other.but({"DATASETS.TEST": "plaques_val"}).evaluate()
    assert list(other.card["metrics"]) == ["plaques_val"]


@pytest.mark.parametrize("source", ["train", "val"])
def test_what_a_parent_saw_cannot_test_its_child_even_once_the_data_are_gone(source, finished, edit, job):
    parent = finished("yolact")
    edit(f"plaques/{source}.json", lambda coco: None, into="plaques/later.json")
    for split in ("train", "val"):
        (edit.root / f"plaques/{split}.json").unlink()
    given = {"MODEL.WEIGHTS": parent.folder / "model_best.pth", "DATASETS.TRAIN": "plaques_test"}
    child = job("yolact", given | {"DATASETS.VAL": (), "DATASETS.TEST": "plaques_later"})
    with pytest.raises(InputError, match="plaques_later cannot test this model"):
        child.train()
    child.but({"DATASETS.TEST": ()}).train()
    with pytest.raises(InputError, match="plaques_later cannot test this model"):
        child.evaluate()


def test_an_unlabelled_photo_cannot_become_a_test(job, edit, tmp_path):
    folder = tmp_path / "more"
    folder.mkdir()
    shutil.copy(edit.root / "spots/images/test_0001.jpg", folder / "other name.jpg")
    run = job("bcp", {"BCP.UNLABELLED_DIR": folder, "DATASETS.TEST": ()})
    run.train()
    shutil.rmtree(folder)
    with pytest.raises(InputError, match=r"test_0001\.jpg \(seen"):
        run.but({"DATASETS.TEST": "spots_test"}).evaluate()


def test_unlabelled_photos_of_test_patients_are_left_out(job, edit, tmp_path):
    edit("spots/test.json", lambda coco: [image.update(group="P017") for image in coco["images"]])
    (folder := tmp_path / "more").mkdir()
    for number, patient in enumerate(["p017", "p017", "p018", "p018", "p019"], 1):
        shutil.copy(edit.root / f"plaques/images/train_000{number}.jpg", folder / f"{patient}_{number}.jpg")
    run = job(
        "bcp", {"BCP.UNLABELLED_DIR": folder, "BCP.GROUP_PATTERN": r"(p\d+)_", "BCP.LABELLED_FRACTION": 1}
    )
    run.train()
    assert "left out 2 photos" in run.log and "8 labelled, 3 unlabelled" in run.log


def test_a_models_labels_are_no_truth_and_an_exports_unlabelled_photos_are_learnt_from(job, edit):
    def mark(status):
        def change(coco):
            coco["images"][0]["status"] = status
            kept = (a for a in coco["annotations"] if status != "unlabelled" or a["image_id"] != 1)
            coco["annotations"] = list(kept)

        return change

    edit("spots/train.json", mark("unlabelled"))
    edit("spots/test.json", mark("model-labelled"), into="spots/guessed.json")
    edit("spots/test.json", mark("unlabelled"))
    run = job("bcp", {"BCP.LABELLED_FRACTION": 1})
    assert run.train()["spots_test"]["review"]["photos"] == 2
    assert "7 labelled, 1 unlabelled" in run.log
    with pytest.raises(InputError, match="a model labelled"):
        run.but({"DATASETS.TEST": "spots_guessed"}).evaluate()


def test_a_test_set_without_skin_labels_has_no_share_error_or_skin_dice(finished, edit, tmp_path):
    edit(
        "plaques/test.json",
        lambda c: c.update(annotations=[a for a in c["annotations"] if a["category_id"] == 1]),
    )
    pixels = finished("yolact").copy(tmp_path / "run").evaluate()["plaques_test"]["pixels"]
    assert pixels["share_error"] is None and pixels["dice/normal_skin"] is None
    assert pixels["dice/psoriasis"] is not None


def test_a_run_folder_names_no_photo_or_patient_and_holds_no_picture(job, edit):
    def name_patients(coco):
        for image in coco["images"]:
            image["group"] = f"Zebedee {image['file_name'][:-4]}"

    for split in ("train", "val", "test"):
        edit(f"spots/{split}.json", name_patients)
    images = edit.root / "spots/images"
    shutil.copy(images / "train_0001.jpg", images / "train_0002.jpg")  # The warning names both.
    run = job("bcp")
    run.train()
    files = [path for path in run.folder.rglob("*") if path.is_file()]
    assert not {path.suffix for path in files} & {".jpg", ".png"}
    for path in files:
        assert not any(word in path.read_bytes() for word in (b"Zebedee", b"zebedee", b"_0001")), path
    assert len(json.loads((run.folder / "record.json").read_text())["seen"]["photos"]) >= 10
