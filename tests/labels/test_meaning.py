"""A photo's status and a class's role come out the same from every format."""

import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from skinseg_d2.labels.check import check_splits
from skinseg_d2.labels.coco import dataset_from_coco, load_coco
from skinseg_d2.labels.overlaps import settle_overlaps
from skinseg_d2.labels.roles import resolve_class
from skinseg_d2.labels.shapes import box_shape
from skinseg_d2.photo.rle import decode_rle
from skinseg_d2.utils.errors import InputError

ROLES = {
    "normal_skin": [
        "Skin",
        "healthy skin",
        "HealthySkin",
        "non-lesional",
        "Unaffected area",
        "piel sana",
        "Leg",
    ],
    "ignore": ["__ignore__", "Void", "don't care", "uncertain region"],
    "background": [
        "_background_",
        "Ruler",
        "ArUco marker",
        "hair",
        "colour chart",
        "scale bar",
        "Colour reference",
        "measuring scale",
        "non-skin",
    ],
}


def test_names_give_roles():
    for role, names in ROLES.items():
        assert {name: resolve_class(name) for name in names} == dict.fromkeys(names, role)
    lesions = [
        "scale",
        "skin_lesion",
        "hair_loss",
        "nail_psoriasis",
        "abnormal_skin",
        "leg_ulcer",
        "1",
        "area",
    ]
    assert [resolve_class(name) for name in lesions] == lesions


def write(lab, kind, labels):
    """One photo with (class, x, y, side) squares, in the format `kind`."""
    lab.photo("src/images/a.jpg")
    names = sorted({name for name, *_ in labels})
    squares = [(name, np.reshape(lab.square(*place), (4, 2))) for name, *place in labels]
    if kind == "coco":
        lab.coco("src/all.json", {"a.jpg": [(name, p.tolist()) for name, p in squares]}, (*names, "eczema"))
    elif kind == "labelme":
        lab.write(
            "src/images/a.json", {"shapes": [{"label": name, "points": p.tolist()} for name, p in squares]}
        )
    elif kind == "yolo":
        lab.write("src/classes.txt", "\n".join([*names, "eczema"]))
        rows = [[names.index(name), *(p / (80, 60)).ravel()] for name, p in squares]
        lab.write("src/labels/a.txt", "\n".join(" ".join(map(str, row)) for row in rows))
    elif kind == "cvat":
        shapes = [f'<polygon label="{n}" points="{";".join(f"{x},{y}" for x, y in p)}"/>' for n, p in squares]
        lab.write(
            "src/annotations.xml", f'<annotations><image name="a.jpg">{"".join(shapes)}</image></annotations>'
        )
    else:
        values = [{"points": (p / (0.8, 0.6)).tolist(), "polygonlabels": [name]} for name, p in squares]
        result = [{"original_width": 80, "original_height": 60, "value": value} for value in values]
        lab.write("src/tasks.json", [{"data": {"image": "a.jpg"}, "annotations": [{"result": result}]}])


@pytest.mark.parametrize("kind", ["coco", "labelme", "yolo", "cvat", "label-studio"])
def test_inner_classes_holes_things_and_ignored_pixels(lab, kind):
    inner = [("slough", 2, 2, 10), ("background", 15, 2, 5), ("Skin", 15, 15, 4), ("__ignore__", 25, 25, 10)]
    write(lab, kind, [*inner, ("granulation", 0, 0, 30), ("Skin", 0, 0, 60), ("ruler", 50, 0, 20)])
    lab.run("convert", kind, "src", "--out", "out")
    pixels = {"granulation": 900 - 100 - 25 - 16 - 25, "slough": 100, "ignored": 100}
    pixels["normal_skin"] = 3600 - 900 + 16 - 75 - 200
    assert list(lab.summary("out/all.json").values()) == [("labelled", pixels)]
    assert load_coco("out/all.json").class_names == ("granulation", "slough", "normal_skin")


SQUARES = st.tuples(
    st.sampled_from(["a", "b", "normal_skin", "ignore", "background"]),
    *[st.integers(0, 12)] * 2,
    st.integers(1, 12),
)


