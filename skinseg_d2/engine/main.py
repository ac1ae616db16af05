"""What `tools/train_net.py` and `skinseg train` do."""

import argparse
import logging
import secrets
from dataclasses import replace
from functools import partial
from pathlib import Path

import torch
from detectron2.config import CfgNode
from detectron2.utils import comm
from detectron2.utils.logger import setup_logger
from torch import nn

from ..config import framing_of
from ..data.check import check_splits
from ..distributed import launch
from ..errors import InputError
from ..inference.card import ModelCard
from ..photo.classes import order_classes
from ..photo.findings import Thresholds
from .checkpoint import read_checkpoint
from .configuration import flatten, load_config
from .datasets import load_splits, photos_of, prepare_training_data
from .hardware import Hardware
from .network import TorchNetwork
from .run_folder import RunFolder, restore_model
from .testing import Figures, score_dataset
from .trainer import Trainer
from .validation import Validator, save_best

# A run resumed with other values here would mix two experiments.
FIXED_ON_RESUME = (
    "SEED",
    "DATASETS.TRAIN",
    "DATASETS.VAL",
    "MODEL.CLASS_NAMES",
    "INPUT.",
    "BCP.",
    "SOLVER.IMS_PER_BATCH",
    "SOLVER.OPTIMIZER",
)

logger = logging.getLogger(__name__)


def main(args: argparse.Namespace) -> None:
    cfg = load_config(args.config_file, args.opts or [])
    name = Path(args.config_file).stem
    work = partial(evaluate, cfg, name) if args.eval_only else partial(train, cfg, name, args.resume)
    cuda = _hardware(cfg).device.type == "cuda"
    launch(work, cuda, args.num_gpus, args.num_machines, args.machine_rank, args.dist_url)


def train(cfg: CfgNode, name: str, resume: bool = False) -> dict[str, Figures]:
    """Trains into OUTPUT_DIR, and returns the best checkpoint's figures on DATASETS.TEST."""
    cfg, run = cfg.clone(), RunFolder(Path(cfg.OUTPUT_DIR))
    if run.has_model() and not (resume and run.config_file.exists()):
        raise InputError(
            f"{run.path} already holds a model. Add --resume to go on, or set another OUTPUT_DIR."
        )
    earlier = load_config(run.config_file) if run.has_model() else None
    if cfg.SEED < 0:
        cfg.SEED = earlier.SEED if earlier else comm.all_gather(secrets.randbits(31))[0]
    _start_logging(run)
    data = prepare_training_data(cfg)
    if earlier:
        _check_same_experiment(cfg, earlier, run)
    comm.synchronize()
    if comm.is_main_process():
        run.write_config(cfg)

    hardware = _hardware(cfg)
    torch.backends.cudnn.benchmark = cfg.CUDNN_BENCHMARK
    logger.info(f"Training {name} on {hardware.device} in {hardware.dtype}, into {run.path}")
    card = replace(_blank_card(cfg, name), trained_on=cfg.DATASETS.TRAIN + cfg.DATASETS.VAL)
    validator = Validator(data.val, card, hardware, cfg.TEST.PIXEL_THRESHOLDS)
    Trainer(cfg, data, run, validator).fit()

    best = read_checkpoint(run.best)
    model = restore_model(cfg, card, best, str(run.best))
    card, _ = validator.calibrate(model, counts=True)
    comm.synchronize()
    save_best(run, best, card, calibrated=True)
    logger.info(f"{run.best} holds step {best['iteration'] + 1}.")
    return _test(cfg, card, model, run.path / "inference", record_in=run)


def evaluate(cfg: CfgNode, name: str) -> dict[str, Figures]:
    """Scores MODEL.WEIGHTS, or else OUTPUT_DIR's best checkpoint, on DATASETS.TEST."""
    run = RunFolder(Path(cfg.OUTPUT_DIR))
    if not cfg.DATASETS.TEST:
        raise InputError("DATASETS.TEST is empty. Name the dataset to score.")
    # In a run's own config MODEL.WEIGHTS is where its training began, which nobody means to score.
    start = load_config(run.config_file).MODEL.WEIGHTS if run.best.exists() else ""
    source = str(run.best) if cfg.MODEL.WEIGHTS in ("", start) else cfg.MODEL.WEIGHTS
    checkpoint = read_checkpoint(source)
    _start_logging(run)
    splits = load_splits(cfg, "TEST")
    check_splits(splits, [])
    if "card" in checkpoint:
        card = ModelCard.from_json(checkpoint["card"])
    else:
        cfg = cfg.clone()
        cfg.MODEL.CLASS_NAMES = cfg.MODEL.CLASS_NAMES or order_classes(
            next(iter(splits.values())).class_names
        )
        card = _blank_card(cfg, name)
    model = restore_model(cfg, card, checkpoint, source)
    if not checkpoint.get("calibrated"):
        card = replace(card, thresholds=Thresholds())
        validator = Validator(photos_of(cfg, "VAL"), card, _hardware(cfg), cfg.TEST.PIXEL_THRESHOLDS)
        card, _ = validator.calibrate(model, counts=True)
    logger.info(f"Scoring {source} at {card.thresholds}")
    if checkpoint.get("calibrated") and Path(source).resolve() == run.best.resolve():
        return _test(cfg, run.read_card(), model, run.path / "inference", record_in=run)
    return _test(cfg, card, model, run.path / "inference" / Path(source).stem)


def _test(
    cfg: CfgNode, card: ModelCard, model: nn.Module, folder: Path, record_in: RunFolder | None = None
) -> dict[str, Figures]:
    network = TorchNetwork(model, _hardware(cfg), card.framing.window)
    results = {
        name: score_dataset(name, dataset, card, network, folder)
        for name, dataset in load_splits(cfg, "TEST").items()
    }
    if record_in and comm.is_main_process():
        metrics = card.metrics | results
        unseen = tuple(name for name in metrics if name not in card.trained_on)
        record_in.write_card(replace(card, metrics=metrics, test_sets=unseen))
    return results


def _hardware(cfg: CfgNode) -> Hardware:
    return Hardware.choose(cfg.MODEL.DEVICE, cfg.MODEL.PRECISION)


def _blank_card(cfg: CfgNode, name: str) -> ModelCard:
    return ModelCard(name, cfg.MODEL.META_ARCHITECTURE, cfg.MODEL.CLASS_NAMES, framing_of(cfg), Thresholds())


def _check_same_experiment(cfg: CfgNode, earlier: CfgNode, run: RunFolder) -> None:
    before = dict(flatten(earlier))
    for key, value in flatten(cfg):
        if key.startswith(FIXED_ON_RESUME) and value != before[key]:
            raise InputError(
                f"{run.path} was trained with {key} {before[key]!r}, not {value!r}. Resume with "
                f"--config-file {run.config_file}, or set another OUTPUT_DIR."
            )


def _start_logging(run: RunFolder) -> None:
    setup_logger.cache_clear()
    for name, short in (("detectron2", "d2"), ("skinseg_d2", "skinseg")):
        logging.getLogger(name).handlers.clear()
        setup_logger(str(run.path), comm.get_rank(), name=name, abbrev_name=short).setLevel(logging.INFO)
    logging.getLogger("timm").setLevel(logging.ERROR)  # It warns of the classifier that we leave out.
    logging.getLogger("detectron2.engine.train_loop").addFilter(_is_no_user_error)


def _is_no_user_error(record: logging.LogRecord) -> bool:
    """The loop logs a traceback for every exception; these get their one line at the exit."""
    return not (record.exc_info and isinstance(record.exc_info[1], InputError | OSError))
