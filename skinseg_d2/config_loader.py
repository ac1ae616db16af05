"""A config is read safely, with one line for each mistake.

yacs would run Python tags, read `010` as 8 and `1e-3` as text, and keep the last of a repeated key.
"""

import math
import re
from ast import literal_eval
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import yaml
from detectron2.config import CfgNode, get_cfg

from .config import add_skinseg_config
from .utils.errors import InputError, did_you_mean

_PACKAGE = Path(__file__).parent
# A wheel carries the configs inside the package; a checkout has them beside it.
CONFIGS = _PACKAGE / "configs" if (_PACKAGE / "configs").is_dir() else _PACKAGE.parent / "configs"

WORDS = {"null": None, "true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
# A run folder of format 1 was made before these keys, and behaved as these values do.
FORMAT_1 = {"INPUT.MAX_STRETCH": 0, "INPUT.LOOK_AGAIN": False, "DATALOADER.CLEAR_SHARE": 0}
RANGES = {
    "SOLVER.MAX_ITER": (1, math.inf),
    "SOLVER.BASE_LR": (0, math.inf),
    "SOLVER.MOMENTUM": (0, 1),
    "INPUT.SIZE": (32, math.inf),
    "TEST.PIXEL_THRESHOLDS": (0, 1),
    "BCP.PRETRAIN_ITERS": (0, math.inf),
    "BCP.BOX_SIDE": (0, 1),
    "BCP.PASTE_SHARE": (0, 1),
    "BCP.DINOV2.LABEL_SIZES": (1, math.inf),
    "BCP.DINOV2.VIEWS": (1, math.inf),
    "BCP.DINOV2.STEPS": (20, math.inf),
    "DATALOADER.CLEAR_SHARE": (0, 0.9),
    "BCP.EMA_DECAY": (0, 1),
    "BCP.PSEUDO_THRESHOLD": (0, 1),
}
LENGTHS = {
    "INPUT.AUGMENT.ZOOM": (2,),
    "INPUT.TILE_SIZE": (0, 2),
    "MODEL.PIXEL_MEAN": (3,),
    "MODEL.PIXEL_STD": (3,),
}
NUMBER_OR_NONE = ("SOLVER.WEIGHT_DECAY_BIAS", "SOLVER.WEIGHT_DECAY_NORM")


def load_config(file: str | Path, options: Sequence[Any] = (), source: str = "the command line") -> CfgNode:
    """Merges the defaults, then `file`, then `options` from `source`: KEY, VALUE, KEY, VALUE, ….

    `file` may also be one of the bundled configs, such as `psoriasis/yolactpp_lite.yaml`. A run's own config
    gives the settings that it was trained with.
    """
    cfg = get_cfg()
    add_skinseg_config(cfg)
    _merge_file(cfg, find_config(str(file), Path()))
    trained_with, cfg.TRAINED_WITH = cfg.TRAINED_WITH, ()
    apply_settings(cfg, trained_with, str(file))
    apply_settings(cfg, options, source)
    _check_values(cfg)
    return cfg


def apply_settings(cfg: CfgNode, options: Sequence[Any], source: str) -> None:
    if len(options) % 2:
        raise InputError(f"Settings come in pairs of KEY and VALUE; got: {' '.join(map(str, options))}")
    for key, value in zip(options[::2], options[1::2], strict=True):
        _set(cfg, key, value, source)


def flatten(node: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in node.items():
        if isinstance(value, Mapping):
            yield from flatten(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value


def find_config(file: str, folder: Path) -> Path:
    bundled = {path.relative_to(CONFIGS).as_posix(): path for path in CONFIGS.rglob("*.yaml")}
    if (path := folder / Path(file).expanduser()).is_file():
        return path
    if (name := Path(file).as_posix().removeprefix("configs/")) in bundled:
        return bundled[name]
    raise InputError(f"There is no config {path}.{did_you_mean(name, bundled)}")


def _merge_file(cfg: CfgNode, file: Path, children: tuple[Path, ...] = ()) -> None:
    """Reads YAML's tree of text and builds no object from it: no tag runs, and `010` is not taken for 8."""
    if file.resolve() in children:
        raise InputError(f"{file} is its own _BASE_.")
    try:
        settings = read_settings(yaml.compose(file.read_bytes(), yaml.SafeLoader), file)
    except (yaml.YAMLError, RecursionError) as error:
        raise InputError(f"{file} is not a config in plain YAML: {' '.join(str(error).split())}") from None
    if {"BCP.STRONG_VIEW", "MODEL.RPN.HEAD_NAME"} <= settings.keys():  # Only a run's config names every key.
        settings = FORMAT_1 | settings
    bases = settings.pop("_BASE_", [])
    for base in bases if isinstance(bases, list) else [bases]:
        _merge_file(cfg, find_config(str(base), file.parent), (*children, file.resolve()))
    for key, value in settings.items():
        _set(cfg, key, value, str(file))


def read_settings(node: yaml.Node | None, file: Path) -> dict[str, Any]:
    """Returns the values under `node` by their dotted keys."""
    return each_once(_settings(node), file)


def each_once(pairs: Iterable[tuple[str, Any]], file: Path) -> dict[str, Any]:
    settings: dict[str, Any] = {}
    for key, value in pairs:
        if key in settings:
            raise InputError(f"In {file}: {key} is given twice. Keep one.")
        settings[key] = value
    return settings


def _settings(node: yaml.Node | None, prefix: str = "") -> Iterator[tuple[str, Any]]:
    if not isinstance(node, yaml.MappingNode):
        raise yaml.YAMLError("it has no lines of KEY: VALUE")
    for key, value in node.value:
        if value.tag == "tag:yaml.org,2002:map":
            yield from _settings(value, f"{prefix}{key.value}.")
        else:
            yield f"{prefix}{key.value}", _content(value)


def _content(node: yaml.Node, in_list: bool = False) -> Any:
    """A lone value stays text, as on the command line, for `_set` to read by its key's type."""
    if node.tag not in yaml.SafeLoader.yaml_constructors or isinstance(node, yaml.MappingNode):
        raise yaml.YAMLError(f"line {node.start_mark.line + 1} holds a {node.tag}")
    if isinstance(node, yaml.ScalarNode):
        return _literal(node.value) if in_list and not node.style else node.value
    return [_content(item, in_list=True) for item in node.value]


def _literal(text: str) -> Any:
    with suppress(ValueError, SyntaxError, TypeError):
        return WORDS[text.lower()] if text.lower() in WORDS else literal_eval(text)
    return text


def _set(cfg: CfgNode, key: str, value: Any, source: str) -> None:
    """Sets a key as yacs would, but `1` may stand for `1.0`, a name for a list, and `2024` for a folder."""
    *parents, leaf = key.split(".")
    node = cfg
    for parent in parents:
        node = node.get(parent) if isinstance(node, CfgNode) else None
    if not isinstance(node, CfgNode) or leaf not in node or isinstance(node[leaf], CfgNode):
        raise InputError(
            f"In {source}: there is no key {key}.{did_you_mean(key.upper(), dict(flatten(cfg)))}"
        )
    kind = type(node[leaf])
    if isinstance(value, str) and (kind is not str or value[:1] in ("'", '"')):
        value = _literal(value)
    if key == "TRAINED_WITH" and isinstance(value, list):
        value = list(map(str, value))
    if parents == ["DATASETS"] and kind is tuple and isinstance(value, str):
        value = [name.strip(" '\"") for name in value.strip("()[]").split(",") if name.strip()]
    if (kind, type(value)) in ((float, int), (tuple, list), (list, tuple), (str, int)):
        value = kind(value)
    if key in NUMBER_OR_NONE and (value is None or type(value) in (int, float)):
        kind = type(value)
    if type(value) is not kind or not _items_fit(key, value):
        raise InputError(f"In {source}: {key} is {value!r}, but it takes a value like {node[leaf]!r}.")
    node[leaf] = value


def _items_fit(key: str, value: Any) -> bool:
    """Returns whether a list holds names where names belong, and elsewhere numbers."""
    if not isinstance(value, list | tuple):
        return True
    if key in LENGTHS and len(value) not in LENGTHS[key]:
        return False
    names = key.startswith(("DATASETS.", "MODEL.CLASS_NAMES", "TRAINED_WITH")) or key.endswith("_FEATURES")
    return all(isinstance(item, str) == names and _items_fit("", item) for item in value)


def _check_values(cfg: CfgNode) -> None:
    values = dict(flatten(cfg))
    choices = {
        "MODEL.WEIGHTS_FORMAT": ["", "RGB", "BGR"],
        "BCP.TEACHER": ["auto", "dinov2", "ema", "both"],
        "MODEL.PRECISION": ["auto", "float32", "bfloat16"],
        "INPUT.FORMAT": ["RGB"],
        "DATASETS.LABEL_FRAME": ["auto", "upright", "raw"],
        "SOLVER.OPTIMIZER": ["sgd", "adamw"],
        "SOLVER.LR_SCHEDULER_NAME": ["WarmupMultiStepLR", "WarmupCosineLR"],
        "BCP.METHOD": ["bcp", "mean_teacher", "unimatch", "labelled_only"],
    }
    for key, allowed in choices.items():
        if values[key] not in allowed:
            raise InputError(f"{key} is {values[key]}. Choose from {', '.join(allowed)}.")
    if not cfg.OUTPUT_DIR:
        raise InputError("OUTPUT_DIR is empty. Name a folder for the run.")
    if not re.fullmatch(r"auto|cpu|mps|cuda(:\d+)?", cfg.MODEL.DEVICE):
        raise InputError(f"MODEL.DEVICE is {cfg.MODEL.DEVICE}. Choose from auto, cpu, cuda.")
    for key, (low, high) in RANGES.items():
        numbers = values[key] if isinstance(values[key], tuple) else (values[key],)
        if not numbers or not all(low <= number <= high for number in numbers):
            limits = f"{low} or more" if high == math.inf else f"from {low} to {high}"
            raise InputError(f"{key} is {values[key]}, but must be {limits}.")
