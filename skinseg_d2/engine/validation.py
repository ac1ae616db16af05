"""A model is scored on DATASETS.VAL as it trains, and a hook keeps the best one."""

import logging
from dataclasses import replace

from detectron2.engine import HookBase
from torch import nn

from ..data.cache import cache_photos
from ..distributed import from_main, gather_lists, my_share
from ..evaluation.calibration import MIN_AREAS, SCORES, Calibration
from ..labels.dataset import LabelledPhoto
from ..photo.read import Photo
from ..runs.checkpoint import read_checkpoint, write_checkpoint
from ..runs.folder import RunFolder
from ..runs.hardware import Hardware
from ..runs.network import TorchNetwork
from ..structures.card import ModelCard
from ..structures.findings import IGNORED, Findings
from ..structures.looking import look
from ..structures.segmentation import Segmentation

logger = logging.getLogger(__name__)


class Validator:
    """The validator scores at no more than the model's own resolution, so that it can run often."""

    def __init__(
        self,
        photos: list[LabelledPhoto],
        card: ModelCard,
        hardware: Hardware,
        pixel_thresholds: tuple[float, ...],
    ) -> None:
        self.card, self.hardware, self.pixel_thresholds = card, hardware, pixel_thresholds
        self.samples = cache_photos(photos, card.class_names, card.framing)
        self.best_findings: list[Findings] = []  # of the best checkpoint, if this process made it

    def scan(self, model: nn.Module) -> list[Findings]:
        if not self.samples:
            return []
        framing = self.card.framing
        network = TorchNetwork(model, self.hardware, framing.window, min(SCORES))
        photos = (Photo(sample.pixels, sample.size, sample.path) for sample in my_share(self.samples))
        return gather_lists([look(photo, framing, self.card.class_names, network) for photo in photos])

    def calibrate(self, findings: list[Findings], counts: bool) -> tuple[ModelCard, dict[str, float]]:
        """Returns the card with the thresholds that suit a `scan`, and its figures; with no photos, the
        defaults.
        """
        if not findings:
            return self.card, {}
        names = self.card.class_names
        # A close look is taken for the sake of small lesions, which a large limit would throw away.
        min_areas = [area for area in MIN_AREAS if area <= 32 or not self.card.framing.follows_subject]
        truths = [Segmentation.of_regions(s.regions, s.pixels.shape[:2], names) for s in self.samples]
        for truth, sample in zip(truths, self.samples, strict=True):
            if sample.ignored:
                truth.labels[sample.ignored.slices][sample.ignored.pixels] = IGNORED
        thresholds, figures = Calibration(findings, truths).choose(
            self.pixel_thresholds, min_areas if counts else ()
        )
        logger.info(
            f"Val: {', '.join(f'{name} {value:.4f}' for name, value in figures.items())} at {thresholds}"
        )
        return replace(self.card, thresholds=thresholds), figures


class KeepBest(HookBase):
    """The best score lives in the best checkpoint itself, so no kill can part the two."""

    def __init__(self, validator: Validator, run: RunFolder, period: int) -> None:
        self.validator, self.run, self.period = validator, run, period
        self.best = from_main(lambda: read_checkpoint(run.best)["val_score"] if run.best.exists() else None)

    def after_step(self) -> None:
        trainer = self.trainer
        if not trainer.is_due(self.period):
            return
        checkpoint = trainer.snapshot()
        findings = self.validator.scan(trainer.model)
        card, figures = self.validator.calibrate(findings, counts=False)
        trainer.storage.put_scalars(**{f"val/{k}": v for k, v in figures.items()}, smoothing_hint=False)
        score = figures.get("score")
        if score is None or self.best is None or score > self.best:
            self.best, self.validator.best_findings = score, findings
            checkpoint |= {"card": card.to_json(), "val_score": score, "calibrated": False}
            from_main(lambda: write_checkpoint(self.run.best, checkpoint))
            from_main(lambda: self.run.write_card(card))
            from_main(lambda: self.run.write_config(trainer.cfg, card))
