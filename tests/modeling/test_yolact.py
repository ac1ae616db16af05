import numpy as np
import pytest
import torch
import torchvision
from detectron2.config import get_cfg
from detectron2.modeling import build_model
from detectron2.structures import BitMasks, Boxes, Instances, PolygonMasks
from hypothesis import given
from hypothesis import strategies as st

from skinseg_d2 import add_skinseg_config
from skinseg_d2.config_loader import CONFIGS
from skinseg_d2.data.catalog import register_datasets
from skinseg_d2.labels.synthetic import write_synthetic_dataset
from skinseg_d2.layers import DeformConv
from skinseg_d2.modeling import TimmEncoder
from skinseg_d2.modeling.yolact.anchors import IGNORED, NEGATIVE, box_iou, make_anchors, match
from skinseg_d2.modeling.yolact.heads import MaskIoUNet, PredictionHead
from skinseg_d2.modeling.yolact.inference import fast_nms
from skinseg_d2.runs.hardware import Hardware
from skinseg_d2.runs.network import TorchNetwork
from skinseg_d2.utils.errors import InputError

ANCHORS = make_anchors(64, (8, 16, 32, 48, 64))
corners = st.tuples(st.floats(0, 50), st.floats(0, 50), st.floats(1, 40), st.floats(1, 40))
boxes = st.lists(corners, min_size=1, max_size=8).map(
    lambda found: torch.tensor([(x, y, x + w, y + h) for x, y, w, h in found])
)


def tiny(*options, names='("plaque", "normal_skin")'):
    """Built as in any Detectron2 project, with none of this one's engine."""
    cfg = get_cfg()
    add_skinseg_config(cfg)
    cfg.merge_from_file(str(CONFIGS / "psoriasis/yolactpp_lite.yaml"))
    small = "MODEL.TIMM.NAME test_resnet MODEL.TIMM.PRETRAINED False MODEL.YOLACT.WIDTH 16 INPUT.SIZE 64"
    cfg.merge_from_list([*small.split(), "MODEL.DEVICE", "cpu", "MODEL.CLASS_NAMES", names, *options])
    cfg.INPUT.LOOK_AGAIN = False  # These learn at one scale.
    torch.manual_seed(0)
    return build_model(cfg)


def example(masks, size=(64, 64)):
    masks = BitMasks(torch.tensor(np.array(masks, bool).reshape(-1, *size)))
    classes = torch.zeros(len(masks), dtype=torch.int64)
    truth = Instances(size, gt_classes=classes, gt_boxes=masks.get_bounding_boxes(), gt_masks=masks)
    return {"image": (60 + 150 * masks.tensor.any(0)).expand(3, -1, -1).to(torch.uint8), "instances": truth}


@given(boxes, boxes)
def test_iou_equals_torchvisions(a, b):
    torch.testing.assert_close(box_iou(a, b), torchvision.ops.box_iou(a, b))


@given(boxes)
def test_matching_follows_the_bands_and_leaves_no_instance_out(truth):
    matches, best = match(truth, ANCHORS), box_iou(truth, ANCHORS).amax(0)
    assert set(matches[matches >= 0].tolist()) == set(range(len(truth)))
    assert (matches[best >= 0.5] >= 0).all()
    assert (best[matches == NEGATIVE] < 0.4).all()
    assert (best[matches == IGNORED] >= 0.4).all()
    assert (matches[best < 0.5] >= 0).sum() <= len(truth)


def test_the_better_pair_claims_a_contested_anchor():
    anchors = torch.tensor([[0.0, 0, 10, 10], [0, 0, 12, 12], [40, 40, 50, 50]])
    assert match(torch.tensor([[0.0, 0, 4, 4], [0, 0, 5, 5]]), anchors).tolist() == [1, 0, NEGATIVE]


def test_fast_nms_lets_a_removed_box_remove_another():
    chain = torch.tensor([[0.0, 0, 10, 10], [3, 0, 13, 10], [6, 0, 16, 10], [30, 0, 40, 10]])
    assert fast_nms(chain, 0.5).tolist() == [True, False, False, True]
    assert fast_nms(chain[:0], 0.5).tolist() == []


def test_the_sparse_head_equals_the_dense_convolution():
    torch.manual_seed(0)
    head = PredictionHead(width=5, classes=1, prototypes=3, window=40)
    levels = [torch.randn(2, 5, side, side) for side in (5, 3, 2, 1, 1)]
    dense = [
        head.coefficient_layer(head.tower(level)).permute(0, 2, 3, 1).reshape(2, -1, 3) for level in levels
    ]
    anchors = torch.arange(40 * 9)
    sparse = head.coefficient_layer.at(head.patches(head(levels)[1], 1, anchors), anchors)
    torch.testing.assert_close(sparse, torch.cat(dense, 1)[1])


def test_a_shut_rescorer_still_learns():
    rescorer = MaskIoUNet(classes=1)
    torch.nn.init.constant_(rescorer.class_layer.bias, -5)
    iou = rescorer(torch.rand(2, 64, 64), torch.zeros(2, dtype=torch.int64))
    (iou - 0.8).square().sum().backward()
    assert iou.tolist() == [0, 0]
    assert rescorer.class_layer.bias.grad < 0


