import pytest
import torch

from skinseg_d2.layers.dropout import FastDropout


@pytest.mark.parametrize("share", [0.05, 0.5])
@pytest.mark.parametrize("layout", [torch.contiguous_format, torch.channels_last])
def test_drops_its_share_independently_and_keeps_the_mean(share, layout):
    torch.manual_seed(0)
    ones = torch.ones(5, 7, 81, 83).contiguous(memory_format=layout).requires_grad_()
    layer = FastDropout(share)
    output = layer(ones)
    dropped = (output == 0).float()
    assert dropped.mean().item() == pytest.approx(share, abs=0.005)
    for neighbours in (dropped[:, 1:] * dropped[:, :-1], dropped[..., 1:] * dropped[..., :-1]):
        assert neighbours.mean().item() == pytest.approx(share**2, abs=0.005)
    assert output.mean().item() == pytest.approx(1, abs=0.01)
    assert torch.equal(torch.autograd.grad(output.sum(), ones)[0], output)
    assert torch.equal(layer.eval()(ones), ones)
