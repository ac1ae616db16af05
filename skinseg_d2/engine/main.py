"""What `tools/train_net.py` and `skinseg train` do."""

import argparse
import logging
import secrets
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import torch
from detectron2.config import CfgNode
from detectron2.utils import comm
from detectron2.utils.logger import setup_logger
from torch import nn

from ..config import framing_of
from ..config_loader import load_config
from ..data.catalog import class_names_of, load_dataset
from ..data.selection import check_test_data, photos_of, prepare_training_data
from ..distributed import from_main, is_lost_peer, launch
from ..runs.checkpoint import read_checkpoint, write_checkpoint
from ..runs.folder import RunFolder, restore_model
from ..runs.hardware import Hardware
from ..runs.network import TorchNetwork
from ..runs.resume import changes, check_same_experiment, earlier_run, with_stored_figures
from ..structures.card import ModelCard
from ..structures.findings import Thresholds
from ..utils.errors import InputError
from .scoring import Figures, score_dataset
from .trainer import Trainer
from .validation import Validator

logger = logging.getLogger(__name__)


def main(args: argparse.Namespace) -> None:
    file, options = Path(args.config_file), args.opts or []
    beside = RunFolder(file.parent)
    # A run's own config means the folder that it lies in, which may have been moved.
    if file == beside.config_file and beside.has_model():
        options = ["OUTPUT_DIR", str(beside.path), *options]
    cfg, name = load_config(file, options), file.stem
    work = partial(evaluate, cfg, name) if args.eval_only else partial(train, cfg, name, args.resume)
    cuda = _hardware(cfg).device.type == "cuda"
    launch(work, cuda, args.num_gpus, args.num_machines, args.machine_rank, args.dist_url)


def train(cfg: CfgNode, name: str, resume: bool = False) -> dict[str, Figures]:
    """Trains into OUTPUT_DIR, and returns the best checkpoint's figures on DATASETS.TEST."""
    cfg, run = cfg.clone(), RunFolder(Path(cfg.OUTPUT_DIR))
    cfg.defrost()
    with run.lock():
        earlier, earlier_card = from_main(lambda: earlier_run(run, resume)) or (None, None)
        if cfg.SEED < 0:
            cfg.SEED = earlier.SEED if earlier else from_main(lambda: secrets.randbits(31))
        _start_logging(run)
        data = prepare_training_data(cfg)
        if earlier:
            check_same_experiment(cfg, earlier, run)

        hardware = _hardware(cfg)
        torch.backends.cudnn.benchmark = cfg.CUDNN_BENCHMARK
        card = _blank_card(cfg, earlier_card.name if earlier_card else name)
        card = replace(card, trained_on=cfg.DATASETS.TRAIN + cfg.DATASETS.VAL)
        logger.info(f"Training {card.name} on {hardware.device} in {hardware.dtype}, into {run.path}")
        validator = Validator(data.val, card, hardware, cfg.TEST.PIXEL_THRESHOLDS)
        trainer = Trainer(cfg, data, run, validator)
        from_main(lambda: run.write_config(cfg))  # only now that it is known to work
        trainer.fit()
        del trainer

        card, model = _finish(cfg, run, validator)
        unscored = [name for name in cfg.DATASETS.TEST if name not in card.metrics]
        card = _record(run, card, _test(cfg, card, model, unscored, run.path / "inference"))
        return {name: card.metrics[name] for name in cfg.DATASETS.TEST}


def _finish(cfg: CfgNode, run: RunFolder, validator: Validator) -> tuple[ModelCard, nn.Module]:
    """The best model, with all its thresholds chosen."""
    best = from_main(lambda: read_checkpoint(run.best))
    logger.info(f"{run.best} holds step {best['iteration'] + 1}.")
    card = ModelCard.from_json(best["card"])
    model = restore_model(cfg, card, best, str(run.best))
    if best["calibrated"]:
        return from_main(lambda: with_stored_figures(card, run)), model
    card, _ = validator.calibrate(validator.best_findings or validator.scan(model), counts=True)
    # The card first, so that no figures of an earlier model can lie beside a calibrated checkpoint.
    from_main(lambda: run.write_card(card))
    from_main(lambda: write_checkpoint(run.best, best | {"card": card.to_json(), "calibrated": True}))
    return card, model


