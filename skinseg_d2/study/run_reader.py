"""Run folders are opened here, which needs Detectron2. A figure that is out of date gets no further."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ..config_loader import flatten, load_config
from ..data.catalog import load_dataset
from ..runs.folder import RunFolder
from ..utils.errors import InputError
from .scored_run import ScoredRun


def read_settings_of(folder: Path) -> dict[str, Any]:
    return dict(flatten(load_config(RunFolder(folder).config_file)))


def read_scored(folder: Path, dataset: str) -> ScoredRun:
    card, settings = RunFolder(folder).read_card(), read_settings_of(folder)
    file = folder / "inference" / f"{dataset}.json"
    if dataset not in card.metrics or not file.is_file():
        raise InputError(f"{folder} has not been scored on {dataset}. {_score_again(folder, dataset)}")
    records = sorted(json.loads(file.read_bytes())["photos"], key=lambda record: record["file"])
    try:
        by_name = {p.name: p for p in load_dataset(dataset, settings["DATASETS.LABEL_FRAME"]).photos}
    except InputError:
        return ScoredRun(folder, card, settings, dataset, records, [])
    if by_name.keys() != {record["file"] for record in records}:
        raise InputError(
            f"{dataset} has changed since {folder} was scored on it. {_score_again(folder, dataset)}"
        )
    return ScoredRun(folder, card, settings, dataset, records, [by_name[r["file"]] for r in records])


def read_test_sets(folders: dict[str, Path], wanted: Sequence[str]) -> list[dict[str, list[ScoredRun]]]:
    """Each test set has the runs that were scored on it, each an arm under its name in `folders`."""
    scored = {
        arm: tuple(wanted) or RunFolder(folder).read_card().test_sets for arm, folder in folders.items()
    }
    for arm, names in scored.items():
        if not names:
            raise InputError(f"{folders[arm]} has not been scored. {_score_again(folders[arm], 'NAME')}")
    if all(len(names) == 1 for names in scored.values()):  # One test set can go by two names.
        return [{arm: [read_scored(folders[arm], name)] for arm, (name,) in scored.items()}]
    return [
        {arm: [read_scored(folders[arm], name)] for arm, names in scored.items() if name in names}
        for name in dict.fromkeys(name for names in scored.values() for name in names)
    ]


def _score_again(folder: Path, dataset: str) -> str:
    return f"Run `skinseg train --config-file {folder}/config.yaml --eval-only DATASETS.TEST {dataset}`."
