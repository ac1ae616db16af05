"""People use the exported page in Chromium here, with the tiny models that an earlier release trained."""

import json
import re
import runpy
import tarfile
import zipfile
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import pytest
from PIL import ExifTags, Image
from playwright.sync_api import expect

from skinseg_d2 import Predictor
from skinseg_d2.bench import page as bench
from skinseg_d2.cli import main
from skinseg_d2.export import page_code
from skinseg_d2.export.page_file import to_page
from skinseg_d2.labels.layout import WAITING
from skinseg_d2.photo.markers import RULES, dictionary
from skinseg_d2.structures.metrics import lesion_dice
from skinseg_d2.structures.review import REASONS

FORMATS = Path(__file__).parent.parent / "formats"
PHONE = {"viewport": {"width": 360, "height": 700}, "has_touch": True, "is_mobile": True}
SIZE = (480, 640)
LEFT, RIGHT, BARE = (190, 200), (430, 260), (310, 350)
PATIENT = 'Zoë "<b>7</b>", A'
expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def home(tmp_path_factory, browser):
    root = tmp_path_factory.mktemp("release")
    with tarfile.open(FORMATS / "format_1.tar.xz") as tar:
        tar.extractall(root, filter="data")
    runpy.run_path(str(FORMATS / "release.py"))["draw_discs"](root / "discs")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("DETECTRON2_DATASETS", str(root))
        assert main(["export", str(root / "yolact"), "--out", str(root / "model.html")]) == 0
        yield root


@pytest.fixture
def open_tab(browser, home):
    """No tab may fail, break its policy or ask for anything but its own file."""
    contexts, faults = [], []

    def opened(page=home / "model.html", context=None, **device):
        contexts.append(context or browser.new_context(offline=True, **device))
        tab = contexts[-1].new_page()
        tab.on("pageerror", faults.append)
        tab.on("console", lambda line: line.type == "error" and faults.append(line.text))
        tab.on("request", lambda r: r.url.startswith((page.as_uri(), "blob:")) or faults.append(r.url))
        bench.load(tab, page)
        tab.set_default_timeout(30_000)
        return tab

    yield opened
    for context in contexts:
        context.close()
    assert not faults


def draw(path, seed=0, has_marker=False):
    """Two discs lie on a box of skin, as in the models' training pictures."""
    backdrop = np.random.default_rng(seed).integers(0, 70, (9, 12, 3), np.uint8)
    pixels = cv2.resize(backdrop, SIZE[::-1], interpolation=cv2.INTER_NEAREST)
    cv2.rectangle(pixels, (50, 50), (590, 430), (225, 180, 150), -1)
    for centre in (LEFT, RIGHT):
        cv2.circle(pixels, centre, 60, (190, 40, 60), -1)
    if has_marker:
        card = np.pad(dictionary().generateImageMarker(3, RULES.cells), 1, constant_values=255)
        pixels[:96, :96] = card.repeat(12, 0).repeat(12, 1)[..., None]
    tags = Image.Exif()
    tags[ExifTags.Base.Orientation] = 6
    tags.get_ifd(ExifTags.IFD.GPSInfo)[ExifTags.GPS.GPSMapDatum] = "where she lives"
    Image.fromarray(pixels).transpose(Image.Transpose.ROTATE_90).save(path, exif=tags, quality=95)
    return path


def button(place, name):
    return place.get_by_role("button", name=name, exact=True)


def on_screen(tab, point):
    tab.locator("#stage").scroll_into_view_if_needed()
    tab.evaluate("new Promise(requestAnimationFrame)")
    box = tab.locator("#picture").bounding_box()
    return box["x"] + point[0] * box["width"] / SIZE[1], box["y"] + point[1] * box["height"] / SIZE[0]


def touch(tab, *paths):
    """Each path is one finger's points in the photo. The fingers land one after the other."""
    moves = zip(*([on_screen(tab, point) for point in path] for path in paths), strict=True)
    first, *rest = ([{"x": x, "y": y, "id": n} for n, (x, y) in enumerate(move)] for move in moves)
    events = [("touchStart", first[: n + 1]) for n in range(len(first))] + [("touchMove", m) for m in rest]
    session = tab.context.new_cdp_session(tab)
    for kind, points in [*events, ("touchEnd", [])]:
        session.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})


def expect_count(tab, count):
    expect(tab.locator("#result dd").nth(1)).to_have_text(str(count))


def figures(tab, place="#result"):
    return [float(text.split()[0]) for text in tab.locator(f"{place} dd").all_inner_texts()]


