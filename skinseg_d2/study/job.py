"""A job is one run of a study, in a folder of its own."""

import os
import re
import subprocess
import sys
from contextlib import suppress
from dataclasses import dataclass
from itertools import count
from pathlib import Path

from ..config_loader import flatten, load_config
from ..runs.folder import RunFolder
from ..runs.record import WEIGHT_KEYS, digest_inputs
from ..runs.settings import changes
from ..utils.errors import InputError
from ..utils.files import atomic_write
from .plan import PlannedRun
from .run_reader import RunReader
from .scored_run import ScoredRun

# The environment variables that give a run its GPU or its share of the cores.
Slot = dict[str, str]


@dataclass(frozen=True, eq=False)
class Job:
    plan: PlannedRun
    out: Path

    @property
    def folder(self) -> Path:
        return self.out / "runs" / self.plan.arm / self.plan.repeat

    @property
    def config_file(self) -> Path:
        """This file holds the config as planned. The run's own has more filled in."""
        return self.folder / "plan" / f"{self.plan.arm}.yaml"

    @property
    def error_file(self) -> Path:
        """Messages can name photos, so they stay out of the run folder, which may be shared."""
        return self.out / "errors" / self.plan.arm / f"{self.plan.repeat}.txt"

    def prepare(self) -> None:
        """A run that is out of date is set aside, and never deleted."""
        cfg = self.plan.cfg
        if self.folder.exists() and any(p.name != "plan" for p in self.folder.iterdir()):
            if not self.config_file.exists():
                raise InputError(f"{self.folder} was not made by a study. Choose another --out.")
            if self._is_outdated():
                places = (self.out / "outdated" / f"{self.plan.arm}_{self.plan.repeat}_{n}" for n in count(1))
                place = next(place for place in places if not place.exists())
                place.parent.mkdir(exist_ok=True)
                self.folder.rename(place)
        with atomic_write(self.config_file) as file:
            file.write(cfg.dump().encode())

    def _is_outdated(self) -> bool:
        cfg, before = self.plan.cfg, load_config(self.config_file)
        if any(changes(cfg, before)) or cfg.MODEL.TIMM.PRETRAINED != before.MODEL.TIMM.PRETRAINED:
            return True
        if not RunFolder(self.folder).has_model():
            return False
        run, inputs = RunReader(self.folder), digest_inputs(cfg)
        # A file of weights may move, if the record shows that it holds the same.
        now, earlier, known = (
            dict(flatten(cfg)),
            dict(flatten(before)),
            inputs.keys() & run.record.inputs.keys(),
        )
        if run.record.changed_inputs(inputs) or any(now[k] != earlier[k] for k in set(WEIGHT_KEYS) - known):
            return True
        # Format 1 shows new data only by a test set that no longer fits its figures.
        if run.record.inputs or not RunFolder(self.folder).final.exists():
            return False
        return set(cfg.DATASETS.TEST) <= run.card.metrics.keys() and not self.is_finished()

    def scored(self) -> list[ScoredRun]:
        return RunReader(self.folder).test_sets(self.plan.cfg.DATASETS.TEST)

    def is_finished(self) -> bool:
        with suppress(InputError):
            return bool(self.scored())
        return False

    def steps_done(self) -> int:
        log = self.folder / "metrics.json"
        logged = re.findall(rb'"iteration": (\d+)', log.read_bytes()) if log.exists() else []
        return max(map(int, logged), default=-1) + 1

    def start(self, slot: Slot) -> subprocess.Popen:
        command = [
            "train",
            "--config-file",
            str(self.config_file),
            "--resume",
            "OUTPUT_DIR",
            str(self.folder),
        ]
        self.error_file.parent.mkdir(parents=True, exist_ok=True)
        with self.error_file.open("wb") as errors:
            return subprocess.Popen(
                [sys.executable, "-m", "skinseg_d2", *command],
                stdout=subprocess.DEVNULL,
                stderr=errors,
                env=os.environ | slot,
            )
