"""These layers are made of plain PyTorch operators."""

from .deform_conv import DeformConv, deform_conv2d
from .winograd import WinogradConv, use_winograd

__all__ = ["DeformConv", "WinogradConv", "deform_conv2d", "use_winograd"]
