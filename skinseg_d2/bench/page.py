"""The exported page is timed in Chromium, and its answers are held against `skinseg predict`'s."""

import json
import shutil
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

import numpy as np
from PIL import ExifTags, Image

from ..export.checks import val_photos
from ..export.onnx_file import export_run
from ..export.page_file import to_page
from ..inference.predictor import Predictor
from ..labels.dataset import spread
from ..photo.read import read_photo
from ..report.label_maps import read_label_map
from ..runs.folder import RunFolder
from ..structures.metrics import confusion, lesion_dice
from ..utils.errors import InputError
from .measure import Measurement

if TYPE_CHECKING:
    from playwright.sync_api import Browser, Page

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
PATIENCE_MS = 300_000
PHONE_SIZE = (3024, 4032)
TURNED_CLOCKWISE = 6


@dataclass(frozen=True)
class Agreement:
    """The page's answer for one photo agrees this well. `matrix` is the confusion of the two label maps."""

    matrix: np.ndarray
    count_gap: int
    reasons: tuple[str, ...]
    expected_reasons: tuple[str, ...]


@contextmanager
def chromium() -> Iterator["Browser"]:
    if not CHROMIUM:
        raise InputError("The page is measured in Chromium. Put `chromium` on PATH.")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=CHROMIUM)


def load(tab: "Page", page: Path) -> float:
    """The result is the seconds from opening the file until the model is ready."""
    tab.set_default_timeout(PATIENCE_MS)
    tab.goto(page.as_uri())
    tab.locator("#busy").wait_for(state="hidden")
    return tab.evaluate("performance.getEntriesByName('ready')[0].startTime") / 1000


def add_photos(tab: "Page", photos: Sequence[Path]) -> list[float]:
    """The result is the seconds that each answer took. The tab goes from the first screen to a photo's."""
    with tab.expect_file_chooser() as chooser:
        tab.get_by_role("button", name="Choose photos").click()
    chooser.value.set_files(photos)
    tab.locator("#photo").wait_for()
    tab.locator("#busy").wait_for(state="hidden")
    return tab.evaluate("performance.getEntriesByName('answer').map(entry => entry.duration / 1000)")


def save_zip(tab: "Page", path: Path) -> Path:
    while not tab.locator("#home").is_visible():
        tab.go_back()
    with tab.expect_download() as download:
        tab.get_by_role("button", name="Save a zip").click()
    download.value.save_as(path)
    return path


def agreements(saved: Path, photos: Sequence[Path], predictor: Predictor) -> list[Agreement]:
    names, found = predictor.card.class_names, []
    with zipfile.ZipFile(saved) as archive, TemporaryDirectory() as scratch:
        entries = {entry["name"]: entry for entry in json.loads(archive.read("page/index"))["entries"]}
        for photo in photos:
            entry, expected = entries[photo.name], predictor(photo)
            size = expected.labels.shape[0], expected.labels.shape[1]
            labels = read_label_map(Path(archive.extract(entry["labelsPath"], scratch)), size, names).labels
            lesions = np.frombuffer(archive.read(f"page/{entry['id']}.runs"), np.uint16)[4::5]
            found.append(
                Agreement(
                    confusion(expected.labels, labels, len(names)),
                    len(np.unique(lesions[lesions > 0])) - len(expected.lesions),
                    tuple(entry["reasons"]),
                    expected.reasons,
                )
            )
    return found


def write_phone_photo(source: Path, path: Path, size: tuple[int, int] = PHONE_SIZE) -> Path:
    """The photo is enlarged, and stored on its side with the tag that turns it upright."""
    upright = Image.fromarray(read_photo(source).pixels)
    upright = upright.resize(size if upright.height > upright.width else size[::-1], Image.Resampling.BICUBIC)
    tags = Image.Exif()
    tags[ExifTags.Base.Orientation] = TURNED_CLOCKWISE
    upright.transpose(Image.Transpose.ROTATE_90).save(path, quality=92, exif=tags)
    return path


def measure(
    model: Path, photos: int = 12, loads: int = 3, size: tuple[int, int] = PHONE_SIZE
) -> list[Measurement]:
    """The suite needs the run's val photos, Chromium and Playwright."""
    with TemporaryDirectory() as name, chromium() as browser:
        scratch, sources = Path(name), spread(val_photos(RunFolder(model)), photos)
        exported, page = export_run(model, scratch / "model.onnx").path, scratch / "model.html"
        predictor = Predictor(exported)
        page.write_bytes(to_page(exported.read_bytes(), predictor.card))
        sets = {
            "val photos": [Path(shutil.copy(s, scratch / f"{n}{s.suffix}")) for n, s in enumerate(sources)],
            f"{size[0] * size[1] / 1e6:.0f}-megapixel photos": [
                write_phone_photo(source, scratch / f"large_{n}.jpg", size)
                for n, source in enumerate(sources)
            ],
        }
        times = []
        for _ in range(loads):
            with browser.new_context() as context:
                times.append(load(context.new_page(), page))
        results = [
            Measurement("size of the page", page.stat().st_size / 1e6, "MB"),
            Measurement("ready", median(times), "s", f"median of {loads}, from disk"),
        ]
        for kind, paths in sets.items():
            with browser.new_context() as context:
                load(tab := context.new_page(), page)
                times = add_photos(tab, paths)
                found = agreements(save_zip(tab, scratch / "saved.zip"), paths, predictor)
            detail = f"median of {len(times)}; slowest {max(times):.2f} s"
            results.append(Measurement(f"answer, {kind}", median(times), "s", detail))
            results.append(_summary(f"agreement with predict, {kind}", found, predictor.card.class_names))
    return results


def _summary(name: str, found: Sequence[Agreement], class_names: Sequence[str]) -> Measurement:
    lowest = np.fmin.reduce([lesion_dice(one.matrix[None], class_names) for one in found])
    detail = (
        f"lowest {lowest:.4f}; counts differ by at most {max(abs(one.count_gap) for one in found)}; "
        f"reasons differ in {sum(one.reasons != one.expected_reasons for one in found)} of {len(found)}"
    )
    return Measurement(
        name, lesion_dice(np.array([one.matrix for one in found]), class_names), "Dice", detail
    )
