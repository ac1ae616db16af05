import json
import shutil
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from skinseg_d2.bench import data as bench
from skinseg_d2.labels.coco import CocoDataset, coco_json, load_coco
from skinseg_d2.labels.formats.labelme_out import write_labelme
from skinseg_d2.labels.importing import read_labels
from skinseg_d2.labels.unlabelled import unlabelled_photos
from skinseg_d2.photo.masks import BoxMask
from skinseg_d2.photo.rle import encode_rle
from skinseg_d2.structures.segmentation import paint_labels

CLASSES = ("psoriasis", "normal_skin")
NEW = ["P01_b.jpg", "P03_b.jpg", "P03_c.jpg", "P04_a.jpg", "P05_a.jpg"]


def by_model(photo, labels):
    masks = [(name, BoxMask.tight(labels == label)) for label, name in enumerate(CLASSES, 1)]
    annotations = [(name, encode_rle(mask, photo.size)) for name, mask in masks if mask.area]
    return replace(photo, annotations=annotations, status="model-labelled", group=f"photo:{photo.path}")


@pytest.fixture
def predicted(lab):
    """A dataset `mine` has one patient in each split, and a model has outlined five more photos."""
    for number, split in enumerate(("train", "val", "test"), 1):
        name = f"P0{number}_a.jpg"
        lab.simple(f"mine/{split}.json", [name], images={name: {"group": f"p {number}"}})
    for name in NEW:
        lab.photo(f"new/{name}")
    labels = np.zeros((60, 80), np.uint8)
    labels[10:30, 10:30] = 1
    photos = [by_model(photo, labels) for photo in unlabelled_photos(lab.root / "new")]
    for photo in photos:
        write_labelme(lab.root / f"results/labelme/{photo.path.stem}.json", photo, "run")
    lab.write("results/labels.json", coco_json(CocoDataset(CLASSES, photos)))
    lab.photo("results/overlays/P01_b.jpg")
    return photos


def contents(folder):
    return {
        path.stem: {photo.name[:-4]: photo.status for photo in load_coco(path).photos}
        for path in folder.glob("*.json")
    }


def test_reviewed_labelme_files_join_their_patients_round_after_round(lab, predicted):
    files = lab.root / "results/labelme"
    lab.edit(files / "P01_b.json", lambda document: document["flags"].update(reviewed=True))
    lab.edit(files / "P03_b.json", lambda document: document.update(version="5.5.0"))
    lab.edit(files / "P04_a.json", lambda document: document["shapes"].clear())
    lab.edit(files / "P05_a.json", lambda document: None)
    before = lab.snapshot("mine")
    assert "2 photo(s): model-labelled, added to waiting" in lab.run(
        "merge", "mine", "results", "--out", "two"
    )
    assert lab.snapshot("mine") == before
    assert contents(lab.root / "two") == {
        "train": {"P01_a": "labelled", "P01_b": "labelled", "P04_a": "clear"},
        "val": {"P02_a": "labelled"},
        "test": {"P03_a": "labelled", "P03_b": "labelled"},
        "waiting": {"P03_c": "model-labelled", "P05_a": "model-labelled"},
    }
    lab.run("check", "two")

    lab.edit(files / "P03_c.json", lambda document: document["shapes"][0]["points"].pop())
    assert "4 photo(s): already there" in lab.run("merge", "two", "results", "--out", "three")
    found = contents(lab.root / "three")
    assert (list(found["test"]), list(found["waiting"])) == (["P03_a", "P03_b", "P03_c"], ["P05_a"])

    lab.edit(files / "P01_b.json", lambda document: document["shapes"].clear())
    assert "--replace" in lab.run("merge", "three", "results", "--out", "four", code=1)
    lab.run("merge", "three", "results", "--out", "four", "--replace")
    assert contents(lab.root / "four")["train"]["P01_b"] == "clear"


