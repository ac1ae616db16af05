"""A teacher and its student: the losses of one semi-supervised step, and the teacher's update."""

from copy import deepcopy
from dataclasses import dataclass
from typing import Any

import torch
from detectron2.config import CfgNode
from torch import Tensor

from ..data.loader import Batch
from ..modeling import SkinSegmentor
from ..modeling.blocks import send
from .losses import halves_loss, mixed_loss
from .mixing import paste_both_ways, paste_mask, pseudo_labels
from .unimatch import unimatch_losses


@dataclass
class Lesson:
    """What a student was shown, for the logs."""

    images: Tensor
    labels: Tensor
    pseudo_labels: Tensor


@dataclass
class Teacher:
    student: SkinSegmentor
    method: str
    box_side: float
    alpha: float
    gamma: float
    decay: float
    threshold: float
    strong_view: bool

    def __post_init__(self) -> None:
        self.model = deepcopy(self.student).requires_grad_(False).train()

    @classmethod
    def from_config(cls, cfg: CfgNode, student: Any) -> "Teacher":
        bcp = cfg.BCP
        return cls(
            student,
            method=bcp.METHOD,
            box_side=bcp.BOX_SIDE,
            alpha=bcp.ALPHA,
            gamma=bcp.GAMMA,
            decay=bcp.EMA_DECAY,
            threshold=bcp.PSEUDO_THRESHOLD,
            strong_view=bcp.STRONG_VIEW,
        )

    def mixed_pretraining_losses(self, batch: Batch) -> dict[str, Tensor]:
        images, labels = (self.student.stack(batch, key) for key in ("image", "sem_seg"))
        mask = self._mask(images)
        images, labels = (
            both[: len(both) // 2].where(mask, both[len(both) // 2 :]) for both in (images, labels)
        )
        return {"loss_mixed": mixed_loss(self.student.logits(images), labels, mask, alpha=1)}

    def losses(self, labelled: Batch, unlabelled: Batch) -> tuple[dict[str, Tensor], Lesson]:
        stack = self.student.stack
        images, labels, others = (
            stack(labelled, "image"),
            stack(labelled, "sem_seg"),
            stack(unlabelled, "image"),
        )
        weak = stack(unlabelled, "weak_image") if self.strong_view else others
        with torch.no_grad():
            guesses = self.model.logits(weak)
            pseudo = pseudo_labels(guesses, images.shape[-1], self.threshold)

        if self.method == "unimatch":
            losses = unimatch_losses(self.student, images, labels, weak, others, guesses, self.box_side)
            return losses, Lesson(others, pseudo, pseudo)
        if self.method == "mean_teacher":
            direct, taught = self.student.logits(torch.cat([images, others])).chunk(2)
            losses = {
                "loss_labelled": halves_loss(direct, labels),
                "loss_pseudo": self.alpha * halves_loss(taught, pseudo),
            }
            return losses, Lesson(others, pseudo, pseudo)

        mask = self._mask(images)
        lesson = Lesson(paste_both_ways(images, others, mask), paste_both_ways(labels, pseudo, mask), pseudo)
        logits = self.student.logits(torch.cat([lesson.images, images]) if self.gamma else lesson.images)
        half = len(images) // 2
        inward, outward, direct = logits.split([half, half, len(logits) - 2 * half])
        losses = {
            "loss_in": mixed_loss(inward, lesson.labels[:half], mask, self.alpha),
            "loss_out": mixed_loss(outward, lesson.labels[half:], ~mask, self.alpha),
        }
        if self.gamma:
            losses["loss_labelled"] = self.gamma * halves_loss(direct, labels)
        return losses, lesson

    def copy_student(self) -> None:
        self.model.load_state_dict(self.student.state_dict())

    @torch.no_grad()
    def follow_student(self) -> None:
        """Equation 12, over weights and batch-norm statistics."""
        ours, theirs = (
            [tensor for tensor in (*model.parameters(), *model.buffers()) if tensor.is_floating_point()]
            for model in (self.model, self.student)
        )
        torch._foreach_lerp_(ours, theirs, 1 - self.decay)

    def _mask(self, images: Tensor) -> Tensor:
        return send(paste_mask(images.shape[-1], self.box_side), images.device)
