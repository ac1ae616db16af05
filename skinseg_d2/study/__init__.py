"""Repeated runs, and comparisons between them with intervals."""

from ..utils.requirements import require_detectron2

require_detectron2()
