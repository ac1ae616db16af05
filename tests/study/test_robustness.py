import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from skinseg_d2.cli import main
from skinseg_d2.labels.dataset import LabelledPhoto
from skinseg_d2.structures.card import ModelCard
from skinseg_d2.structures.findings import Thresholds
from skinseg_d2.structures.framing import Framing
from skinseg_d2.structures.segmentation import Segmentation
from skinseg_d2.study.robustness import MOSAIC, MOSAIC_SIZE, VIEWS, Robustness, make_mosaic, quarters_of
from skinseg_d2.study.scored_run import ScoredRun

NAMES = ("plaque", "normal_skin")


@pytest.mark.parametrize("count", [1, 3, 4])
def test_a_mosaic_gives_each_photo_back(count):
    photos = [np.zeros((30 + 10 * n, 40, 3), np.uint8) for n in range(count)]
    for number, photo in enumerate(photos, 1):
        photo[:10, :20] = number
    mosaic = make_mosaic(photos)
    assert mosaic.shape[:2] == MOSAIC_SIZE
    quarters = quarters_of(mosaic[..., 0], [photo.shape[:2] for photo in photos])
    assert all((quarter == photo[..., 0]).all() for photo, quarter in zip(photos, quarters, strict=True))


@pytest.mark.parametrize(
    ("names", "figure", "moves"),
    [
        (NAMES, "share move, points", [25 - 25 / 9, 0, 0, 0]),
        (NAMES[:1], "count move, %", [200, 50, 100, 100 / 3]),
    ],
)
def test_the_moves_of_a_model_that_depends_on_the_view(tmp_path, names, figure, moves):
    def predictor(pixels):
        """It takes any backdrop for skin, counts a lesion for each ten rows, and withholds small photos."""
        labels = np.where(pixels[..., 0] > 125, 1, 2 * ("normal_skin" in names)).astype(np.uint8)
        found = Segmentation(labels, [None] * (len(pixels) // 10), names)
        return replace(found, reasons=("too_small",) * (len(pixels) < 40))

    pixels = np.full((60, 80, 3), 50, np.uint8)
    pixels[10:40, 20:60, 0] = 200
    Image.fromarray(pixels).save(tmp_path / "a.png")
    photo = LabelledPhoto(tmp_path / "a.png", "a.png", 1, (60, 80), "a", False, [])
    card = ModelCard("tiles", "SkinSegmentor", names, Framing(64, 0, 64, 64), Thresholds())
    robustness = Robustness.measure(ScoredRun(Path(), card, {}, "one", [], [photo]), predictor)
    found = [robustness.moves(view, np.ones((1, 1))) for view in VIEWS]
    assert [figures["still measured, %"][0] for figures in found] == [100, 0, 100, 100]
    assert [figures[figure][0] for figures in found] == pytest.approx(moves, abs=0.1)


def test_runs_of_format_1_compare_with_robustness_subgroups_and_methods(released, cells):
    (released / "photos.csv").write_text("file,site\ntest_0.png,arm\ntest_1.png,arm\ntest_2.png,leg\n")
    assert main(["compare", "yolact", "--robustness", "--subgroups", "photos.csv", "--out", "out"]) == 0
    found = {key: cell[0] for key, cell in cells(released / "out").items()}
    assert found["Figures", "lesion Dice", "yolact"] > 0.5
    assert [found["By site", "photos", "yolact", site] for site in ("arm", "leg")] == [2, 1]
    assert abs(found["Change in lesion Dice on worse photos", MOSAIC, "yolact"]) > 0
    assert found["The same skin seen otherwise", "share move, points", "yolact", "three times as far"] > 0
    text = (released / "out/comparison.md").read_text("utf-8")
    assert "Its encoder is test\\_efficientnet" in text
    assert "for 200 steps of 4 images" in text and "3 photos in 3 groups" in text
    assert "**share move, points**" in text and "**pixel kappa**" not in text
    assert "test_0" not in text.replace("\\", "")
    assert "no record of what it saw" in text


def test_a_run_of_format_1_compares_with_a_newly_scored_one_until_the_labels_change(released, cells, capsys):
    assert main(["train", "--config-file", "bcp/config.yaml", "--eval-only"]) == 0
    assert main(["compare", "yolact", "bcp", "--out", "out"]) == 0
    found = cells(released / "out")
    assert ("Measured and withheld photos", "measured, %", "bcp") in found
    assert np.isfinite(found["Differences from yolact", "lesion Dice", "bcp"][0])

    coco = json.loads((released / "discs/test.json").read_text())
    (released / "discs/test.json").write_text(json.dumps(coco | {"annotations": coco["annotations"][:-1]}))
    assert main(["compare", "yolact", "--out", "out"]) == 1
    assert "discs_test has changed" in capsys.readouterr().err
