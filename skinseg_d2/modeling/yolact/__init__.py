"""This is YOLACT++ (Bolya et al. 2020), as Lin et al. 2021 apply it to psoriasis.

Shapes: N images, A anchors, G true instances, P chosen anchors, C classes without background,
K prototypes, h × w prototype cells. Boxes are x1, y1, x2, y2 in pixels of the window.
"""

from .meta_arch import YolactPlusPlus

__all__ = ["YolactPlusPlus"]
