"""Scored visits as text, JSON, CSV and a page."""

from collections.abc import Sequence
from datetime import date
from itertools import groupby
from pathlib import Path
from typing import Any

from ..clinical.pasi import BAND_EDGES, REGION_WEIGHTS, RESPONSES, SIGNS, Area, response
from ..clinical.visits import Visit
from ..structures.card import ModelCard
from ..utils.ledger import claimed_folder
from ..utils.tables import write_csv
from .page import MISSING, figure, write_page
from .plot import plot_visits

PAGE, BY_VISIT, BY_REGION = "pasi.html", "pasi_by_visit.csv", "pasi_by_region.csv"


def visit_json(visit: Visit) -> dict[str, Any]:
    return {"patient": visit.patient, "date": str(visit.date), "bsa": visit.bsa, "pasi": visit.pasi}


def area_text(area: Area) -> str:
    if area == Area(0, 100):
        return MISSING
    high = _short_of(area.high, BAND_EDGES)
    return (
        figure(high, 1, "%")
        if area.low == area.high
        else f"{figure(_short_of(area.low, BAND_EDGES))}–{figure(high, 1, '%')}"
    )


def change_text(visit: Visit) -> str:
    if visit.improvement is None:
        return MISSING
    sign = "-" if visit.improvement > 0 else "+" if visit.improvement < 0 else ""
    return sign + figure(abs(_short_of(visit.improvement, RESPONSES)), 1, "%")


def _short_of(value: float, edges: Sequence[int]) -> float:
    """9.96 is shown as 9.9, since 10.0 would contradict the band printed beside it."""
    return next((edge - 0.1 for edge in edges if edge - 0.1 < value < edge), value)


def visits_text(visits: Sequence[Visit]) -> str:
    lines = []
    for visit in visits:
        heading = f"{visit.patient}  {visit.date}  PASI {figure(visit.pasi)}  BSA {figure(visit.bsa, 1, '%')}"
        if visit.improvement is not None:
            level = response(visit.improvement)
            heading += f"  change {change_text(visit)}" + (f" (PASI {level})" if level else "")
        lines.append(heading)
        for name, region in visit.regions.items():
            lines.append(
                f"  {name:<6}{area_text(region.area):>13}  area score {figure(region.area.score, 0)}"
            )
        lines += [*(f"  {note}" for note in visit.notes), ""]
    return "\n".join(lines).rstrip()


def write_pasi_report(visits: Sequence[Visit], sheet: Path, card: ModelCard | None, out: Path) -> Path:
    """Returns the page. `card` is the model's that measured photos, if any did."""
    by_visit = [
        visit_json(visit)
        | {
            "improvement_percent": visit.improvement,
            "response": response(visit.improvement),
            "notes": " ".join(visit.notes),
        }
        for visit in visits
    ]
    by_region = [
        {
            "patient": visit.patient,
            "date": visit.date,
            "region": name,
            "area_percent": region.area.percent,
            "lowest_percent": region.area.low,
            "highest_percent": region.area.high,
            "area_score": region.area.score,
        }
        | {sign: region.signs.get(sign) for sign in SIGNS}
        for visit in visits
        for name, region in visit.regions.items()
    ]
    with claimed_folder(out, "pasi", (PAGE, BY_VISIT, BY_REGION)):
        write_csv(out / BY_VISIT, list(by_visit[0]), by_visit)
        write_csv(out / BY_REGION, list(by_region[0]), by_region)
        write_page(
            out / PAGE,
            "pasi.html",
            today=date.today(),
            sheet=sheet.name,
            card=card,
            patients={patient: list(own) for patient, own in groupby(visits, lambda visit: visit.patient)},
            signs=SIGNS,
            weights=REGION_WEIGHTS,
            area_text=area_text,
            change_text=change_text,
            plot_visits=plot_visits,
            response=response,
        )
    return out / PAGE
