from copy import deepcopy

import pytest
import torch
import torch.nn.functional as F
from detectron2.layers import Conv2d
from torch import nn

from skinseg_d2.layers import DeformConv, WinogradConv, use_winograd


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def converted(layer):
    use_winograd(layer := deepcopy(layer))
    return layer


def output_and_gradients(layer, x):
    output = layer(x).mul_(2)
    ramp = torch.arange(output.numel()).sin().view(output.shape)
    return output, *torch.autograd.grad(output, [x, *layer.parameters()], ramp)


@pytest.mark.parametrize("layout", [torch.contiguous_format, torch.channels_last])
@pytest.mark.parametrize("bias", [True, False])
@pytest.mark.parametrize("shape", [(1, 64, 35, 35), (2, 64, 24, 31), (3, 64, 1, 400), (1, 64, 32, 32)])
def test_equals_the_direct_convolution_without_calling_it(shape, bias, layout, monkeypatch):
    conv = nn.Conv2d(64, 72, 3, padding=1, bias=bias).to(memory_format=layout)
    x = torch.randn(shape).to(memory_format=layout).requires_grad_()
    expected = output_and_gradients(conv, x)
    monkeypatch.setattr(F, "conv2d", lambda *_: pytest.fail("the direct convolution ran"))
    results = output_and_gradients(converted(conv), x)
    torch.testing.assert_close(results[0], expected[0], atol=2e-4, rtol=0)
    assert results[0].is_contiguous(memory_format=torch.channels_last)
    for found, wanted in zip(results, expected, strict=True):
        assert (found - wanted).norm() < 1e-4 * wanted.norm()


def test_detectron2s_layer_keeps_its_norm_its_activation_and_its_weights_names():
    conv = Conv2d(64, 64, 3, padding=1, norm=nn.GroupNorm(2, 64), activation=F.relu)
    layer, x = converted(conv), torch.randn(1, 64, 32, 32)
    layer.freeze()
    torch.testing.assert_close(layer(x), conv(x), atol=2e-4, rtol=0)
    assert layer.state_dict().keys() == conv.state_dict().keys()


def test_autocast_and_small_inputs_are_left_to_the_direct_convolution():
    conv, x = nn.Conv2d(64, 64, 3, padding=1), torch.randn(1, 64, 32, 32)
    layer = converted(conv)
    assert torch.equal(layer(x[..., :5, :5]), conv(x[..., :5, :5]))
    with torch.autocast("cpu", torch.bfloat16):
        assert torch.equal(layer(x), conv(x))


@pytest.mark.parametrize(
    "change",
    [
        {"stride": 2},
        {"padding": 0},
        {"dilation": 2},
        {"groups": 2},
        {"kernel_size": 1},
        {"padding_mode": "reflect"},
        {"out_channels": 27},
    ],
)
def test_only_plain_wide_3x3s_are_converted(change):
    options = {"in_channels": 64, "out_channels": 64, "kernel_size": 3, "padding": 1}
    assert isinstance(converted(nn.Conv2d(**options)), WinogradConv)
    assert not isinstance(converted(nn.Conv2d(**options | change)), WinogradConv)
    assert not isinstance(converted(DeformConv(**options)), WinogradConv)
