import base64
import io

import numpy as np
import pytest
from PIL import Image, ImageCms

from skinseg_d2.labels.coco import load_coco
from skinseg_d2.photo.read import read_photo

MASK = np.zeros((60, 80), np.uint8)
MASK[5:25, 5:25] = MASK[40:50, 60:70] = 1
MASK[10:15, 10:15] = 0


def regions(name="out/all.json"):
    dataset = load_coco(name)
    return [
        (dataset.class_names[r.class_index], r.mask)
        for p in dataset.photos
        for r in p.regions(dataset.class_names)
    ]


def shape(kind, points, label="Psoriasis", **extra):
    return {"label": label, "shape_type": kind, "points": points} | extra


def labelme(lab, name, shapes, size=(60, 80), **extra):
    header = {"imagePath": f"{name}.jpg", "imageHeight": size[0], "imageWidth": size[1]}
    lab.write(f"src/{name}.json", header | {"shapes": shapes} | extra)


def test_labelme_shapes(lab, caplog):
    lab.photo("src/a.jpg")
    lab.photo("src/unlabelled.jpg")
    patch = io.BytesIO()
    Image.fromarray(np.eye(4, dtype=bool)).save(patch, "PNG")
    shapes = [
        shape("rectangle", [[20, 20], [0, 0]], "normal skin"),
        shape("rectangle", [[5, 5], [10, 10]], "_background_"),
        shape("polygon", [[30, 0], [40, 0], [40, 10], [30, 10]], group_id=0),
        shape("rectangle", [[50, 0], [60, 10]], group_id=0),
        shape("circle", [[40, 40], [46, 48]]),
        shape("mask", [[70, 50], [73, 53]], mask=base64.b64encode(patch.getvalue()).decode()),
        shape("line", [[1, 1], [5, 5]]),
    ]
    labelme(lab, "a", shapes, imagePath="..\\old\\name.jpg")
    before = lab.snapshot("src")
    lab.run("convert", "labelme", "src", "--out", "out")
    assert lab.snapshot("src") == before
    found = regions()
    assert [name for name, _ in found] == ["normal_skin", "psoriasis", "psoriasis", "psoriasis"]
    assert [mask.area for _, mask in found] == [375, 200, pytest.approx(314, abs=8), 4]
    assert [mask.box for _, mask in found[2:]] == [(30, 30, 50, 50), (70, 50, 74, 54)]
    assert "left out 1 label" in caplog.text
    assert [photo.status for photo in load_coco("out/all.json").photos] == ["labelled", "unlabelled"]
    lab.run("convert", "labelme", "src", "--out", "both", "--missing-is-clear")
    assert [photo.status for photo in load_coco("both/all.json").photos] == ["labelled", "clear"]


@pytest.mark.parametrize(("orientation", "size"), [(6, (80, 60)), (3, (60, 80))])
def test_labelme_draws_on_the_upright_photo(lab, orientation, size):
    lab.photo("src/a.jpg", (60, 80), orientation)
    labelme(lab, "a", [shape("rectangle", [[0, 0], [10, 20]])], size)
    lab.run("convert", "labelme", "src", "--out", "out")
    assert regions()[0][1].box == (0, 0, 10, 20)


def with_palette(values, colours):
    image = Image.fromarray(values)
    image.putpalette(colours)
    return image


@pytest.mark.parametrize(
    "image",
    [
        Image.fromarray(MASK),
        Image.fromarray(MASK * 255),
        Image.fromarray(MASK > 0),
        Image.fromarray(MASK * 255).convert("RGB"),
        Image.fromarray(MASK.astype(np.uint16) * 65535),
        Image.fromarray(np.dstack([MASK * 0] * 3 + [MASK * 255])),
        with_palette(MASK, [0, 0, 0, 128, 0, 0]),
        with_palette(1 - MASK, [255, 255, 255, 0, 0, 0]),
    ],
    ids=lambda image: image.mode,
)
def test_binary_masks_in_every_form(lab, image):
    lab.photo("src/a.jpg")
    image.save("src/a_mask.png")
    lab.run("convert", "masks", "src", "--classes", "wound", "--out", "out")
    assert np.array_equal(lab.label_maps("out/all.json")["a.jpg"], MASK)
    assert [(name, mask.area) for name, mask in regions()] == [("wound", 375), ("wound", 100)]


def test_masks_of_several_classes(lab):
    values = np.where(MASK, 1, 2).astype(np.uint8)
    values[55:] = 0
    lab.photo("photos/a.jpg")
    palette = with_palette(values, [0, 0, 0, 255, 0, 0, 128, 128, 128])
    for mode, classes in {
        "P": ["psoriasis", "normal_skin"],
        "RGB": ["#FF0000=psoriasis", "128=normal_skin"],
    }.items():
        (lab.root / mode).mkdir()
        palette.convert(mode).save(f"{mode}/a.jpg.png")
        command = ["convert", "masks", mode, "--images", "photos", "--out", f"out{mode}"]
        assert "does not name them all" in lab.run(*command, code=1)
        lab.run(*command, "--classes", *classes)
        assert np.array_equal(lab.label_maps(f"out{mode}/all.json")["a.jpg"], values)
        assert len(regions(f"out{mode}/all.json")) == 3


