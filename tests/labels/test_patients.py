import json
from pathlib import Path

import pytest
from PIL import Image, ImageOps

from skinseg_d2.labels.coco import load_coco
from skinseg_d2.labels.dataset import LabelledPhoto, own_group
from skinseg_d2.labels.groups import patient_key
from skinseg_d2.labels.patients import name_patients
from skinseg_d2.labels.seen import Seen
from skinseg_d2.labels.unlabelled import unlabelled_photos
from skinseg_d2.utils.errors import InputError
from skinseg_d2.utils.notes import Notes

FIRST_FIELD = r"([^/_-]+)_[^/]*$"


def keys(form, pattern):
    """Four patients have two photos each, named by `form`."""
    facts = [
        {
            "n": n,
            "visit": visit,
            "site": site,
            "clinic": "AB"[n % 2],
            "half": n // 2,
            "hash": f"{n}a{visit}b2c3d",
        }
        for n in range(4)
        for visit, site in enumerate(["elbow", "knee"])
    ]
    paths = [Path(form.format(**fact) + ".jpg") for fact in facts]
    photos = [LabelledPhoto(path, path.as_posix(), 0, (1, 1), own_group(path), False, []) for path in paths]
    patients = name_patients(photos, notes := Notes(), pattern)
    notes.report()
    return [patient_key(patient) for patient in patients]


@pytest.mark.parametrize(
    ("form", "pattern"),
    [
        ("{hash}__p{n:03}_{site}", FIRST_FIELD),
        ("{hash}-p{n:03}_{site}", "^([^_]+)_"),
        ("{hash}-{n}_{site}", r"^[0-9a-f]{8}-(\d)"),
        ("P_{n:03}_{site}", FIRST_FIELD),
        ("{site}-p{n:03}_1", FIRST_FIELD),
        ("{clinic}-{half}_{site}", "([^/_]+)_[^/]*$"),
        ("1234567{n}-{site}", r"^\d+"),
        ("2026-01-0{visit}_P{n:03}", r"p\d+"),
        ("{n:03}2026{visit}", r"^(\d{3})\d+"),
        ("smith{n}/{site}_{visit}", "^([^/]+)/"),
        ("{site}_Patient {n}_{visit}", ""),
    ],
)
def test_each_patient_is_found_whole(form, pattern):
    found = keys(form, pattern)
    assert found[::2] == found[1::2]
    assert len(set(found)) == 4


@pytest.mark.parametrize(
    ("form", "pattern", "words"),
    [
        ("p{n:03}_{site}", r"p\d\d", "part of a number"),
        ("{clinic}-{half}_{site}", FIRST_FIELD, "part of an id"),
        ("ab{n}-v{visit}_{site}", FIRST_FIELD, "part of an id"),
        ("clinic{visit}_p{n:03}_{site}", FIRST_FIELD, "both name p000"),
        ("left {site}_{n}", FIRST_FIELD, "body sites"),
    ],
)
def test_a_pattern_that_misses_the_patient_is_refused(form, pattern, words):
    with pytest.raises(InputError, match=words):
        keys(form, pattern)


def test_spellings_of_one_patient():
    assert len(set(map(patient_key, ["P017", "p017", "P 017", "P\u00a0017", "p-17", "Ｐ017\u200b"]))) == 1
    assert len(set(map(patient_key, ["1-12", "11-2", "112", "P017a", "P170", "P17"]))) == 6


def test_split_shows_its_patients_and_refuses_a_pattern_that_groups_nothing(lab, caplog):
    forms = "P{:03}_a.jpg", "p {:03}_b.jpg", "P-{:03}_c.jpg"
    lab.simple("mine/all.json", [form.format(n) for n in range(4) for form in forms])
    assert "groups nothing" in lab.run("split", "mine", "--group-pattern", r"(.*)\.jpg", code=1)
    assert "P-000 (3), P-001 (3), P-002 (3), P-003 (3)" in lab.run(
        "split", "mine", "--group-pattern", FIRST_FIELD
    )
    assert "val: only 1 patient(s)" in caplog.text


def test_two_clinics_with_the_same_numbers_are_told_apart(lab):
    for name, group in {"train": "P 1", "test": "p001"}.items():
        lab.simple(f"mine/{name}.json", [f"{name}.jpg"], images={f"{name}.jpg": {"group": group}})
    assert "--patient-prefix" in lab.run("check", "mine", code=1)
    lab.run("convert", "coco", "mine/test.json", "--patient-prefix", "north", "--out", "north")
    (lab.root / "north/test.json").replace("mine/test.json")
    lab.run("check", "mine")


def test_a_patient_in_the_names_of_two_splits_is_refused_without_groups(lab):
    train = load_coco(lab.simple("mine/train.json", ["P017_elbow.jpg", "p18.jpg"])).photos
    test = load_coco(lab.simple("mine/test.json", ["p 017_knee.jpg", "other/p18.jpg"])).photos
    assert "(p 017_knee.jpg and P017_elbow.jpg). Split" in lab.run("check", "mine", code=1)
    assert Seen.of(train).overlaps(test) == ["p 017_knee.jpg (patient p 017)"]


def test_unlabelled_photos_take_patients_from_a_table(lab):
    for name in ("0a1b2c3d-a.jpg", "b_png.rf.1f.jpg"):
        lab.photo(f"new/{name}")
    table = lab.write("patients.csv", "file,patient\nC:\\photos\\A.JPG,Ann\nb.png,Bo\n")
    found = unlabelled_photos(lab.root / "new", groups_file=table)
    assert [(photo.group, photo.status) for photo in found] == [("Ann", "unlabelled"), ("Bo", "unlabelled")]


@pytest.mark.parametrize(
    "change",
    [
        lambda image: ImageOps.pad(image, (256, 256), color=(114, 114, 114)),
        lambda image: ImageOps.pad(ImageOps.flip(image), (240, 240), centering=(0, 0)),
        lambda image: ImageOps.expand(image, 15, "white"),
        lambda image: image.rotate(4, Image.Resampling.BILINEAR),
        lambda image: image.rotate(-11, Image.Resampling.BILINEAR, expand=True),
        lambda image: image.resize((200, 200)).rotate(8, Image.Resampling.BILINEAR),
    ],
)
def test_padded_and_turned_copies_are_found(lab, change):
    with Image.open(lab.photo("mine/images/a.jpg", (160, 240))) as image:
        copy = change(image)
    copy.save("mine/images/b.jpg")
    lab.simple("mine/train.json", ["a.jpg"], size=(160, 240))
    lab.simple("mine/test.json", ["b.jpg"], size=copy.size[::-1])
    assert "hold the same photo: b.jpg = a.jpg" in lab.run("check", "mine", code=1)


def test_roboflows_copies_across_its_own_splits_are_found_by_name(lab):
    for name, mark in {"train": "1f", "valid": "2e"}.items():
        lab.simple(f"mine/{name}/_annotations.coco.json", [f"a_jpg.rf.{mark}.jpg"])
    (problem,) = json.loads(lab.run("check", "mine", "--json", code=1))["problems"]
    assert "copies of a_jpg" in problem
