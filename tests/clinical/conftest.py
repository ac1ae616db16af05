import pytest

from skinseg_d2.clinical.schedule import Baseline
from skinseg_d2.clinical.trial import Trial
from skinseg_d2.clinical.visit_sheet import read_sheet
from skinseg_d2.clinical.visits import Reading


@pytest.fixture
def trial(tmp_path):
    def scored(text, saved_as="utf-8", shares=None, baseline=None, missing="non-responder", **options):
        """`text` is a CSV file's, or a workbook. `shares` are what the photos measure, by name."""
        path = tmp_path / ("visits.csv" if isinstance(text, str) else "visits.xlsx")
        path.write_bytes(text.encode(saved_as)) if isinstance(text, str) else text.save(path)
        sheet = read_sheet(path, **options)
        rows = [row for visit in sheet for row in visit.counted_rows if row.is_measured]
        readings = {row: Reading(shares[row.photo.relative_to(tmp_path).as_posix()]) for row in rows}
        return Trial.of(sheet, readings, Baseline.of((visit.name for visit in sheet), baseline), missing)

    return scored


@pytest.fixture
def score(trial):
    return lambda *args, **options: trial(*args, **options).visits
