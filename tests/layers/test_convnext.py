from copy import deepcopy

import pytest
import torch
from timm.models.convnext import ConvNeXtBlock

from skinseg_d2.layers.convnext import RowBlock


@pytest.mark.parametrize("conv_mlp", [True, False])
def test_values_gradients_and_names_are_timms(conv_mlp):
    torch.manual_seed(0)
    plain = ConvNeXtBlock(8, conv_mlp=conv_mlp)
    torch.nn.init.normal_(plain.gamma)
    assert RowBlock.fits(plain)
    rows, features = RowBlock(deepcopy(plain)), torch.randn(2, 8, 9, 11)
    assert list(rows.state_dict()) == list(plain.state_dict())
    for block in (plain, rows):
        block(features).square().sum().backward()
    for theirs, ours in zip(plain.parameters(), rows.parameters(), strict=True):
        torch.testing.assert_close(ours.grad, theirs.grad, atol=1e-3, rtol=1e-4)
    for pack in {False, torch.backends.mkldnn.is_available()}:
        frozen = deepcopy(rows).requires_grad_(False)
        frozen.freeze(pack)
        assert bool(frozen.packed) == pack
        for layout in (torch.contiguous_format, torch.channels_last):
            torch.testing.assert_close(frozen(features.contiguous(memory_format=layout)), plain(features))


def test_a_block_with_more_parts_is_left_alone():
    assert not RowBlock.fits(ConvNeXtBlock(8, use_grn=True))
    assert not RowBlock.fits(ConvNeXtBlock(8, 16))
