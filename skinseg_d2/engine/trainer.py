"""The one training loop, for every model family."""

import logging
import math
import signal
import time
from collections.abc import Callable
from statistics import fmean
from typing import Any

import numpy as np
import torch
from detectron2.config import CfgNode
from detectron2.engine import HookBase, TrainerBase, default_writers, hooks
from detectron2.solver import build_lr_scheduler
from detectron2.utils import comm
from detectron2.utils.env import seed_all_rng
from torch import Tensor

from ..bcp.hook import BCPHook
from ..data.loader import Batch, build_batches, iterate
from ..distributed import average_buffers, average_gradients
from ..errors import InputError
from .build import build_model, build_optimizer
from .checkpoint import load_weights, read_checkpoint, transfer_weights, weights_of, write_checkpoint
from .datasets import TrainingData
from .run_folder import RunFolder
from .validation import KeepBest, Validator

STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)
LOG_PERIOD = 20

logger = logging.getLogger(__name__)


class Trainer(TrainerBase):
    """Detectron2's loop and hooks. A hook may replace `compute_losses`, as BCP does."""

    def __init__(self, cfg: CfgNode, data: TrainingData, run: RunFolder, validator: Validator) -> None:
        super().__init__()
        self.run, self.card, self.hardware, self.seed = run, validator.card, validator.hardware, cfg.SEED
        self.max_iter = cfg.SOLVER.MAX_ITER
        # On a CPU the step already uses every core, and loader processes would only get in its way.
        self.workers = 0 if self.hardware.device.type == "cpu" else cfg.DATALOADER.NUM_WORKERS
        resuming = run.last.exists()

        seed_all_rng(cfg.SEED)
        self.model = build_model(cfg, pretrained=not (resuming or cfg.MODEL.WEIGHTS)).train()
        if cfg.MODEL.WEIGHTS and not resuming:
            transfer_weights(self.model, cfg.MODEL.WEIGHTS, cfg.MODEL.CLASS_NAMES, cfg.MODEL.ENCODER_ONLY)
        self.hardware.place(self.model)
        self.optimizer = build_optimizer(cfg, self.model)
        self.scheduler = build_lr_scheduler(cfg, self.optimizer)
        self.compute_losses: Callable[[Batch], dict[str, Tensor]] = self.model
        self.batches = build_batches(cfg, data.labelled)
        self.data_time = 0.0
        self.signalled = self.stopping = 0

        semi_supervised = cfg.BCP.ENABLED and cfg.BCP.METHOD != "labelled_only"
        if semi_supervised and not data.unlabelled:
            logger.info("No unlabelled photos (BCP.UNLABELLED_DIR), so both stages are supervised.")
        self.register_hooks(
            [
                hooks.IterationTimer(),
                hooks.LRScheduler(),
                BCPHook(cfg, self.model, data.unlabelled) if semi_supervised and data.unlabelled else None,
                KeepBest(validator, run, cfg.TEST.EVAL_PERIOD),
                hooks.PeriodicWriter(default_writers(cfg.OUTPUT_DIR, self.max_iter), LOG_PERIOD)
                if comm.is_main_process()
                else None,
                SaveProgress(cfg.SOLVER.CHECKPOINT_PERIOD),
            ]
        )
        if resuming:
            checkpoint = read_checkpoint(run.last)
            load_weights(self.model, checkpoint, str(run.last))
            self.optimizer.load_state_dict(checkpoint["optimizer"])
            self.load_state_dict(checkpoint["trainer"])
            self.start_iter = self.iter + 1

    def fit(self) -> None:
        """Trains to the end. On Ctrl-C or SIGTERM it finishes the step, saves and exits."""
        if self.start_iter >= self.max_iter:
            return
        self.loader = iterate(self.batches, range(self.start_iter, self.max_iter), self.workers)
        previous = {number: signal.signal(number, self._note_signal) for number in STOP_SIGNALS}
        try:
            self.train(self.start_iter, self.max_iter)
        finally:
            for number, handler in previous.items():
                signal.signal(number, handler)

    def is_due(self, period: int) -> bool:
        """Whether this step ends a period, or the training."""
        done = self.iter + 1
        return done == self.max_iter or (period > 0 and done % period == 0)

    def run_step(self) -> None:
        start = time.perf_counter()
        batch = next(self.loader)
        self.data_time = time.perf_counter() - start
        # Seeded by the step, so that a resumed run draws what an unbroken one would.
        torch.manual_seed(
            int(np.random.SeedSequence((self.seed, self.iter, comm.get_rank())).generate_state(1)[0])
        )
        try:
            with self.hardware.autocast():
                losses = self.compute_losses(batch)
        except FloatingPointError:  # Mask R-CNN notices before it has a loss.
            losses = {"the proposals": torch.tensor(math.nan, requires_grad=True)}
        self.optimizer.zero_grad()
        torch.stack([loss.float() for loss in losses.values()]).sum().backward()
        self._confer(losses, batch)
        average_gradients(self.model)
        self.optimizer.step()
        average_buffers(self.model)

    def _confer(self, losses: dict[str, Tensor], batch: Batch) -> None:
        """Logs the losses; all processes learn of a signal or a NaN in any, before the weights change."""
        values = dict(
            zip(losses, torch.stack([loss.float() for loss in losses.values()]).tolist(), strict=True)
        )
        fault = ""
        if broken := [name for name, value in values.items() if not math.isfinite(value)]:
            fault = f"{', '.join(broken)} on {', '.join(item['file_name'] for item in batch)}"
        faults, signals, reports = zip(*comm.all_gather((fault, self.signalled, values)), strict=True)
        if any(faults):
            raise InputError(
                f"Step {self.iter} gave no finite value for {'; '.join(filter(None, faults))}. Earlier "
                "checkpoints are untouched. Look at those photos' labels, or lower SOLVER.BASE_LR."
            )
        self.stopping = max(signals)
        means = {name: fmean(report[name] for report in reports) for name in values}
        self.storage.put_scalars(total_loss=sum(means.values()), data_time=self.data_time, **means)

    def _note_signal(self, number: int, frame: Any) -> None:
        self.signalled = number


class SaveProgress(HookBase):
    """Runs last, so that a saved step is a finished one."""

    def __init__(self, period: int) -> None:
        self.period = period

    def after_step(self) -> None:
        trainer = self.trainer
        if (trainer.is_due(self.period) or trainer.stopping) and comm.is_main_process():
            checkpoint = {
                "model": weights_of(trainer.model),
                "iteration": trainer.iter,
                "card": trainer.card.to_json(),
            }
            if trainer.iter + 1 == trainer.max_iter:
                write_checkpoint(trainer.run.final, checkpoint)
            progress = {"optimizer": trainer.optimizer.state_dict(), "trainer": trainer.state_dict()}
            write_checkpoint(trainer.run.last, checkpoint | progress)
        if trainer.stopping:
            comm.synchronize()
            logger.info(f"Stopped and saved after step {trainer.iter + 1}. Add --resume to go on.")
            raise SystemExit(128 + trainer.stopping)
