import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from PIL import Image

from skinseg_d2.labels import fingerprint
from skinseg_d2.labels.check import check_splits
from skinseg_d2.labels.coco import load_coco
from skinseg_d2.utils.errors import InputError

REAL = Path(__file__).resolve().parents[3] / "shared" / "datasets"


def load(lab, *names):
    return {name: load_coco(lab.root / f"mine/{name}.json") for name in names}


def test_the_report_counts_each_photo_once_and_pixels_of_the_label_map(lab):
    labels = [("Normal skin", lab.square(0, 0, 40)), *[("Psoriasis", lab.square(x, 0)) for x in (0, 5)]]
    classes = ("Normal skin", "Psoriasis")
    lab.coco("mine/all.json", {"a.jpg": labels, "b.jpg": []}, classes)
    lab.coco("mine/train.json", {"a.jpg": labels}, classes)
    lab.coco("mine/test.json", {"b.jpg": []}, classes)
    before = lab.snapshot("mine")
    report = json.loads(lab.run("check", "mine", "--json"))
    assert (report["images"], report["clear_images"], report["problems"]) == (2, 1, [])
    assert report["classes"] == {
        "psoriasis": {"instances": 2, "pixels": 150},
        "normal_skin": {"instances": 1, "pixels": 1450},
    }
    with Image.open(report["sheet"]) as sheet:
        assert sheet.width > 1000
    assert lab.snapshot("mine") == before


def test_every_problem_is_listed_at_once(lab):
    patient = {"images": {"a.jpg": {"group": 7}, "d.jpg": {"group": "7"}}}
    plaques = {name: [("psoriasis", lab.square(5, 5))] for name in ("b.jpg", "cut.jpg", "gone.jpg")}
    lab.coco("mine/train.json", {"a.jpg": [("eczema", [])]} | plaques, ("psoriasis", "eczema"), **patient)
    photos = lab.root / "mine/images"
    shutil.copy(photos / "b.jpg", photos / "c.jpg")
    lab.coco(
        "mine/test.json",
        {"c.jpg": [("psoriassis", lab.square(0, 0))], "d.jpg": []},
        ("psoriassis",),
        **patient,
    )
    (photos / "cut.jpg").write_bytes((photos / "cut.jpg").read_bytes()[:-600])
    (photos / "gone.jpg").unlink()
    output = lab.run("check", "mine", code=1)
    expected = [
        "no photo gone.jpg",
        "cut.jpg: cannot be read",
        "eczema has no usable mask",
        "Did you mean psoriasis",
    ]
    for words in [*expected, "c.jpg = b.jpg", "group 7 (d.jpg and a.jpg)", "Not ready: 6 problem(s)"]:
        assert words in output


@pytest.mark.parametrize("turn", [None, *Image.Transpose])
def test_a_resized_turned_copy_across_splits_is_refused(lab, turn):
    with Image.open(lab.photo("mine/images/a.jpg", (300, 400))) as image:
        copy = image.resize((200, 150))
    copy = copy if turn is None else copy.transpose(turn)
    copy.save("mine/images/b.jpg", quality=70)
    lab.simple("mine/train.json", ["a.jpg"], size=(300, 400))
    lab.simple("mine/test.json", ["b.jpg"], size=copy.size[::-1])
    with pytest.raises(InputError, match=r"a\.jpg = b\.jpg"):
        check_splits(load(lab, "train", "test"), ["train"])


def test_tiles_that_only_look_the_same_are_a_warning(lab):
    with Image.open(lab.photo("mine/images/train.jpg")) as image:
        image.save("mine/images/test.jpg", quality=80)
    for name in ("train", "test"):
        lab.simple(f"mine/{name}.json", [f"{name}.jpg"], images={f"{name}.jpg": {"is_tile": True}})
    assert "look alike: test.jpg = train.jpg" in lab.run("check", "mine")


def test_which_splits_may_overlap(lab):
    for name, photo in {"train": "a", "extra": "a", "val": "b", "test": "b", "tiles_test": "b"}.items():
        lab.simple(f"mine/{name}.json", [f"{photo}.jpg"])
    check_splits(load(lab, "train", "extra", "test", "tiles_test"), ["train", "extra"])
    with pytest.raises(InputError, match="val and test hold the same photo"):
        check_splits(load(lab, "train", "val", "test"), ["train"])


def test_plain_pictures_are_not_taken_for_each_other(lab):
    for name, colour in {"train": "tan", "test": "peru"}.items():
        lab.simple(f"mine/{name}.json", [f"{name}.png"])
        Image.new("RGB", (80, 60), colour).save(f"mine/images/{name}.png")
    check_splits(load(lab, "train", "test"), ["train"])


def test_a_lesion_class_that_sounds_healthy_is_pointed_out(lab):
    classes = ("Healthy granulation", "abnormal")
    lab.coco("mine/all.json", {"a.jpg": [(name, lab.square(0, 0)) for name in classes]}, classes)
    (warning,) = json.loads(lab.run("check", "mine", "--json"))["warnings"]
    assert "healthy_granulation counts as a lesion" in warning


def test_a_burst_stays_one_chain_without_every_pair():
    burst = [fingerprint.Fingerprint(str(number), ("5a3c" * 72,)) for number in range(1100)]
    pairs = {(first, second) for first, second, _ in fingerprint.likeness(burst)}
    assert pairs >= {(number, number + 1) for number in range(1099)}
    assert len(pairs) < 40_000


def test_boxes_only_stop_the_run(lab):
    lab.coco("mine/train.json", {"a.jpg": [("psoriasis", [])]})
    with pytest.raises(InputError, match="psoriasis has no usable mask"):
        check_splits(load(lab, "train"), ["train"])


def test_a_second_run_decodes_only_what_changed(lab, monkeypatch):
    lab.simple("mine/train.json", ["smith.jpg", "b.jpg"])
    splits = load(lab, "train")
    check_splits(splits, ["train"])
    assert all(len(data) < 2000 and b"smith" not in data for data in lab.snapshot("cache").values())
    fingerprint._remembered.cache_clear()
    decoded, decode = [], fingerprint.fingerprint
    monkeypatch.setattr(fingerprint, "fingerprint", lambda path: decoded.append(path.name) or decode(path))
    check_splits(splits, ["train"])
    lab.write("mine/images/b.jpg", "")
    with pytest.raises(InputError, match=r"b\.jpg: empty"):
        check_splits(splits, ["train"])
    assert decoded == ["b.jpg"]


def test_the_sheet_never_replaces_a_photo(lab):
    lab.simple("mine/all.json", ["a.jpg"])
    assert "one of the photos" in lab.run("check", "mine", "--sheet", "mine/images/a.jpg", code=1)


def test_the_command_needs_no_torch(lab):
    lab.simple("mine/all.json", ["a.jpg"])
    script = "import sys; sys.modules.update(torch=None, detectron2=None); import skinseg_d2.cli as cli"
    script += "; sys.exit(cli.main())"
    subprocess.run([sys.executable, "-c", script, "data", "check", "mine"], check=True, capture_output=True)


@pytest.mark.skipif(not REAL.is_dir(), reason="needs the real photos")
@pytest.mark.parametrize("name", ["psoriasis", "wounds", "acne", "acne_faces"])
def test_real_datasets_raise_no_false_alarm(lab, name):
    check_splits(
        {split: load_coco(REAL / name / f"{split}.json") for split in ("train", "val", "test")}, ["train"]
    )
