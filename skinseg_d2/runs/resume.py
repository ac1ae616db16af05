"""A run folder may already hold a model, which only the same experiment may go on with."""

from contextlib import suppress
from dataclasses import replace

from detectron2.config import CfgNode

from ..config_loader import load_config
from ..structures.card import ModelCard
from ..utils.errors import InputError
from .checkpoint import read_checkpoint
from .folder import RunFolder
from .settings import changes

SCHEDULE = ("SOLVER.MAX_ITER", "SOLVER.BASE_LR", "SOLVER.CHECKPOINT_PERIOD", "TEST.EVAL_PERIOD")


def refuse_to_overwrite(run: RunFolder) -> None:
    if run.has_model():
        raise InputError(
            f"{run.path} already holds a model. Add --resume to go on, or set another OUTPUT_DIR."
        )


def earlier_run(run: RunFolder) -> tuple[CfgNode, ModelCard] | None:
    """Returns the config and card to go on from, or nothing if `run` holds no model."""
    if not run.has_model():
        return None
    # A run may be killed after its first validation and before its first save.
    checkpoint = next((read_checkpoint(path) for path in (run.last, run.best) if path.exists()), {})
    is_whole = run.config_file.exists() and "card" in checkpoint and not checkpoint.get("calibrated")
    if not is_whole or (run.final.exists() and not run.best.exists()):
        raise InputError(
            f"{run.path} cannot be resumed: that needs its {run.config_file.name}, {run.last.name} and "
            f"{run.best.name}. Set another OUTPUT_DIR, and start from one of its models with MODEL.WEIGHTS."
        )
    return load_config(run.config_file), ModelCard.from_json(checkpoint["card"])


def check_same_experiment(cfg: CfgNode, earlier: CfgNode, run: RunFolder) -> None:
    for key, before, now in changes(cfg, earlier):
        if key not in SCHEDULE:
            raise InputError(
                f"{run.path} was trained with {key} {before!r}, not {now!r}. Resume with "
                f"--config-file {run.config_file}, or set another OUTPUT_DIR."
            )


def with_stored_figures(card: ModelCard, run: RunFolder) -> ModelCard:
    """Returns `card`, from the calibrated best checkpoint, with what only run.json knows, unless that is
    damaged.
    """
    with suppress(InputError):
        stored = run.read_card()
        return replace(card, metrics=stored.metrics, test_sets=stored.test_sets)
    return card
