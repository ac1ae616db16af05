"""One loop trains every model family, and stops safely on a signal or a loss that is not finite."""

import logging
import math
import time
import traceback
from collections.abc import Iterator
from statistics import fmean
from typing import Any

import numpy as np
import torch
from detectron2.engine import HookBase, TrainerBase
from detectron2.utils import comm
from torch import Tensor, nn

from ..data.loader import Batch
from ..distributed import average_buffers, average_gradients, from_main, on_stop_signals
from ..runs.checkpoint import weights_of, write_checkpoint
from ..runs.folder import RunFolder
from ..runs.hardware import Hardware
from ..runs.record import RunRecord
from ..structures.card import ModelCard
from ..utils.errors import InputError

logger = logging.getLogger(__name__)


class Loop(TrainerBase):
    model: nn.Module
    optimizer: torch.optim.Optimizer
    hardware: Hardware
    loader: Iterator[Batch]
    run: RunFolder
    card: ModelCard
    record: RunRecord
    seed: int
    signalled = stopping = 0

    def fit(self) -> None:
        """Trains to the end. On Ctrl-C or SIGTERM it finishes the step, saves and exits."""
        with on_stop_signals(self._note_signal):
            try:
                super().train(self.start_iter, self.max_iter)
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
        """Every checkpoint holds this much."""
        weights = weights_of(self.model)
        # A finite loss can have a NaN gradient, which the losses would show only after the save.
        if broken := [name for name, tensor in weights.items() if not tensor.isfinite().all()]:
            raise self._diverged(broken[0])
        return {
            "model": weights,
            "iteration": self.iter,
            "card": self.card.to_json(),
            "record": self.record.to_json(),
        }

    def is_due(self, period: int) -> bool:
        """Returns whether this step ends a period, or the training."""
        done = self.iter + 1
        return done == self.max_iter or (period > 0 and done % period == 0)

    def run_step(self) -> None:
        start = time.perf_counter()
        batch = next(self.loader)
        data_time = time.perf_counter() - start
        # Seeded by the step, so that a resumed run draws what an unbroken one would.
        torch.manual_seed(
            int(np.random.SeedSequence((self.seed, self.iter, comm.get_rank())).generate_state(1)[0])
        )
        try:
            with self.hardware.autocast():
                losses = self.model(batch)
        except FloatingPointError:  # Mask R-CNN notices before it has a loss.
            losses = {"the proposals": torch.tensor(math.nan, requires_grad=True)}
        self.optimizer.zero_grad()
        torch.stack([loss.float() for loss in losses.values()]).sum().backward()
        self._share_step(losses, batch, data_time)
        average_gradients(self.model)
        self.optimizer.step()
        average_buffers(self.model)

    def _share_step(self, losses: dict[str, Tensor], batch: Batch, data_time: float) -> None:
        """Logs the losses; all processes learn of a signal or a NaN in any, before the weights change."""
        values = dict(
            zip(losses, torch.stack([loss.float() for loss in losses.values()]).tolist(), strict=True)
        )
        fault = ""
        if broken := [name for name, value in values.items() if not math.isfinite(value)]:
            fault = f"{', '.join(broken)} on {', '.join(str(item.get('file_name')) for item in batch)}"
        faults, signals, reports = zip(*comm.all_gather((fault, self.signalled, values)), strict=True)
        if any(faults):
            raise self._diverged("; ".join(filter(None, faults)))
        self.stopping = max(signals)
        means = {name: fmean(report[name] for report in reports) for name in values}
        self.storage.put_scalars(total_loss=sum(means.values()), data_time=data_time, **means)

    def _diverged(self, what: str) -> InputError:
        return InputError(
            f"Step {self.iter} gave no finite value for {what}. Earlier checkpoints are untouched. "
            "Look at the photos' labels, or lower SOLVER.BASE_LR and --resume."
        )

    def _note_signal(self, number: int) -> None:
        self.signalled = number


class SaveProgress(HookBase):
    """This hook runs last, so that a saved step is a finished one."""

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
