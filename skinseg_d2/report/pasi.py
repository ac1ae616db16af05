"""A trial is written here as a page and CSV files."""

from datetime import date
from pathlib import Path
from typing import Any

from ..clinical.pasi import REGION_WEIGHTS, SIGNS, response
from ..clinical.responders import LEVELS
from ..clinical.trial import Trial
from ..photo.classes import NORMAL_SKIN
from ..photo.draw import class_colour
from ..utils.ledger import claimed_folder
from ..utils.tables import write_csv
from . import pasi_text
from .evidence import window_mm
from .page import write_page
from .pasi_tables import columns_of, trial_tables
from .plot import plot_visits
from .readings import Measured

PAGE = "pasi.html"
# With more photos than this, each patient has a page of their own, so that every page opens at once.
MAX_PHOTOS_ON_PAGE = 300


def write_pasi_report(trial: Trial, measured: Measured, sheet_name: str, out: Path) -> Path:
    """Returns the page to open."""
    tables = trial_tables(trial)
    is_split = len(measured.evidence) > MAX_PHOTOS_ON_PAGE
    # Numbers, since a patient's name may be no name for a file.
    links = {
        patient.name: f"patients/{number}.html" if is_split else f"#patient-{number}"
        for number, patient in enumerate(trial.patients, 1)
    }
    class_lists = {evidence.class_names for evidence in measured.evidence.values()}
    context: dict[str, Any] = {
        "today": date.today(),
        "sheet": sheet_name,
        "trial": trial,
        "card": measured.card,
        "evidence": measured.evidence,
        "withheld": sum(reading.source == "withheld" for reading in measured.readings.values()),
        "colours": {
            name: f"rgb{class_colour(label, names)}"
            for names in sorted(class_lists)
            for label, name in enumerate(names, 1)
        },
        "links": links,
        "text": pasi_text,
        **{"signs": SIGNS, "weights": REGION_WEIGHTS, "levels": LEVELS, "normal_skin": NORMAL_SKIN},
        **{"plot_visits": plot_visits, "response": response, "window_mm": window_mm},
    }
    with claimed_folder(out, "pasi", [PAGE, *tables, *(links.values() if is_split else ())]):
        for name, records in tables.items():
            write_csv(out / name, columns_of(records), records)
        for patient in trial.patients if is_split else ():
            write_page(out / links[patient.name], "pasi.html", patients=[patient], overview=False, **context)
        write_page(
            out / PAGE, "pasi.html", patients=[] if is_split else trial.patients, overview=True, **context
        )
    return out / PAGE
