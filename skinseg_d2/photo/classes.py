"""Once labels are read, every class is a lesion except normal skin, which comes last."""

import re
import unicodedata
from collections.abc import Iterable, Sequence

NORMAL_SKIN = "normal_skin"


def normalise_name(name: str) -> str:
    """`Normal-Skin` and `normal skin` both become `normal_skin`."""
    return re.sub(r"[\s_-]+", "_", unicodedata.normalize("NFC", name).strip().casefold())


def order_classes(names: Iterable[str]) -> tuple[str, ...]:
    """The distinct names keep their order, with normal skin moved to the end."""
    return tuple(sorted(dict.fromkeys(names), key=lambda name: name == NORMAL_SKIN))


def count_lesion_classes(class_names: Sequence[str]) -> int:
    return len(class_names) - (NORMAL_SKIN in class_names)
