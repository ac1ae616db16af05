"""A method turns a labelled batch, an unlabelled one and a teacher's guesses into the student's losses.

A student is any model that is called on a batch for its own losses. One without instances also has
`logits(images)`. N: images, C: classes without background, S: the window's side.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

import torch
import torch.nn.functional as F
from detectron2.config import CfgNode
from torch import Tensor

from ..config import class_names_in
from ..data.loader import Batch
from ..modeling.blocks import send, stack
from ..modeling.pixel_loss import pooled_like
from ..photo.classes import count_lesion_classes
from .losses import confident_loss, halves_loss, mixed_loss
from .mixing import paste_both_ways, paste_items, paste_mask, pseudo_labels, taught_item

Losses = dict[str, Tensor]
FEATURE_DROPOUT = 0.5


class Step(NamedTuple):
    """A step gives its losses, and for the logs the images (N, 3, S, S) and labels that the student saw.

    An image's labels are a label map (S, S), or each class's share (C + 1, S, S).
    """

    losses: Losses
    images: Tensor
    labels: Iterable[Tensor]


@dataclass
class Method:
    student: Any
    lesion_classes: int
    box_side: float
    paste_share: float
    alpha: float
    gamma: float
    threshold: float
    mixed_pretraining: bool

    @classmethod
    def from_config(cls, cfg: CfgNode, student: Any) -> "Method":
        bcp = cfg.BCP
        return cls(
            student,
            count_lesion_classes(class_names_in(cfg)),
            box_side=bcp.BOX_SIDE,
            paste_share=bcp.PASTE_SHARE,
            alpha=bcp.ALPHA,
            gamma=bcp.GAMMA,
            threshold=bcp.PSEUDO_THRESHOLD,
            mixed_pretraining=bcp.MIXED_PRETRAINING,
        )

    def step(self, labelled: Batch, unlabelled: Batch, guesses: Tensor) -> Step:
        """`guesses` are the teacher's probabilities (N, C + 1, h, w) for `unlabelled`."""
        raise NotImplementedError

    def pretraining_losses(self, batch: Batch) -> Losses:
        if not self.mixed_pretraining or "instances" in batch[0]:
            return self.student(batch)
        images, labels = self._stack(batch, "image"), self._stack(batch, "sem_seg")
        mask, half = self._mask(images), len(batch) // 2
        images, labels = (both[:half].where(mask, both[half:]) for both in (images, labels))
        return {"loss_mixed": mixed_loss(self.student.logits(images), labels, mask, alpha=1)}

    def _taught(self, unlabelled: Batch, guesses: Tensor) -> Batch:
        return [taught_item(*pair, self.lesion_classes) for pair in zip(unlabelled, guesses, strict=True)]

    def _pseudo_labels(self, unlabelled: Batch, guesses: Tensor) -> Tensor:
        return pseudo_labels(guesses, unlabelled[0]["image"].shape[-1], self.threshold)

    def _stack(self, batch: Batch, key: str) -> Tensor:
        return send(stack(batch, key), self.student.device)

    def _mask(self, images: Tensor) -> Tensor:
        is_pasted = self.paste_share == 1 or torch.rand(()) < self.paste_share
        return send(paste_mask(images.shape[-1], self.box_side if is_pasted else 0), images.device)


class CopyPaste(Method):
    """This is bidirectional copy-paste (Bai et al. 2023), with the direct loss of Kim et al. 2024."""

    def step(self, labelled: Batch, unlabelled: Batch, guesses: Tensor) -> Step:
        if "instances" in labelled[0]:
            return self._instance_step(labelled, unlabelled, guesses)
        half, pseudo = len(labelled) // 2, self._pseudo_labels(unlabelled, guesses)
        images, labels = self._stack(labelled, "image"), self._stack(labelled, "sem_seg")
        mask = self._mask(images)
        mixed = paste_both_ways(images, self._stack(unlabelled, "image"), mask)
        mixed_labels = paste_both_ways(labels, pseudo, mask)
        logits = self.student.logits(torch.cat([mixed, images]) if self.gamma else mixed)
        losses = {
            "loss_in": mixed_loss(logits[:half], mixed_labels[:half], mask, self.alpha),
            "loss_out": mixed_loss(logits[half : 2 * half], mixed_labels[half:], ~mask, self.alpha),
        }
        if self.gamma:
            losses["loss_labelled"] = self.gamma * halves_loss(logits[2 * half :], labels)
        return Step(losses, mixed, mixed_labels)

    def _instance_step(self, labelled: Batch, unlabelled: Batch, guesses: Tensor) -> Step:
        half, mask = len(labelled) // 2, self._mask(labelled[0]["image"])
        if mask.all():
            items = labelled[half:] + self._taught(unlabelled[half:], guesses[half:])
        else:
            sides, taught = [mask] * half + [~mask] * half, self._taught(unlabelled, guesses)
            items = list(map(paste_items, labelled[half:] + labelled[:half], taught, sides))
        losses = self.student(items)
        if self.gamma:
            direct = self.student(labelled)
            losses = {name: loss + self.gamma * direct[name] for name, loss in losses.items()}
        return Step(losses, stack(items, "image"), [item["sem_seg"] for item in items])


class SelfTraining(Method):
    """The student learns from whole pseudo-labelled views. Under a moving average, this is mean teacher."""

    def step(self, labelled: Batch, unlabelled: Batch, guesses: Tensor) -> Step:
        others, pseudo = self._stack(unlabelled, "image"), self._pseudo_labels(unlabelled, guesses)
        if "instances" in labelled[0]:
            return Step(self.student(labelled + self._taught(unlabelled, guesses)), others, pseudo)
        direct, taught = self.student.logits(torch.cat([self._stack(labelled, "image"), others])).chunk(2)
        losses = {
            "loss_labelled": halves_loss(direct, self._stack(labelled, "sem_seg")),
            "loss_pseudo": self.alpha * halves_loss(taught, pseudo),
        }
        return Step(losses, others, pseudo)


class UniMatch(Method):
    """After Yang et al. 2023, the guesses teach a strong view under CutMix and a weak one under dropout."""

    def step(self, labelled: Batch, unlabelled: Batch, guesses: Tensor) -> Step:
        strong, weak, count = (
            self._stack(unlabelled, "image"),
            self._stack(unlabelled, "weak_image"),
            len(labelled),
        )
        mask = self._mask(strong)
        views = [strong.where(mask, strong.roll(1, 0)), weak]
        if "instances" not in labelled[0]:
            views.insert(0, self._stack(labelled, "image"))

        def drop_channels(_: Any, __: Any, stages: dict[str, Tensor]) -> dict[str, Tensor]:
            return {
                name: torch.cat([stage[:-count], F.dropout2d(stage[-count:], FEATURE_DROPOUT)])
                for name, stage in stages.items()
            }

        with self.student.backbone.register_forward_hook(drop_channels):
            *direct, mixed, dropped = self.student.logits(torch.cat(views)).split(count)
        mixed_guesses = guesses.where(pooled_like(mask[None].float(), guesses) > 0.5, guesses.roll(1, 0))
        losses = {
            "loss_strong": confident_loss(mixed, mixed_guesses),
            "loss_dropped": confident_loss(dropped, guesses),
        }
        if direct:
            losses["loss_labelled"] = halves_loss(direct[0], self._stack(labelled, "sem_seg"))
        else:
            losses |= self.student(labelled)
        return Step(losses, strong, self._pseudo_labels(unlabelled, guesses))


METHODS: dict[str, type[Method]] = {"bcp": CopyPaste, "mean_teacher": SelfTraining, "unimatch": UniMatch}
