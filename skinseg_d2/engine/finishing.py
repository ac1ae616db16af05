"""A trained model is tested on photos that it has not seen, and its run folder keeps the current figures."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from detectron2.config import CfgNode

from ..config import framing_of
from ..data.catalog import load_dataset
from ..data.selection import load_truth
from ..distributed import from_main
from ..labels.check import check_splits
from ..labels.dataset import CocoDataset
from ..labels.seen import dataset_digest
from ..runs.folder import RunFolder
from ..runs.network import TorchNetwork
from ..runs.record import RunRecord
from ..structures.card import ModelCard
from ..structures.findings import Thresholds
from ..utils.errors import InputError
from .scoring import Figures, score_dataset


def blank_card(cfg: CfgNode, name: str) -> ModelCard:
    return ModelCard(name, cfg.MODEL.META_ARCHITECTURE, cfg.MODEL.CLASS_NAMES, framing_of(cfg), Thresholds())


def load_test_sets(cfg: CfgNode, card: ModelCard, record: RunRecord) -> dict[str, CocoDataset]:
    """The model's own training and validation sets may be scored under their own names, if unchanged."""
    tests = {name: load_truth(cfg, name) for name in cfg.DATASETS.TEST}
    check_splits(tests, [])
    for name, dataset in tests.items():
        if name not in card.trained_on:
            record.refuse_seen(name, dataset.photos)
        elif record.changed_inputs({name: _digest(cfg, name)}):
            raise InputError(
                f"{name} has changed since this model learnt from it. Score it under a new name."
            )
    return tests


def score(
    card: ModelCard, network: TorchNetwork, tests: Mapping[str, CocoDataset], folder: Path
) -> dict[str, Figures]:
    return {name: score_dataset(name, dataset, card, network, folder) for name, dataset in tests.items()}


def without_stale_figures(cfg: CfgNode, run: RunFolder, card: ModelCard) -> ModelCard:
    """Figures are dropped when their dataset has changed. They stay if it is merely not at hand."""
    record, figures = from_main(run.read_record), dict(card.metrics)
    for name in figures.keys() & (record.scored if record else {}):
        with suppress(InputError):
            if record and record.scored[name] != _digest(cfg, name):
                del figures[name]
    return replace(card, metrics=figures)


def store_figures(
    cfg: CfgNode, run: RunFolder, card: ModelCard, record: RunRecord, results: dict[str, Figures]
) -> ModelCard:
    metrics, stored = card.metrics | results, from_main(run.read_record)
    scored = {name: digest for name, digest in (stored.scored if stored else {}).items() if name in metrics}
    scored |= {name: _digest(cfg, name) for name in results}
    card = replace(card, metrics=metrics, test_sets=tuple(n for n in metrics if n not in card.trained_on))
    from_main(lambda: run.write_card(card))
    from_main(lambda: run.write_record(replace(record, scored=scored)))
    return card


def _digest(cfg: CfgNode, name: str) -> str:
    return dataset_digest(load_dataset(name, cfg.DATASETS.LABEL_FRAME).photos)
