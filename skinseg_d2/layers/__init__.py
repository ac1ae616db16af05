"""Layers in plain PyTorch operators."""

from .deform_conv import DeformConv, deform_conv2d

__all__ = ["DeformConv", "deform_conv2d"]