@settings(max_examples=150, deadline=None, derandomize=True)
@given(st.lists(SQUARES, max_size=5))
def test_settling_overlaps_only_removes_pixels_and_none_is_both_taught_and_ignored(squares):
    labels = [(name, box_shape(x, y, side, side).rasterise((24, 24))) for name, x, y, side in squares]
    kept, ignored = settle_overlaps(labels, [], False)
    for name, rle in kept:
        mask = decode_rle(rle)
        assert any(mask.overlap(decode_rle(r)) == mask.area > 0 for label, r in labels if label == name)
        assert not ignored or not mask.overlap(decode_rle(ignored))


def test_an_inner_class_that_nearly_fills_the_outer_keeps_its_pixels(lab):
    write(lab, "coco", [("slough", 0, 0, 39), ("granulation", 0, 0, 40)])
    assert lab.summary("src/all.json")["a.jpg"][1] == {"granulation": 79, "slough": 39 * 39}


def test_classes_are_renamed_merged_and_dropped(lab):
    write(lab, "coco", [("Plaque", 0, 0, 10), ("patch", 20, 0, 10), ("mole", 40, 0, 10), ("rest", 0, 20, 10)])
    words = "convert", "coco", "src", "--out", "out"
    assert "no class plaqe" in lab.run(*words, "--rename", "plaqe=psoriasis", code=1)
    lab.run(*words, "--rename", "plaque=psoriasis", "Patch=psoriasis", "rest=normal_skin", "--drop", "mole")
    assert lab.summary("out/all.json")["a.jpg"][1] == {"psoriasis": 200, "normal_skin": 100}


def test_a_box_is_ignored_and_a_photo_with_only_boxes_is_unlabelled(lab):
    lines = {
        "mixed": "0 0 0 .25 0 .25 .5 0 .5\n0 .125 .25 .25 .5\n0 .75 .75 .25 .5",
        "boxes": "0 .5 .5 .2 .2",
        "empty": "",
    }
    for name, text in lines.items():
        lab.photo(f"src/{name}.jpg")
        lab.write(f"src/{name}.txt", text + "\n1 0 0 1 0 1 1 0 1" * bool(text))
    lab.run("convert", "yolo", "src", "--classes", "acne", "skin", "--out", "out")
    assert lab.summary("out/all.json") == {
        "boxes.jpg": ("unlabelled", {}),
        "empty.jpg": ("clear", {}),
        "mixed.jpg": ("labelled", {"acne": 600, "ignored": 600, "normal_skin": 3600}),
    }


@pytest.mark.parametrize(
    ("file", "info", "status"),
    [
        ("all.json", {}, "clear"),
        ("result.json", {"contributor": "Label Studio"}, "unlabelled"),
        ("instances_default.json", {}, "unlabelled"),
        ("_annotations.coco.json", {}, "unlabelled"),
        ("labels.json", {"description": "Model-labelled by a run"}, "model-labelled"),
    ],
)
def test_a_photo_without_labels_is_clear_only_where_the_file_can_mean_that(lab, file, info, status):
    plaque = [("psoriasis", lab.square(0, 0))]
    path = lab.coco(f"src/{file}", {"a.jpg": [], "b.jpg": plaque, "c.jpg": plaque}, info=info)
    assert load_coco(path).photos[0].status == status
    for out, options in {"out": [], "clear": ["--missing-is-clear"]}.items():
        lab.run("convert", "coco", path, "--out", out, *options)
        expected = "clear" if options and status == "unlabelled" else status
        assert load_coco(next(lab.root.glob(f"{out}/*.json"))).photos[0].status == expected


def test_skin_alone_is_not_clear_where_brush_strokes_may_have_been_left_out(lab):
    photos, info = {"a.jpg": [("skin", lab.square(0, 0))]}, {"contributor": "Label Studio"}
    lab.coco("src/result.json", photos, ("psoriasis", "skin"), info=info)
    assert "brush strokes as JSON" in lab.run("convert", "coco", "src", "--out", "out", code=1)
    lab.run("convert", "coco", "src", "--out", "out", "--missing-is-clear")
    assert lab.summary("out/result.json")["a.jpg"] == ("clear", {"normal_skin": 100})


