"""These layers are made of plain PyTorch operators."""

from .deform_conv import DeformConv, deform_conv2d
from .winograd import WinogradConv, pays_off

__all__ = ["DeformConv", "WinogradConv", "deform_conv2d", "pays_off"]