def pick(tab, place, name, path):
    with tab.expect_file_chooser() as chooser:
        button(place, name).click()
    chooser.value.set_files(path)


def new_visit(tab, patient):
    tab.get_by_label("Patient and visit").select_option(label="New visit…")
    tab.get_by_label("Patient code").fill(patient)
    button(tab, "Save").click()


def fits(tab):
    return tab.evaluate("document.documentElement.scrollWidth <= document.documentElement.clientWidth")


def test_a_phone_goes_from_photo_to_zip_and_on_to_pasi_merge_and_training(open_tab, home, tmp_path, capsys):
    tab = open_tab(**PHONE)
    assert all(words in tab.inner_text("#home") for words in ("yolactpp_lite", "Dice", "no diagnosis"))
    pick(tab, tab, "Take a photo", draw(tmp_path / "back.jpg"))
    expect_count(tab, 2)
    button(tab, "Remove").tap()
    tab.touchscreen.tap(*on_screen(tab, LEFT))
    expect_count(tab, 1)
    button(tab, "Brush").tap()
    touch(tab, [BARE, (250, 350)])
    expect_count(tab, 2)
    painted, width = figures(tab), tab.locator("#picture").bounding_box()["width"]
    touch(tab, [(280, 120), (220, 120)], [(340, 120), (400, 120)])
    expect(button(tab, "Undo")).to_be_enabled()
    on_screen(tab, BARE)
    assert tab.locator("#picture").bounding_box()["width"] == pytest.approx(3 * width, rel=0.05)
    assert figures(tab) == painted  # A pinch paints nothing.
    button(tab, "Mark as reviewed").tap()
    new_visit(tab, PATIENT)
    tab.get_by_label("What it shows").select_option("trunk")
    button(tab, "Half").tap()
    assert fits(tab)

    button(tab, "Open the visit").tap()
    trunk, legs = (tab.get_by_role("region", name=name) for name in ("Trunk", "Legs"))
    expect(trunk).to_contain_text("photos show only 50 % of it")
    pick(tab, trunk, "Choose", draw(tmp_path / "front.png", 1))
    expect_count(tab, 2)
    button(tab, "All").tap()
    expect(tab.locator("#filing-problem")).to_contain_text("already show 50 %")
    button(tab, "Half").tap()
    button(tab, "Back").tap()
    for name in ("Head", "Arms"):
        button(tab.get_by_role("region", name=name), "No lesions").tap()
    legs.get_by_label("Or type").fill("0.5")
    for region, grade in ((trunk, "2 moderate"), (legs, "1 slight")):
        expect(region).to_contain_text("grade redness, thickness, scaling")
        for one in button(region, grade).all():
            one.tap()
    shown = figures(tab, "#score")
    assert fits(tab)
    tab.reload()
    expect(tab.locator("#visit-title")).to_contain_text(PATIENT)
    assert figures(tab, "#score") == shown
    saved = bench.save_zip(tab, tmp_path / "saved.zip")
    assert fits(tab) and b"where she lives" not in saved.read_bytes()

    capsys.readouterr()
    assert main(["pasi", str(saved), "--json"]) == 0
    (visit,) = json.loads(capsys.readouterr().out)
    assert visit["patient"] == PATIENT and [visit["pasi"], visit["bsa"]] == pytest.approx(shown, abs=0.051)

    assert main(["data", "merge", str(home / "discs"), str(saved), "--out", str(home / "grown")]) == 0
    added = [
        (file.stem, image["file_name"][:4], image["status"])
        for file in sorted((home / "grown").glob("*.json"))
        for image in json.loads(file.read_bytes())["images"]
        if image["width"] == SIZE[1]
    ]
    assert set(added) == {("train", "back", "labelled"), (WAITING, "fron", "model-labelled")}
    options = [f"DATASETS.{split.upper()} grown_{split}" for split in ("train", "val", "test")]
    options = f"{' '.join(options)} SOLVER.MAX_ITER 2".split()
    config = str(home / "yolact/config.yaml")
    assert main(["train", "--config-file", config, *options, "OUTPUT_DIR", str(tmp_path / "run")]) == 0

    button(tab, "Clear this device").tap()
    with tab.expect_event("load"):
        button(tab, "Delete everything").tap()
    expect(tab.locator("#kept")).to_contain_text("0 photos and 0 visits")
    for news in ("Added 2 photos", "Added 0 photos"):
        pick(tab, tab, "Open a zip", saved)
        expect(tab.locator("#messages")).to_contain_text(news)
    with zipfile.ZipFile(saved) as first, zipfile.ZipFile(bench.save_zip(tab, tmp_path / "b.zip")) as second:
        assert first.namelist() == second.namelist()
        for name in first.namelist():
            parse = json.loads if name == "page/index" else bytes
            assert parse(first.read(name)) == parse(second.read(name))


