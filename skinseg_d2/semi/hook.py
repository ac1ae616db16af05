"""The trainer hook that runs both stages."""

import time
from pathlib import Path
from typing import Any

import numpy as np
from detectron2.config import CfgNode
from detectron2.engine import HookBase
from detectron2.utils import comm
from PIL import Image
from torch import Tensor

from ..data.loader import Batch, build_batches, iterate
from ..distributed import average_buffers
from ..labels.dataset import LabelledPhoto
from ..photo.draw import draw_overlay
from ..utils.files import atomic_write
from .teacher import Lesson, Teacher

SHARE_PERIOD = 20
SAMPLE_SHEETS = 10


class BCPHook(HookBase):
    """Takes over the trainer's losses: supervised until `BCP.PRETRAIN_ITERS`, then teacher and student."""

    def __init__(self, cfg: CfgNode, student: Any, unlabelled: list[LabelledPhoto]) -> None:
        self.teacher = Teacher.from_config(cfg, student)
        self.batches = build_batches(cfg, unlabelled, stream=1)
        self.pretrain_iters = cfg.BCP.PRETRAIN_ITERS
        self.mixed_pretraining = cfg.BCP.MIXED_PRETRAINING
        self.class_names = cfg.MODEL.CLASS_NAMES
        self.sample_folder = Path(cfg.OUTPUT_DIR, "samples")
        self.stage = 1

    def before_train(self) -> None:
        trainer = self.trainer
        trainer.compute_losses = self.losses
        iterations = range(max(trainer.start_iter, self.pretrain_iters), trainer.max_iter)
        self.unlabelled = iterate(self.batches, iterations, trainer.workers)

    def after_train(self) -> None:
        self.unlabelled = iter(())  # Ends the loader's processes.

    def before_step(self) -> None:
        if self.stage == 1 and self.trainer.iter >= self.pretrain_iters:
            self.stage = 2
            self.teacher.copy_student()

    def losses(self, batch: Batch) -> dict[str, Tensor]:
        if self.stage == 1:
            return (
                self.teacher.mixed_pretraining_losses if self.mixed_pretraining else self.teacher.student
            )(batch)
        start = time.perf_counter()
        unlabelled = next(self.unlabelled)
        self.trainer.data_time += time.perf_counter() - start
        losses, lesson = self.teacher.losses(batch, unlabelled)
        if comm.is_main_process():
            self._log(lesson)
        return losses

    def after_step(self) -> None:
        if self.stage == 2:
            # In train mode each process's teacher has gathered statistics of its own.
            average_buffers(self.teacher.model)
            self.teacher.follow_student()

    def state_dict(self) -> dict[str, Any]:
        return {"stage": self.stage, "teacher": self.teacher.model.state_dict()}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.stage = state["stage"]
        self.teacher.model.load_state_dict(state["teacher"])

    def _log(self, lesson: Lesson) -> None:
        trainer = self.trainer
        step = trainer.iter - self.pretrain_iters
        if step % SHARE_PERIOD == 0:
            trainer.storage.put_scalar(
                "bcp/pseudo_foreground", float((lesson.pseudo_labels > 0).float().mean())
            )
        if step % max((trainer.max_iter - self.pretrain_iters) // SAMPLE_SHEETS, SHARE_PERIOD) == 0:
            images = lesson.images.permute(0, 2, 3, 1).contiguous().cpu().numpy()
            labels = lesson.labels.cpu().numpy()
            sheet = np.hstack(
                [draw_overlay(*pair, self.class_names) for pair in zip(images, labels, strict=True)]
            )
            # Plain files and not TensorBoard's, so that whoever shares a run can see that they are photos.
            with atomic_write(self.sample_folder / f"mixed_{trainer.iter:07d}.jpg") as file:
                Image.fromarray(sheet).save(file, "JPEG", quality=90)
