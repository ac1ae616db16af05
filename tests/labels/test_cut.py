from pathlib import Path

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from skinseg_d2.labels.coco import load_coco
from skinseg_d2.labels.dataset import LabelledPhoto
from skinseg_d2.labels.tools.cut import crop_boxes, tile_boxes
from skinseg_d2.photo.masks import BoxMask
from skinseg_d2.photo.read import read_photo

SIZES = st.tuples(st.integers(1, 60), st.integers(1, 60))
quick = settings(max_examples=80, deadline=None, derandomize=True)


def blank(size):
    return LabelledPhoto(Path("a.jpg"), "a.jpg", 1, size, "g", False, [])


@quick
@given(SIZES, SIZES)
def test_whole_tiles_cover_the_photo(size, tile):
    covered = np.zeros(size, bool)
    boxes = tile_boxes(blank(size), [], tile)
    for x1, y1, x2, y2 in boxes:
        assert covered[y1:y2, x1:x2].shape == (y2 - y1, x2 - x1) == tuple(np.minimum(size, tile))
        covered[y1:y2, x1:x2] = True
    assert covered.all()
    assert len(boxes) == np.ceil(np.divide(size, tile)).prod()


@quick
@given(SIZES, SIZES, st.integers(1, 150), st.integers(0, 99))
def test_a_crop_is_square_inside_the_photo_and_holds_its_lesion(corner, extent, side, seed):
    mask = BoxMask(corner[0] - 1, corner[1] - 1, np.ones(extent, bool))
    ((x1, y1, x2, y2),) = crop_boxes(
        blank((119, 130)), [("acne", mask), ("normal_skin", mask)], side, 0.5, seed
    )
    assert x2 - x1 == y2 - y1 >= min(side, 119)
    assert 0 <= x1 < x2 <= 130
    assert 0 <= y1 < y2 <= 119
    assert mask.within((x1, y1, x2, y2)).area == mask.area


def test_tiles_carry_pixels_labels_and_group(lab):
    source = lab.photo("src/images/a.jpg", (70, 100), 6)
    labels = [("psoriasis", [[5, 5, 60, 20, 20, 70]]), ("normal_skin", lab.square(0, 0, 50))]
    lab.coco(
        "src/train.json",
        {"a.jpg": labels},
        ("psoriasis", "normal_skin"),
        (100, 70),
        {"a.jpg": {"group": "p1"}},
    )
    lab.run("tile", "src", "--size", "32x24", "--out", "out")
    whole, pixels = lab.label_maps("src/train.json")["a.jpg"], read_photo(source).pixels
    tiles, maps = load_coco("out/train.json").photos, lab.label_maps("out/train.json")
    assert len(tiles) == 15
    for tile in tiles:
        x, y = (int(part[1:]) for part in tile.path.stem.split("_")[-2:])
        assert (tile.size, tile.group, tile.is_tile) == ((24, 32), "p1", True)
        assert np.array_equal(maps[tile.name], whole[y : y + 24, x : x + 32])
        assert np.abs(read_photo(tile.path).pixels.astype(int) - pixels[y : y + 24, x : x + 32]).mean() < 4
    lab.run("tile", "src", "--size", "32x24", "--skip-empty", "--out", "some")
    assert list(lab.label_maps("some/train.json")) == [name for name, labels in maps.items() if labels.any()]


def test_crops_keep_their_neighbours(lab):
    lab.coco(
        "src/all.json", {"a.jpg": [("acne", lab.square(x, 25)) for x in (20, 35)], "clear.jpg": []}, ("acne",)
    )
    lab.run("crop", "src/all.json", "--size", "30", "--jitter", "0", "--out", "out")
    boxes = [[r.mask.box for r in crop.regions(["acne"])] for crop in load_coco("out/all.json").photos]
    assert boxes == [[(10, 10, 20, 20), (25, 10, 30, 20)], [(0, 10, 5, 20), (10, 10, 20, 20)]]


def test_tiles_stay_with_their_photo(lab):
    lab.simple("src/all.json", [f"{n}.jpg" for n in range(5)])
    lab.run("tile", "src", "--size", "40x30", "--out", "tiles")
    lab.run("split", "tiles")
    sources = [
        {p.name[0] for p in load_coco(f"tiles/{part}.json").photos} for part in ("train", "val", "test")
    ]
    assert [len(photos) for photos in sources] == [3, 1, 1]
    whole = f"{min(sources[0])}.jpg"
    (lab.root / "src/images" / whole).rename(lab.root / "tiles/images" / whole)
    lab.simple("tiles/test.json", [whole])
    assert "same patient or source photo" in lab.run("check", "tiles", code=1)
