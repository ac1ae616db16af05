import pytest
import torch
from torch import nn

from skinseg_d2.layers import DeformConv, WinogradConv, pays_off


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


@pytest.mark.parametrize("layout", [torch.contiguous_format, torch.channels_last])
@pytest.mark.parametrize("bias", [True, False])
@pytest.mark.parametrize("shape", [(1, 128, 35, 35), (2, 128, 24, 31), (3, 128, 1, 400)])
def test_equals_the_direct_convolution_without_calling_it(shape, bias, layout):
    conv = nn.Conv2d(128, 136, 3, padding=1, bias=bias).to(memory_format=layout)
    x = torch.randn(shape).to(memory_format=layout)
    expected = conv(x)
    conv.register_forward_hook(lambda *_: pytest.fail("the direct convolution ran"))
    with torch.no_grad():
        found = WinogradConv(conv)(x)
    torch.testing.assert_close(found, expected, atol=2e-4, rtol=0)
    assert found.is_contiguous(memory_format=torch.channels_last)


def test_gradients_autocast_and_small_inputs_are_left_to_the_direct_convolution():
    conv, x = nn.Conv2d(128, 128, 3, padding=1), torch.randn(1, 128, 32, 32)
    layer = WinogradConv(conv)
    layer(x).sum().backward()
    assert conv.weight.grad.any()
    with torch.no_grad():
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
def test_only_plain_wide_3x3s_pay_off(change):
    options = {"in_channels": 128, "out_channels": 128, "kernel_size": 3, "padding": 1}
    assert pays_off(nn.Conv2d(**options))
    assert not pays_off(nn.Conv2d(**options | change))
    assert not pays_off(DeformConv(**options))
