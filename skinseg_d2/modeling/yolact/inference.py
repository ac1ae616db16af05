"""Raw outputs become one window's detections. No branch depends on the data, so that it exports."""

from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor

from ..blocks import to_uint8
from .anchors import BOX_CODER, box_iou
from .heads import MaskIoUNet
from .outputs import Outputs, mask_logits


def fast_nms(boxes: Tensor, max_iou: float) -> Tensor:
    """Returns bool (P,) for `boxes` sorted best first: kept unless any better box, kept or not,
    overlaps it.
    """
    return F.pad(box_iou(boxes, boxes).triu(1), (1, 0, 1, 0)).amax(0)[1:] <= max_iou  # P may be 0.


@dataclass
class Detector:
    min_score: float
    max_iou: float
    candidates_per_class: int
    max_detections: int

    def __call__(
        self, outputs: Outputs, image: int, anchors: Tensor, rescorer: MaskIoUNet | None
    ) -> dict[str, Tensor]:
        probabilities = outputs.class_logits[image].T.contiguous().softmax(0)[1:]
        kept = []
        for class_index, class_scores in enumerate(probabilities.unbind()):
            chosen = torch.nonzero(class_scores > self.min_score)[:, 0]
            chosen = chosen[class_scores[chosen].argsort(descending=True)[: self.candidates_per_class]]
            boxes = BOX_CODER.apply_deltas(outputs.box_deltas(image, chosen), anchors[chosen])
            keep = torch.nonzero(fast_nms(boxes, self.max_iou))[:, 0]
            chosen = chosen[keep]
            kept.append((chosen, boxes[keep], class_scores[chosen], torch.full_like(chosen, class_index)))
        columns = [torch.cat(column) for column in zip(*kept, strict=True)]
        best = columns[2].argsort(descending=True)[: self.max_detections]
        chosen, boxes, scores, classes = (column[best] for column in columns)

        logits = mask_logits(outputs.coefficients(image, chosen), outputs.prototypes[image])
        masks = logits.sigmoid() * outputs.crops(boxes)
        found = {"boxes": boxes, "scores": scores, "classes": classes, "masks": to_uint8(masks)}
        if rescorer is not None:
            found["mask_scores"] = scores * rescorer(masks, classes)
        return found
