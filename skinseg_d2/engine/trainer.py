"""The one training loop, for every model family."""

import logging
import math
import time
import traceback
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

from ..data.loader import Batch, build_batches, iterate
from ..data.selection import TrainingData
from ..distributed import average_buffers, average_gradients, from_main, on_stop_signals
from ..runs.build import build_model, build_optimizer
from ..runs.checkpoint import load_weights, read_checkpoint, transfer_weights, weights_of, write_checkpoint
from ..runs.folder import RunFolder
from ..semi.hook import BCPHook
from ..utils.errors import InputError
from .validation import KeepBest, Validator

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
        saved = from_main(lambda: read_checkpoint(run.last) if run.last.exists() else None)

        seed_all_rng(cfg.SEED)
        self.model = build_model(cfg, pretrained=not (saved or cfg.MODEL.WEIGHTS)).train()
        if cfg.MODEL.WEIGHTS and not saved:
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
        elif semi_supervised and self.max_iter <= cfg.BCP.PRETRAIN_ITERS:
            logger.warning("SOLVER.MAX_ITER ends within BCP.PRETRAIN_ITERS, so no unlabelled photo is used.")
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
        if saved:
            self._resume(saved)

    def _resume(self, saved: dict[str, Any]) -> None:
        self.start_iter = saved["iteration"] + 1
        if self.start_iter > self.max_iter or (
            self.start_iter == self.max_iter and not from_main(self.run.final.exists)
        ):
            raise InputError(f"{self.run.path} is at step {self.start_iter}. Set SOLVER.MAX_ITER above that.")
        load_weights(self.model, saved, str(self.run.last))
        base_rates = self.scheduler.base_lrs
        self.optimizer.load_state_dict(saved["optimizer"])
        self.load_state_dict(saved["trainer"])
        # The rates follow the config, in which BASE_LR and MAX_ITER may have changed.
        self.scheduler.base_lrs = base_rates
        for group, rate in zip(self.optimizer.param_groups, self.scheduler.get_lr(), strict=True):
            group["lr"] = rate

    def fit(self) -> None:
        """Trains to the end. On Ctrl-C or SIGTERM it finishes the step, saves and exits."""
        if self.start_iter >= self.max_iter:
            return
        self.loader = iterate(self.batches, range(self.start_iter, self.max_iter), self.workers)
        with on_stop_signals(self._note_signal):
            try:
                self.train(self.start_iter, self.max_iter)
            except BaseException as error:
                traceback.clear_frames(error.__traceback__)  # They may hold a loader.
                raise
            finally:
                del self.loader  # Ends its processes, which ignore SIGTERM and so would hang the exit.
        if late := max(comm.all_gather(self.signalled)):  # It came during the last validation.
            self.exit(late, self.max_iter)

    def exit(self, signal_number: int, steps: int) -> None:
        logger.info(f"Stopped and saved after step {steps}. Add --resume to go on.")
        raise SystemExit(128 + signal_number)

    def snapshot(self) -> dict[str, Any]:
        """What every checkpoint holds."""
        weights = weights_of(self.model)
        # A finite loss can have a NaN gradient, which the losses would show only after the save.
        if broken := [name for name, tensor in weights.items() if not tensor.isfinite().all()]:
            raise self._diverged(broken[0])
        return {"model": weights, "iteration": self.iter, "card": self.card.to_json()}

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
            raise self._diverged("; ".join(filter(None, faults)))
        self.stopping = max(signals)
        means = {name: fmean(report[name] for report in reports) for name in values}
        self.storage.put_scalars(total_loss=sum(means.values()), data_time=self.data_time, **means)

    def _diverged(self, what: str) -> InputError:
        return InputError(
            f"Step {self.iter} gave no finite value for {what}. Earlier checkpoints are untouched. "
            "Look at the photos' labels, or lower SOLVER.BASE_LR and --resume."
        )

    def _note_signal(self, number: int) -> None:
        self.signalled = number


class SaveProgress(HookBase):
    """Runs last, so that a saved step is a finished one."""

    def __init__(self, period: int) -> None:
        self.period = period

    def after_step(self) -> None:
        trainer = self.trainer
        if trainer.is_due(self.period) or trainer.stopping:
            from_main(self._save)
        if trainer.stopping:
            trainer.exit(trainer.stopping, trainer.iter + 1)

    def _save(self) -> None:
        trainer = self.trainer
        checkpoint = trainer.snapshot()
        if trainer.iter + 1 == trainer.max_iter:
            write_checkpoint(trainer.run.final, checkpoint)
        progress = {"optimizer": trainer.optimizer.state_dict(), "trainer": trainer.state_dict()}
        write_checkpoint(trainer.run.last, checkpoint | progress)
