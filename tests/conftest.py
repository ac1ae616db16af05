import runpy
from pathlib import Path
from types import SimpleNamespace

import pytest


@pytest.fixture(scope="session")
def oracle_inputs():
    """What the reference figures were computed on."""
    return SimpleNamespace(**runpy.run_path(str(Path(__file__).parent / "oracle" / "inputs.py")))
