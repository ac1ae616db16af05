"""The trainer takes a config to a finished run folder."""

import logging
import secrets
from collections.abc import Iterable
from copy import deepcopy
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch
from detectron2.config import CfgNode
from detectron2.engine import HookBase, default_writers, hooks
from detectron2.solver import build_lr_scheduler
from detectron2.utils import comm
from detectron2.utils.env import seed_all_rng
from detectron2.utils.events import EventWriter
from torch import nn

from ..data.loader import Batch, build_batches, count_workers, iterate
from ..data.mapper import TrainMapper
from ..data.selection import prepare_training_data
from ..distributed import from_main
from ..labels.seen import Seen
from ..runs.build import build_optimizer, build_starting_model
from ..runs.checkpoint import load_weights, read_checkpoint, write_checkpoint
from ..runs.folder import RunFolder
from ..runs.hardware import Hardware
from ..runs.network import TorchNetwork
from ..runs.record import RunRecord, digest_inputs
from ..runs.resume import check_same_experiment, earlier_run, refuse_to_overwrite, with_stored_figures
from ..runs.settings import refuse_unread
from ..semi.hook import BCPHook
from ..semi.sources import TrainingSamples
from ..structures.card import ModelCard
from ..utils.errors import InputError
from ..utils.memory import reuse_freed_memory
from .familiarity import learn_familiarity
from .finishing import blank_card, load_test_sets, score, store_figures, without_stale_figures
from .logs import start_logging
from .loop import Loop, SaveProgress
from .scoring import Figures
from .validation import KeepBest, Validator

LOG_PERIOD = 20

logger = logging.getLogger(__name__)


