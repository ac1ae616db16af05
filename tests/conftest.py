import runpy
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import settings
from pillow_heif import register_heif_opener

settings.register_profile("quick", max_examples=40, deadline=None, derandomize=True, database=None)
settings.load_profile("quick")
register_heif_opener()  # For its writer. Importing the product then puts its own reader in place.


@pytest.fixture(scope="session")
def oracle_inputs():
    """What the reference figures were computed on."""
    return SimpleNamespace(**runpy.run_path(str(Path(__file__).parent / "oracle" / "inputs.py")))


@pytest.fixture(scope="session")
def disc():
    """Draws a bool disc in a frame of `size`."""

    def draw(size, x, y, radius):
        rows, columns = np.mgrid[: size[0], : size[1]] + 0.5
        return (columns - x) ** 2 + (rows - y) ** 2 <= radius**2

    return draw
