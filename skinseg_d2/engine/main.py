"""`tools/train_net.py` and `skinseg train` begin here."""

import argparse
import logging
from dataclasses import replace
from functools import partial
from pathlib import Path

from detectron2.config import CfgNode

from ..config_loader import load_config
from ..data.catalog import class_names_of
from ..data.selection import photos_of
from ..distributed import from_main, launch
from ..runs.checkpoint import read_checkpoint
from ..runs.folder import RunFolder, restore_model
from ..runs.hardware import Hardware
from ..runs.network import TorchNetwork
from ..runs.record import RunRecord
from ..runs.resume import with_stored_figures
from ..runs.settings import changes, refuse_unread
from ..structures.card import ModelCard
from ..structures.findings import Thresholds
from ..utils.errors import InputError
from ..utils.memory import reuse_freed_memory
from .finishing import blank_card, load_test_sets, score, store_figures, without_stale_figures
from .logs import start_logging
from .scoring import Figures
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
    cuda = Hardware.of(cfg).device.type == "cuda"
    launch(work, cuda, args.num_gpus, args.num_machines, args.machine_rank, args.dist_url)


def train(cfg: CfgNode, name: str, resume: bool = False) -> dict[str, Figures]:
    return Trainer(cfg, name, resume).train()


def evaluate(cfg: CfgNode, name: str) -> dict[str, Figures]:
    """Scores MODEL.WEIGHTS, or else OUTPUT_DIR's best checkpoint, on DATASETS.TEST."""
    cfg, run = cfg.clone(), RunFolder(Path(cfg.OUTPUT_DIR))
    cfg.defrost()
    if not cfg.DATASETS.TEST:
        raise InputError("DATASETS.TEST is empty. Name the dataset to score.")
    own = from_main(lambda: load_config(run.config_file) if run.best.exists() else None)
    refuse_unread(cfg, own)
    # In a run's own config MODEL.WEIGHTS is where its training began, which nobody means to score.
    start = own.MODEL.WEIGHTS if own else ""
    source = str(run.best) if cfg.MODEL.WEIGHTS in ("", start) else cfg.MODEL.WEIGHTS
    checkpoint = from_main(lambda: read_checkpoint(source))
    start_logging(run)
    reuse_freed_memory()
    if "card" in checkpoint:
        card = ModelCard.from_json(checkpoint["card"])
    else:
        names = cfg.MODEL.CLASS_NAMES or class_names_of(cfg.DATASETS.TEST, cfg.DATASETS.LABEL_FRAME)
        cfg.MODEL.CLASS_NAMES = names
        card = blank_card(cfg, name)
    record = RunRecord.of_checkpoint(checkpoint, cfg.DATASETS.LABEL_FRAME)
    tests = load_test_sets(cfg, card, record)
    model = restore_model(cfg, card, checkpoint, source)
    if not checkpoint.get("calibrated"):
        card = replace(card, thresholds=Thresholds())
        validator = Validator(photos_of(cfg, "VAL"), card, Hardware.of(cfg), cfg.TEST.PIXEL_THRESHOLDS)
        card, _ = validator.calibrate(validator.scan(model), counts=True)
    network = TorchNetwork(
        model, Hardware.of(cfg), card.framing.window, statistics=checkpoint.get("statistics")
    )
    logger.info(f"Scoring {source} at {card.thresholds}")

    # run.json tells how the folder's model predicts, so figures of any other stay out of it.
    cfg.MODEL.WEIGHTS, cfg.MODEL.CLASS_NAMES = start, card.class_names
    is_best = checkpoint.get("calibrated") and Path(source).resolve() == run.best.resolve()
    if not is_best or any(key.startswith(("MODEL.", "TEST.DETECTIONS")) for key, *_ in changes(cfg, own)):
        return score(card, network, tests, run.path / "inference" / Path(source).stem)
    with run.lock():
        results = score(card, network, tests, run.path / "inference")
        stored = without_stale_figures(cfg, run, from_main(lambda: with_stored_figures(card, run)))
        store_figures(cfg, run, stored, record, results)
    return results
