import numpy as np
import pytest
from PIL import Image, ImageFilter

from skinseg_d2.labels.coco import load_coco

MASK = np.zeros((60, 80), np.uint8)
MASK[10:30, 10:50] = 1
SOFT = np.asarray(Image.fromarray(MASK * 255).filter(ImageFilter.GaussianBlur(1.5)))


def coloured(*colours, values=MASK):
    image = Image.fromarray(values)
    image.putpalette([channel for colour in colours for channel in colour])
    return image


def layer(colour, alpha):
    return Image.fromarray(np.dstack([np.full((60, 80, 3), colour, np.uint8), alpha]))


def convert(lab, masks, *classes, code=0):
    """The masks are {file name: image}, for photos named by their first letters."""
    (lab.root / "masks").mkdir(exist_ok=True)
    for name, image in masks.items():
        lab.photo(f"photos/{name[0]}.jpg")
        image.save(f"masks/{name}")
    words = "convert", "masks", "masks", "--images", "photos", "--out", "out", "--classes"
    output = lab.run(*words, *classes or ["psoriasis"], code=code)
    return output if code else lab.label_maps("out/all.json")


BLACK, WHITE, RED, GREEN = (0, 0, 0), (255, 255, 255), (255, 0, 0), (0, 128, 0)
FORMS = {
    "a_red_first.png": coloured(RED, BLACK, values=1 - MASK),
    "a_black_on_white.png": Image.fromarray(255 - MASK * 255),
    "a_red_on_white.png": coloured(WHITE, RED),
    "a_viridis.png": coloured((68, 1, 84), (253, 231, 36)).convert("RGB"),
    "a_soft_brush.png": layer(RED, SOFT),
    "a_faint_black_brush.png": layer(BLACK, SOFT // 3),
    "a_rubbed_out.png": layer(BLACK, 255 - SOFT),
    "a_probabilities.tif": Image.fromarray(SOFT.astype(np.float32) / 260 + 0.01),
    "a_smoothed.png": Image.fromarray(SOFT),
    "a_sixteen_bits.png": Image.fromarray(SOFT.astype(np.uint16) * 257),
    "a-Segmentation.jpg": Image.fromarray(MASK * 255),
    "a lesion.jpg": coloured(BLACK, RED).convert("RGB"),
    "a_inverted.jpg": Image.fromarray(255 - SOFT),
    "a_half.png": Image.fromarray(MASK[::2, ::2] * 255),
    "aMask.gif": Image.fromarray(SOFT).resize((160, 120)),
}


@pytest.mark.parametrize("name", FORMS)
def test_two_tones_are_read_as_a_person_sees_them(lab, name):
    assert (convert(lab, {name: FORMS[name]})["a.jpg"] != MASK).sum() <= 16
    assert len(load_coco("out/all.json").photos[0].annotations) == 1


def test_black_paint_is_never_a_blank_mask(lab):
    masks = {"a.png": layer(BLACK, MASK * 255)}
    assert "its paint is black" in convert(lab, masks, "psoriasis", "normal_skin", code=1)
    assert np.array_equal(convert(lab, masks, "255=psoriasis")["a.jpg"], MASK)


def test_a_blank_page_among_black_on_white_masks_is_clear(lab):
    maps = convert(lab, {"a.png": Image.fromarray(255 - MASK * 255), "b.png": Image.new("L", (80, 60), 255)})
    assert [labels.sum() for labels in maps.values()] == [800, 0]


@pytest.mark.parametrize(("option", "value"), [("255=psoriasis", 255), ("#000000=psoriasis", 0)])
@pytest.mark.parametrize("case", ["halves", "mixed"])
def test_an_unclear_side_is_refused_until_it_is_named(lab, case, option, value):
    halves = np.repeat(np.uint8([[0, 255]]), 40, 1).repeat(60, 0)
    arrays = [halves] if case == "halves" else [255 - MASK * 255, MASK * 255]
    masks = {f"{name}.png": Image.fromarray(array) for name, array in zip("ab", arrays, strict=False)}
    assert "cannot tell which side of a.png" in convert(lab, masks, code=1)
    assert np.array_equal(convert(lab, masks, option)["a.jpg"], arrays[0] == value)


@pytest.mark.parametrize("values", [(1, 2), (128, 255), (1, 255)])
def test_a_third_tone_is_not_taken_for_a_blur(lab, values):
    image = Image.fromarray(MASK * values[0] + MASK[::-1] * values[1])
    assert "does not name them all" in convert(lab, {"a.png": image}, code=1)


def test_classes_follow_colours_whatever_the_palette_order(lab):
    values = MASK + MASK[::-1] * 2
    masks = {
        "a.png": coloured(BLACK, RED, GREEN, values=values),
        "b.png": coloured(BLACK, GREEN, RED, values=(3 - values) % 3),
        "c.png": coloured(GREEN, RED, BLACK, values=2 - values),
    }
    output = convert(lab, masks, "psoriasis", "normal_skin", code=1)
    assert "b.png has its colours in another order" in output
    assert "c.png: holds the values" in output
    maps = convert(lab, masks, "#ff0000=psoriasis", "#008000=normal_skin")
    assert all(np.array_equal(labels, values) for labels in maps.values())


def test_cvats_mask_export_names_its_classes_and_subsets(lab):
    lab.write("src/labelmap.txt", "# label:color_rgb:parts:actions\nbackground:0,0,0::\nWound:255,0,0::\n")
    for name, subset in {"a": "Train", "b": "Validation"}.items():
        lab.photo(f"src/JPEGImages/{name}.jpg")
        lab.write(f"src/ImageSets/Segmentation/{subset}.txt", name)
        for folder in ("SegmentationClass", "SegmentationObject"):
            (lab.root / "src" / folder).mkdir(exist_ok=True)
            coloured(BLACK, RED).convert("RGB").save(f"src/{folder}/{name}.png")
    lab.run("convert", "masks", "src", "--out", "out")
    assert sorted(path.name for path in lab.root.glob("out/*.json")) == ["train.json", "val.json"]
    assert load_coco("out/val.json").class_names == ("wound",)
    assert np.array_equal(lab.label_maps("out/val.json")["JPEGImages/b.jpg"], MASK)


def test_roboflows_mask_export_names_its_classes(lab):
    lab.write("src/train/_classes.csv", "Pixel Value, Class\n0, background\n1, Wound\n2, skin\n")
    lab.photo("src/train/a.jpg")
    Image.fromarray(MASK + MASK[::-1] * 2).save("src/train/a_mask.png")
    lab.run("convert", "masks", "src", "--out", "out")
    assert lab.summary("out/all.json") == {"train/a.jpg": ("labelled", {"wound": 800, "normal_skin": 800})}


def test_a_folder_of_masks_beside_one_of_photos_and_an_ignored_value(lab):
    lab.photo("src/pictures/a.jpg")
    (lab.root / "src/masks").mkdir()
    Image.fromarray(MASK + MASK[::-1] * 255).save("src/masks/a.png")
    lab.run("convert", "masks", "src", "--classes", "wound", "255=ignore", "--out", "out")
    assert lab.summary("out/all.json") == {"pictures/a.jpg": ("labelled", {"wound": 800, "ignored": 800})}
