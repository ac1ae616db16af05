import csv
from contextlib import nullcontext

import cv2
import numpy as np
import pytest
from PIL import Image

from skinseg_d2 import Predictor
from skinseg_d2.photo.masks import BoxMask
from skinseg_d2.photo.read import read_photo
from skinseg_d2.structures.card import ModelCard
from skinseg_d2.structures.segmentation import Region, Segmentation

COLOURS = {"lesion": (220, 20, 20), "second lesion": (220, 20, 220), "skin": (220, 170, 140)}


class ColourPredictor(Predictor):
    """Marks pixels by their colour. With `blind_side`, it sees no lesion in the right half.

    It doubts a photo whose name holds "doubtful", and is less certain the more lesions it finds.
    """

    def __init__(self, class_names=("psoriasis", "normal_skin"), blind_side=False, marker_mm=None, **card):
        self.card = ModelCard("colours", "rule", class_names, framing=None, thresholds=None, **card)
        self.blind_side, self.marker_mm, self.weights_digest = blind_side, marker_mm, str(blind_side)
        self.measured = []

    def sharing_cores(self, threads):
        return nullcontext()

    def read(self, path, at_least=(540, 540)):
        return read_photo(path, at_least)

    def segment(self, photo):
        self.measured.append(photo.path and photo.path.name)
        size = photo.size
        pixels = cv2.resize(photo.pixels, size[::-1], interpolation=cv2.INTER_NEAREST_EXACT)
        red, green, blue = (pixels > 100).transpose(2, 0, 1)
        names = self.card.class_names
        labels, lesions = np.zeros(size, np.uint8), []
        if "normal_skin" in names:
            labels[red] = len(names)
        for index in range(len(names) - ("normal_skin" in names)):
            marked = red & ~green & (blue == index)
            if self.blind_side:
                marked[:, size[1] // 2 :] = False
            labels[marked] = index + 1
            count, parts = cv2.connectedComponents(marked.view(np.uint8))
            lesions += [Region(index, BoxMask.tight(parts == part), 0.9) for part in range(1, count)]
        no_skin = "normal_skin" in names and not labels.any()
        doubtful = photo.path and "doubtful" in photo.path.name
        reasons = ("no_skin",) if no_skin else ("blurred",) if doubtful else ()
        return Segmentation(labels, lesions, names, reasons, 0.9 ** len(lesions))


@pytest.fixture(scope="session")
def predictor():
    return ColourPredictor


@pytest.fixture(scope="session")
def draw():
    def drawn(path, lesions=((20, 20, 30),), second=(), skin=True, orientation=None, tags=None):
        """120×160, with 100×100 of skin. Lesions are squares: (left, top, side)."""
        pixels = np.full((120, 160, 3), 70, np.uint8)
        pixels[10:110, 10:110] = COLOURS["skin"] if skin else (20, 170, 140)
        for colour, squares in ("lesion", lesions), ("second lesion", second):
            for left, top, side in squares:
                pixels[top : top + side, left : left + side] = COLOURS[colour]
        exif = Image.Exif()
        exif.update(tags or {})
        if orientation:
            pixels, exif[274] = np.rot90(pixels), orientation
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(pixels).save(path, exif=exif, quality=100, subsampling=0)
        return path

    return drawn


@pytest.fixture
def photos(tmp_path):
    return tmp_path / "photos"


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


@pytest.fixture(scope="session")
def rows():
    def read(folder, name="results.csv"):
        with (folder / name).open(encoding="utf-8-sig", newline="") as file:
            return {row["file"]: row for row in csv.DictReader(file)}

    return read
