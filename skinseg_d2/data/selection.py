"""The photos of a run are chosen and checked here, and the config learns from them."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import median_low

from detectron2.config import CfgNode
from detectron2.utils import comm

from ..labels.check import check_splits
from ..labels.dataset import CocoDataset, LabelledPhoto, used_classes
from ..labels.groups import patient_key
from ..labels.unlabelled import unlabelled_photos
from ..photo.classes import NORMAL_SKIN
from ..utils.errors import InputError
from ..utils.notes import Notes, some
from .catalog import class_names_of, load_dataset
from .hiding import hide_labels

# Nobody photographs a face or a limb this small, so such pictures were cut from larger ones.
MAX_CROP_SIDE = 400
UNLABELLED, CLEAR = "BCP.UNLABELLED_DIR", "DATASETS.CLEAR_DIR"

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class TrainingData:
    """`clear` photos come from datasets with no lesion. `bare` ones are clear too, but lack skin outlines.

    The labels of `unlabelled` are gone before anything else sees these photos. `sources` are the datasets
    and folders that all of them, and `val`, come from.
    """

    labelled: list[LabelledPhoto]
    clear: list[LabelledPhoto]
    bare: list[LabelledPhoto]
    unlabelled: list[LabelledPhoto]
    val: list[LabelledPhoto]
    sources: dict[str, CocoDataset]

    @property
    def learnt_from(self) -> list[LabelledPhoto]:
        return self.labelled + self.clear + self.bare + self.unlabelled


def load_truth(cfg: CfgNode, name: str) -> CocoDataset:
    """The dataset is cut to the photos that can score a model."""
    dataset = load_dataset(name, cfg.DATASETS.LABEL_FRAME)
    if guessed := [photo.name for photo in dataset.photos if photo.status == "model-labelled"]:
        raise InputError(f"{name} cannot score a model: a model labelled {some(guessed)}. Review them first.")
    return replace(dataset, photos=[photo for photo in dataset.photos if photo.is_truth])


def photos_of(cfg: CfgNode, key: str) -> list[LabelledPhoto]:
    return [photo for name in cfg.DATASETS[key] for photo in load_truth(cfg, name).photos]


def training_sources(cfg: CfgNode, notes: Notes | None = None) -> dict[str, CocoDataset]:
    """Returns all that training reads: the datasets by their names, and the folders by their keys."""
    sources, problems = {}, notes or Notes()
    for name in (*cfg.DATASETS.TRAIN, *cfg.DATASETS.VAL):
        with problems.collect():
            sources[name] = load_dataset(name, cfg.DATASETS.LABEL_FRAME)
    for key, folder in ((UNLABELLED, cfg.BCP.UNLABELLED_DIR), (CLEAR, cfg.DATASETS.CLEAR_DIR)):
        with problems.collect():
            if folder:
                photos = unlabelled_photos(Path(folder), cfg.BCP.GROUP_PATTERN, cfg.BCP.GROUPS_FILE)
                if not photos:
                    raise InputError(f"{key}: there are no photos in {folder}. Check the path.")
                sources[key] = CocoDataset((), photos)
    if notes is None:
        problems.report()
    return sources


def prepare_training_data(cfg: CfgNode) -> TrainingData:
    """Checks every photo, and fills in the class names and the framing of `cfg`."""
    _check_roles(cfg)
    notes = Notes()
    sources = training_sources(cfg, notes)
    splits = dict(sources)
    for name in cfg.DATASETS.TEST:
        with notes.collect():
            splits[name] = load_dataset(name, cfg.DATASETS.LABEL_FRAME)
    train = [*cfg.DATASETS.TRAIN, *(key for key in (UNLABELLED, CLEAR) if key in sources)]
    splits |= _without_held_out_patients(splits, train)
    check_splits(splits, train if set(train) <= splits.keys() else [], notes, cfg.DATASETS.VAL)

    was_frozen = cfg.is_frozen()
    cfg.defrost()
    cfg.MODEL.CLASS_NAMES = class_names_of(cfg.DATASETS.TRAIN, cfg.DATASETS.LABEL_FRAME)
    labelled, clear, bare, unlabelled = _by_role(
        {name: splits[name] for name in train}, cfg.MODEL.CLASS_NAMES
    )
    _fill_in_framing(cfg, labelled)
    if was_frozen:
        cfg.freeze()

    seed = cfg.SEED if cfg.BCP.SPLIT_SEED < 0 else cfg.BCP.SPLIT_SEED
    labelled, hidden = hide_labels(labelled, cfg.BCP.LABELLED_FRACTION, seed)
    data = TrainingData(labelled, clear, bare, hidden + unlabelled, photos_of(cfg, "VAL"), sources)
    if missing := set(cfg.MODEL.CLASS_NAMES) - used_classes(labelled + clear):
        raise InputError(f"No labelled photo is left for {', '.join(missing)}. Raise BCP.LABELLED_FRACTION.")
    if cfg.DATASETS.VAL and not used_classes(data.val) - {NORMAL_SKIN}:
        raise InputError(f"{cfg.DATASETS.VAL[0]} has no lesion, so it cannot rank models. Add some to it.")
    logger.info(
        f"Classes: {', '.join(cfg.MODEL.CLASS_NAMES)}. Photos: {len(labelled)} labelled, "
        f"{len(data.unlabelled)} unlabelled, {len(clear + bare)} clear, {len(data.val)} for validation."
    )
    return data


def _by_role(
    sources: Mapping[str, CocoDataset], class_names: Sequence[str]
) -> tuple[list[LabelledPhoto], ...]:
    """Returns the labelled, clear, bare and unlabelled photos. Skin that nobody outlined is no background."""
    labelled, clear, bare, unlabelled = roles = tuple(list[LabelledPhoto]() for _ in range(4))
    marks_skin = NORMAL_SKIN in class_names
    for name, source in sources.items():
        drawn = used_classes(source.photos)
        if marks_skin and drawn and NORMAL_SKIN not in drawn:
            raise InputError(
                f"{name} has no {NORMAL_SKIN} labels but other training data do, so its skin would be taught "
                "as background. Label it, or leave the class out of the others with `skinseg data convert "
                "--drop`. Clear photos need no labels in DATASETS.CLEAR_DIR."
            )
        for photo in source.photos:
            if name != CLEAR and photo.status == "unlabelled":
                unlabelled.append(photo)
            elif name == CLEAR or (marks_skin and not photo.annotations and not photo.is_tile):
                bare.append(photo)
            else:
                (labelled if drawn - {NORMAL_SKIN} else clear).append(photo)
    return roles


def _without_held_out_patients(
    splits: Mapping[str, CocoDataset], train: Sequence[str]
) -> dict[str, CocoDataset]:
    """Nobody has spent time on an unlabelled photo, so one of a val or test patient is simply left out."""
    held_out = {
        patient_key(photo.group)
        for name in splits.keys() - set(train)
        for photo in splits[name].photos
        if photo.has_group
    }
    kept = {}
    for name in splits.keys() & set(train):
        photos = splits[name].photos
        left = [p for p in photos if p.status != "unlabelled" or patient_key(p.group) not in held_out]
        if len(left) < len(photos):
            logger.info(f"{name}: left out {len(photos) - len(left)} photos of val or test patients.")
            kept[name] = replace(splits[name], photos=left)
    return kept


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
    step = comm.get_world_size() * (2 if cfg.BCP.ENABLED or cfg.BCP.UNLABELLED_DIR else 1)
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
    if are_tiles and (sources := [max(photo.source_size) for photo in photos if photo.source_size]):
        cfg.INPUT.SOURCE_SIDE = median_low(sources)
