import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from skinseg_d2 import load_config
from skinseg_d2.modeling.backbone import TimmEncoder
from skinseg_d2.modeling.pixel_loss import class_shares, dice_and_cross_entropy, stress_detail
from skinseg_d2.runs.build import build_model


def unet(*options, names=("acne",)):
    torch.manual_seed(0)
    return build_model(load_config("acne/bcp_paper.yaml", ["MODEL.CLASS_NAMES", names, *options]), False)


def test_the_papers_unet_has_the_authors_parameter_count():
    assert sum(parameter.numel() for parameter in unet().parameters()) == 1_813_762


def test_any_number_of_classes_in_tiles_at_the_size_asked_for():
    model = unet("INPUT.SIZE", 32, "INPUT.LONG_SIDE", 80, "MODEL.SEMANTIC.UNET_WIDTH", 2, names=tuple("abcd"))
    (output,) = model.eval()([{"image": torch.rand(3, 60, 80) * 255, "height": 120, "width": 160}])
    assert output["sem_seg"].shape == (5, 120, 160)
    torch.testing.assert_close(output["sem_seg"].exp().sum(0), torch.ones(120, 160), atol=0.02, rtol=0)


@pytest.mark.parametrize("flips", [True, False])
def test_test_flips_make_the_answer_follow_a_flip(flips):
    model = unet("MODEL.SEMANTIC.TEST_FLIPS", flips, "MODEL.SEMANTIC.UNET_WIDTH", 4).eval()
    torch.nn.init.normal_(model.decoder.class_layer.weight, std=3)
    window = torch.rand(1, 3, 32, 32) * 255
    plain, mirrored = (model.infer(view)[0]["probabilities"].int() for view in (window, window.flip(-1)))
    assert bool((plain - mirrored.flip(-1)).abs().max() <= 1) == flips


@given(st.integers(0, 2**16), st.sampled_from([1, 2, 4]))
def test_shares_keep_each_classs_area_and_are_the_best_answer(seed, stride):
    labels = torch.randint(3, (2, 8, 8), generator=torch.Generator().manual_seed(seed))
    shares = class_shares(labels, torch.empty(2, 3, 8 // stride, 8 // stride))
    torch.testing.assert_close(shares.sum((0, 2, 3)) * stride**2, labels.flatten().bincount().float())
    dice, _ = dice_and_cross_entropy(shares.clamp(min=1e-9).log(), shares)
    assert dice.item() == pytest.approx(0, abs=1e-5)


@pytest.mark.parametrize(
    ("name", "frozen"),
    [("resnet18", {"conv1", "bn1", "layer1"}), ("convnext_atto", {"stem_0", "stem_1", "stages_0"})],
)
def test_only_the_stages_up_to_the_frozen_stride_stop_learning(name, frozen):
    encoder = TimmEncoder(name=name, strides=(4, 8, 16), pretrained=False, frozen_stride=4)
    for path, parameter in encoder.body.named_parameters():
        assert parameter.requires_grad == (path.partition(".")[0] not in frozen)


@given(st.integers(1, 4), st.floats(0.5, 5))
def test_a_small_lesion_is_stressed_more_than_an_edge_and_a_broad_one_not_at_all(side, weight):
    labels = torch.zeros(1, 40, 60, dtype=torch.uint8)
    labels[:, :, 30:] = labels[:, 20 : 20 + side, 10 : 10 + side] = 1
    labels[:, 0, 0] = 255
    shares = class_shares(labels, torch.empty(1, 2, 40, 60))
    stressed = stress_detail(shares, weight)
    counts = stressed.sum(1)[0]
    assert (stressed > 0).equal(shares > 0) and counts[0, 0] == 0
    assert 1 + weight >= counts[20, 10] > counts[20, 30] > counts[20, 50] == pytest.approx(1)
    assert stress_detail(shares, 0).equal(shares)
