import json
import shutil
from dataclasses import replace

import pytest
from PIL import Image, ImageOps

from skinseg_d2.labels.coco import load_coco
from skinseg_d2.labels.seen import Seen, dataset_digest
from skinseg_d2.labels.unlabelled import unlabelled_photos


def photos(file):
    return load_coco(file).photos


def stored(seen):
    return Seen.from_json(json.loads(json.dumps(seen.to_json())))


def test_the_record_works_without_the_data_and_names_nobody(lab):
    lab.simple("old/all.json", ["smith.jpg", "b.jpg"], size=(120, 160), images={"b.jpg": {"group": "P017"}})
    seen = Seen.of(photos("old/all.json"))
    assert stored(seen) == seen == seen | Seen.of(photos("old/all.json")) | Seen()
    assert not any(word in json.dumps(seen.to_json()).lower() for word in ("smith", "p017", "p 17", "jpg"))
    for name in ("other.jpg", "p 017_knee.jpg"):
        lab.photo(f"new/{name}")
    shutil.copy("old/images/smith.jpg", "new/same.jpg")
    with Image.open("old/images/smith.jpg") as image:
        ImageOps.pad(ImageOps.mirror(image), (200, 200)).save("new/padded.jpg")
    shutil.rmtree("old")
    assert stored(seen).overlaps(unlabelled_photos("new")) == [
        "p 017_knee.jpg (patient p 017)",
        "padded.jpg (a copy of a seen photo)",
        "same.jpg (seen, whole or in tiles)",
    ]


@pytest.mark.parametrize("group", [{}, {"group": "someone"}])
def test_tiles_and_their_photo_know_each_other(lab, group):
    lab.simple("src/all.json", ["a.jpg"], images={"a.jpg": group})
    lab.run("tile", "src", "--size", "40x30", "--out", "tiles")
    lab.photo("src/images/other.jpg")
    tiles, wholes = photos("tiles/all.json"), unlabelled_photos("src/images")
    assert stored(Seen.of(tiles[:1])).overlaps(wholes) == ["a.jpg (seen, whole or in tiles)"]
    assert len(Seen.of(wholes[:1]).overlaps(tiles)) == len(Seen.of(tiles[:1]).overlaps(tiles)) == 4
    assert Seen.of(wholes[1:]).overlaps(tiles) == []


def test_a_union_knows_the_patients_of_both_under_salts_of_their_own(lab):
    lab.simple("all.json", ["a.jpg", "b.jpg", "c.jpg"])
    a, b, c = photos("all.json")
    first, second = (
        Seen.of([replace(a, group="1")]),
        Seen.of([replace(b, group="1"), replace(b, group="2")]),
    )
    assert not set().union(*first.patients.values()) & set().union(*second.patients.values())
    others = [replace(c, group=group) for group in ("1", "2", "3", "b 1")]
    assert stored(first | second).overlaps(others) == ["c.jpg (patient 1)", "c.jpg (patient 2)"]


def test_a_damaged_record_is_a_value_error():
    for record in ({}, {"photos": [["x"]], "tiles": [], "patients": {}}):
        with pytest.raises(ValueError, match="it is not"):
            Seen.from_json(record)


def test_the_digest_follows_content_alone(lab):
    lab.coco("one/all.json", {"a.jpg": [("psoriasis", lab.square(x, 0)) for x in (0, 30)], "b.jpg": []})
    a, b = photos("one/all.json")
    digest = dataset_digest([a, b])
    shutil.copytree("one", "two")
    lab.edit(lab.root / "two/all.json", lambda coco: [coco[key].reverse() for key in coco])
    assert dataset_digest(photos("two/all.json")) == digest
    changed = [
        [a],
        [a, b, b],
        [a, replace(b, status="unlabelled")],
        [a, replace(b, group="p1")],
        [a, replace(b, ignored=a.annotations[0][1])],
        [replace(a, annotations=a.annotations[:1]), b],
        [a, replace(b, path=lab.photo("c.jpg"))],
    ]
    assert len({digest, *map(dataset_digest, changed)}) == 8