def test_a_laptop_corrects_by_mouse_and_keys_and_measures_in_cm2(open_tab, home, tmp_path, capsys):
    tab, photo = open_tab(), draw(tmp_path / "shin.jpg", has_marker=True)
    bench.add_photos(tab, [photo])
    assert len(figures(tab)) == 2  # A marker of unknown size gives no area.
    tab.get_by_label("Side of the marker").fill("18")
    expected = Predictor(home / "yolact/model.onnx", marker_mm=18)(photo)
    start = figures(tab)
    assert start == pytest.approx([100 * expected.lesion_share, 2, expected.lesion_cm2], rel=0.01)

    button(tab, "Eraser").click()
    tab.mouse.move(*on_screen(tab, (LEFT[0], 100)))
    tab.mouse.down()
    tab.mouse.move(*on_screen(tab, (LEFT[0], 300)))
    tab.mouse.up()
    expect_count(tab, 3)
    tab.mouse.move(0, 0)
    for key, count in (("Control+z", 2), ("Control+Shift+z", 3), ("2", 3), ("Enter", 4)):
        tab.locator("#stage").press(key)
        expect_count(tab, count)
    for _ in range(2):
        button(tab, "Undo").click()
    assert figures(tab) == start

    button(tab, "Ruler").click()
    for x in (100, 500):
        tab.mouse.click(*on_screen(tab, (x, 400)))
    tab.get_by_label("Distance in cm").fill("20")
    tab.keyboard.press("Enter")
    expect(tab.locator("#result")).to_contain_text("by the ruler")
    assert (area := figures(tab)[2]) == pytest.approx(4 * start[2], rel=0.02)

    new_visit(tab, "=1+1")
    expect(tab.locator("#dialog")).to_contain_text("formula")
    tab.get_by_label("Patient code").fill("P 01")
    tab.keyboard.press("Enter")
    tab.get_by_label("What it shows").select_option("target")
    tab.get_by_label("Name of the lesion").fill("Shin")
    other = open_tab(context=tab.context)
    new_visit(tab, "p01")
    button(tab, "Open the visit").click()
    button(tab.get_by_role("region", name="Head"), "No lesions").click()
    expect(other.locator("#visits")).to_have_text(re.compile(r"^P 01.*1 photoNo PASI yet$"))

    saved = bench.save_zip(tab, tmp_path / "saved.zip")
    capsys.readouterr()
    assert main(["pasi", str(saved), "--json"]) == 0
    (visit,) = json.loads(capsys.readouterr().out)
    assert visit["targets"][0]["area_cm2"] == pytest.approx(area, abs=0.051)


def test_bad_files_get_advice_and_a_doubted_photo_no_figures_until_reviewed(open_tab, tmp_path, capsys):
    tab, good = open_tab(**PHONE), draw(tmp_path / "good.jpg")
    (tmp_path / "cut.jpg").write_bytes(good.read_bytes()[:9000])
    (tmp_path / "cut.png").write_bytes(draw(tmp_path / "whole.png").read_bytes()[:3000])
    (tmp_path / "empty.jpg").touch()
    Image.open(good).save(tmp_path / "phone.heic")
    Image.new("1", (15000, 15000)).save(tmp_path / "huge.png")
    Image.open(good).convert("L").save(tmp_path / "grey.jpg")
    advice = dict.fromkeys(["cut.png", "empty.jpg", "phone.heic"], "Save it as JPEG")
    advice |= {"cut.jpg": "Copy it again", "huge.png": "Scale it down"}
    bench.add_photos(tab, [tmp_path / name for name in (*advice, "grey.jpg")])
    for name, words in advice.items():
        expect(message := tab.locator("#messages > div", has_text=name)).to_contain_text(words)
        button(message, "OK").tap()

    expect(tab.locator("#result")).to_contain_text(". ".join(REASONS["grey"]))
    assert not re.search(r"\d", tab.inner_text("#result"))
    button(tab, "Mark as reviewed").tap()
    expect(tab.locator("#result dd")).to_have_count(2)
    button(tab, "Reviewed").tap()
    new_visit(tab, "P1")
    tab.get_by_label("What it shows").select_option("legs")
    button(tab, "All").tap()
    button(tab, "Open the visit").tap()
    assert not re.search(r"\d\s%", tab.inner_text("#visit"))
    assert main(["pasi", str(bench.save_zip(tab, tmp_path / "saved.zip"))]) == 0
    assert REASONS["grey"].title in capsys.readouterr().out

    pick(tab, tab, "Open a zip", good)
    expect(tab.locator("#messages")).to_contain_text("no zip that this page saved")
    button(tab, "OK").tap()
    tab.locator("#visits button").tap()
    tab.get_by_role("button", name="grey.jpg").tap()
    pick(tab, tab, "Retake and replace", good)
    expect_count(tab, 2)
    expect(tab.locator("#covers")).to_have_value("100")
    expect(button(tab, "Previous photo")).to_be_disabled()


