"""A study file is expanded into one config for each arm, split and seed."""

import re
from dataclasses import dataclass
from itertools import chain, product
from pathlib import Path
from typing import Any

import yaml
from detectron2.config import CfgNode

from ..config_loader import each_once, find_config, load_config, read_settings
from ..utils.errors import InputError, did_you_mean

KEYS = ("config", "settings", "arms", "splits", "seeds", "robustness")
# Arms and splits name folders.
PLAIN_NAME = re.compile(r"\w[\w.+-]*")


@dataclass(frozen=True)
class PlannedRun:
    arm: str
    repeat: str
    cfg: CfgNode


@dataclass(frozen=True)
class Study:
    runs: list[PlannedRun]
    robustness: bool
    references: dict[str, str]  # the arm that each is compared with, where that is not the first


def read_study(file: Path) -> Study:
    """Every config is read here, so that a mistake in the last arm stops the study before its first run."""
    file = find_config(str(file), Path())
    try:
        study = _entries(yaml.compose(file.read_bytes(), yaml.SafeLoader), file)
        if unknown := sorted(study.keys() - set(KEYS)):
            raise InputError(f"{file}: there is no key {unknown[0]}.{did_you_mean(unknown[0], KEYS)}")
        splits, seeds = _words(study, "splits", ""), _words(study, "seeds", "0")
        arms = {name: read_settings(arm, file) for name, arm in _entries(study["arms"], file).items()}
        (config,), (wanted,) = _words(study, "config", ""), _words(study, "robustness", "false")
        shared = {"config": config} | (read_settings(study["settings"], file) if "settings" in study else {})
        robustness = {"true": True, "yes": True, "false": False, "no": False}[wanted.lower()]
    except InputError:
        raise
    except (yaml.YAMLError, AttributeError, KeyError, TypeError, ValueError) as error:
        fault = " ".join(str(error).split())
        raise InputError(f"{file} is not a study as docs/studies.md describes it ({fault}).") from None
    for names in (list(arms), [split for split in splits if split], seeds):
        if len({name.casefold() for name in names}) < len(names) or not all(map(PLAIN_NAME.fullmatch, names)):
            raise InputError(
                f"{file}: {', '.join(names)} must differ, and hold only letters, digits and ._+-"
            )

    references = {arm: own.pop("against") for arm, own in arms.items() if "against" in own}
    for arm, other in references.items():
        if other == arm or other not in arms:
            raise InputError(f"{file}: {arm} is `against` {other}, which is no other arm of the study.")

    runs = []
    for split, seed, (arm, own) in product(splits, seeds, arms.items()):
        settings = shared | own | {"SEED": seed}
        if split:
            settings |= {f"DATASETS.{role.upper()}": f"{split}_{role}" for role in ("train", "val", "test")}
        if not (config := settings.pop("config")):
            raise InputError(f"{file}: the arm {arm} has no `config`, nor has the study.")
        cfg = load_config(
            find_config(config, file.parent), list(chain.from_iterable(settings.items())), str(file)
        )
        if not cfg.DATASETS.TEST:
            raise InputError(f"{file}: the arm {arm} needs a dataset in DATASETS.TEST.")
        runs.append(PlannedRun(arm, f"{split}_seed{seed}".lstrip("_"), cfg))
    if not runs:
        raise InputError(f"{file} has no arm, split or seed to run.")
    return Study(runs, robustness, references)


def _entries(node: Any, file: Path) -> dict[str, Any]:
    return each_once(((key.value, value) for key, value in node.value), file)


def _words(study: dict[str, Any], key: str, default: str) -> list[str]:
    """The key holds one word or a list of them, which are kept as typed."""
    value = study[key].value if key in study else default
    return [value] if isinstance(value, str) else [item.value for item in value]
