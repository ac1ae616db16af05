import json
import unicodedata

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image, ImageOps
from pycocotools import mask as coco_mask
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from skinseg_d2.labels.coco import coco_json, load_coco
from skinseg_d2.labels.shapes import parse_shape
from skinseg_d2.photo.masks import BoxMask
from skinseg_d2.photo.rle import encode_rle, rle_runs, with_text_counts
from skinseg_d2.utils.errors import InputError

CLASSES = ("psoriasis", "normal_skin")


@pytest.fixture
def clean(lab):
    """A plaque on top of uncut skin, a second plaque, and a clear photo."""
    photos = {
        "a.jpg": [("psoriasis", lab.square(10, 10)), ("normal_skin", lab.square(0, 0, 40))],
        "sub/é.jpg": [("psoriasis", lab.square(50, 20))],
        "clear.jpg": [],
    }
    return lab.coco("all.json", photos, CLASSES)


def renumber_categories(coco):
    coco["categories"] = [{"id": 7, "name": "Psoriasis"}, {"id": 0, "name": "Normal-Skin "}]
    for annotation in coco["annotations"]:
        annotation["category_id"] = {1: 7, 2: 0}[annotation["category_id"]]


def add_roboflow_parent(coco):
    for category in coco["categories"]:
        category["supercategory"] = "lesions"
    coco["categories"].insert(0, {"id": 0, "name": "lesions", "supercategory": "none"})


def use_text_ids(coco):
    for image in coco["images"]:
        image.update(id=str(image["id"]), width=float(image["width"]), height=str(image["height"]))


def add_wrong_extras(coco):
    for annotation in coco["annotations"]:
        annotation.update(id=0, iscrowd=1, area=1e6, bbox=[0, 0, 1, 1])


def respell_paths(coco):
    names = [
        "C:\\Users\\me\\A.JPG",
        unicodedata.normalize("NFD", "images\\SUB\\é.jpg"),
        "../../upload/4/clear.jpg",
    ]
    for image, name in zip(coco["images"], names, strict=True):
        image["file_name"] = name


def drop_sizes(coco):
    for image in coco["images"]:
        del image["width"], image["height"]


def use_points(coco):
    for annotation in coco["annotations"]:
        annotation["segmentation"] = np.reshape(annotation["segmentation"], (-1, 2)).tolist()


@pytest.mark.parametrize(
    "change",
    [
        renumber_categories,
        add_roboflow_parent,
        use_text_ids,
        add_wrong_extras,
        respell_paths,
        drop_sizes,
        use_points,
    ],
)
def test_an_ordinary_file_loads_as_a_clean_one(lab, clean, change):
    expected = load_coco(clean)
    assert load_coco(lab.edit(clean, change)) == expected


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_byte_order_marks(clean, encoding):
    expected = load_coco(clean)
    clean.write_text(json.dumps(json.loads(clean.read_text()), ensure_ascii=False), encoding)
    assert load_coco(clean) == expected


def test_the_lesion_wins_and_clear_photos_are_kept(lab, clean):
    maps = lab.label_maps(clean)
    assert np.bincount(maps["a.jpg"].ravel()).tolist() == [4800 - 1600, 100, 1500]
    assert not maps["clear.jpg"].any()


def test_regions_follow_the_given_class_order(clean):
    photo = load_coco(clean).photos[0]
    assert [region.class_index for region in photo.regions(["acne", *CLASSES])] == [1, 2]
    with pytest.raises(InputError, match="labelled psoriasis, but the classes are acne"):
        photo.regions(["acne", "normal_skin"])


def test_the_truth_scores_100_against_itself(lab, clean):
    normal = coco_json(load_coco(lab.edit(clean, add_wrong_extras)))
    first = normal["annotations"][0]
    assert (first["id"], first["area"], first["bbox"], first["iscrowd"]) == (1, 100, [10] * 4, 0)
    truth = COCO(lab.write("normal.json", normal))
    evaluation = COCOeval(truth, truth.loadRes([a | {"score": 1} for a in normal["annotations"]]), "segm")
    evaluation.evaluate(), evaluation.accumulate(), evaluation.summarize()
    assert evaluation.stats[0] == pytest.approx(1)
    assert load_coco(lab.root / "normal.json") == load_coco(clean)


