"""This dropout draws four decisions from each random number. On a CPU the draws are most of its cost."""

import torch
from torch import Tensor, nn

LEVELS = 2**16


class FastDropout(nn.Dropout):
    """Drops with probability `p` to within 2⁻¹⁶."""

    def forward(self, features: Tensor) -> Tensor:
        if not self.training or features.is_cuda:
            return super().forward(features)
        bits = torch.empty((features.numel() + 3) // 4, dtype=torch.int64).random_(-(2**63), None)
        # Laid out as the features are, so that the product runs through memory in order.
        draws = bits.view(torch.int16).as_strided(
            features.shape, torch.empty_like(features, device="meta").stride()
        )
        dropped = round(self.p * LEVELS)
        kept = torch.ge(draws, dropped - LEVELS // 2, out=draws).to(features.dtype)
        return features * kept.mul_(LEVELS / (LEVELS - dropped))
