"""These DatasetEvaluators serve every model family. They take Detectron2's outputs or box-local findings."""

from .average_precision import InstanceAPEvaluator
from .label_maps import LabelMapEvaluator

__all__ = ["InstanceAPEvaluator", "LabelMapEvaluator"]
