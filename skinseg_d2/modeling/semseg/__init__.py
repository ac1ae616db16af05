"""This is the semantic model of Kim et al. 2024. Shapes: N images, C classes without background."""

from .meta_arch import SkinSegmentor

__all__ = ["SkinSegmentor"]
