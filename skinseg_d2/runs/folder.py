"""OUTPUT_DIR: all that a run is, in one folder that can be moved."""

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
from ..config_loader import load_config
from ..distributed import from_main
from ..structures.card import ModelCard
from ..utils.errors import InputError
from ..utils.files import PARTIAL, atomic_write, write_json
from .build import adopt_card, build_model
from .checkpoint import load_weights, read_checkpoint
from .hardware import Hardware
from .network import TorchNetwork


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
    def best(self) -> Path:
        """The weights that predict, with their card."""
        return self.path / "model_best.pth"

    @property
    def last(self) -> Path:
        """All that `--resume` needs."""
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

    def write_config(self, cfg: CfgNode) -> None:
        cfg = cfg.clone()
        cfg.MODEL.ROI_HEADS.NUM_CLASSES = len(cfg.MODEL.CLASS_NAMES)  # for Detectron2's own `build_model`
        if cfg.MODEL.DEVICE in ("auto", default_device()):
            del cfg.MODEL["DEVICE"]  # so that the folder opens on a machine with another
        with atomic_write(self.config_file) as file:
            file.write(cfg.dump().encode())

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
        card = self.read_card()
        return card, restore_model(
            load_config(self.config_file), card, read_checkpoint(self.best), str(self.best)
        )

    def load_network(self, device: str = "auto") -> tuple[ModelCard, TorchNetwork]:
        card, model = self.load_model()
        return card, TorchNetwork(model, Hardware.choose(device), card.framing.window, card.thresholds.score)


def restore_model(cfg: CfgNode, card: ModelCard, checkpoint: dict[str, Any], source: str) -> nn.Module:
    cfg = cfg.clone()
    adopt_card(cfg, card)
    model = build_model(cfg, pretrained=False)
    load_weights(model, checkpoint, source)
    return model.eval()