def test_polygons_and_both_rle_forms_with_holes_and_pieces(lab):
    ring = np.ones((10, 10), bool)
    ring[3:7, 3:7] = False
    compressed = encode_rle(BoxMask(60, 40, ring), (60, 80))
    plain = {"size": [60, 80], "counts": rle_runs(encode_rle(BoxMask(40, 40, ring), (60, 80))).tolist()}
    shapes = [compressed, plain, lab.square(0, 0) + lab.square(20, 0), lab.square(75, -5)]
    photo = load_coco(lab.coco("all.json", {"a.jpg": [("psoriasis", s) for s in shapes]})).photos[0]
    masks = [region.mask for region in photo.regions(CLASSES)]
    assert [mask.area for mask in masks] == [84, 84, 200, 25]
    assert np.array_equal(masks[1].pixels, ring)


@settings(max_examples=60, deadline=None, derandomize=True)
@given(
    st.lists(
        st.lists(st.tuples(st.floats(-20, 70), st.floats(-20, 70)), min_size=3, max_size=7),
        min_size=1,
        max_size=3,
    )
)
def test_polygons_rasterise_as_in_pycocotools(pieces):
    polygons = [np.ravel(piece).tolist() for piece in pieces]
    expected = coco_mask.merge(coco_mask.frPyObjects(polygons, 40, 50))
    assert parse_shape(polygons).rasterise((40, 50)) == with_text_counts(expected)


def test_labels_without_pixels_are_counted_and_named(lab, caplog):
    shapes = [[], None, [[1, 1, 30, 30]], lab.square(200, 200), [[1, 1, 30, 30], *lab.square(0, 0)]]
    photo = load_coco(lab.coco("all.json", {"a.jpg": [("psoriasis", s) for s in shapes]})).photos[0]
    assert [region.mask.area for region in photo.regions(CLASSES)] == [100]
    assert "left out 4 label(s)" in caplog.text
    assert "a.jpg (psoriasis)" in caplog.text


def test_background_is_no_class(lab):
    labels = [("Background", lab.square(0, 0, 60)), ("psoriasis", lab.square(0, 0))]
    dataset = load_coco(lab.coco("all.json", {"a.jpg": labels}, ("Background", "psoriasis")))
    assert dataset.class_names == ("psoriasis",)
    assert dataset.photos[0].regions(CLASSES)[0].mask.area == 100


def test_hundreds_of_lesions_are_all_kept(lab):
    labels = [("psoriasis", lab.square(x, y, 1)) for x in range(0, 80, 2) for y in range(0, 30, 2)]
    assert lab.label_maps(lab.coco("all.json", {"a.jpg": labels}))["a.jpg"].sum() == 600


def test_all_problems_come_in_one_message(lab):
    shapes = {
        "odd": [[1, 2, 3, 4, 5, 6, 7]],
        "wild": [[0, 0, 1e12, 0, 5, 5]],
        "runs": {"size": [60, 80], "counts": [3]},
    }
    shapes["frame"] = {"size": [2, 2], "counts": [0, 4]}
    photos = {f"{name}.jpg": [("psoriasis", shape)] for name, shape in shapes.items()}
    path = lab.coco("all.json", photos | {"gone.jpg": [], "small.jpg": [], "empty.jpg": []})
    (lab.root / "images/gone.jpg").unlink()
    lab.photo("images/small.jpg", (30, 40))
    lab.write("images/empty.jpg", "")
    strays = [{"image_id": 99, "category_id": 1}, {"image_id": 1, "category_id": 5}]
    lab.edit(path, lambda coco: coco["annotations"].extend(strays))
    with pytest.raises(InputError) as error:
        load_coco(path)
    expected = ["9 problems", "odd number", "beyond", "do not add up", "mask is 2×2", "no photo gone.jpg"]
    for words in [
        *expected,
        "at 80×60 but the photo is 40×30",
        "empty.jpg: empty",
        "image_id 99",
        "category_id 5",
    ]:
        assert words in str(error.value)


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda coco: coco["images"][1].update(id=1), "image id 1 is used again"),
        (lambda coco: coco["images"][1].update(file_name="A.jpg"), "more than one set of labels"),
        (lambda coco: coco["images"][1].update(file_name="other/é.jpg"), "no photo other/é.jpg"),
        (lambda coco: coco["categories"][1].update(id=1), "both psoriasis and normal_skin"),
        (lambda coco: coco.pop("categories"), 'no "categories" list'),
    ],
)
def test_ambiguous_files_are_refused(lab, clean, change, words):
    with pytest.raises(InputError, match=words):
        load_coco(lab.edit(clean, change))


