"""Reading a config safely, with one line for each mistake."""

from ast import literal_eval
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import IO, Any

import yaml
from detectron2.config import CfgNode, get_cfg
from detectron2.modeling import BACKBONE_REGISTRY, META_ARCH_REGISTRY

from ..config import add_skinseg_config
from ..errors import InputError, did_you_mean
from .hardware import PRECISIONS

_PACKAGE = Path(__file__).parents[1]
# A wheel carries the configs inside the package; a checkout has them beside it.
CONFIGS = _PACKAGE / "configs" if (_PACKAGE / "configs").is_dir() else _PACKAGE.parent / "configs"


class _ConfigFile(CfgNode):
    @classmethod
    def _open_cfg(cls, filename: str) -> IO[bytes]:
        """Local files only, as bytes, whose encoding YAML then tells by itself."""
        return _find(filename).open("rb")


def load_config(file: str | Path, options: Sequence[Any] = ()) -> CfgNode:
    """The defaults, then `file`, then `options`: KEY, VALUE, KEY, VALUE, ….

    `file` may also be one of the bundled configs, such as `psoriasis/yolactpp_lite.yaml`.
    """
    cfg = get_cfg()
    add_skinseg_config(cfg)
    try:
        stored = _ConfigFile.load_yaml_with_base(str(_find(str(file))), allow_unsafe=False)
        settings = list(flatten(stored))
    except (yaml.YAMLError, TypeError, AttributeError, AssertionError, RecursionError) as error:
        raise InputError(f"{file} is not a config in plain YAML: {' '.join(str(error).split())}") from None
    if len(options) % 2:
        raise InputError(f"Settings come in pairs of KEY and VALUE; got: {' '.join(map(str, options))}")
    for source, pairs in (
        (file, settings),
        ("the command line", zip(options[::2], options[1::2], strict=True)),
    ):
        for key, value in pairs:
            _set(cfg, key, value, str(source))
    _check_choices(cfg)
    return cfg


def flatten(node: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in node.items():
        if isinstance(value, Mapping):
            yield from flatten(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value


def _find(file: str) -> Path:
    bundled = {path.relative_to(CONFIGS).as_posix(): path for path in CONFIGS.rglob("*.yaml")}
    if Path(file).is_file():
        return Path(file)
    if (name := Path(file).as_posix().rpartition("configs/")[2]) in bundled:
        return bundled[name]
    raise InputError(f"There is no config {file}.{did_you_mean(name, bundled)}")


def _set(cfg: CfgNode, key: str, value: Any, source: str) -> None:
    """As yacs would, but `1` may stand for `1.0`, one name for a list of names, and `2024` for a folder."""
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
        with suppress(ValueError, SyntaxError):
            value = literal_eval(value.capitalize() if kind is bool else value)
    if parents == ["DATASETS"] and kind is tuple and isinstance(value, str):
        value = [name.strip(" '\"") for name in value.strip("()[]").split(",") if name.strip()]
    if (kind, type(value)) in ((float, int), (tuple, list), (list, tuple), (str, int)):
        value = kind(value)
    if type(value) is not kind and node[leaf] is not None:
        raise InputError(f"In {source}: {key} is {value!r}, but it takes a value like {node[leaf]!r}.")
    node[leaf] = value


def _check_choices(cfg: CfgNode) -> None:
    values = dict(flatten(cfg))
    choices = {
        "MODEL.META_ARCHITECTURE": [name for name, _ in META_ARCH_REGISTRY],
        "MODEL.BACKBONE.NAME": [name for name, _ in BACKBONE_REGISTRY],
        "MODEL.PRECISION": ["auto", *PRECISIONS],
        "INPUT.FORMAT": ["RGB"],
        "DATASETS.LABEL_FRAME": ["auto", "upright", "raw"],
        "SOLVER.OPTIMIZER": ["sgd", "adamw"],
        "BCP.METHOD": ["bcp", "mean_teacher", "labelled_only"],
    }
    for key, allowed in choices.items():
        if values[key] not in allowed:
            raise InputError(f"{key} is {values[key]}. Choose from {', '.join(allowed)}.")
