import csv
import getpass
import json
import subprocess
import sys
from dataclasses import replace
from pathlib import Path
from tempfile import gettempdir

import numpy as np
import onnx
import pytest
import torch
from PIL import Image
from torch import nn

import skinseg_d2
from skinseg_d2 import Predictor, load_config
from skinseg_d2.cli import main
from skinseg_d2.config import framing_of
from skinseg_d2.export import onnx_file as export
from skinseg_d2.export.quantise import to_int8
from skinseg_d2.inference.onnx_network import CARD_KEY, OnnxNetwork
from skinseg_d2.labels.synthetic import write_synthetic_dataset
from skinseg_d2.layers import DeformConv
from skinseg_d2.modeling.window_model import find_in_windows
from skinseg_d2.runs.build import build_model
from skinseg_d2.runs.checkpoint import write_checkpoint
from skinseg_d2.runs.folder import RunFolder
from skinseg_d2.runs.hardware import Hardware
from skinseg_d2.runs.network import TorchNetwork
from skinseg_d2.structures.card import ModelCard
from skinseg_d2.structures.findings import Thresholds
from skinseg_d2.utils.errors import InputError

CLASSES = ("psoriasis", "normal_skin")
DEFORMABLE = ["MODEL.TIMM.NAME", "mobilenetv4_conv_small", "MODEL.TIMM.DCN_INTERVAL", 3]
RUNS = {
    "yolact": (
        "psoriasis/yolactpp_lite.yaml",
        ["INPUT.SIZE", 128, "MODEL.YOLACT.RESCORE", False, *DEFORMABLE],
    ),
    # In several windows, each with its flips.
    "semantic": (
        "acne/bcp_paper.yaml",
        ["INPUT.SIZE", 64, "INPUT.LONG_SIDE", 128, "MODEL.SEMANTIC.TEST_FLIPS", True],
    ),
    "mask_rcnn": ("psoriasis/mask_rcnn_lite.yaml", ["INPUT.SIZE", 128]),
}
WITHOUT_TORCH = """
import sys
sys.modules.update(dict.fromkeys(["torch", "torchvision", "detectron2", "timm", "onnx"]))
from skinseg_d2.cli import main
sys.exit(main())
"""


@pytest.fixture(scope="module")
def photos(tmp_path_factory):
    root = tmp_path_factory.mktemp("datasets")
    write_synthetic_dataset(root / "drawn", "psoriasis", {"val": 3}, (96, 128))
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("DETECTRON2_DATASETS", str(root))
        yield sorted((root / "drawn/images").iterdir())


@torch.no_grad()
def write_run(folder, family, photos):
    """An untrained model, stirred so that its taps move and it marks some of each photo."""
    config, options = RUNS[family]
    cfg = load_config(config, [*options, "MODEL.CLASS_NAMES", CLASSES, "DATASETS.VAL", "drawn_val"])
    cfg.INPUT.LOOK_AGAIN = False
    torch.manual_seed(0)
    model = build_model(cfg, pretrained=False)
    for name, module in model.named_modules():
        if isinstance(module, nn.BatchNorm2d):
            module.momentum = 1
        elif isinstance(module, DeformConv):
            module.conv_offset_mask.weight.normal_(std=0.01)
        elif name.endswith("class_layer"):
            module.weight.mul_(3)
    if family != "mask_rcnn":
        windows = np.stack([Image.open(path).resize((cfg.INPUT.SIZE,) * 2) for path in photos])
        model.train().infer(torch.from_numpy(windows).permute(0, 3, 1, 2))
    card = ModelCard(family, cfg.MODEL.META_ARCHITECTURE, CLASSES, framing_of(cfg), Thresholds(0.3, 0.35))
    run = RunFolder(folder)
    run.write_config(cfg, card)
    run.write_card(card)
    write_checkpoint(run.best, {"model": model.state_dict()})
    return run


@pytest.fixture(scope="module")
def exported(tmp_path_factory, photos):
    runs = {family: write_run(tmp_path_factory.mktemp(family), family, photos) for family in list(RUNS)[:2]}
    for run in runs.values():
        assert main(["export", str(run.path)]) == 0
    return {family: run.path / "model.onnx" for family, run in runs.items()}


def float32_predictor(folder):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("skinseg_d2.runs.hardware._has_fast_bfloat16", lambda device: False)
        return Predictor(folder, "cpu")


