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


def read_test_sets(folder: Path, wanted: Sequence[str]) -> list[ScoredRun]:
    """The run is read on the `wanted` test sets, or else on all that it was scored on."""
    if not (names := wanted or RunFolder(folder).read_card().test_sets):
        raise InputError(f"{folder} has not been scored. {_score_again(folder, 'NAME')}")
    return [read_scored(folder, name) for name in dict.fromkeys(names)]


def by_test_set(scored: Sequence[tuple[str, list[ScoredRun]]]) -> list[dict[str, list[ScoredRun]]]:
    """Each test set gets its arms' runs, from each run's arm and its readings on its test sets."""
    # Runs with one test set each belong together under any name, as a study's splits do.
    together = all(len(runs) == 1 for _, runs in scored)
    test_sets: dict[str, dict[str, list[ScoredRun]]] = {}
    for arm, runs in scored:
        for run in runs:
            test_sets.setdefault("" if together else run.dataset, {}).setdefault(arm, []).append(run)
    return list(test_sets.values())


def _score_again(folder: Path, dataset: str) -> str:
    return f"Run `skinseg train --config-file {folder}/config.yaml --eval-only DATASETS.TEST {dataset}`."
