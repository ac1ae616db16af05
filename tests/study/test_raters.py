import json
import shutil
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image
from statsmodels.stats.inter_rater import cohens_kappa

from skinseg_d2 import Predictor
from skinseg_d2.cli import main
from skinseg_d2.clinical.agreement import icc

MAJORITY = "Each against the others' majority"
PHOTOS = range(7)
DREW = {"P1": PHOTOS, "P2": PHOTOS[1:], "P10": PHOTOS[:-1], "P11": PHOTOS[:3]}


@pytest.fixture
def masks(tmp_path, disc, monkeypatch):
    """Four people's masks, by person and photo. Nobody but the first drew every photo."""
    monkeypatch.chdir(tmp_path)
    rng, drawn = np.random.default_rng(0), {person: {} for person in DREW}
    (tmp_path / "images").mkdir()
    for n in PHOTOS:
        Image.fromarray(rng.integers(0, 255, (48, 64, 3), np.uint8)).save(f"images/{n}.jpg")
    for person, photos in DREW.items():
        (tmp_path / "raters" / person).mkdir(parents=True)
        for n in photos:
            drawn[person][n] = disc((48, 64), *rng.normal((32, 24, 6 + 2 * n), 2))
            Image.fromarray(drawn[person][n]).save(f"raters/{person}/{n}.png")
    return drawn


def dice(first, second):
    return 2 * np.sum(np.array(first) & second) / (np.sum(first) + np.sum(second))


def majority(masks, photo, without=None):
    return np.mean([own[photo] for p, own in masks.items() if p != without and photo in own], axis=0) >= 0.5


def test_people_alone_are_compared_on_the_photos_they_share_and_without_torch(masks, tmp_path, cells):
    code = "import sys; sys.modules.update(torch=None); from skinseg_d2.cli import main; sys.exit(main())"
    subprocess.run([sys.executable, "-c", code, "compare", "--raters", "raters", "--out", "out"], check=True)
    found = {key: cell[0] for key, cell in cells(tmp_path / "out").items()}
    first, second = (np.array([masks[person][n] for n in range(1, 6)]) for person in ("P2", "P10"))
    areas = 100 * first.mean((1, 2)), 100 * second.mean((1, 2))
    expected = {
        "photos": 5,
        "lesion Dice": dice(first, second),
        "Dice by photo": np.mean(list(map(dice, first, second))),
        "pixel kappa": cohens_kappa(np.bincount((2 * first + second).ravel()).reshape(2, 2)).kappa,
        "area ICC": float(icc(*areas)),
        "bias, points": np.mean(areas[0] - areas[1]),
    }
    assert {name: found["Each pair", name, "P2 and P10"] for name in expected} == pytest.approx(expected)
    each = {p: dice([*masks[p].values()], [majority(masks, n, p) for n in DREW[p]]) for p in DREW}
    each["mean of the people"] = np.mean([*each.values()])
    rows = {key[2]: value for key, value in found.items() if key[:2] == (MAJORITY, "lesion Dice")}
    assert rows == pytest.approx(each) and list(rows) == list(each)
    assert np.isnan(cells(tmp_path / "out")[MAJORITY, "lesion Dice", "P11"][1])  # Three photos are too few.
    assert len(list(tmp_path.glob("out/plots/*.svg"))) == 5


def test_a_sheet_divides_the_photos_and_names_their_patients(masks, tmp_path, cells):
    rows = [
        "File name;Site;Patient",
        "0.JPG;arm;A",
        "images\\1.jpg;Arm ;a",
        "2;leg;B",
        "3.jpg;;C",
        "9.jpg;arm;D",
    ]
    (tmp_path / "photos.csv").write_text("\r\n".join(rows), "utf-8-sig")
    assert (
        main(["compare", "--raters", "raters/P1", "raters/P10", "--subgroups", "photos.csv", "--out", "out"])
        == 0
    )
    found = cells(tmp_path / "out")
    for level, photos in {"arm": [0, 1], "leg": [2], "not given": [3, 4, 5]}.items():
        expected = dice(*([masks[person][n] for n in photos] for person in ("P1", "P10")))
        assert found["By Site", "lesion Dice", "mean of the people", level][0] == pytest.approx(expected)
    text = (tmp_path / "out/comparison.md").read_text("utf-8")
    assert "6 photos in 5 groups" in text and "does not list 2 of the photos" in text


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("", "No run is given"),
        ("--raters raters/P1", "nobody to agree with"),
        ("--raters raters/P1 raters/../raters/P1", "given twice"),
        ("--raters raters/P1 raters/P3", "does not exist"),
        ("--raters raters/P11 late", "P11 drew no photo that another"),
        ("--raters raters/P1 far/from/here", "--images"),
        ("--raters raters/P1 empty", "holds no masks"),
        ("--raters raters --by site", "--subgroups"),
        ("--raters raters --subgroups other.csv", "lists none of the photos"),
        ("--raters raters --subgroups other.csv --by sight", "Did you mean site"),
        ("--raters raters --subgroups twice.csv", "rows 2 and 3 differ"),
    ],
)
def test_a_mistake_is_named_and_nothing_is_written(masks, tmp_path, capsys, arguments, message):
    for folder in ("late", "empty", "far/from/here"):
        (tmp_path / folder).mkdir(parents=True)
    for folder in ("late", "far/from/here"):
        shutil.copy("raters/P1/6.png", folder)
    (tmp_path / "other.csv").write_text("file,site\nx.jpg,arm\n")
    (tmp_path / "twice.csv").write_text("file,site\n1.jpg,arm\n1,leg\n")
    assert main(["compare", *arguments.split(), "--out", "out"]) == 1
    assert message in capsys.readouterr().err
    assert not (tmp_path / "out").exists()


def test_a_model_has_no_vote_and_faces_the_same_majorities_as_the_people(released, cells):
    coco = json.loads((released / "discs/test.json").read_text())
    (released / "discs/all.json").write_text(json.dumps(coco))
    del coco["annotations"][1]  # The second person misses one disc.
    (released / "discs/second.json").write_text(json.dumps(coco))
    people = ["discs/all.json", "discs/second.json"]
    assert main(["compare", "yolact/model.onnx", "--raters", *people, "--out", "out"]) == 0
    found = {key: cell[0] for key, cell in cells(released / "out").items()}
    stored = Predictor("yolact/model.onnx").card.metrics["discs_test"]["pixels"]["dice/disc"]
    with_first, with_second, between = (
        found["Each pair", "lesion Dice", pair]
        for pair in ("model and all", "model and second", "all and second")
    )
    assert found[MAJORITY, "lesion Dice", "model"] == with_first == pytest.approx(stored, abs=0.03)
    assert found[MAJORITY, "lesion Dice", "all"] == between < 1
    minus = found["Models minus people", "lesion Dice", "model"]
    assert minus == pytest.approx((with_first + with_second) / 2 - between)
    assert found["Each pair", "bias, points", "all and second"] > 0
    assert ("Each pair", "area score kappa", "model and all") in found