def test_convert_asks_about_a_plain_file_that_is_half_empty(lab):
    lab.coco("src/all.json", {"a.jpg": [], "b.jpg": [("psoriasis", lab.square(0, 0))]})
    assert "--missing-is-unlabelled" in lab.run("convert", "coco", "src", "--out", "out", code=1)
    lab.run("convert", "coco", "src", "--out", "out", "--missing-is-unlabelled")
    assert json.loads(lab.run("check", "out", "--json"))["unlabelled_images"] == 1


def test_statuses_and_ignored_pixels_survive_cutting(lab):
    labels = [("psoriasis", lab.square(0, 0)), ("ignore", lab.square(35, 0))]
    statuses = {"model.jpg": {"status": "model-labelled"}, "none.jpg": {"status": "unlabelled"}}
    photos = {"a.jpg": labels, "model.jpg": labels[:1], "none.jpg": []}
    lab.coco("src/all.json", photos, ("psoriasis", "ignore"), images=statuses)
    lab.run("tile", "src", "--size", "40x60", "--out", "tiles")
    assert list(lab.summary("tiles/all.json").values()) == [
        ("labelled", {"psoriasis": 100, "ignored": 50}),
        ("clear", {"ignored": 50}),
        ("model-labelled", {"psoriasis": 100}),
        ("model-labelled", {}),
        *[("unlabelled", {})] * 2,
    ]
    lab.run("crop", "tiles", "--size", "20", "--out", "crops")
    crops = load_coco("crops/all.json").photos
    assert [(p.status, p.source_size) for p in crops] == [
        ("labelled", (60, 80)),
        ("model-labelled", (60, 80)),
    ]


def test_a_tile_inside_a_plaque_does_not_lose_it_to_uncut_skin(lab):
    labels = [("psoriasis", lab.square(0, 0, 45)), ("normal_skin", lab.square(20, 0, 60))]
    lab.coco("src/all.json", {"a.jpg": labels}, ("psoriasis", "normal_skin"))
    lab.run("tile", "src", "--size", "40x30", "--out", "tiles")
    assert next(iter(lab.summary("tiles/all.json").values())) == ("labelled", {"psoriasis": 1200})


def test_only_truth_is_held_out_and_the_rest_follows_its_patient(lab):
    names = [
        f"p{patient:02}_{kind}.jpg" for patient in range(5) for kind in ("a", "model-labelled", "unlabelled")
    ]
    photos = {name: [] if "unl" in name else [("psoriasis", lab.square(0, 0))] for name in names}
    lab.coco("mine/all.json", photos, images={name: {"status": name[4:-4]} for name in names})
    lab.run("split", "mine")
    parts = {name: load_coco(f"mine/{name}.json") for name in ("train", "val", "test", "waiting")}
    assert [len(part.photos) for part in parts.values()] == [9, 1, 1, 4]
    lab.run("check", "mine")
    with pytest.raises(InputError, match="a model labelled"):
        check_splits({"train": parts["train"], "test": parts["waiting"]}, ["train"])


def test_clear_skin_is_a_dataset_beside_one_with_lesions(lab):
    lab.coco("healthy/train.json", {"a.jpg": [("skin", lab.square(0, 0))]}, ("psoriasis", "skin"))
    splits = {
        "healthy": load_coco("healthy/train.json"),
        "mine": load_coco(lab.simple("all.json", ["a.jpg"])),
    }
    assert "Train on it beside" in lab.run("check", "healthy")
    check_splits(splits, list(splits))
    with pytest.raises(InputError, match="no lesion class"):
        check_splits({"healthy": splits["healthy"]}, ["healthy"])


def test_a_document_in_memory_keeps_its_own_ids(lab):
    images = [{"id": key, "file_name": str(lab.photo(f"{key}/1.jpg"))} for key in ("x", 70)]
    annotations = [{"image_id": 70, "category_id": 0, "segmentation": lab.square(0, 0)}]
    categories = [{"id": 9, "name": "Eczema"}, {"id": 0, "name": "Psoriasis"}]
    dataset = dataset_from_coco(
        {"images": images, "annotations": annotations, "categories": categories}, "mine"
    )
    assert [(p.name, p.source_id, p.status) for p in dataset.photos] == [
        ("x/1.jpg", "x", "clear"),
        ("70/1.jpg", 70, "labelled"),
    ]
    assert (dataset.class_names, dataset.category_ids) == (("psoriasis",), {"psoriasis": 0, "eczema": 9})
