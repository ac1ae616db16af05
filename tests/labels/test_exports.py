"""Exports convert as the tools hand them out."""

import base64
import shutil
import zipfile
from itertools import groupby

import numpy as np
import pytest

from skinseg_d2.labels.coco import load_coco

PLAQUE = ("labelled", {"psoriasis": 100})


@pytest.mark.parametrize(
    "written",
    [
        "my photo.jpg",
        "D:\\old\\place\\my photo.jpg",
        "images/0a1b2c3d-my_photo.jpg",
        "images/0a1b2c3d__my_photo.jpg",
        "/data/local-files/?d=clinic/my%20photo.jpg",
        "https://example.org/bucket/my%20photo.jpg?token=" + "x" * 300,
    ],
)
def test_an_export_without_photos_and_with_stale_paths(lab, written):
    path = lab.simple(
        "src/annotations/instances_default.json", ["a.jpg"], images={"a.jpg": {"file_name": written}}
    )
    shutil.rmtree(path.parent / "images")
    lab.write("src/notes.json", {"version": 1})
    lab.photo("photos/2026/my photo.jpg")
    assert "--images" in lab.run("convert", "coco", "src", "--out", "out", code=1)
    lab.run("convert", "coco", "src", "--images", "photos", "--out", "out")
    assert lab.summary("out/default.json") == {"2026/my photo.jpg": PLAQUE}


def test_a_stale_path_never_takes_another_patients_photo(lab):
    lab.simple("all.json", ["p2/1.jpg"], images={"p2/1.jpg": {"file_name": "/old/p1/1.jpg"}})
    lab.photo("images/p1/2.jpg")
    assert "no photo /old/p1/1.jpg" in lab.run("check", "all.json", code=1)


@pytest.mark.parametrize("top", ["", "export/", "export\\"])
def test_a_zip_is_read_as_it_is(lab, top):
    lab.simple("src/all.json", ["é.jpg"])
    with zipfile.ZipFile("export.zip", "w") as archive:
        for name in ("all.json", "images/é.jpg"):
            archive.writestr(top + name, (lab.root / "src" / name).read_bytes())
        archive.writestr("__MACOSX/._all.json", "")
    lab.run("convert", "coco", "export.zip", "--out", "out")
    assert lab.summary("out/all.json") == {"é.jpg": PLAQUE}
    (lab.root / "cut.zip").write_bytes((lab.root / "export.zip").read_bytes()[:-50])
    assert "cannot be unzipped" in lab.run("check", "cut.zip", code=1)


def test_labelme_with_its_photo_inside_and_points(lab):
    shapes = [{"label": "acne", "shape_type": "point", "points": [[x, 30]]} for x in (20, 50)]
    data = base64.b64encode(lab.photo("gone.jpg").read_bytes()).decode()
    lab.write("src/p1/a.json", {"shapes": shapes, "imagePath": "C:\\x\\y.jpg", "imageData": data})
    assert "--point-diameter" in lab.run("convert", "labelme", "src", "--out", "out", code=1)
    lab.run("convert", "labelme", "src", "--point-diameter", "10", "--out", "out")
    assert lab.summary("out/all.json") == {"p1/a.jpg": ("labelled", {"acne": pytest.approx(157, abs=5)})}


def test_yolo_with_lists_of_its_subsets(lab):
    lab.write("src/data.yaml", "names: [psoriasis]")
    for subset, names in {"Train": "ab", "Test": "c"}.items():
        lab.write(f"src/{subset}.txt", "".join(f"data/images/{name}.jpg\n" for name in names))
        for name in names:
            lab.photo(f"src/images/{name}.jpg")
            lab.write(f"src/labels/{name}.txt", "" if name == "b" else "0 0 0 .5 0 .5 .5")
    lab.write("src/images/scan.dcm", "")
    lab.run("convert", "yolo", "src", "--out", "out")
    assert [status for status, _ in lab.summary("out/train.json").values()] == ["labelled", "unlabelled"]
    assert list(lab.summary("out/test.json")) == ["images/c.jpg"]


def test_cvat_xml(lab):
    frames = {
        "a": '<mask label="psoriasis" rle="1, 3, 2" left="70" top="5" width="3" height="2"/>'
        '<ellipse label="psoriasis" cx="30" cy="30" rx="20" ry="5" rotation="90"/>'
        '<box label="psoriasis" xtl="0" ytl="0" xbr="5" ybr="4"/>',
        "b": "",
        "c": '<tag label="healthy"/>',
        "d": '<polygon label="psoriasis" source="auto" points="0,0;9,0;9,9"/>',
    }
    for name in frames:
        lab.photo(f"src/images/default/{name}.jpg")
    images = [
        f'<image name="{n}.jpg" subset="default" width="80" height="60">{s}</image>'
        for n, s in frames.items()
    ]
    lab.write("src/annotations.xml", f"<annotations>{''.join(images)}</annotations>")
    lab.run("convert", "cvat", "src", "--out", "out")
    photos = load_coco("out/all.json").photos
    assert [photo.status for photo in photos] == ["labelled", "unlabelled", "clear", "model-labelled"]
    brush, ellipse = (region.mask for region in photos[0].regions(["psoriasis"]))
    assert (brush.box, brush.pixels.tolist()) == ((70, 5, 73, 7), [[False, True, True], [True, False, False]])
    assert (ellipse.box, ellipse.area) == ((25, 10, 35, 50), pytest.approx(314, abs=8))
    assert lab.summary("out/all.json")[photos[0].name][1]["ignored"] == 20


def brush_stream(alpha):
    """The first eight values are listed one by one, and the rest are runs."""
    values = np.dstack([alpha // 2] * 3 + [alpha]).ravel().tolist()
    bits = f"{len(values):032b}{7:05b}" + "".join(f"{size - 1:04b}" for size in (3, 4, 8, 16))
    bits += "0" + "00" + "111" + "".join(f"{value:08b}" for value in values[:8])
    bits += "".join(f"111{len(list(run)) - 1:016b}{value:08b}" for value, run in groupby(values[8:]))
    return [int(bits[start : start + 8].ljust(8, "0"), 2) for start in range(0, len(bits), 8)]


def test_label_studio_brush_strokes(lab):
    alpha = np.zeros((60, 80), np.uint8)
    alpha[0, 1] = alpha[10:20, 30:50] = 255
    alpha[20, 30:50] = 40
    value = {"format": "rle", "rle": brush_stream(alpha), "brushlabels": ["Psoriasis"]}
    stroke = {"original_width": 80, "original_height": 60, "value": value}
    annotations = [[{"result": [stroke]}], [{"result": []}], [{"result": [], "was_cancelled": True}], []]
    tasks = []
    for number, done in enumerate(annotations):
        lab.photo(f"photos/{number}.jpg")
        tasks.append({"data": {"image": f"/data/upload/1/0a1b2c3d-{number}.jpg"}, "annotations": done})
    words = "convert", "label-studio", lab.write("src/tasks.json", tasks), "--images", "photos", "--out"
    lab.run(*words, "out")
    assert np.array_equal(lab.label_maps("out/all.json")["0.jpg"], alpha == 255)
    statuses = [status for status, _ in lab.summary("out/all.json").values()]
    assert statuses == ["labelled", "clear", "unlabelled", "unlabelled"]
    tasks[1]["annotations"] *= 2
    value["rle"] = value["rle"][:-9]
    lab.write("src/tasks.json", tasks)
    output = lab.run(*words, "other", code=1)
    assert "cut short" in output
    assert "1.jpg has 2 annotations" in output
