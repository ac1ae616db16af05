"""The photos of a run, checked, and what the config learns from them."""

import logging
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from statistics import median_low

from detectron2.config import CfgNode
from detectron2.utils import comm

from ..labels.check import check_splits, inspect_splits
from ..labels.dataset import CocoDataset, LabelledPhoto, used_classes
from ..labels.fingerprint import fingerprint_all
from ..photo.classes import NORMAL_SKIN
from ..structures.card import ModelCard
from ..utils.errors import InputError
from ..utils.notes import Notes
from .catalog import class_names_of, load_dataset
from .unlabelled import hide_labels, unlabelled_folder

# Nobody photographs a face or a limb this small, so such pictures were cut from larger ones.
MAX_CROP_SIDE = 400

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class TrainingData:
    """The labels of `unlabelled` are gone before anything else sees these photos."""

    labelled: list[LabelledPhoto]
    unlabelled: list[LabelledPhoto]
    val: list[LabelledPhoto]


def load_splits(cfg: CfgNode, *keys: str) -> dict[str, CocoDataset]:
    return {name: load_dataset(name, cfg.DATASETS.LABEL_FRAME) for key in keys for name in cfg.DATASETS[key]}


def photos_of(cfg: CfgNode, key: str) -> list[LabelledPhoto]:
    return [photo for dataset in load_splits(cfg, key).values() for photo in dataset.photos]


def prepare_training_data(cfg: CfgNode) -> TrainingData:
    """Also fills in the class names and the framing of `cfg`."""
    _check_roles(cfg)
    splits: dict[str, CocoDataset] = {}
    notes, folder = Notes(), cfg.BCP.UNLABELLED_DIR
    for name in (*cfg.DATASETS.TRAIN, *cfg.DATASETS.VAL, *cfg.DATASETS.TEST):
        with notes.collect():
            splits[name] = load_dataset(name, cfg.DATASETS.LABEL_FRAME)
    if folder:
        with notes.collect():
            splits[folder] = CocoDataset((), unlabelled_folder(Path(folder)))
    train = [*cfg.DATASETS.TRAIN, *([folder] if folder else [])]
    check_splits(splits, train if set(train) <= splits.keys() else [], notes, cfg.DATASETS.VAL)

    cfg.MODEL.CLASS_NAMES = class_names_of(cfg.DATASETS.TRAIN, cfg.DATASETS.LABEL_FRAME)
    labelled, unlabelled = photos_of(cfg, "TRAIN"), splits[folder].photos if folder else []
    _fill_in_framing(cfg, labelled)
    seed = cfg.SEED if cfg.BCP.SPLIT_SEED < 0 else cfg.BCP.SPLIT_SEED
    labelled, hidden = hide_labels(labelled, cfg.BCP.LABELLED_FRACTION, seed)
    data = TrainingData(labelled, hidden + unlabelled, photos_of(cfg, "VAL"))
    if missing := set(cfg.MODEL.CLASS_NAMES) - used_classes(labelled):
        raise InputError(f"No labelled photo is left for {', '.join(missing)}. Raise BCP.LABELLED_FRACTION.")
    if data.val and not used_classes(data.val) - {NORMAL_SKIN}:
        raise InputError(f"{cfg.DATASETS.VAL[0]} has no lesion, so it cannot rank models. Add some to it.")
    logger.info(
        f"Classes: {', '.join(cfg.MODEL.CLASS_NAMES)}. Photos: {len(labelled)} labelled, "
        f"{len(data.unlabelled)} unlabelled, {len(data.val)} for validation."
    )
    return data


def check_test_data(cfg: CfgNode, card: ModelCard, unlabelled_dir: str) -> None:
    """Refuses bad photos in DATASETS.TEST, and those that the model has seen, if its data are at hand."""
    tests, seen = load_splits(cfg, "TEST"), {}
    check_splits(tests, [])
    for name in card.trained_on:
        with suppress(InputError):
            seen[name] = load_dataset(name, cfg.DATASETS.LABEL_FRAME)
    # With other classes, these are other data under the same names.
    if used_classes(photo for dataset in seen.values() for photo in dataset.photos) != set(card.class_names):
        logger.warning("The model's training data are not at hand, so no test photo was compared with them.")
        return
    if unlabelled_dir:
        with suppress(InputError):
            seen[unlabelled_dir] = CocoDataset((), unlabelled_folder(Path(unlabelled_dir)))
    _refuse_leaks(seen | tests, list(seen))


def _refuse_leaks(splits: Mapping[str, CocoDataset], seen: Sequence[str]) -> None:
    notes = Notes()
    paths = [photo.path for dataset in splits.values() for photo in dataset.photos]
    inspect_splits(splits, seen, fingerprint_all(paths, Notes()), notes)
    Notes(notes.problems).report()  # The warnings have been given.


def _check_roles(cfg: CfgNode) -> None:
    train, val, test = (set(cfg.DATASETS[key]) for key in ("TRAIN", "VAL", "TEST"))
    if not train:
        raise InputError("DATASETS.TRAIN is empty. Name the dataset to train on.")
    if twice := train & val | train & test | val & test:
        raise InputError(
            f"{min(twice)} is in two of DATASETS.TRAIN, VAL and TEST, which would inflate its figures."
        )
    semantic = cfg.MODEL.META_ARCHITECTURE == "SkinSegmentor"
    if semantic == cfg.MODEL.MASK_ON:
        raise InputError(f"{cfg.MODEL.META_ARCHITECTURE} needs MODEL.MASK_ON {not semantic}.")
    if cfg.BCP.ENABLED and not semantic:
        raise InputError("BCP.ENABLED needs the semantic model. Start from a config in configs/acne/.")
    if cfg.BCP.UNLABELLED_DIR and not cfg.BCP.ENABLED:
        raise InputError("BCP.UNLABELLED_DIR is used only with BCP.ENABLED True.")
    step = comm.get_world_size() * (2 if cfg.BCP.ENABLED else 1)
    if cfg.SOLVER.IMS_PER_BATCH % step or cfg.SOLVER.IMS_PER_BATCH < 1:
        raise InputError(
            f"SOLVER.IMS_PER_BATCH must be a multiple of {step} here, not {cfg.SOLVER.IMS_PER_BATCH}."
        )


def _fill_in_framing(cfg: CfgNode, photos: list[LabelledPhoto]) -> None:
    if cfg.INPUT.TILE_SIZE or cfg.INPUT.LONG_SIDE or not photos:
        return
    long_side = median_low(max(photo.size) for photo in photos)
    are_tiles = sum(photo.is_tile for photo in photos) > len(photos) / 2
    if cfg.INPUT.MAX_LONG_SIDE and are_tiles and long_side > MAX_CROP_SIDE:
        cfg.INPUT.TILE_SIZE = (cfg.INPUT.SIZE,) * 2  # Large tiles keep their own resolution.
    elif are_tiles or (cfg.INPUT.MAX_LONG_SIDE and long_side <= MAX_CROP_SIDE):
        cfg.INPUT.TILE_SIZE = tuple(median_low(photo.size[axis] for photo in photos) for axis in (0, 1))
    else:
        cfg.INPUT.LONG_SIDE = min(long_side, cfg.INPUT.MAX_LONG_SIDE)
