"""A run logs to the terminal and to its folder."""

import logging

from detectron2.utils import comm
from detectron2.utils.logger import setup_logger

from ..distributed import is_lost_peer
from ..runs.folder import RunFolder
from ..utils import notes
from ..utils.errors import InputError


def start_logging(run: RunFolder) -> None:
    setup_logger.cache_clear()
    for name, short in (("detectron2", "d2"), ("skinseg_d2", "skinseg")):
        logging.getLogger(name).handlers.clear()
        setup_logger(str(run.path), comm.get_rank(), name=name, abbrev_name=short).setLevel(logging.INFO)
    for handler in logging.getLogger("skinseg_d2").handlers[comm.is_main_process() :]:
        # Notes on the data name photos, so they reach the terminal but not a folder that may be shared.
        handler.addFilter(lambda record: record.pathname != notes.__file__)
    logging.raiseExceptions = False  # On a full disk, each line of the log would print a traceback.
    logging.getLogger("timm").setLevel(logging.ERROR)  # It warns of the classifier that we leave out.
    logging.getLogger("detectron2.engine.train_loop").addFilter(_is_no_user_error)


def _is_no_user_error(record: logging.LogRecord) -> bool:
    """The loop logs a traceback for every exception; these get their one line at the exit."""
    error = record.exc_info[1] if record.exc_info else None
    return not (isinstance(error, InputError | OSError) or is_lost_peer(error))
