"""The model card: all that prediction needs to know besides the weights."""

from dataclasses import asdict, dataclass, field
from typing import Any

from ..utils.errors import InputError
from .findings import Thresholds
from .framing import Framing

FORMAT_VERSION = 1


@dataclass(frozen=True)
class ModelCard:
    """Stored as `run.json` in a run folder, and in an exported model's metadata.

    `metrics` maps a dataset's name to its figures by task, as the evaluators give them;
    `test_sets` names those that took no part in training or tuning.
    """

    name: str
    architecture: str
    class_names: tuple[str, ...]
    framing: Framing
    thresholds: Thresholds
    trained_on: tuple[str, ...] = ()
    test_sets: tuple[str, ...] = ()
    metrics: dict[str, dict[str, dict[str, float | None]]] = field(default_factory=dict)

    def to_json(self) -> dict[str, Any]:
        return {"format_version": FORMAT_VERSION, **asdict(self)}

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "ModelCard":
        if stored["format_version"] > FORMAT_VERSION:
            raise InputError(
                f"This model has format version {stored['format_version']}, and this skinseg reads up to "
                f"{FORMAT_VERSION}. Upgrade skinseg_d2."
            )
        return cls(
            name=stored["name"],
            architecture=stored["architecture"],
            class_names=tuple(stored["class_names"]),
            framing=Framing(**stored["framing"]),
            thresholds=Thresholds(**stored["thresholds"]),
            trained_on=tuple(stored["trained_on"]),
            test_sets=tuple(stored["test_sets"]),
            metrics=stored["metrics"],
        )
