"""Box-local findings are turned to and from Detectron2's output dicts, whose masks each span the photo."""

from typing import Any

import numpy as np
import torch
from detectron2.structures import Boxes, Instances

from ..structures.findings import CERTAIN, Findings, Size
from .blocks import bilinear, to_uint8


def to_detectron2(findings: Findings, size: Size, device: torch.device) -> dict[str, Any]:
    """Returns `instances`, and `sem_seg` as log-probabilities (classes + 1, H, W) with background first."""
    output = {}
    if findings.detections is not None:
        detections, scale = findings.detections, findings.scale_to(size)
        masks = np.array([d.mask.cut(scale, size).full(size) for d in detections], bool)
        boxes = Boxes(torch.from_numpy(np.array([d.box * scale for d in detections]).reshape(-1, 4)))
        boxes.clip(size)
        output["instances"] = Instances(
            size,
            pred_boxes=boxes,
            scores=torch.tensor([d.score for d in detections]),
            mask_scores=torch.tensor([d.mask_score for d in detections]),
            pred_classes=torch.tensor([d.class_index for d in detections], dtype=torch.int64),
            pred_masks=torch.from_numpy(masks.reshape(-1, *size)),
        ).to(device)
    if findings.probabilities is not None:
        classes = bilinear(torch.from_numpy(findings.probabilities).to(device)[None] / CERTAIN, size)[0]
        output["sem_seg"] = torch.cat([1 - classes.sum(0, keepdim=True), classes]).clamp(min=1e-4).log()
    return output


def instance_arrays(instances: Instances) -> dict[str, torch.Tensor]:
    """Returns all that `Findings.from_arrays` takes of `instances` but the masks."""
    arrays = {
        "boxes": instances.pred_boxes.tensor,
        "scores": instances.scores.float(),
        "classes": instances.pred_classes,
    }
    if instances.has("mask_scores"):
        arrays["mask_scores"] = instances.mask_scores
    return arrays


def findings_of(output: dict[str, Any]) -> Findings:
    """Returns the findings in any model's output: `findings` itself, or `instances` and `sem_seg`."""
    if "findings" in output:
        return output["findings"]
    arrays = {}
    if "sem_seg" in output:
        arrays["probabilities"] = to_uint8(output["sem_seg"].float().softmax(0)[1:])
        size = tuple(output["sem_seg"].shape[1:])
    if "instances" in output:
        arrays |= instance_arrays(output["instances"])
        arrays["masks"] = output["instances"].pred_masks.to(torch.uint8) * CERTAIN
        size = output["instances"].image_size
    return Findings.from_arrays({name: values.cpu().numpy() for name, values in arrays.items()}, size)
