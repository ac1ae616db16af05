import shutil

import pytest
from detectron2.data import DatasetCatalog, MetadataCatalog
from detectron2.data.datasets import register_coco_instances
from detectron2.data.detection_utils import annotations_to_instances

from skinseg_d2.data.catalog import load_dataset, register_coco, register_datasets
from skinseg_d2.utils.errors import InputError


@pytest.fixture(autouse=True)
def own_catalog(monkeypatch):
    monkeypatch.delenv("DETECTRON2_DATASETS", raising=False)
    before = set(DatasetCatalog)
    yield
    for name in set(DatasetCatalog) - before:
        DatasetCatalog.remove(name)
        MetadataCatalog.remove(name)


def test_folders_register_lazily_as_standard_dicts(lab):
    lab.simple("datasets/mine/train.json", ["a.jpg"])
    lab.write("datasets/mine/val.json", "not read yet")
    register_datasets()
    register_datasets()
    (record,) = DatasetCatalog.get("mine_train")
    instances = annotations_to_instances(
        record["annotations"], (record["height"], record["width"]), "bitmask"
    )
    assert instances.gt_boxes.tensor.tolist() == [[5, 5, 15, 15]]
    assert (instances.gt_classes.tolist(), instances.gt_masks.tensor.sum()) == ([0], 100)
    assert MetadataCatalog.get("mine_train").thing_classes == ["psoriasis"]
    assert load_dataset("mine_train") is load_dataset("mine_train")
    with pytest.raises(InputError, match=r"val\.json: not valid JSON"):
        load_dataset("mine_val")


def test_roboflow_and_cvat_exports_register_as_they_are(lab):
    source = lab.simple("source/all.json", ["a.jpg"])
    for labels, photos in [
        ("robo/valid/_annotations.coco.json", "robo/valid"),
        ("cvat/annotations/instances_Train.json", "cvat/images/Train"),
    ]:
        lab.write(f"datasets/{labels}", source.read_text())
        shutil.copytree(source.parent / "images", f"datasets/{photos}", dirs_exist_ok=True)
    for name in ("robo_valid", "robo_val", "cvat_train"):
        assert [photo.name for photo in load_dataset(name).photos] == ["a.jpg"]


def test_other_files_register_by_either_function(lab):
    path = lab.simple("elsewhere/labels.json", ["a.jpg"])
    register_coco("ours", path)
    register_coco_instances("theirs", {}, str(path), str(path.parent / "images"))
    assert load_dataset("ours") == load_dataset("theirs")
    with pytest.raises(InputError, match="already registered"):
        register_coco("theirs", path)


def test_names_follow_the_datasets_folder_and_the_file(lab, monkeypatch):
    for root in ("one", "two"):
        lab.simple(f"{root}/mine/train.json", [f"{root}.jpg"])
        monkeypatch.setenv("DETECTRON2_DATASETS", root)
        assert load_dataset("mine_train").photos[0].name == f"{root}.jpg"
    lab.simple("two/mine/train.json", ["a.jpg", "b.jpg"])
    assert len(load_dataset("mine_train").photos) == 2


def test_a_mistyped_name_gets_one_line(lab):
    lab.simple("datasets/mine/train.json", ["a.jpg"])
    with pytest.raises(
        InputError, match=r"^No dataset named mine_trian\. Did you mean mine_train\?.*datasets; .*$"
    ):
        load_dataset("mine_trian")


def test_problems_of_a_split_come_together(lab):
    lab.simple("datasets/mine/train.json", ["a.jpg", "gone.jpg", "cut.jpg"])
    photos = lab.root / "datasets/mine/images"
    (photos / "gone.jpg").unlink()
    (photos / "cut.jpg").write_bytes((photos / "cut.jpg").read_bytes()[:-600])
    with pytest.raises(InputError, match=r"(?s)2 problems.*gone\.jpg.*cut\.jpg"):
        load_dataset("mine_train")
