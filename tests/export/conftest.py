import pytest

from skinseg_d2.bench.page import CHROMIUM, chromium
from skinseg_d2.export.page_code import packages


# Playwright allows one driver at a time, and other folders' tests start their own.
@pytest.fixture(scope="module")
def browser():
    if not CHROMIUM:
        pytest.skip("needs chromium on PATH")
    packages()
    with chromium() as opened:
        yield opened
