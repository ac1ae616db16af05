"""The hook makes any Detectron2 trainer semi-supervised."""

import logging
from pathlib import Path
from typing import Any

import numpy as np
from detectron2.config import CfgNode
from detectron2.engine import HookBase
from detectron2.utils import comm
from detectron2.utils.events import get_event_storage
from PIL import Image
from torch import Tensor

from ..config import class_names_in
from ..data.loader import Batch, build_batches, count_workers, iterate
from ..data.mapper import TrainMapper
from ..photo.draw import draw_overlay
from ..utils.errors import InputError
from ..utils.files import atomic_write
from .methods import METHODS, Losses, Method, Step
from .sources import TrainingSamples, teacher_name
from .teachers import Committee, MovingAverage, StoredGuesses, Teacher

SHARE_PERIOD = 20
SAMPLE_PICTURES = 10
# DINOv2 can outvote the student's own average, which would otherwise confirm the student's false alarms.
VOTES = (0.4, 0.6)

logger = logging.getLogger(__name__)


class BCPHook(HookBase):
    """During each training step, `student(batch)` gives the method's losses in place of its own.

    The `samples`, the `teacher` and the `method` are those that `cfg` names, unless you give your own.
    """

    def __init__(
        self,
        cfg: CfgNode,
        student: Any,
        samples: TrainingSamples | None = None,
        teacher: Teacher | None = None,
        method: Method | None = None,
    ) -> None:
        self.student = getattr(student, "module", student)  # inside DistributedDataParallel
        samples = samples or TrainingSamples.from_config(cfg)
        if not samples.unlabelled:
            raise InputError("BCPHook has no unlabelled photos. Give BCP.UNLABELLED_DIR.")
        if cfg.SOLVER.IMS_PER_BATCH % (2 * comm.get_world_size()):
            raise InputError(
                "With unlabelled photos, each process needs an even share of SOLVER.IMS_PER_BATCH."
            )
        self.batches = build_batches(cfg, TrainMapper.from_config(cfg), samples.unlabelled, stream=1)
        self.workers = count_workers(cfg, self.student.device)
        self.teacher = teacher or self.build_teacher(cfg)
        self.method = method or METHODS[cfg.BCP.METHOD].from_config(cfg, self.student)
        self.pretrain_iters = 0 if isinstance(self.teacher, StoredGuesses) else cfg.BCP.PRETRAIN_ITERS
        if self.pretrain_iters >= cfg.SOLVER.MAX_ITER:
            logger.warning("SOLVER.MAX_ITER ends within BCP.PRETRAIN_ITERS, so no unlabelled photo is used.")
        self.class_names = class_names_in(cfg)
        self.sample_folder = Path(cfg.OUTPUT_DIR, "samples") if cfg.BCP.SAVE_SAMPLES else None
        self.sample_period = max((cfg.SOLVER.MAX_ITER - self.pretrain_iters) // SAMPLE_PICTURES, SHARE_PERIOD)
        self.stage = 1

    def build_teacher(self, cfg: CfgNode) -> Teacher:
        stored = StoredGuesses(self.student.device)
        if teacher_name(cfg) == "dinov2":
            return stored
        average = MovingAverage(self.student, cfg.BCP.EMA_DECAY, cfg.BCP.STRONG_VIEW)
        return average if teacher_name(cfg) == "ema" else Committee([average, stored], VOTES)

    def before_train(self) -> None:
        iterations = range(max(self.trainer.start_iter, self.pretrain_iters), self.trainer.max_iter)
        self.unlabelled = iterate(self.batches, iterations, self.workers)

    def after_train(self) -> None:
        self.unlabelled = iter(())  # Ends the loader's processes.
        vars(self.student).pop("forward", None)

    def before_step(self) -> None:
        if self.stage == 1 and self.trainer.iter >= self.pretrain_iters:
            self.stage = 2
            self.teacher.begin(self.student)
        self.student.forward = self.losses

    def losses(self, batch: Batch) -> Losses:
        del self.student.forward  # The trainer calls it once a step; other hooks get the model's own.
        if self.stage == 1:
            return self.method.pretraining_losses(batch)
        unlabelled = next(self.unlabelled)
        guesses = self.teacher.guess(unlabelled)
        step = self.method.step(batch, unlabelled, guesses)
        if comm.is_main_process():
            self._log(step, guesses)
        return step.losses

    def after_step(self) -> None:
        if self.stage == 2:
            self.teacher.follow(self.student)

    def state_dict(self) -> dict[str, Any]:
        return {"stage": self.stage, "teacher": self.teacher.state_dict()}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.stage = state["stage"]
        self.teacher.load_state_dict(state["teacher"])

    def _log(self, step: Step, guesses: Tensor) -> None:
        storage = get_event_storage()
        done = storage.iter - self.pretrain_iters
        if done % SHARE_PERIOD == 0:
            storage.put_scalar("bcp/pseudo_foreground", float((guesses[:, 0] < 0.5).float().mean()))
        if self.sample_folder and done % self.sample_period == 0:
            images = step.images.permute(0, 2, 3, 1).contiguous().cpu().numpy()
            labels = ((one if one.ndim == 2 else one.argmax(0).byte()).cpu().numpy() for one in step.labels)
            pairs = zip(images, labels, strict=True)
            row = np.hstack([draw_overlay(*pair, self.class_names) for pair in pairs])
            # Plain files and not TensorBoard's, so that whoever shares a run can see that they are photos.
            with atomic_write(self.sample_folder / f"mixed_{storage.iter:07d}.jpg") as file:
                Image.fromarray(row).save(file, "JPEG", quality=90)