@pytest.mark.parametrize(
    "options", [(), ("MODEL.YOLACT.SEMANTIC_LABELS", False, "MODEL.YOLACT.RESCORE", True)]
)
def test_photos_with_no_lesion_still_teach(options):
    model = tiny("INPUT.SIZE", 256, *options)
    losses = model([example([]), example([])])
    sum(losses.values()).backward()
    assert all(loss.isfinite() for loss in losses.values())
    assert losses["loss_class"] > 0 and losses["loss_semantic"] > 0
    assert model.head.class_layer.weight.grad.abs().sum() > 0


def test_polygons_of_another_size_train_like_bitmasks():
    square = np.zeros((96, 128), bool)
    square[24:72, 32:96] = True
    item, model = example([square], square.shape), tiny().eval()
    model.training = True
    expected = model([item])
    item["instances"].gt_masks = PolygonMasks([[[32, 24, 96, 24, 96, 72, 32, 72]]])
    torch.testing.assert_close(model([item]), expected)


def test_it_learns_to_find_a_lesion_at_the_size_asked_for(disc):
    model, rng = tiny(), np.random.default_rng(0)
    optimizer = torch.optim.AdamW(model.parameters(), 0.005)
    for _ in range(80):
        batch = [example([disc((64, 64), *rng.uniform(16, 48, 2), rng.uniform(8, 14))]) for _ in range(4)]
        optimizer.zero_grad()
        sum(model(batch).values()).backward()
        optimizer.step()
    (output,) = model.eval()(
        [{"image": example([disc((64, 64), 24, 38, 11)])["image"], "height": 128, "width": 128}]
    )
    truth, best = torch.from_numpy(disc((128, 128), 48, 76, 22)), output["instances"][0]
    assert isinstance(best.pred_boxes, Boxes) and best.pred_classes.item() == 0
    for mask in (best.pred_masks[0], output["sem_seg"].argmax(0) == 1):
        assert (mask & truth).sum() / (mask | truth).sum() > 0.7


def test_a_size_that_the_encoder_cannot_keep_is_named():
    with pytest.raises(InputError, match="multiple of 32, not 100"):
        tiny("MODEL.TIMM.NAME", "convnext_atto", "INPUT.SIZE", 100)([example([])] * 2)


def test_nothing_found_keeps_the_contract():
    (output,) = tiny("MODEL.YOLACT.SCORE_THRESH_TEST", 1.0).eval()([{"image": torch.zeros(3, 50, 70)}])
    assert output["instances"].pred_masks.shape == (0, 50, 70)
    assert output["sem_seg"].shape == (3, 50, 70)


def test_the_class_count_comes_from_the_data(tmp_path, monkeypatch):
    write_synthetic_dataset(tmp_path / "psoriasis", "psoriasis", {"train": 2}, (64, 64))
    monkeypatch.setenv("DETECTRON2_DATASETS", str(tmp_path))
    register_datasets()
    assert tiny(names="()").head.labels == 3


def test_deformable_layers_start_as_the_pretrained_ones():
    def encoder(interval):
        torch.manual_seed(0)
        return TimmEncoder(
            name="mobilenetv4_conv_small", strides=(8, 32), pretrained=False, dcn_interval=interval
        )

    images, deformable = torch.randn(4, 3, 96, 96), encoder(3)
    assert sum(isinstance(module, DeformConv) for module in deformable.modules()) >= 3
    torch.testing.assert_close(deformable(images), encoder(0)(images), atol=1e-2, rtol=1e-2)


@pytest.mark.parametrize("encoder", ["resnet18", "mobilenetv4_conv_small", "convnext_atto"])
def test_the_tuned_network_equals_the_model(encoder):
    model = tiny("MODEL.TIMM.NAME", encoder, "MODEL.TIMM.DCN_INTERVAL", int("convnext" not in encoder))
    windows = torch.randint(256, (4, 3, 64, 64), dtype=torch.uint8)
    with torch.no_grad():
        for _ in range(5):
            model.run(windows)  # so that batch norm has statistics to fold
        tuned = TorchNetwork(model, Hardware.choose("cpu", "float32"), 64).model
        ours, plain = tuned.run(windows), model.eval().run(windows)
    assert not any(isinstance(module, torch.nn.BatchNorm2d) for module in tuned.modules())
    for name in ("class_logits", "prototypes", "semantic_logits"):
        torch.testing.assert_close(getattr(ours, name), getattr(plain, name), atol=1e-3, rtol=1e-3)


def test_no_strided_convolution_trains_on_a_single_pixel():
    """Its bfloat16 weight gradient is garbage on some CPUs."""
    model, sides = tiny(), []
    model.backbone.extras[-1].register_forward_pre_hook(lambda _, inputs: sides.append(inputs[0].shape[-1]))
    images = torch.rand(2, 3, 64, 64)
    for module in model.backbone.children():
        module.eval()
    padded = model.backbone(images)["p7"]
    torch.testing.assert_close(padded, model.backbone.eval()(images)["p7"])
    assert sides == [2, 1]
