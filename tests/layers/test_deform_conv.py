import io

import onnx
import pytest
import torch
import torchvision
from hypothesis import given, settings
from hypothesis import strategies as st
from torch import nn
from torch.testing import assert_close

from skinseg_d2.layers import DeformConv, deform_conv2d

DEVICES = [
    "cpu",
    pytest.param("cuda", marks=pytest.mark.skipif(not torch.cuda.is_available(), reason="no CUDA")),
]


def pairs(low, high):
    return st.tuples(st.integers(low, high), st.integers(low, high))


def deformed_layer(groups, stride=1):
    torch.manual_seed(0)
    layer = DeformConv(8, 8, 3, stride, padding=1, groups=groups)
    nn.init.normal_(layer.conv_offset_mask.weight, std=0.2)
    nn.init.normal_(layer.bias)
    return layer


@pytest.mark.parametrize("device", DEVICES)
@settings(max_examples=80, deadline=None, derandomize=True, database=None)
@given(
    count=st.integers(1, 3),
    size=pairs(5, 9),
    kernel=pairs(1, 3),
    geometry=st.tuples(pairs(1, 3), pairs(0, 2), pairs(1, 2)),
    groups=st.sampled_from([1, 2, 4]),
    out_channels=st.sampled_from([4, 8]),
    reach=st.sampled_from([0, 0.5, 3, 1000]),
    whole_pixels=st.booleans(),
    biased=st.booleans(),
)
def test_value_and_gradients_equal_torchvisions(
    device, count, size, kernel, geometry, groups, out_channels, reach, whole_pixels, biased
):
    torch.manual_seed(0)
    x = torch.randn(count, 4, *size)
    weight = torch.randn(out_channels, 4 // groups, *kernel)
    cells = nn.functional.conv2d(x, weight, None, *geometry, groups).shape[2:]
    taps = kernel[0] * kernel[1]
    offset = torch.randn(count, 2 * taps, *cells) * reach
    # On whole pixels, where training starts, the gradient is one-sided and must take the same side.
    offset = offset.round() if whole_pixels else offset
    tensors = [x, offset, torch.rand(count, taps, *cells), weight] + [torch.randn(out_channels)] * biased
    inputs = [tensor.to(device, torch.float64).requires_grad_() for tensor in tensors]
    x, offset, mask, weight = inputs[:4]
    bias = inputs[4] if biased else None

    expected = torchvision.ops.deform_conv2d(x, offset, weight, bias, *geometry, mask=mask)
    found = deform_conv2d(x, offset, mask, weight, bias, *geometry)
    assert_close(found, expected)
    assert found.is_contiguous(memory_format=torch.channels_last)
    upstream = torch.randn_like(expected)
    assert_close(
        torch.autograd.grad(found, inputs, upstream), torch.autograd.grad(expected, inputs, upstream)
    )


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("groups", [1, 8])
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_autocast_keeps_fractions_of_a_pixel_far_from_the_origin(device, groups, dtype):
    layer = deformed_layer(groups).to(device)
    x = torch.randn(2, 8, 3, 600).to(device, dtype).requires_grad_()
    inputs = [x, *layer.parameters()]
    nn.init.zeros_(layer.conv_offset_mask.weight)
    nn.init.constant_(layer.conv_offset_mask.bias, 0.375)
    expected = layer(x.float())
    with torch.autocast(device, torch.bfloat16):
        found = layer(x)
    assert found.dtype == torch.bfloat16
    for ours, exact in zip(
        [found, *torch.autograd.grad(found.float().square().sum(), inputs)],
        [expected, *torch.autograd.grad(expected.square().sum(), inputs)],
        strict=True,
    ):
        assert (ours - exact).norm() < 0.03 * exact.norm()


@pytest.mark.parametrize("groups", [1, 8])
def test_the_plain_path_agrees_in_float32(groups):
    layer, x = deformed_layer(groups, stride=2), torch.randn(2, 8, 11, 14)
    found = layer(x)
    layer.use_torchvision = True
    assert_close(found, layer(x))


@pytest.mark.parametrize(("had_bias", "bias"), [(False, False), (False, True), (True, False)])
@pytest.mark.parametrize("options", [{"padding": 1}, {"stride": 2, "padding": 2, "dilation": 2, "groups": 6}])
def test_a_replacement_starts_as_the_convolution_and_can_learn_offsets(options, had_bias, bias):
    torch.manual_seed(0)
    conv, x = nn.Conv2d(6, 6, 3, bias=had_bias, **options), torch.randn(2, 6, 9, 10)
    layer = DeformConv.replacing(conv, bias)
    assert_close(layer(x), conv(x))
    assert (layer.bias is not None) == (had_bias or bias)
    layer(x).square().sum().backward()
    assert layer.conv_offset_mask.bias.grad.all()


def test_padding_that_cannot_be_kept_is_refused():
    with pytest.raises(ValueError, match="padding"):
        DeformConv.replacing(nn.Conv2d(2, 2, 3, padding=1, padding_mode="reflect"), bias=True)


def test_parameters_are_named_as_in_official_checkpoints():
    assert {name: list(tensor.shape) for name, tensor in DeformConv(4, 5).state_dict().items()} == {
        "weight": [5, 4, 3, 3],
        "bias": [5],
        "conv_offset_mask.weight": [27, 4, 3, 3],
        "conv_offset_mask.bias": [27],
    }


def test_nan_offsets_give_nan_and_no_index_error():
    assert deformed_layer(1)(torch.full((1, 8, 4, 4), torch.nan)).isnan().all()


@pytest.mark.filterwarnings(
    "ignore::DeprecationWarning", "ignore::torch.jit.TracerWarning", "ignore:Constant"
)
@pytest.mark.parametrize("groups", [1, 8])
def test_onnx_export_has_standard_operators_and_runs_at_other_sizes(groups, monkeypatch):
    monkeypatch.setenv("ORT_DISABLE_TELEMETRY", "1")
    import onnxruntime

    layer, file = deformed_layer(groups, stride=2), io.BytesIO()
    axes = {"x": {0: "count", 2: "height", 3: "width"}}
    torch.onnx.export(
        layer, (torch.randn(1, 8, 8, 8),), file, input_names=["x"], dynamic_axes=axes, dynamo=False
    )
    nodes = onnx.load_from_string(file.getvalue()).graph.node
    assert not [node for node in nodes if node.domain or node.op_type in ("Loop", "If")]
    x = torch.randn(2, 8, 13, 18)
    (found,) = onnxruntime.InferenceSession(file.getvalue()).run(None, {"x": x.numpy()})
    assert_close(torch.from_numpy(found), layer(x))
