import shutil
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from skinseg_d2.labels.coco import load_coco
from skinseg_d2.labels.dataset import CocoDataset, LabelledPhoto
from skinseg_d2.labels.tools.split import PARTS, hold_out, k_folds
from skinseg_d2.utils.errors import InputError

NAMES = [f"p{patient}_{visit}.jpg" for patient in range(10) for visit in range(2)]


def dataset(group_sizes, rare=None):
    photos = [
        LabelledPhoto(
            Path(f"{g}_{n}"), f"{g}_{n}", 0, (1, 1), str(g), False, [("b" if g == rare else "a", {})]
        )
        for g, size in enumerate(group_sizes)
        for n in range(size)
    ]
    return CocoDataset(("a", "b"), photos)


def names(split):
    return [photo.name for photo in split.photos]


@settings(max_examples=60, deadline=None, derandomize=True)
@given(st.lists(st.integers(1, 30), min_size=3, max_size=20), st.integers(0, 99))
def test_every_photo_lands_once_with_its_group(sizes, seed):
    whole = dataset(sizes)
    folds = k_folds(whole, 3, seed)
    runs = [[folds[f"fold{k}_{part}"] for part in PARTS] for k in (1, 2, 3)]
    tests = [run[2] for run in runs]
    for parts in [list(hold_out(whole, seed=seed).values()), *runs, tests]:
        assert all(part.photos for part in parts)
        assert sorted(name for part in parts for name in names(part)) == sorted(names(whole))
        assert sum(len({photo.group for photo in part.photos}) for part in parts) == len(sizes)


def test_hold_outs_are_seeded_and_of_the_asked_sizes():
    whole = dataset([1] * 400)
    splits = hold_out(whole, repeats=3, seed=1)
    assert [len(split.photos) for split in splits.values()] == [320, 40, 40] * 3
    assert splits == hold_out(whole.subset(reversed(whole.photos)), repeats=3, seed=1)
    assert len({tuple(sorted(names(splits[f"run{n}_test"]))) for n in (1, 2, 3)}) == 3
    assert splits != hold_out(whole, repeats=3, seed=2)
    assert list(hold_out(whole, (80, 0, 20))) == ["train", "test"]


def test_training_sees_every_class():
    whole = dataset([1] * 4, rare=0)
    assert all("0_0" in names(hold_out(whole, seed=seed)["train"]) for seed in range(10))
    with pytest.raises(InputError, match="Too few patients have b"):
        k_folds(whole, 3)
    with pytest.raises(InputError, match=r"2 group\(s\)"):
        hold_out(dataset([5, 5]))


@pytest.mark.parametrize("by", ["json", "csv", "pattern"])
def test_patients_stay_on_one_side(lab, by):
    groups = {name: {"group": name[:2]} for name in NAMES}
    lab.simple("mine/all.json", NAMES, images=groups if by == "json" else None)
    lab.write("patients.csv", "\ufeffFile name;Patient\n" + "".join(f"{n[:-4]};{n[:2]}\n" for n in NAMES))
    options = {"json": [], "csv": ["--groups", "patients.csv"], "pattern": ["--group-pattern", r"^(p\d)_"]}[
        by
    ]
    lab.run("split", "mine/all.json", *options)
    lab.run("split", "mine/all.json", "--folds", "5", *options)
    splits = [load_coco(f"mine/{part}.json").photos for part in PARTS]
    assert [len(photos) for photos in splits] == [16, 2, 2]
    assert [len({photo.name[:2] for photo in photos}) for photos in splits] == [8, 1, 1]
    assert all(photo.group == photo.name[:2] for photos in splits for photo in photos)
    lab.run("check", "mine")
    before = lab.snapshot("mine")
    assert "already there" in lab.run("split", "mine/all.json", "--seed", "1", code=1)
    assert lab.snapshot("mine") == before


def test_a_photo_without_a_patient_stops_the_split(lab):
    lab.simple("mine/all.json", NAMES[:6])
    lab.write("patients.csv", "file,patient\np0_0.jpg,a\np0_0.jpg,b\n")
    output = lab.run("split", "mine", "--groups", "patients.csv", code=1)
    assert "gives p0_0.jpg to a, b" in output
    assert "no patient for p0_1.jpg" in output
    assert "no patient in p1_0.jpg" in lab.run("split", "mine", "--group-pattern", "p0", code=1)


def test_splitting_again_mends_a_leaking_export(lab):
    lab.simple("mine/train.json", ["a.jpg", "b_jpg.rf.1f.jpg", "c.jpg", "d.jpg"])
    shutil.copy("mine/images/a.jpg", "mine/images/copy.jpg")
    lab.simple("mine/test.json", ["copy.jpg", "b_jpg.rf.2e.jpg"])
    lab.run("check", "mine", code=1)
    lab.run("split", "mine", "--out", "new")
    lab.run("check", "new")
    groups = {photo.name: photo.group for part in PARTS for photo in load_coco(f"new/{part}.json").photos}
    assert groups["a.jpg"] == groups["copy.jpg"] != groups["b_jpg.rf.1f.jpg"] == groups["b_jpg.rf.2e.jpg"]
    assert len(groups) == 6