def refusal(capsys, *words):
    capsys.readouterr()
    assert main(list(map(str, words))) == 1
    (line,) = capsys.readouterr().err.splitlines()
    return line


@pytest.mark.parametrize("family", ["yolact", "semantic"])
def test_the_file_is_standard_and_private_and_holds_the_card(exported, family):
    path = exported[family]
    model = onnx.load(path)
    assert [opset.domain for opset in model.opset_import] == [""]
    assert not [node for node in model.graph.node if node.domain]
    assert Predictor(path).card == RunFolder(path.parent).read_card()
    for secret in (path.parent, Path(skinseg_d2.__file__).parent, sys.prefix, f"/{getpass.getuser()}/"):
        assert str(secret).encode() not in path.read_bytes()


@pytest.mark.parametrize("family", ["yolact", "semantic"])
def test_predict_without_torch_gives_pytorchs_results(exported, family, photos, tmp_path):
    options = ["--accept-all", "--out", tmp_path]
    command = [sys.executable, "-c", WITHOUT_TORCH, "predict", exported[family], *photos, *options]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr

    predictor = float32_predictor(exported[family].parent)
    rows = list(csv.DictReader((tmp_path / "results.csv").read_text("utf-8-sig").splitlines()))
    for photo, row in zip(photos, rows, strict=True):
        expected = predictor(photo)
        assert 0 < (expected.labels == 1).mean() < 1
        assert (
            np.asarray(Image.open(tmp_path / f"labels/{photo.name}.png")) == expected.labels
        ).mean() > 0.999
        assert abs(int(row["lesion_count"]) - len(expected.lesions)) <= 1
    assert (tmp_path / "report.html").exists()


def test_detections_are_pytorchs_however_many_there_are(exported, photos):
    ours, theirs = Predictor(exported["yolact"]), float32_predictor(exported["yolact"].parent)
    counts = set()
    for photo in map(ours.read, photos):
        found, expected = ours.find(photo).detections, theirs.find(photo).detections
        assert [d.class_index for d in found] == [d.class_index for d in expected]
        np.testing.assert_allclose([d.box for d in found], [d.box for d in expected], atol=0.05)
        np.testing.assert_allclose([d.score for d in found], [d.score for d in expected], atol=1e-3)
        counts.add(len(found))
    assert len(counts) > 1


def test_the_frozen_convnext_and_its_exports_give_the_plain_models_probabilities():
    cfg = load_config("psoriasis/yolactpp_lite.yaml", ["INPUT.SIZE", 64, "MODEL.CLASS_NAMES", CLASSES])
    torch.manual_seed(0)
    model = build_model(cfg, pretrained=False).eval().requires_grad_(False)
    for name, parameter in model.named_parameters():
        if name.endswith("gamma"):
            parameter.normal_()
    windows = np.random.default_rng(0).integers(0, 256, (2, 64, 64, 3), np.uint8)
    expected = np.array([found.probabilities for found in find_in_windows(model.infer, windows)], int)
    frozen = TorchNetwork(model, Hardware.choose("cpu", "float32"), 64)
    card = ModelCard("", cfg.MODEL.META_ARCHITECTURE, CLASSES, framing_of(cfg), Thresholds())
    halved = TorchNetwork(model, Hardware.choose("cpu", "bfloat16"), 64)
    graph = export.to_onnx(frozen, card)
    for network, levels in ((frozen, 1), (OnnxNetwork(graph, ""), 1), (halved, 12)):
        assert np.abs([found.probabilities for found in network(windows)] - expected).max() <= levels
    assert expected.std() > 12

    small = to_int8(graph, windows)
    onnx.checker.check_model(small)
    assert {"MatMulInteger", "QLinearConv"} <= {n.op_type for n in onnx.load_from_string(small).graph.node}
    rounded = np.array([found.probabilities for found in OnnxNetwork(small, "")(windows)])
    assert np.abs(rounded - expected).mean() < expected.std() / 4


def test_a_window_with_no_detection_runs(exported, photos):
    predictor = float32_predictor(exported["yolact"].parent)
    predictor.network.model.detector.min_score = 1.0
    predictor.network = OnnxNetwork(export.to_onnx(predictor.network, predictor.card), "model.onnx")
    assert predictor.find(predictor.read(photos[0])).detections == []


