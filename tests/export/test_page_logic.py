"""What the page's scripts repeat gives Python's answers on the same inputs."""

import io
import shutil
from base64 import b64decode, b64encode
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import ExifTags, Image, ImageCms

from skinseg_d2.bench.markers import MARKER_MM, Scene, random_scene
from skinseg_d2.clinical.pasi import REGION_WEIGHTS, SIGNS, Area, RegionState, weighted_sum
from skinseg_d2.export.page_code import bundle, staged_sources
from skinseg_d2.labels.synthetic import write_synthetic_dataset
from skinseg_d2.photo.markers import find_scale
from skinseg_d2.photo.pixels import resize, shrink
from skinseg_d2.photo.quality import photo_faults, sharpness
from skinseg_d2.photo.read import Photo, read_photo
from skinseg_d2.photo.rle import decode_rle
from skinseg_d2.structures.card import Familiarity, ModelCard
from skinseg_d2.structures.findings import Findings, Thresholds
from skinseg_d2.structures.framing import Framing
from skinseg_d2.structures.measuring import measure
from skinseg_d2.structures.review import REASONS
from skinseg_d2.structures.segmentation import Segmentation

WINDOW = 96
CARD = ModelCard("", "", ("red", "normal_skin"), Framing(WINDOW), Thresholds(min_area=4))
LOOKS = Framing(WINDOW, max_stretch=1.6, look_again=True)
SKIN, RED, GREEN = (200, 150, 120), (200, 20, 20), (20, 200, 20)
SIDES = st.integers(1, 40)


def packed(value):
    if isinstance(value, np.ndarray) and value.dtype == np.uint8:
        return {"shape": value.shape, "base64": b64encode(value.tobytes()).decode()}
    if isinstance(value, ModelCard):
        return value.to_json()
    return value.ravel().tolist() if isinstance(value, np.ndarray) else value


def unpacked(value):
    if not isinstance(value, dict):
        return value
    if "base64" not in value:
        return {key: unpacked(inner) for key, inner in value.items()}
    array = np.frombuffer(b64decode(value["base64"]), np.uint8).reshape(value["shape"])
    return array[..., 0] if array.shape[2] == 1 else array[..., :3]


def rgba(pixels):
    return cv2.cvtColor(pixels, cv2.COLOR_RGB2RGBA)


def noise(size, seed=0, levels=256):
    return np.random.default_rng(seed).integers(0, levels, size, np.uint8)


@pytest.fixture(scope="module")
def js(browser):
    def call(name, *inputs):
        return unpacked(tab.evaluate(f"inputs => probe.{name}(...inputs)", list(map(packed, inputs))))

    def network(window):
        return {name: packed(array) for name, array in call.network(unpacked(window)).items()}

    tab = browser.new_page()
    tab.expose_function("network", network)
    with staged_sources() as folder:
        shutil.copy(Path(__file__).with_name("probe.js"), folder)
        tab.add_script_tag(content=bundle(folder, "probe.js"))
    return call


@given(st.tuples(SIDES, SIDES), st.tuples(SIDES, SIDES))
def test_pictures_are_resized_alike(js, before, after):
    pixels = noise((*before, 3))
    assert np.abs(js("resize", rgba(pixels), *after) - resize(pixels, after).astype(int)).max() <= 2
    grey = noise(before)
    assert np.abs(js("shrink", grey, after[0]) - shrink(grey, after[0]).astype(int)).max() <= 1


