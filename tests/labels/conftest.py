import json
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from skinseg_d2.cli import main
from skinseg_d2.labels.coco import load_coco
from skinseg_d2.photo.rle import decode_rle
from skinseg_d2.structures.segmentation import paint_labels


class Lab:
    """Makes photos and label files in a test's folder, and runs `skinseg data` there."""

    def __init__(self, root, capsys):
        self.root, self.capsys = root, capsys
        self.rng = np.random.default_rng(0)

    def photo(self, name, size=(60, 80), orientation=1, **options):
        """A blotchy picture unlike any other, stored at `size` (height, width)."""
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        exif = options.pop("exif", None) or Image.Exif()
        if orientation != 1:
            exif[274] = orientation
        blotches = Image.fromarray(self.rng.integers(0, 256, (16, 16, 3), np.uint8))
        blotches.resize(size[::-1], Image.Resampling.BICUBIC).save(path, exif=exif, quality=92, **options)
        return path

    @staticmethod
    def square(x, y, side=10):
        return [[x, y, x + side, y, x + side, y + side, x, y + side]]

    def write(self, name, content):
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(content if isinstance(content, str) else json.dumps(content), "utf-8")
        return path

    def coco(self, name, photos, classes=("psoriasis",), size=(60, 80), images=None, **sections):
        """A bare COCO file for {file name: [(class, segmentation)]}. Missing photos are drawn."""
        entries, annotations = [], []
        for number, (file_name, labels) in enumerate(photos.items(), 1):
            path = (self.root / name).parent / "images" / file_name
            if not path.exists():
                self.photo(path, size)
            entry = {"id": number, "file_name": file_name, "height": size[0], "width": size[1]}
            entries.append(entry | (images or {}).get(file_name, {}))
            annotations += [
                {"image_id": number, "category_id": classes.index(label) + 1, "segmentation": shape}
                for label, shape in labels
            ]
        categories = [{"id": number, "name": label} for number, label in enumerate(classes, 1)]
        return self.write(
            name, {"images": entries, "annotations": annotations, "categories": categories} | sections
        )

    def simple(self, name, file_names, **options):
        """One square plaque on each photo."""
        return self.coco(name, {file: [("psoriasis", self.square(5, 5))] for file in file_names}, **options)

    def edit(self, path, change):
        document = json.loads(path.read_text())
        change(document)
        return self.write(path, document)

    def label_maps(self, json_file, **options):
        dataset = load_coco(self.root / json_file, **options)
        return {
            photo.name: paint_labels(photo.regions(dataset.class_names), photo.size)
            for photo in dataset.photos
        }

    def summary(self, json_file):
        """Each photo's status, and the pixels of each class in its label map."""
        dataset = load_coco(self.root / json_file)
        found = {}
        for photo in dataset.photos:
            labels = paint_labels(photo.regions(dataset.class_names), photo.size)
            pixels = {name: (labels == label).sum() for label, name in enumerate(dataset.class_names, 1)}
            pixels["ignored"] = decode_rle(photo.ignored).area if photo.ignored else 0
            found[photo.name] = photo.status, {name: count for name, count in pixels.items() if count}
        return found

    def run(self, *words, code=0):
        """Everything that the command printed."""
        self.capsys.readouterr()
        result = main(["data", *map(str, words)])
        output = "".join(self.capsys.readouterr())
        assert result == code, output
        return output

    def snapshot(self, folder):
        return {path: path.read_bytes() for path in (self.root / folder).rglob("*") if path.is_file()}


@pytest.fixture
def lab(tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.chdir(tmp_path)
    return Lab(Path(tmp_path), capsys)
