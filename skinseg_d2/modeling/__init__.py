"""Importing this registers the backbones and meta-architectures with Detectron2."""

from .backbone import TimmEncoder
from .semseg import SkinSegmentor
from .yolact import YolactPlusPlus

__all__ = ["SkinSegmentor", "TimmEncoder", "YolactPlusPlus"]
