"""The model card holds all that prediction needs to know besides the weights."""

from dataclasses import asdict, dataclass, field
from typing import Any

from ..utils.errors import InputError
from .findings import Thresholds
from .framing import Framing

FORMAT_VERSION = 2


@dataclass(frozen=True)
class Familiarity:
    """A photo stranger than `limit` is unlike the training photos. Those often had the `usual_faults`."""

    limit: float | None = None
    usual_faults: tuple[str, ...] = ()


@dataclass(frozen=True)
class ModelCard:
    """A card is stored as `run.json` in a run folder, and in an exported model's metadata.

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
    familiarity: Familiarity = Familiarity()

    def to_json(self) -> dict[str, Any]:
        return {"format_version": FORMAT_VERSION, **asdict(self)}

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "ModelCard":
        if stored["format_version"] > FORMAT_VERSION:
            raise InputError(
                f"This model has format version {stored['format_version']}, and this skinseg reads up to "
                f"{FORMAT_VERSION}. Upgrade skinseg_d2."
            )
        familiar = stored["familiarity"] if stored["format_version"] > 1 else asdict(Familiarity())
        return cls(
            name=stored["name"],
            architecture=stored["architecture"],
            class_names=tuple(stored["class_names"]),
            framing=Framing(**stored["framing"]),
            thresholds=Thresholds(**stored["thresholds"]),
            trained_on=tuple(stored["trained_on"]),
            test_sets=tuple(stored["test_sets"]),
            metrics=stored["metrics"],
            familiarity=Familiarity(familiar["limit"], tuple(familiar["usual_faults"])),
        )
