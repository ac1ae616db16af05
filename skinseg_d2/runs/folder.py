"""OUTPUT_DIR holds all that a run is, in one folder that can be moved."""

import json
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from detectron2.config import CfgNode
from filelock import FileLock, Timeout
from torch import nn

from ..config import default_device
from ..config_loader import apply_settings, flatten, load_config
from ..distributed import from_main
from ..structures.card import ModelCard
from ..utils.errors import InputError
from ..utils.files import PARTIAL, atomic_write, write_json
from .build import adopt_card, build_model
from .checkpoint import load_weights, read_checkpoint
from .hardware import Hardware
from .network import TorchNetwork
from .record import RunRecord
from .strangeness import Statistics


@dataclass(frozen=True)
class RunFolder:
    path: Path

    @property
    def config_file(self) -> Path:
        return self.path / "config.yaml"

    @property
    def card_file(self) -> Path:
        return self.path / "run.json"

    @property
    def record_file(self) -> Path:
        return self.path / "record.json"

    @property
    def best(self) -> Path:
        """This file holds the weights that predict, with their card."""
        return self.path / "model_best.pth"

    @property
    def last(self) -> Path:
        """This file holds all that `--resume` needs."""
        return self.path / "model_last.pth"

    @property
    def final(self) -> Path:
        return self.path / "model_final.pth"

    @contextmanager
    def lock(self) -> Iterator[None]:
        """Keeps other runs out. The system lets go of the lock when its process dies."""

        def claim() -> None:
            self.path.mkdir(parents=True, exist_ok=True)
            try:
                held.enter_context(FileLock(self.path / ".lock", timeout=0))
            except Timeout:
                raise InputError(
                    f"Another run is using {self.path}. Wait for it, or set another OUTPUT_DIR."
                ) from None
            for left_by_a_kill in self.path.glob(f".*{PARTIAL}"):
                left_by_a_kill.unlink()

        with ExitStack() as held:
            from_main(claim)
            yield

    def has_model(self) -> bool:
        return any(self.path.glob("model_*.pth"))

    def write_config(self, cfg: CfgNode, card: ModelCard) -> None:
        cfg = self.set_to_predict(cfg, card)
        if cfg.MODEL.DEVICE in ("auto", default_device()):
            del cfg.MODEL["DEVICE"]  # so that the folder opens on a machine with another
        with atomic_write(self.config_file) as file:
            file.write(cfg.dump().encode())

    def set_to_predict(self, cfg: CfgNode, card: ModelCard) -> CfgNode:
        """Detectron2's own tools read nothing but the config, so it names the weights and thresholds."""
        is_rcnn, side = cfg.MODEL.META_ARCHITECTURE == "GeneralizedRCNN", card.framing.window
        settings = {
            "MODEL.WEIGHTS": str(self.best.absolute()),
            "MODEL.TIMM.PRETRAINED": False,
            "MODEL.TIMM.FILE": "",
            "MODEL.SEMANTIC.PIXEL_THRESH_TEST": card.thresholds.pixel,
            f"MODEL.{'ROI_HEADS' if is_rcnn else 'YOLACT'}.SCORE_THRESH_TEST": card.thresholds.score,
            # Our models frame a photo themselves. Mask R-CNN gets about the scale that it was trained at.
            "INPUT.MIN_SIZE_TEST": round(side / 1.2) if is_rcnn else 0,
        }
        cfg, trained = cfg.clone(), dict(flatten(cfg))
        cfg.defrost()
        apply_settings(cfg, [part for key, value in settings.items() for part in (key, repr(value))], "")
        cfg.TRAINED_WITH = [part for key in settings for part in (key, repr(trained[key]))]
        cfg.MODEL.ROI_HEADS.NUM_CLASSES = len(card.class_names)
        return cfg

    def write_record(self, record: RunRecord) -> None:
        write_json(self.record_file, record.to_json())

    def read_record(self) -> RunRecord | None:
        """A run of format 1 has none."""
        if not self.record_file.is_file():
            return None
        try:
            return RunRecord.from_json(json.loads(self.record_file.read_bytes()))
        except (ValueError, KeyError, TypeError) as error:
            raise InputError(f"{self.record_file} is damaged ({error!r}). Delete it and --resume.") from None

    def write_card(self, card: ModelCard) -> None:
        write_json(self.card_file, card.to_json(), indent=2)

    def read_card(self) -> ModelCard:
        if not self.card_file.is_file() or not self.best.is_file():
            raise InputError(
                f"{self.path} is not a run folder with a trained model: it needs {self.card_file.name} and "
                f"{self.best.name}. Give the OUTPUT_DIR of a training run."
            )
        try:
            return ModelCard.from_json(json.loads(self.card_file.read_bytes()))
        except (json.JSONDecodeError, UnicodeDecodeError, KeyError, TypeError) as error:
            raise InputError(
                f"{self.card_file} is damaged ({error!r}). `--resume` writes it again."
            ) from None

    def load_model(self) -> tuple[ModelCard, nn.Module]:
        return self._load()[:2]

    def load_network(self, device: str = "auto", precision: str = "auto") -> tuple[ModelCard, TorchNetwork]:
        card, model, statistics = self._load()
        hardware = Hardware.choose(device, precision)
        return card, TorchNetwork(model, hardware, card.framing.window, card.thresholds.score, statistics)

    def _load(self) -> tuple[ModelCard, nn.Module, Statistics | None]:
        card, best = self.read_card(), read_checkpoint(self.best)
        return (
            card,
            restore_model(load_config(self.config_file), card, best, str(self.best)),
            best.get("statistics"),
        )


def restore_model(cfg: CfgNode, card: ModelCard, checkpoint: dict[str, Any], source: str) -> nn.Module:
    cfg = cfg.clone()
    adopt_card(cfg, card)
    model = build_model(cfg, pretrained=False)
    load_weights(model, checkpoint, source, cfg.MODEL.WEIGHTS_FORMAT)
    return model.eval()


def config_of_run(folder: str | Path) -> CfgNode:
    """The config predicts with the best weights in `folder`, which may have moved or be of format 1."""
    run = RunFolder(Path(folder))
    cfg, card = load_config(run.config_file), run.read_card()
    adopt_card(cfg, card)
    return run.set_to_predict(cfg, card)