def test_a_tools_export_counts_only_where_it_differs_from_the_model(lab, predicted):
    shutil.copytree("new", "export/images")
    photos = {name: [("psoriasis", lab.square(11, 10, 20))] for name in NEW}
    photos["P01_b.jpg"].append(("psoriasis", lab.square(50, 50, 2)))
    lab.coco("export/instances_default.json", photos | {"P04_a.jpg": []})
    assert "--model-labels" in lab.run("merge", "mine", "export", "--out", "two", code=1)
    lab.run("merge", "mine", "export", "--model-labels", "results/labels.json", "--out", "two")
    found = contents(lab.root / "two")
    assert found["train"] == {"P01_a": "labelled", "P01_b": "labelled", "P04_a": "clear"}
    assert found["waiting"] == dict.fromkeys(["P03_b", "P03_c", "P05_a"], "model-labelled")
    lab.run("merge", "mine", "export", "--reviewed", "--out", "all")
    assert list(contents(lab.root / "all")["test"]) == ["P03_a", "P03_b", "P03_c"]


def test_a_zip_with_statuses_patients_and_other_files(lab, predicted):
    facts = {"P01_a.jpg": ("P3", "clear"), "b.jpg": ("P3", "unlabelled"), "c.jpg": ("Ann", "unlabelled")}
    images = {name: {"group": g, "status": s, "label_frame": "upright"} for name, (g, s) in facts.items()}
    lab.coco("page/labels.json", {name: [] for name in facts}, images=images)
    lab.write("page/visits.csv", "patient,date\n")
    lab.write("page/summary.json", [{"share": 1}])
    lab.photo("page/label_maps/b.png")
    lab.run("merge", "mine", shutil.make_archive("saved", "zip", "page"), "--out", "two")
    assert contents(lab.root / "two") == {
        "train": {"P01_a": "labelled", "c": "unlabelled"},
        "val": {"P02_a": "labelled"},
        "test": {"P03_a": "labelled", "P01_a~2": "clear"},
        "waiting": {"b": "unlabelled"},
    }


def test_a_photo_of_nobody_or_of_two_splits_is_refused(lab, predicted):
    lab.simple("more/all.json", ["x.jpg"])
    words = "merge", "mine", "more", "--reviewed", "--out"
    assert "--new-patients" in lab.run(*words, "two", code=1)
    lab.run(*words, "two", "--new-patients")
    assert "x" in contents(lab.root / "two")["train"]
    lab.simple("more/all.json", ["x.jpg"], images={"x.jpg": {"group": "P1 & P3"}})
    assert "in both test and train" in lab.run(*words, "three", code=1)


def test_each_fold_keeps_its_own_sides(lab):
    lab.simple("mine/all.json", [f"P0{n}_a.jpg" for n in range(3)])
    lab.run("split", "mine", "--folds", "3")
    lab.simple("more/all.json", ["P01_b.jpg"])
    lab.run("merge", "mine", "more", "--reviewed", "--out", "two")
    assert all(("P01_a" in part) == ("P01_b" in part) for part in contents(lab.root / "two").values())


@settings(max_examples=25, deadline=None, derandomize=True, suppress_health_check=list(HealthCheck))
@given(st.integers(0, 999))
def test_a_labelme_file_gives_back_the_label_map(lab, seed):
    rng = np.random.default_rng(seed)
    rows, columns = np.indices((60, 80))
    labels = np.zeros((60, 80), np.uint8)
    centre = rng.uniform(20, 40, 2)
    radii = np.hypot(rows - centre[0], columns - centre[1])
    for label, radius in zip(
        (2, 1, 2), (rng.uniform(25, 50), rng.uniform(12, 20), rng.uniform(0, 8)), strict=True
    ):
        labels[radii < radius] = label
    labels[55:58, 70:73] = 1
    labels[radii < rng.choice([0, 4])] = 0
    lab.photo("new/a.jpg")
    (photo,) = unlabelled_photos(lab.root / "new")
    write_labelme(lab.root / "out/a.json", by_model(photo, labels), "run")
    assert (
        max(len(shape["points"]) for shape in json.loads((lab.root / "out/a.json").read_text())["shapes"])
        < 99
    )
    (back,) = read_labels("labelme", lab.root / "out")["all"].photos
    painted = paint_labels(back.regions(CLASSES), back.size)
    assert back.status == "model-labelled"
    assert painted[55:58, 70:73].tolist() == [[1] * 3] * 3
    assert ((painted == 1) != (labels == 1)).sum() < 0.06 * (labels == 1).sum()
    assert (painted != labels).mean() < 0.02
    assert (painted[radii < 2] == 0).all() == (labels[radii < 2] == 0).all()


def test_the_benchmark_runs_every_command():
    names = {measurement.name.split(",")[0] for measurement in bench.measure((3, 3))}
    assert names == {"convert", "check", "split", "merge", "tile"}