class Trainer(Loop):
    """`Trainer(cfg).train()` does what `skinseg train` does. Override a `build_*` method to change a part.

    `name` goes on the model's card. If OUTPUT_DIR holds a model, training goes on from it after `resume=True`
    or `resume_or_load()`, and is otherwise refused.
    """

    def __init__(self, cfg: CfgNode, name: str = "", resume: bool | None = None) -> None:
        super().__init__()
        self.cfg = cfg = cfg.clone()
        cfg.defrost()
        self.run, self.hardware, self.resume = RunFolder(Path(cfg.OUTPUT_DIR)), Hardware.of(cfg), resume
        with self.run.lock():
            if resume is False:
                from_main(lambda: refuse_to_overwrite(self.run))
            self._prepare(name or self.run.path.name)
            self.saved = from_main(lambda: read_checkpoint(self.run.last) if self.run.last.exists() else None)
        torch.backends.cudnn.benchmark = cfg.CUDNN_BENCHMARK
        logger.info(f"Training {self.card.name} on {self.hardware.device} in {self.hardware.dtype}")

        seed_all_rng(cfg.SEED)
        self.seed, self.max_iter, start = cfg.SEED, cfg.SOLVER.MAX_ITER, cfg.clone()
        if self.saved:  # Its weights are about to be loaded, so none need be found or downloaded.
            start.MODEL.WEIGHTS, start.MODEL.TIMM.PRETRAINED = "", False
        self.model = self.build_model(start).train()
        self.hardware.place(self.model)
        self.optimizer = self.build_optimizer(cfg, self.model)
        self.scheduler = self.build_lr_scheduler(cfg, self.optimizer)
        self.samples = TrainingSamples.from_config(cfg, self.data)
        self.validator = Validator(self.data.val, self.card, self.hardware, cfg.TEST.PIXEL_THRESHOLDS)
        self.register_hooks(self.build_hooks())

    @classmethod
    def build_model(cls, cfg: CfgNode) -> nn.Module:
        return build_starting_model(cfg)

    @classmethod
    def build_optimizer(cls, cfg: CfgNode, model: nn.Module) -> torch.optim.Optimizer:
        return build_optimizer(cfg, model)

    @classmethod
    def build_lr_scheduler(cls, cfg: CfgNode, optimizer: torch.optim.Optimizer) -> Any:
        return build_lr_scheduler(cfg, optimizer)

    @classmethod
    def build_mapper(cls, cfg: CfgNode) -> TrainMapper:
        return TrainMapper.from_config(cfg)

    def build_train_loader(self, cfg: CfgNode) -> Iterable[Batch]:
        """The loader yields the batches from `self.start_iter` on. Detectron2's own loaders also serve."""
        batches = build_batches(cfg, self.build_mapper(cfg), self.samples.labelled)
        return iterate(
            batches, range(self.start_iter, self.max_iter), count_workers(cfg, self.hardware.device)
        )

    def build_writers(self) -> list[EventWriter]:
        return default_writers(self.cfg.OUTPUT_DIR, self.max_iter)

    def build_hooks(self) -> list[HookBase | None]:
        if self.cfg.BCP.ENABLED and self.cfg.BCP.METHOD != "labelled_only" and not self.samples.unlabelled:
            logger.info("No unlabelled photos (BCP.UNLABELLED_DIR), so both stages are supervised.")
        return [
            hooks.IterationTimer(),
            hooks.LRScheduler(),
            BCPHook(self.cfg, self.model, self.samples) if self.samples.unlabelled else None,
            KeepBest(self.validator, self.run, self.cfg.TEST.EVAL_PERIOD),
            hooks.PeriodicWriter(self.build_writers(), LOG_PERIOD) if comm.is_main_process() else None,
            SaveProgress(self.cfg.SOLVER.CHECKPOINT_PERIOD),
        ]

    def resume_or_load(self, resume: bool = True) -> None:
        self.resume = resume

    def train(self) -> dict[str, Figures]:
        """Trains into OUTPUT_DIR, and returns the best checkpoint's figures on DATASETS.TEST."""
        cfg, run = self.cfg, self.run
        reuse_freed_memory()
        with run.lock():
            if not (self.resume and self.had_model):
                from_main(lambda: refuse_to_overwrite(run))
            if self.saved:
                self._restore(self.saved)
                self.saved = None
            if self.start_iter < self.max_iter:
                from_main(lambda: run.write_config(cfg, self.card))  # only now that it is known to work
                self.loader = iter(self.build_train_loader(cfg))
                self.fit()
            card, network = self._calibrate_best()
            from_main(lambda: run.write_config(cfg, card))
            card = without_stale_figures(cfg, run, card)
            unscored = {name: dataset for name, dataset in self.tests.items() if name not in card.metrics}
            results = score(card, network, unscored, run.path / "inference")
            card = store_figures(cfg, run, card, self.record, results)
        return {name: card.metrics[name] for name in self.tests}

    def _prepare(self, name: str) -> None:
        """Whatever can be refused is refused here, before any long work."""
        cfg, run = self.cfg, self.run
        earlier, earlier_card = from_main(lambda: earlier_run(run)) or (None, None)
        self.had_model = earlier is not None
        refuse_unread(cfg, earlier, type(self).build_train_loader is not Trainer.build_train_loader)
        if cfg.SEED < 0:
            cfg.SEED = earlier.SEED if earlier else from_main(lambda: secrets.randbits(31))
        start_logging(run)
        self.data = prepare_training_data(cfg)
        card = blank_card(cfg, earlier_card.name if earlier_card else name)
        self.card = replace(card, trained_on=tuple(cfg.DATASETS.TRAIN) + tuple(cfg.DATASETS.VAL))
        if earlier:
            check_same_experiment(cfg, earlier, run)
        self.record = self._build_record()
        self.tests = load_test_sets(cfg, self.card, self.record)

    def _build_record(self) -> RunRecord:
        cfg, run, inputs = self.cfg, self.run, digest_inputs(self.cfg, self.data.sources)
        start = from_main(lambda: next((path for path in (run.last, run.best) if path.exists()), None))
        start = start or cfg.MODEL.WEIGHTS
        checkpoint = from_main(lambda: read_checkpoint(start) | {"model": None}) if start else {}
        earlier = RunRecord.of_checkpoint(checkpoint, cfg.DATASETS.LABEL_FRAME)
        if self.had_model and "record" in checkpoint:
            if changed := earlier.changed_inputs(inputs):
                raise InputError(
                    f"{', '.join(changed)} has changed since {run.path} was trained on it. Put it back, "
                    "or train into another OUTPUT_DIR."
                )
            return earlier
        seen = earlier.seen | Seen.of(self.data.learnt_from + self.data.val)
        return RunRecord(seen, inputs, is_whole=earlier.is_whole)

    def _restore(self, saved: dict[str, Any]) -> None:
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

    def _calibrate_best(self) -> tuple[ModelCard, TorchNetwork]:
        """The best weights get all their thresholds, and learn which photos are familiar."""
        run, validator, window = self.run, self.validator, self.card.framing.window
        best = from_main(lambda: read_checkpoint(run.best))
        logger.info(f"{run.best} holds step {best['iteration'] + 1}.")
        model = deepcopy(self.model)
        load_weights(model, best, str(run.best))
        card = ModelCard.from_json(best["card"])
        if best["calibrated"]:
            card = from_main(lambda: with_stored_figures(card, run))
        else:
            card, _ = validator.calibrate(validator.best_findings or validator.scan(model), counts=True)
            network = TorchNetwork(model, self.hardware, window, card.thresholds.score)
            familiarity, statistics = from_main(lambda: learn_familiarity(network, card, self.data))
            card = replace(card, familiarity=familiarity)
            best |= {"card": card.to_json(), "calibrated": True, "statistics": statistics}
            # The card first, so that no figures of an earlier model can lie beside a calibrated checkpoint.
            from_main(lambda: run.write_card(card))
            from_main(lambda: write_checkpoint(run.best, best))
        return card, TorchNetwork(model, self.hardware, window, statistics=best.get("statistics"))
