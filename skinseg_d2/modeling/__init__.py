"""Importing this registers the backbones and meta-architectures with Detectron2."""

from .backbone import TimmEncoder
from .semseg import SkinSegmentor
from .semseg.unet import SEMANTIC_HEAD_REGISTRY
from .yolact import YolactPlusPlus

__all__ = ["SEMANTIC_HEAD_REGISTRY", "SkinSegmentor", "TimmEncoder", "YolactPlusPlus"]