def test_a_model_of_lesions_alone_counts_even_where_the_browser_stores_nothing(
    open_tab, browser, home, tmp_path
):
    predictor, page = Predictor(model := home / "yolact/model.onnx"), tmp_path / "model.html"
    predictor.card = replace(predictor.card, name="</script><i>", class_names=("papule", "pustule"))
    page.write_bytes(to_page(model.read_bytes(), predictor.card))
    context, photo = browser.new_context(**PHONE), draw(tmp_path / "a.jpg")
    context.add_init_script("Object.defineProperty(window, 'indexedDB', {value: undefined})")
    tab = open_tab(page, context)
    assert "</script><i>" in tab.inner_text("#model") and "PASI" not in tab.inner_text("#home")
    expect(tab.locator("#unsafe")).to_be_visible()
    bench.add_photos(tab, [photo])
    assert figures(tab) == [predictor(photo).lesion_count]
    assert tab.locator("#tools button").all_inner_texts()[1:4] == ["Papule", "Pustule", "Eraser"]
    (found,) = bench.agreements(bench.save_zip(tab, tmp_path / "saved.zip"), [photo], predictor)
    assert found.matrix.trace() > 0.999 * found.matrix.sum()


def test_the_policy_lets_nothing_out(home):
    head = (home / "model.html").read_text("utf-8").partition("<style>")[0]
    policy = re.search(r'"Content-Security-Policy" content="(.*?)"', head)[1].replace("&#39;", "")
    rules = {name: set(sources) for name, *sources in map(str.split, policy.split("; "))}
    assert rules["default-src"] == rules["form-action"] == {"none"}
    sources = {source for own in rules.values() for source in own if not source.startswith("sha256-")}
    assert sources == {"none", "blob:", "data:", "wasm-unsafe-eval"}


def test_the_semantic_model_agrees_with_predict_and_can_be_stopped(open_tab, home, tmp_path):
    predictor, page = Predictor(model := home / "bcp/model.onnx"), tmp_path / "model.html"
    page.write_bytes(to_page(model.read_bytes(), predictor.card))
    photos = sorted(home.glob("discs/images/test_*"))
    photos.append(bench.write_phone_photo(photos[0], tmp_path / "turned.jpg", (150, 200)))
    tab = open_tab(page)
    # This model cuts a large photo into thousands of tiles.
    pick(tab, tab, "Choose photos", bench.write_phone_photo(photos[0], tmp_path / "large.jpg"))
    expect(tab.locator("#progress")).to_have_attribute("value", re.compile(r"^0\.\d"))
    button(tab, "Stop").click()
    expect(tab.locator("#messages")).to_contain_text("large.jpg: It was stopped")
    button(tab, "OK").click()
    bench.add_photos(tab, photos)
    for found in bench.agreements(bench.save_zip(tab, tmp_path / "saved.zip"), photos, predictor):
        assert lesion_dice(found.matrix[None], predictor.card.class_names) > 0.99
        assert abs(found.count_gap) <= 1 and found.reasons == found.expected_reasons


def test_the_benchmark_finds_that_yolact_agrees_with_predict(browser, home, monkeypatch):
    monkeypatch.setattr(bench, "chromium", lambda: nullcontext(browser))
    results = bench.measure(home / "yolact", photos=1, loads=1, size=(3300, 5200))
    agreements = [result for result in results if result.unit == "Dice"]
    assert len(agreements) == 2 and all(result.value > 0 for result in results)
    for result in agreements:
        assert result.value > 0.99 and "at most 0; reasons differ in 0" in result.detail


def test_without_node_the_export_says_what_to_do(home, tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setattr(page_code.shutil, "which", lambda *_, **__: None)
    assert main(["export", str(home / "yolact"), "--out", str(tmp_path / "a.html")]) == 1
    assert "make env" in capsys.readouterr().err and not (tmp_path / "a.html").exists()