def by_colour(card, detects, has_planes):
    """A stand-in network marks each class by its colour, at half the window's size."""
    colours = {"red": RED, "green": GREEN, "normal_skin": SKIN}

    def outputs(window):
        half = cv2.resize(window, (WINDOW // 2,) * 2).astype(float)
        gaps = np.array([np.linalg.norm(half - colours[name], axis=2) for name in card.class_names])
        planes = (255 / (1 + np.exp((gaps - 90) / 8))).astype(np.uint8)
        found = {"strangeness": np.array([window[..., 2].mean(), 1])}
        if has_planes:
            found["probabilities"] = planes
        if detects:
            rows = []
            for index, plane in enumerate(planes):
                count, numbers, stats, _ = cv2.connectedComponentsWithStats((plane > 127).view(np.uint8))
                for number in range(1, count):
                    x, y, width, height, area = stats[number]
                    mask = plane * cv2.dilate((numbers == number).view(np.uint8), None)
                    box = 2 * np.array([x, y, x + width, y + height])
                    rows.append((box, 1 - 0.5 / area, index, mask))
            boxes, scores, classes, masks = ([row[column] for row in rows] for column in range(4))
            found["boxes"], found["scores"] = np.reshape(boxes, (-1, 4)), np.array(scores)
            found["classes"] = np.array(classes, int)
            found["masks"] = np.array(masks, np.uint8).reshape(-1, *planes.shape[1:])
        return found

    return outputs


def body(size, box, radii, seed=0):
    """Discs of these radii, some of them touching, lie on a box of skin that is given in shares."""
    rng, pixels = np.random.default_rng(seed), np.full((*size, 3), 15, np.uint8)
    low, high = (np.reshape(box, (2, 2)) * size[::-1]).astype(int)
    cv2.rectangle(pixels, low, high, SKIN, -1)
    for number, radius in enumerate(radii):
        centre = rng.integers(low + radius, high - radius)
        for shift in (0, int(1.7 * radius))[: 1 + number % 2]:
            cv2.circle(pixels, centre + np.array([shift, 0]), radius, GREEN if number % 3 == 2 else RED, -1)
    return pixels + noise(pixels.shape, seed, 6)


SPOTS = [30, 14, 6, 5, 7, 6, 5, 6]
SCENES = {
    "one window": (Framing(WINDOW), body((150, 200), (0.1, 0.1, 0.9, 0.9), [25, 16, 9])),
    "a small subject": (LOOKS, body((400, 300), (0.55, 0.1, 0.9, 0.4), [14, 12])),
    "small lesions": (LOOKS, body((300, 400), (0, 0, 1, 1), SPOTS)),
    "both looks": (LOOKS, body((420, 560), (0.1, 0.45, 0.55, 0.93), [5, 4, 5, 6, 4, 4, 5], 1)),
    "a long photo": (LOOKS, body((130, 420), (0, 0.1, 1, 0.9), [30, 20, 25, 12])),
    "a set scale": (Framing(WINDOW, long_side=200), body((240, 320), (0, 0.1, 1, 1), SPOTS, 2)),
    "tiles": (Framing(WINDOW, 0, 100, 120), body((180, 260), (0, 0, 1, 1), SPOTS, 3)),
    "tiles of a whole": (Framing(WINDOW, 0, 90, 90, source_side=150), body((180, 260), (0, 0, 1, 1), SPOTS)),
    "no skin": (LOOKS, body((100, 100), (0, 0, 0.01, 0.01), [])),
    "few pixels": (LOOKS, body((30, 36), (0, 0, 1, 1), [8])),
    "faint": (Framing(WINDOW), np.full((90, 90, 3), (200, 90, 75), np.uint8)),
}
FAMILIES = {
    "yolact": (("red", "normal_skin"), True, True),
    "instances": (("red", "green", "normal_skin"), True, False),
    "semantic": (("red", "green"), False, True),
}


def test_measuring_gives_the_same_outlines_counts_and_doubts(js):
    seen = set()
    for family, (names, detects, has_planes) in FAMILIES.items():
        for scene, (framing, pixels) in SCENES.items():
            card = replace(
                CARD, class_names=names, framing=framing, familiarity=Familiarity(100, ("blurred",))
            )
            js.network = by_colour(card, detects, has_planes)
            expected = measure(
                Photo(pixels, pixels.shape[:2]),
                card,
                lambda windows: [Findings.from_arrays(js.network(one), (WINDOW,) * 2) for one in windows],
            )
            found, case = js("measure", rgba(pixels), card), (family, scene)
            assert (found["labels"] != expected.labels).mean() < 0.002, case
            assert (found["count"], tuple(found["reasons"])) == (len(expected.lesions), expected.reasons), (
                case
            )
            assert found["certainty"] == pytest.approx(expected.certainty, abs=0.003), case
            assert found["share"] == pytest.approx(expected.accepted().lesion_share, abs=0.002), case
            seen |= set(expected.reasons)
    # A reason that Python gains needs a scene here, and so its rule in the page.
    assert seen >= set(REASONS) - {"grey", "blurred", "too_dark", "too_bright"}


def test_a_photo_is_sent_back_for_the_same_faults(js):
    sharp = body((420, 560), (0.1, 0.1, 0.9, 0.9), SPOTS)
    labels, seen = (sharp[::3, ::3, 0] > 100).view(np.uint8), set()
    grey = cv2.cvtColor(sharp, cv2.COLOR_RGB2GRAY)
    spoilt = cv2.blur(sharp, (25, 1)), sharp // 4, sharp // 40, cv2.add(sharp, sharp), cv2.merge([grey] * 3)
    for pixels in (sharp, *spoilt):
        for marked in (labels, 0 * labels):
            faults = photo_faults(pixels, marked)
            assert js("photoFaults", rgba(pixels), marked) == faults
            seen |= set(faults)
        plane = pixels[100:220, 100:260, 1].copy()
        assert js("sharpness", plane) == pytest.approx(sharpness(plane), abs=1e-4)
    assert seen == {"grey", "blurred", "too_dark", "too_bright"}


@pytest.mark.parametrize(
    ("scene", "fault"),
    [
        *((random_scene(seed), None) for seed in range(4)),
        (Scene(markers=()), "no_marker"),
        (Scene(tilt=58), "marker_steep"),
        (Scene(distance=700, blur=0.5), "marker_small"),
        (Scene(markers=((0, 45, 30), (50, 0, 24))), "markers_disagree"),
        (Scene(markers=((85, 65, 14),)), "marker_far"),
    ],
)
def test_a_marker_gives_the_same_area_or_the_same_reason_for_none(js, scene, fault):
    pixels, lesion = scene.draw()
    if scene.roll > 180:
        pixels, lesion = pixels[:, ::-1].copy(), lesion[:, ::-1]
    labels = (2 - lesion).astype(np.uint8)
    scale = find_scale(Photo(pixels, scene.size), MARKER_MM)
    expected = Segmentation(labels, [], CARD.class_names).scaled(scale)
    found = js("area", rgba(pixels), labels, MARKER_MM, CARD)
    assert expected.no_area == fault
    assert found["area"] == (
        None if fault == "no_marker" else fault or pytest.approx(expected.lesion_cm2, 0.003)
    )
    assert (found["labels"] != expected.labels).mean() < 0.001


def test_spots_with_a_glint_are_no_markers(js, tmp_path):
    write_synthetic_dataset(tmp_path, "acne", {"test": 40}, (256, 256))
    for path in (tmp_path / "images").iterdir():
        found = js("area", rgba(read_photo(path).pixels), np.ones((256, 256), np.uint8), MARKER_MM, CARD)
        assert found["area"] is None and found["labels"].all()


@given(
    st.lists(
        st.tuples(st.sampled_from([5, 24.9, 25]), st.sampled_from([0, 10, 30]) | st.floats(0, 100)),
        max_size=4,
    ),
    st.dictionaries(st.sampled_from(SIGNS), st.integers(0, 4)),
    st.lists(st.none() | st.integers(0, 72), min_size=4, max_size=4),
)
def test_pasi_is_worked_out_alike(js, parts, signs, points):
    for own in (parts, [(100 / len(parts), affected) for _, affected in parts]):
        expected, found = RegionState(Area.pool(own), signs), js("scoreRegion", own, signs)
        assert (found["score"], found["points"]) == (expected.area.score, expected.points)
        assert (found["low"], found["high"]) == pytest.approx(
            (expected.area.low, expected.area.high), abs=1e-8
        )
    assert js("weightedSum", points) == weighted_sum(dict(zip(REGION_WEIGHTS, points, strict=True)))


def test_a_model_that_marks_nothing_cannot_clear_a_region_with_graded_signs(js):
    clear, graded = np.full((8, 8), 2, np.uint8), dict.fromkeys(SIGNS, 2)
    doubted = js("head", clear, graded, False, CARD)
    assert doubted["points"] is None and "signs are graded" in doubted["lacks"][0]
    assert (
        js("head", clear, graded, True, CARD)["points"] == js("head", clear, {}, False, CARD)["points"] == 0
    )


@given(st.tuples(SIDES, SIDES), st.integers(1, 3), st.integers(0, 99))
def test_coco_masks_hold_the_label_map_and_its_pieces(js, size, factor, seed):
    labels, full = noise(size, seed, 3), (size[0] * factor, size[1] * factor)
    painted, annotations = np.zeros(full, np.uint8), js("coco", labels, *full, CARD)["annotations"]
    for annotation in annotations:
        mask = decode_rle(annotation["segmentation"])
        assert (mask.coco_box, mask.area) == (annotation["bbox"], annotation["area"])
        painted[mask.full(full)] += annotation["category_id"]
    assert np.array_equal(painted, labels.repeat(factor, 0).repeat(factor, 1))
    pieces = cv2.connectedComponents((labels == 1).view(np.uint8))[0] - 1
    assert sum(annotation["category_id"] == 1 for annotation in annotations) == pieces


@pytest.mark.parametrize(
    ("steps", "count", "point", "label"),
    [
        ([[1, 3, (80, 10)]], 4, (80, 10), 1),
        ([[1, 3, (20, 30), (20, 50)]], 3, (20, 48), 1),
        ([[1, 3, (45, 30), (65, 30)]], 2, (55, 30), 1),
        ([["eraser", 2, (20, 5), (20, 55)]], 4, (20, 30), 2),
        ([["eraser", 30, (20, 0), (20, 2)]], 3, (20, 0), 0),
        ([["remove", 3, (40, 42)]], 2, (40, 30), 2),
        ([["remove", 3, (40, 50)]], 3, (40, 30), 1),
        ([["remove", 1, (x, 30)] for x in (20, 40, 70)], 0, (90, 50), 2),
        ([["skin", 40, (20, 0)]], 3, (20, 0), 2),
        ([["background", 20, (70, 30)]], 2, (70, 30), 0),
    ],
)
def test_corrections_keep_the_count_true(js, steps, count, point, label):
    """Two lesions touch, a third lies apart, and a speck is too small to count."""
    lesions = np.zeros((60, 100), np.uint8)
    lesions[20:40, 10:30], lesions[20:40, 30:50], lesions[20:40, 60:80] = 1, 2, 3
    labels = np.where(lesions, 1, 2).astype(np.uint8)
    labels[:4], labels[50, 90] = 0, 1
    found = js("edit", labels, lesions, steps, CARD)
    assert (found["count"], found["labels"][point[::-1]]) == (count, label)


@pytest.mark.parametrize(
    "options", [{}, {"progressive": True}, {"restart_marker_rows": 1}, {"keep_rgb": True}]
)
@pytest.mark.parametrize("orientation", [1, 6, 7])
def test_a_jpeg_loses_its_tags_and_keeps_its_pixels(js, tmp_path, options, orientation):
    tags, file = Image.Exif(), io.BytesIO()
    tags[ExifTags.Base.Orientation], tags[ExifTags.Base.Artist] = orientation, "secret"
    tags.get_ifd(ExifTags.IFD.GPSInfo)[ExifTags.GPS.GPSMapDatum] = "secret"
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    picture = Image.fromarray(noise((40, 56, 3)))
    picture.save(file, "JPEG", exif=tags, comment="secret", xmp=b"secret", icc_profile=profile, **options)
    (tmp_path / "a.jpg").write_bytes(file.getvalue() * 2)  # A phone appends further pictures.
    clean = js("withoutTags", np.fromfile(tmp_path / "a.jpg", np.uint8)).tobytes()
    (tmp_path / "b.jpg").write_bytes(clean)
    assert b"secret" not in clean and profile in clean
    assert np.array_equal(read_photo(tmp_path / "a.jpg").pixels, read_photo(tmp_path / "b.jpg").pixels)