def test_bad_masks_are_listed_together_and_nothing_is_written(lab):
    for name in ("blurred.jpg", "small.jpg", "twice.jpg", "twice.png"):
        lab.photo(f"src/images/{name}")
    (lab.root / "src/masks").mkdir()
    Image.fromarray(MASK * 127 | MASK[::-1] * 255).save("src/masks/blurred.jpg")
    for name, mask in {"small": MASK[::2, ::4], "twice": MASK, "lost": MASK}.items():
        Image.fromarray(mask).save(f"src/masks/{name}.png")
    output = lab.run("convert", "masks", "src/masks", "--images", "src/images", "--out", "out", code=1)
    for words in ("blurred edges", "labelled at 20×30", "any of twice.jpg, twice.png", "no photo lost"):
        assert words in output
    assert not list(lab.root.glob("*out*"))


@pytest.mark.parametrize("layout", ["{split}/{kind}", "{kind}/{split}"])
@pytest.mark.parametrize("names", ["[no, Normal skin]", "{1: Normal skin, 0: no}"])
def test_yolo_keeps_its_splits(lab, layout, names):
    lab.write("src/data.yaml", f"names: {names}")
    lab.write("src/README.roboflow.txt", "Exported")
    for split, orientation in {"train": 1, "valid": 6}.items():
        lab.photo(f"src/{layout.format(split=split, kind='images')}/1.jpg", (60, 80), orientation)
        text = "\ufeff0 0 0 0.5 0 0.5 0.25 0 0.25\r\n\r\n0 0.5 0.5 0.2 0.2\r\n"
        lab.write(f"src/{layout.format(split=split, kind='labels')}/1.txt", text)
    lab.run("convert", "yolo", "src", "--out", "out")
    assert load_coco("out/train.json").class_names == ("no",)
    assert [mask.box for _, mask in regions("out/train.json")] == [(0, 0, 40, 15)]
    assert [mask.box for _, mask in regions("out/val.json")] == [(0, 0, 30, 20)]


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("1 0 0 1 0 1 1", "class 1 has no name"),
        ("0 0 0 40 0 40 40", "between 0 and 1"),
        ("0 0,5 0 1 0 1 1", "decimal points"),
        ("0 .5 .5 .1 .1", "not boxes"),
    ],
)
def test_yolo_mistakes(lab, line, words):
    lab.photo("src/a.jpg")
    lab.write("src/a.txt", line)
    assert words in lab.run("convert", "yolo", "src", "--classes", "acne", "--out", "out", code=1)


def test_acne04_circles(lab):
    lab.photo("photos/a.jpg")
    images = [{"id": 0, "file_name": "a.jpg", "width": 80, "height": 60}]
    lab.write(
        "v2.json",
        {"images": images, "annotations": [{"image_id": 0, "coordinates": [50, 20], "radius": 8.3}]},
    )
    lab.run("convert", "acne04", "v2.json", "--images", "photos", "--out", "out")
    ((name, mask),) = regions()
    assert (name, mask.box, mask.area) == ("acne", (42, 12, 59, 29), pytest.approx(np.pi * 8.3**2, rel=0.03))


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("a.JPG", {"progressive": True, "comment": b"SECRET", "xmp": b"SECRET"}),
        (
            "a.jpg",
            {
                "restart_marker_blocks": 2,
                "icc_profile": ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes(),
            },
        ),
        ("a.jpg", {"format": "MPO", "save_all": True, "append_images": [Image.new("RGB", (8, 8))]}),
        ("a.png", {}),
        ("a.heic", {}),
    ],
)
def test_copies_keep_the_picture_and_lose_the_location(lab, name, options):
    exif = Image.Exif()
    exif[0x8825] = {1: "N", 18: "SECRET"}
    exif[274] = 6
    source = lab.photo(f"src/images/{name}", (60, 80), exif=exif.tobytes(), **options)
    assert b"SECRET" in source.read_bytes()
    lab.simple("src/all.json", [name], size=(80, 60))
    lab.run("convert", "coco", "src/all.json", "--out", "out")
    assert not any(b"SECRET" in data for data in lab.snapshot("out").values())
    copy = load_coco("out/all.json").photos[0].path
    error = np.abs(read_photo(copy).pixels.astype(int) - read_photo(source).pixels).mean()
    assert error <= (4 if name == "a.heic" else 0)
    with Image.open(copy) as image:
        assert image.info.get("icc_profile") == options.get("icc_profile")


def test_photos_that_differ_only_in_suffix_are_all_kept(lab):
    lab.simple("src/all.json", ["1.jpg", "1.heic", "1.png", "1.bmp"])
    lab.run("convert", "coco", "src", "--out", "out")
    assert len(set(lab.snapshot("out/images").values())) == len(load_coco("out/all.json").photos) == 4


def test_nothing_is_overwritten(lab):
    lab.simple("src/all.json", ["a.jpg"])
    lab.write("out/notes.txt", "mine")
    assert "already exists" in lab.run("convert", "coco", "src", "--out", "out", code=1)
    assert "inside the source" in lab.run("convert", "coco", "src", "--out", "src/new", code=1)


def test_a_failed_write_leaves_nothing(lab, monkeypatch):
    def fail(*_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr("skinseg_d2.labels.write.write_json", fail)
    lab.simple("src/all.json", ["a.jpg"])
    assert "No space left" in lab.run("convert", "coco", "src", "--out", "out", code=1)
    assert not list(lab.root.glob("*out*"))
