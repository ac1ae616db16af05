"""Parity with the figures of the authors' implementation (dbolya/yolact 902073d), in float32."""

from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from detectron2.structures import BitMasks, Boxes, Instances

from skinseg_d2 import load_config
from skinseg_d2.runs.build import build_model
from skinseg_d2.runs.checkpoint import load_weights, read_checkpoint
from skinseg_d2.runs.hardware import Hardware
from skinseg_d2.runs.network import TorchNetwork

ORACLE = Path(__file__).parents[1] / "oracle"
CONFIGS = {"yolact_plus_resnet50": "yolactpp_r50", "yolact_plus_base": "yolactpp_r101_paper"}
AS_THE_AUTHORS = {
    "MODEL.CLASS_NAMES": ("psoriasis", "normal_skin"),
    "MODEL.PIXEL_MEAN": [0.0] * 3,
    "MODEL.PIXEL_STD": [1.0] * 3,
    "MODEL.YOLACT.CANDIDATES_PER_CLASS": 200,
    "TEST.DETECTIONS_PER_IMAGE": 100,
}


@pytest.fixture(scope="module", params=CONFIGS)
def case(request, tmp_path_factory, oracle_inputs):
    options = [item for pair in AS_THE_AUTHORS.items() for item in pair]
    model = build_model(load_config(f"psoriasis/{CONFIGS[request.param]}.yaml", options), pretrained=False)
    weights = oracle_inputs.state_dict(ORACLE / f"{request.param}.layout.json")
    official = tmp_path_factory.mktemp("official") / "yolact.pth"
    torch.save({name: torch.from_numpy(value) for name, value in weights.items()}, official)
    load_weights(model, read_checkpoint(official), str(official))
    official.unlink()
    image = torch.from_numpy(oracle_inputs.image())
    stages = {}
    hook = model.backbone.bottom_up.register_forward_hook(lambda _, inputs, output: stages.update(output))
    with torch.no_grad():
        outputs = model.eval().run(image[None])
    hook.remove()
    expected = np.load(ORACLE / f"{request.param}.npz")
    return SimpleNamespace(model=model, image=image, stages=stages, outputs=outputs, expected=expected)


def assert_close(actual, expected):
    np.testing.assert_allclose(np.asarray(actual), expected, rtol=0, atol=1e-3)


@torch.no_grad()
def test_raw_outputs(case):
    outputs, expected, anchors = case.outputs, case.expected, case.model.anchors
    assert len(anchors) == 57744
    every = torch.arange(0, len(anchors), 101)
    near, far = anchors[every].chunk(2, dim=1)
    assert_close(torch.cat([(near + far) / 2, far - near], 1), expected["anchors_cxcywh"])
    assert_close(case.stages["c3"][0, ::32, ::6, ::6], expected["c3"])
    assert_close(case.stages["c5"][0, ::64, ::3, ::3], expected["c5"])
    assert_close(outputs.class_logits[0, every], expected["class_logits"])
    assert_close(outputs.box_deltas(0, every), expected["box_deltas"])
    assert_close(outputs.coefficients(0, every), expected["coefficients"])
    assert_close(outputs.prototypes[0, :, ::8, ::8], expected["prototypes"])


def assert_same_detections(boxes, classes, scores, mask_scores, masks, expected):
    # Scores nearly tie, so each expected box is looked up and not taken by rank.
    order = np.abs(expected["det_boxes"][:, None] - boxes[:10]).sum(2).argmin(1)
    assert sorted(order) == list(range(10))
    np.testing.assert_allclose(boxes[order], expected["det_boxes"], rtol=1e-4, atol=1e-3)
    assert classes[order].tolist() == expected["det_classes"].tolist()
    assert_close(scores[order], expected["det_scores"])
    assert_close(mask_scores[order], expected["det_mask_scores"])
    assert (masks[order] != expected["det_masks"]).mean((1, 2)).max() < 1e-3


def test_detections_through_detectron2s_contract(case):
    (output,) = case.model.eval()([{"image": case.image}])
    found = output["instances"]
    assert found.image_size == (550, 550)
    assert len(found) == 100
    fields = found.pred_boxes.tensor, found.pred_classes, found.scores, found.mask_scores, found.pred_masks
    clipped = dict(case.expected) | {"det_boxes": case.expected["det_boxes"].clip(0, 550)}
    assert_same_detections(*(field.numpy() for field in fields), clipped)


def test_detections_on_the_tuned_path(case):
    network = TorchNetwork(case.model, Hardware.choose("cpu", "float32"), 550)
    (findings,) = network(case.image.permute(1, 2, 0)[None].numpy())
    best = findings.detections[:10]
    fields = [(d.box, d.class_index, d.score, d.mask_score) for d in best]
    masks = np.stack([d.mask.cut(np.ones(4), (550, 550)).full((550, 550)) for d in best])
    assert_same_detections(*map(np.array, zip(*fields, strict=True)), masks, case.expected)


@torch.no_grad()
def test_all_five_losses(case, oracle_inputs):
    classes, boxes, masks = map(torch.from_numpy, oracle_inputs.targets())
    truth = Instances((550, 550), gt_classes=classes, gt_boxes=Boxes(boxes), gt_masks=BitMasks(masks))
    case.model.eval().training = True  # The figures are for batch norm in eval mode.
    losses = case.model([{"image": case.image, "instances": truth}])
    assert set(losses) == {name for name in case.expected if name.startswith("loss_")}
    for name, loss in losses.items():
        assert_close(loss, case.expected[name])