def turned(mask, orientation):
    image = Image.fromarray(mask)
    image.getexif()[274] = orientation
    return np.asarray(ImageOps.exif_transpose(image))


@pytest.mark.parametrize("orientation", range(2, 9))
def test_an_unsettled_frame_stops_until_it_is_set(lab, orientation):
    lab.photo("images/a.jpg", (60, 80), orientation)
    path = lab.coco("all.json", {"a.jpg": [("psoriasis", [[5, 10, 35, 10, 5, 22]])]})
    with pytest.raises(InputError, match=r"a\.jpg.*DATASETS\.LABEL_FRAME.*--label-frame"):
        load_coco(path)
    drawn = coco_mask.decode(coco_mask.frPyObjects([[5, 10, 35, 10, 5, 22]], 60, 80))[..., 0]
    assert np.array_equal(lab.label_maps(path, label_frame="raw")["a.jpg"], turned(drawn, orientation))
    assert np.array_equal(lab.label_maps(path, label_frame="upright")["a.jpg"][:60, :60], drawn[:, :60])
    # What this project writes needs no setting, and is not misread under one meant for other files.
    dataset = load_coco(path, label_frame="raw")
    assert load_coco(lab.write("normal.json", coco_json(dataset)), label_frame="raw") == dataset


@pytest.mark.parametrize(
    ("stated", "corner", "box"),
    [
        ((80, 60), (5, 5), (5, 5, 15, 15)),
        ((60, 80), (5, 68), (5, 68, 15, 78)),
        ((60, 80), (68, 5), (45, 68, 55, 78)),
    ],
)
def test_sizes_or_coordinates_settle_the_frame(lab, stated, corner, box):
    lab.photo("images/a.jpg", (60, 80), 6)
    photo = load_coco(
        lab.coco("all.json", {"a.jpg": [("psoriasis", lab.square(*corner))]}, size=stated)
    ).photos[0]
    assert (photo.size, photo.regions(CLASSES)[0].mask.box) == ((80, 60), box)


def test_one_photo_settles_the_frame_for_the_rest_of_its_file(lab):
    lab.photo("images/a.jpg", (60, 80), 6)
    lab.photo("images/b.jpg", (60, 80), 3)
    photos = {"a.jpg": [("psoriasis", lab.square(68, 5))], "b.jpg": [("psoriasis", lab.square(0, 0))]}
    assert load_coco(lab.coco("all.json", photos)).photos[1].regions(CLASSES)[0].mask.box == (70, 50, 80, 60)


def test_label_studio_percentages_of_the_raw_size(lab):
    lab.photo("images/a.jpg", (60, 80), 6)
    lower_right_quarter = [[40, 30, 80, 30, 80, 60, 40, 60]]
    path = lab.coco(
        "result.json", {"a.jpg": [("psoriasis", lower_right_quarter)]}, info={"contributor": "Label Studio"}
    )
    assert load_coco(path).photos[0].regions(CLASSES)[0].mask.box == (30, 40, 60, 80)


def test_the_size_check_holds_under_any_setting(lab):
    lab.photo("images/a.jpg", (120, 160), 6)
    path = lab.simple("all.json", ["a.jpg"])
    for frame in ("auto", "upright", "raw"):
        with pytest.raises(InputError, match="labelled at 80×60"):
            load_coco(path, label_frame=frame)
