"""A run's record says what it has seen. It holds digests, and no pixels or names of photos or patients."""

import hashlib
import logging
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from detectron2.config import CfgNode

from ..data.catalog import load_dataset
from ..data.selection import training_sources
from ..labels.dataset import CocoDataset, LabelledPhoto, used_classes
from ..labels.seen import OVERLAP_REMEDY, Seen, dataset_digest
from ..structures.card import ModelCard
from ..utils.errors import InputError
from ..utils.files import file_digest
from ..utils.notes import some

WEIGHT_KEYS = ("MODEL.WEIGHTS", "MODEL.TIMM.FILE", "BCP.DINOV2.FILE")

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class RunRecord:
    """`seen` covers all that the model, its teacher and the runs it started from were trained or tuned on.

    `inputs` has a digest for each dataset, folder and file of weights that its own training read, and
    `scored` one for each dataset that it has figures on. Without `is_whole`, a run of format 1 took part.
    """

    seen: Seen = field(default_factory=Seen)
    inputs: Mapping[str, str] = field(default_factory=dict)
    scored: Mapping[str, str] = field(default_factory=dict)
    is_whole: bool = True

    def to_json(self) -> dict[str, Any]:
        return vars(self) | {"seen": self.seen.to_json()}

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "RunRecord":
        return cls(Seen.from_json(stored["seen"]), stored["inputs"], stored["scored"], stored["is_whole"])

    @classmethod
    def of_checkpoint(cls, checkpoint: dict[str, Any], label_frame: str) -> "RunRecord":
        """Weights of format 1 have no record, so the datasets that they name stand in while at hand."""
        if "record" in checkpoint:
            return cls.from_json(checkpoint["record"])
        if "card" not in checkpoint:
            return cls()
        card, photos = ModelCard.from_json(checkpoint["card"]), []
        for name in card.trained_on:
            with suppress(InputError):
                photos += load_dataset(name, label_frame).photos
        # With other classes, these are other data under the same names.
        return cls(Seen.of(photos if used_classes(photos) == set(card.class_names) else []), is_whole=False)

    def refuse_seen(self, name: str, photos: Sequence[LabelledPhoto]) -> None:
        if overlaps := self.seen.overlaps(photos):
            raise InputError(f"{name} cannot test this model: {some(overlaps, 50)}. {OVERLAP_REMEDY}")
        if not self.is_whole:
            logger.warning(
                f"This model is, or started from, a run of format 1, which has no record of what it saw. "
                f"{name} was compared only with those of its datasets that are at hand."
            )

    def changed_inputs(self, inputs: Mapping[str, str]) -> list[str]:
        """Returns the names in `inputs`, from `digest_inputs`, that held something else in training."""
        return [name for name, digest in inputs.items() if self.inputs.get(name, digest) != digest]


def digest_inputs(cfg: CfgNode, sources: Mapping[str, CocoDataset] | None = None) -> dict[str, str]:
    """Training on `cfg` would now read datasets, folders and files of weights with these digests."""
    digests = {name: dataset_digest(data.photos) for name, data in (sources or training_sources(cfg)).items()}
    files = zip(WEIGHT_KEYS, (cfg.MODEL.WEIGHTS, cfg.MODEL.TIMM.FILE, cfg.BCP.DINOV2.FILE), strict=True)
    return digests | {key: file_digest(Path(file)) for key, file in files if Path(file).is_file()}


def photo_key(photo: LabelledPhoto) -> str:
    """This stands for a photo's name in a run folder. Only someone who has the photo can work it out."""
    return hashlib.sha256(ascii((photo.name, file_digest(photo.path))).encode()).hexdigest()[:16]
