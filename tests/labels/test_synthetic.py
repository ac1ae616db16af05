import itertools

import cv2
import numpy as np
import pytest
from PIL import Image
from pycocotools import mask as coco_mask
from pycocotools.coco import COCO

from skinseg_d2.labels.synthetic import write_synthetic_dataset

SIZE = (96, 128)


@pytest.mark.parametrize(("kind", "names"), [("psoriasis", ["psoriasis", "normal_skin"]), ("acne", ["acne"])])
def test_labels_are_plain_coco_and_lie_on_what_was_drawn(tmp_path, kind, names):
    write_synthetic_dataset(tmp_path, kind, {"train": 12}, SIZE)
    coco = COCO(tmp_path / "train.json")
    assert [category["name"] for category in coco.cats.values()] == names
    assert "Synthetic" in coco.dataset["info"]["description"]
    assert (len(coco.imgs), len(coco.getImgIds(catIds=1))) == (12, 10)

    for image in coco.imgs.values():
        photo = np.asarray(Image.open(tmp_path / "images" / image["file_name"]), float)
        assert photo.shape == (*SIZE, 3) == (image["height"], image["width"], 3)
        labels = np.zeros(SIZE, np.uint8)
        for annotation in coco.imgToAnns[image["id"]]:
            mask = coco.annToMask(annotation)
            assert annotation["area"] == mask.sum() > 0
            assert annotation["bbox"] == coco_mask.toBbox(coco.annToRLE(annotation)).tolist()
            assert not labels[mask > 0].any()
            labels += mask * annotation["category_id"]
        if (labels == 1).any():
            skin = labels == (2 if kind == "psoriasis" else 0)
            redness = photo[..., 0] / photo[..., 1]
            assert redness[labels == 1].mean() > redness[skin].mean() + 0.1


def test_a_picture_depends_only_on_seed_split_and_number(tmp_path):
    def picture(name, counts, seed):
        write_synthetic_dataset(tmp_path / name, "psoriasis", counts, SIZE, seed)
        return (tmp_path / name / "images/val_0001.jpg").read_bytes()

    assert (
        picture("a", {"val": 1}, 0) == picture("b", {"train": 2, "val": 2}, 0) != picture("c", {"val": 1}, 1)
    )


@pytest.mark.parametrize("kind", ["psoriasis", "acne"])
def test_no_two_pictures_look_alike(tmp_path, kind):
    write_synthetic_dataset(tmp_path, kind, {"train": 20, "test": 20}, SIZE)
    greys = [cv2.imread(str(path), cv2.IMREAD_GRAYSCALE) for path in (tmp_path / "images").iterdir()]
    thumbnails = [cv2.resize(grey, (16, 16), interpolation=cv2.INTER_AREA).ravel() for grey in greys]
    assert max(np.corrcoef(pair)[0, 1] for pair in itertools.combinations(thumbnails, 2)) < 0.92
