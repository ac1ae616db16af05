import tarfile
from pathlib import Path

from skinseg_d2.bench import markers, predict


def test_the_predict_suite_runs(tmp_path):
    with tarfile.open(Path(__file__).parents[1] / "formats/format_1.tar.xz") as tar:
        tar.extract("yolact/model.onnx", tmp_path, filter="data")
    found = predict.measure(tmp_path / "yolact/model.onnx", timed=1, few=1, many=5, size=(480, 640))
    assert [one.unit for one in found] == ["×", "×", "MB", "×"]
    assert all(one.value > 0 for one in found)


def test_the_markers_suite_finds_that_a_curved_limb_costs_more_than_flat_skin():
    errors = {one.name.partition(", ")[2]: one.value for one in markers.measure(scenes=1)}
    assert errors["flat skin"] < 2 < errors["trunk, marker around it"]