def test_an_export_that_disagrees_leaves_no_file(exported, tmp_path, monkeypatch, capsys):
    class Mirrored(OnnxNetwork):
        def __call__(self, windows):
            return super().__call__(windows[:, ::-1].copy())

    monkeypatch.setattr(export, "OnnxNetwork", Mirrored)
    assert "under 0.99" in refusal(
        capsys, "export", exported["semantic"].parent, "--out", tmp_path / "a.onnx"
    )
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("family", ["yolact", "semantic"])
def test_int8_is_standard_close_to_float32_and_says_what_it_is(
    exported, family, photos, tmp_path, monkeypatch
):
    monkeypatch.setattr(export, "MAX_INT8_FALL", 1)  # An untrained model's Dice is noise.
    path = export.export_run(exported[family].parent, tmp_path / "a.onnx", int8=True).path
    nodes = onnx.load(path).graph.node
    assert "QLinearConv" in {node.op_type for node in nodes} and not any(node.domain for node in nodes)
    assert path.stat().st_size < 0.6 * exported[family].stat().st_size
    assert str(Path(gettempdir())).encode() + b"/" not in path.read_bytes()
    small, exact = Predictor(path), Predictor(exported[family])
    assert small.card.name == f"{family} (int8)"
    assert (small(photos[0]).labels == exact(photos[0]).labels).mean() > 0.7


def test_int8_that_lowers_dice_leaves_no_file(exported, tmp_path, monkeypatch, capsys):
    figures = iter([0.9, 0.894])
    monkeypatch.setattr(export, "true_dice", lambda *_: next(figures))
    line = refusal(capsys, "export", exported["semantic"].parent, "--int8", "--out", tmp_path / "a.onnx")
    assert "by 0.0060" in line and not list(tmp_path.iterdir())


def test_photos_with_no_lesion_found_check_nothing(photos, tmp_path, capsys):
    run = write_run(tmp_path, "semantic", photos)
    run.write_card(replace(run.read_card(), thresholds=Thresholds(pixel=1.0)))
    assert "marks no lesion" in refusal(capsys, "export", tmp_path)
    assert not list(tmp_path.glob("*.onnx"))


def test_given_photos_stand_in_for_a_missing_val_set(exported, photos, tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("DETECTRON2_DATASETS", str(tmp_path))
    words = ["export", str(exported["semantic"].parent), "--out", str(tmp_path / "a.onnx")]
    line = refusal(capsys, *words)
    assert "drawn_val" in line and "--photos" in line
    assert main([*words, "--photos", str(photos[0].parent)]) == 0
    assert "on 3 photos" in capsys.readouterr().out


def test_mask_rcnn_gets_one_line(photos, tmp_path, capsys):
    assert "Mask R-CNN" in refusal(capsys, "export", write_run(tmp_path, "mask_rcnn", photos).path)


def test_the_weights_cannot_be_the_output(exported, capsys):
    run = RunFolder(exported["semantic"].parent)
    assert "ends in .onnx" in refusal(capsys, "export", run.path, "--out", run.best)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda card: {}, "not a model as"),
        (lambda card: {CARD_KEY: "{"}, "not a model as"),
        (lambda card: {CARD_KEY: json.dumps(card | {"framing": {"window": 32}})}, "not a model as"),
        (lambda card: {CARD_KEY: json.dumps(card | {"format_version": 99})}, "Upgrade"),
    ],
)
def test_a_model_without_our_metadata_gets_one_line(exported, photos, tmp_path, capfd, change, cause):
    model = onnx.load(exported["semantic"])
    onnx.helper.set_model_props(model, change(json.loads(model.metadata_props[0].value)))
    onnx.save(model, tmp_path / "a.onnx")
    assert cause in refusal(capfd, "predict", tmp_path / "a.onnx", photos[0], "--out", tmp_path / "out")


@pytest.mark.parametrize("length", [0, 1000])
def test_a_cut_file_gets_one_line(exported, photos, tmp_path, capfd, length):
    (tmp_path / "a.onnx").write_bytes(exported["semantic"].read_bytes()[:length])
    assert "damaged" in refusal(capfd, "predict", tmp_path / "a.onnx", photos[0], "--out", tmp_path / "out")


def test_a_missing_model_and_a_gpu_are_named(exported, tmp_path):
    with pytest.raises(InputError, match="does not exist"):
        Predictor(tmp_path / "a.onnx")
    with pytest.raises(InputError, match="runs on the CPU"):
        Predictor(exported["semantic"], "cuda")
