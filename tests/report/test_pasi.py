import csv
import json
from datetime import date, timedelta

import pytest

from skinseg_d2.cli import main
from skinseg_d2.clinical.pasi import REGION_WEIGHTS, Area, RegionState
from skinseg_d2.clinical.visits import Assessment, Visit
from skinseg_d2.report.pasi_text import area_text, change_text
from skinseg_d2.report.plot import plot_visits

SHEET = """patient,date,region,photo,covers_percent,area_percent,erythema,induration,scale
=<b>,2026-01-15,head,,,5,2,1,1
=<b>,2026-01-15,arms,,,12.5,2,2,2
=<b>,2026-01-15,trunk,front.png,75,,3,3,2
=<b>,2026-01-15,trunk,side.png,25,,,,
=<b>,2026-01-15,legs,not opened.png,,55,3,3,3
=<b>,2026-04-15,head,,,0,,,
=<b>,2026-04-15,arms,,,0,,,
=<b>,2026-04-15,trunk,,,0,,,
=<b>,2026-04-15,legs,,,8,2,2,1
B,2026-04-15,arms,elbow.png,5,,2,2,1
"""


@pytest.fixture
def sheet(tmp_path, draw, predictor, monkeypatch):
    draw(tmp_path / "front.png", [(20, 20, 60)])
    draw(tmp_path / "side.png", [(20, 20, 40)])
    draw(tmp_path / "elbow.png", [(30, 30, 60)])
    models = {"psoriasis": predictor(), "wounds": predictor(("wound",))}
    monkeypatch.setattr("skinseg_d2.report.readings.Predictor", lambda path, marker_mm: models[path.name])
    (tmp_path / "visits.csv").write_text(SHEET)
    return tmp_path / "visits.csv"


def test_from_photos_to_json_page_and_tables(sheet, tmp_path, capsys):
    assert main(["pasi", str(sheet), "--model", "psoriasis", "--out", str(tmp_path), "--json"]) == 0
    # The trunk is 0.75 × 36 % + 0.25 × 16 % = 31 %, where pooling by pixels would give 26 %.
    assert json.loads(capsys.readouterr().out) == [
        {"patient": "=<b>", "date": "2026-01-15", "bsa": 34.3, "pasi": 24.4},
        {"patient": "=<b>", "date": "2026-04-15", "bsa": 3.2, "pasi": 2.0},
        {"patient": "B", "date": "2026-04-15", "bsa": None, "pasi": None},
    ]
    page = (tmp_path / "pasi.html").read_text()
    assert "<b>" not in page
    assert '"badge reached">PASI 90' in page
    assert page.count("<circle") == 2
    visits = list(csv.DictReader((tmp_path / "pasi_by_visit.csv").read_text().splitlines()))
    assert (visits[1]["patient"], visits[1]["response"], visits[2]["pasi"]) == ("'=<b>", "90", "")
    assert "B,2026-04-15,arms,,1.8,96.8,,2,2,1" in (tmp_path / "pasi_by_region.csv").read_text()

    assert main(["pasi", str(sheet), "--model", "psoriasis", "--out", str(tmp_path)]) == 0
    assert "change -91.8\xa0% (PASI 90)" in capsys.readouterr().out


def test_what_stops_photos_being_measured(sheet, tmp_path, capsys):
    def error(*options):
        assert main(["pasi", str(sheet), *options]) == 1
        return capsys.readouterr().err

    assert "row 4: the photo has no area_percent" in error()
    assert "does not mark normal skin" in error("--model", "wounds")
    (tmp_path / "side.png").write_bytes(b"")
    assert f"row 5: {tmp_path / 'side.png'}" in error("--model", "psoriasis")
    (tmp_path / "side.png").unlink()
    assert "row 5: there is no photo" in error("--model", "psoriasis")


def test_a_photo_with_no_skin_is_not_clear_skin(sheet, tmp_path, draw, capsys):
    draw(tmp_path / "side.png", [], skin=False)
    assert main(["pasi", str(sheet), "--model", "psoriasis"]) == 0
    printed = capsys.readouterr().out
    assert "27.0–52.0" in printed
    assert "Trunk: side.png (row 5): No skin found" in printed


def test_rounding_never_shows_an_edge_that_was_not_reached():
    assert [area_text(Area(n, n)) for n in (9.97, 10, 0.01, 0)] == [
        f"{n}\xa0%" for n in ("9.9", "10.0", "<0.1", "0.0")
    ]
    changes = [change_text(improved) for improved in (74.97, 75, -20)]
    assert changes == ["-74.9\xa0%", "-75.0\xa0%", "+20.0\xa0%"]


def visit(day, area, signs):
    state = RegionState(Area(area, area), dict(zip(("erythema", "induration", "scale"), signs, strict=False)))
    assessment = Assessment("", dict.fromkeys(REGION_WEIGHTS, state))
    return Visit("A", date(2026, 1, 1) + timedelta(day), [assessment], stage="after" if day else "baseline")


def test_the_plot_is_to_scale_in_time_and_value():
    plot = plot_visits([visit(0, 55, (2, 2, 1)), visit(10, 5, (2, 2, 1)), visit(100, 0, ())])
    (x0, y0, _), (x1, y1, _), (x2, y2, _) = plot.points
    assert (x1 - x0) / (x2 - x0) == pytest.approx(0.1, abs=0.001)
    assert (y1, "PASI 75") in plot.goals
    assert {(y0, "20"), (y2, "0")} <= set(plot.levels)
    assert [label for _, label in plot.dates] == ["2026-01-01", "2026-04-11"]


def test_without_signs_the_plot_is_of_area():
    assert plot_visits([visit(0, 20, ()), visit(9, 10, ())]).title.startswith("Body surface")
    assert plot_visits([visit(0, 20, (1, 1, 1))]) is None
