"""A run is built, stored and opened here. Importing this registers the models and the datasets."""
# ruff: noqa: E402, F401

from ..utils.requirements import require_detectron2

require_detectron2()

from detectron2.utils.file_io import PathManager

from .. import modeling
from ..data.catalog import register_datasets

# iopath's telemetry hook, on by default, prints a traceback.
PathManager.set_logging(False)
register_datasets()