def evaluate(cfg: CfgNode, name: str) -> dict[str, Figures]:
    """Scores MODEL.WEIGHTS, or else OUTPUT_DIR's best checkpoint, on DATASETS.TEST."""
    cfg, run = cfg.clone(), RunFolder(Path(cfg.OUTPUT_DIR))
    cfg.defrost()
    if not cfg.DATASETS.TEST:
        raise InputError("DATASETS.TEST is empty. Name the dataset to score.")
    own = from_main(lambda: load_config(run.config_file) if run.best.exists() else None)
    # In a run's own config MODEL.WEIGHTS is where its training began, which nobody means to score.
    start = own.MODEL.WEIGHTS if own else ""
    source = str(run.best) if cfg.MODEL.WEIGHTS in ("", start) else cfg.MODEL.WEIGHTS
    checkpoint = from_main(lambda: read_checkpoint(source))
    _start_logging(run)
    if "card" in checkpoint:
        card = ModelCard.from_json(checkpoint["card"])
    else:
        cfg.MODEL.CLASS_NAMES = cfg.MODEL.CLASS_NAMES or class_names_of(
            cfg.DATASETS.TEST, cfg.DATASETS.LABEL_FRAME
        )
        card = _blank_card(cfg, name)
    check_test_data(cfg, card, (own or cfg).BCP.UNLABELLED_DIR)
    model = restore_model(cfg, card, checkpoint, source)
    if not checkpoint.get("calibrated"):
        card = replace(card, thresholds=Thresholds())
        validator = Validator(photos_of(cfg, "VAL"), card, _hardware(cfg), cfg.TEST.PIXEL_THRESHOLDS)
        card, _ = validator.calibrate(validator.scan(model), counts=True)
    logger.info(f"Scoring {source} at {card.thresholds}")

    # run.json tells how the folder's model predicts, so figures of any other stay out of it.
    cfg.MODEL.WEIGHTS, cfg.MODEL.CLASS_NAMES = start, card.class_names
    is_best = checkpoint.get("calibrated") and Path(source).resolve() == run.best.resolve()
    if not is_best or any(key.startswith(("MODEL.", "TEST.DETECTIONS")) for key, *_ in changes(cfg, own)):
        return _test(cfg, card, model, cfg.DATASETS.TEST, run.path / "inference" / Path(source).stem)
    with run.lock():
        results = _test(cfg, card, model, cfg.DATASETS.TEST, run.path / "inference")
        _record(run, from_main(lambda: with_stored_figures(card, run)), results)
    return results


def _test(
    cfg: CfgNode, card: ModelCard, model: nn.Module, names: Sequence[str], folder: Path
) -> dict[str, Figures]:
    network = TorchNetwork(model, _hardware(cfg), card.framing.window)
    return {
        name: score_dataset(name, load_dataset(name, cfg.DATASETS.LABEL_FRAME), card, network, folder)
        for name in names
    }


def _record(run: RunFolder, card: ModelCard, results: dict[str, Figures]) -> ModelCard:
    metrics = card.metrics | results
    card = replace(card, metrics=metrics, test_sets=tuple(n for n in metrics if n not in card.trained_on))
    from_main(lambda: run.write_card(card))
    return card


def _hardware(cfg: CfgNode) -> Hardware:
    return Hardware.choose(cfg.MODEL.DEVICE, cfg.MODEL.PRECISION)


def _blank_card(cfg: CfgNode, name: str) -> ModelCard:
    return ModelCard(name, cfg.MODEL.META_ARCHITECTURE, cfg.MODEL.CLASS_NAMES, framing_of(cfg), Thresholds())


def _start_logging(run: RunFolder) -> None:
    setup_logger.cache_clear()
    for name, short in (("detectron2", "d2"), ("skinseg_d2", "skinseg")):
        logging.getLogger(name).handlers.clear()
        setup_logger(str(run.path), comm.get_rank(), name=name, abbrev_name=short).setLevel(logging.INFO)
    logging.raiseExceptions = False  # On a full disk, each line of the log would print a traceback.
    logging.getLogger("timm").setLevel(logging.ERROR)  # It warns of the classifier that we leave out.
    logging.getLogger("detectron2.engine.train_loop").addFilter(_is_no_user_error)


def _is_no_user_error(record: logging.LogRecord) -> bool:
    """The loop logs a traceback for every exception; these get their one line at the exit."""
    error = record.exc_info[1] if record.exc_info else None
    return not (isinstance(error, InputError | OSError) or is_lost_peer(error))
