from datetime import date

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from skinseg_d2.clinical.cells import parse_date
from skinseg_d2.clinical.visit_sheet import read_sheet
from skinseg_d2.clinical.visits import PhotoReading, score_visits
from skinseg_d2.utils.errors import InputError

HEADER = "patient,date,region,photo,covers_percent,area_percent,erythema,induration,scale\n"
# 0.1×4×1 + 0.2×6×2 + 0.3×8×3 + 0.4×9×4 = 24.4
WORKED = HEADER + (
    "Müller,2026-01-15,head,,,5,2,1,1\n"
    "Müller,2026-01-15,arms,,,12.5,2,2,2\n"
    "Müller,2026-01-15,trunk,,,30,3,3,2\n"
    "Müller,2026-01-15,legs,,,55,3,3,3\n"
)


@pytest.fixture
def score(tmp_path):
    def scored(text, saved_as="utf-8", shares=None, **options):
        (tmp_path / "visits.csv").write_bytes(text.encode(saved_as))
        readings = {tmp_path / name: PhotoReading(share) for name, share in (shares or {}).items()}
        return score_visits(read_sheet(tmp_path / "visits.csv", **options), readings)

    return scored


def uniform(day, area, signs):
    return "".join(f"A,{day},{region},,,{area},{signs}\n" for region in ("head", "arms", "trunk", "legs"))


def german(text):
    return text.replace(",", ";").replace(".", ",").replace("2026-01-15", "15.01.2026").replace("\n", "\r\n")


@pytest.mark.parametrize(
    ("text", "saved_as"),
    [
        (WORKED, "utf-8"),
        (WORKED, "utf-8-sig"),
        (WORKED.replace("Müller", "\u200bMu\u0308ller\xa0", 1), "utf-8"),
        (german(WORKED), "cp1252"),
        ("sep=;\r\n" + german(WORKED) + ";;;;;;;;\r\n", "utf-8"),
        (WORKED.replace(",", "\t"), "utf-16"),
        ("Clinic visits,,\n\n" + WORKED.replace("\n", "\n,,,\n"), "utf-8"),
        (WORKED.replace("arms", "Upper limbs").replace("legs", "LOWER EXTREMITIES"), "utf-8"),
        (WORKED.replace("head", "Head & neck").replace("12.5", '"12,5\xa0%"'), "utf-8"),
        (WORKED.replace("area_percent", "Area (%)").replace("scale", "Scaling (0-4)"), "utf-8"),
        (WORKED.replace("photo,covers_percent,", "").replace(",,,", ","), "utf-8"),
        (WORKED.replace("\n", ",seen\n").replace("scale,seen", "scale,Notes"), "utf-8"),
    ],
)
def test_the_worked_case_however_it_was_saved(score, text, saved_as):
    (visit,) = score(text, saved_as)
    assert (visit.patient, visit.date, visit.pasi, visit.bsa) == ("Müller", date(2026, 1, 15), 24.4, 34)
    assert [region.area.score for region in visit.regions.values()] == [1, 2, 3, 4]
    assert not visit.notes


def test_another_code_page_can_be_named(score):
    assert score(WORKED.replace("Müller", "Иванов"), "cp1251", encoding="cp1251")[0].patient == "Иванов"


def test_the_extremes_and_the_change_from_the_earliest_visit(score):
    text = (
        uniform("2026-03-01", 0, ",,")
        + uniform("2026-01-01", 100, "4,4,4")
        + uniform("2026-02-01", 30, "2,2,2")
    )
    visits = score(HEADER + text)
    assert [(v.pasi, v.bsa, v.improvement) for v in visits] == [(72, 100, None), (18, 30, 75), (0, 0, 100)]


def test_a_later_visit_never_stands_in_for_the_baseline(score):
    text = (
        uniform("2026-01-01", 50, "3,3,")
        + uniform("2026-02-01", 30, "2,2,2")
        + uniform("2026-03-01", 5, "1,0,0")
    )
    visits = score(HEADER + text)
    assert [(v.pasi, v.bsa, v.improvement) for v in visits] == [
        (None, 50, None),
        (18, 30, None),
        (1, 5, None),
    ]
    assert "Head: no grade for scale." in visits[0].notes


def test_a_missing_region_is_not_clear(score):
    (visit,) = score(WORKED.replace("Müller,2026-01-15,head,,,5,2,1,1\n", ""))
    assert (visit.pasi, visit.bsa, visit.notes) == (None, None, ["Head: no area is known."])


@pytest.mark.parametrize(
    ("rows", "pasi", "bsa"),
    [
        (["front.jpg,50,,3,3,2", "sub\\back.jpg,50,,,,"], 24.4, 34),
        (["front.jpg,50,,3,3,2", "unread.jpg,50,20,3,3,2"], 24.4, 34),
        (["unread.jpg,,30,3,3,2"], 24.4, 34),
        (["unread.jpg,50,,,,", ",,30,3,3,2"], 24.4, 34),
        (["front.jpg,90,,3,3,2"], 24.4, None),  # 36–46 % lies in one band.
        (["front.jpg,5,,3,3,2"], None, None),
        ([",5,40,3,3,2"], None, None),
        (["front.jpg,50,,3,3,2", "wall.jpg,50,,,,"], None, None),
        (["speck.jpg,100,,3,3,2"], 17.2, 25),
    ],
)
def test_photos_of_the_trunk(score, rows, pasi, bsa):
    trunk = "".join(f"Müller,2026-01-15,trunk,{row}\n" for row in rows)
    shares = {"front.jpg": 0.4, "sub/back.jpg": 0.2, "wall.jpg": None, "speck.jpg": 1e-5}
    (visit,) = score(WORKED.replace("Müller,2026-01-15,trunk,,,30,3,3,2\n", trunk), shares=shares)
    assert (visit.pasi, visit.bsa) == (pasi, bsa)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("5,2,1,1", "5,5,1,1", "row 2: erythema '5' is out of range"),
        ("5,2,1,1", "5,2,-1,1", "row 2: induration '-1' is out of range"),
        ("5,2,1,1", "5,2,1,1.5", "row 2: scale '1.5' is out of range"),
        (",55,", ",155,", "row 5: area_percent '155' is not a percentage"),
        (",55,", ",<10,", "row 5: area_percent '<10'"),
        ("12.5", "12,5", "row 3: it has more cells"),
        ("12.5,2,2,2", "12,3,2,2,", "row 3: it has more cells"),
        ("2026-01-15,arms", "03/04/2026,arms", "row 3: date '03/04/2026' could be 2026-03-04 or 2026-04-03"),
        ("2026-01-15,arms", "46037,arms", "row 3: date '46037' is not a date"),
        ("trunk", "back", "row 4: region 'back' is not a whole PASI region"),
        ("Müller,2026-01-15,legs", ",2026-01-15,legs", "row 5: patient is empty"),
        ("Müller,2026-01-15,legs", "müller,2026-01-15,legs", "row 5: patient 'müller' differs only in case"),
        ("arms,,,12.5", "arms,a.jpg,,", "row 3: the photo has no covers_percent"),
        ("arms,,,12.5", "arms,a.jpg,0,", "row 3: covers_percent is 0"),
        ("legs,,,55,3,3,3", "trunk,,,55,3,3,2", "row 5: rows 4, 5 cover 200 % of the trunk"),
        ("legs,,,55,3,3,3", "trunk,,,,3,3,3", "row 5: scale is 3, but an earlier row"),
        ("legs,,,55,3,3,3", "legs,a.jpg,50,,,,\nMüller,2026-01-15,legs,a.jpg,50", "row 6: the photo is also"),
        ("erythema", "erythma", "row 1: the column 'erythma' is unknown. Is it erythema?"),
        ("induration", "scale", "row 1: two columns are named scale"),
        ("area_percent", "area", "no row with a photo or an area_percent"),
        ("patient", "who", "no row that names the columns patient, date, region"),
    ],
)
def test_a_fault_names_its_row(score, old, new, message):
    with pytest.raises(InputError, match=r"visits\.csv") as raised:
        score(WORKED.replace(old, new))
    assert message in str(raised.value)


def test_faults_come_together_and_empty_rows_keep_their_numbers(score):
    with pytest.raises(InputError, match=r"(?s)row 3: region 'hed'.*Did you mean head.*row 6: scale"):
        score("\n" + WORKED.replace("head", "hed").replace("3,3,3", "3,3,9"))


def test_what_settles_an_ambiguous_date(score):
    slashed = WORKED.replace("2026-01-15", "03/04/2026")
    assert score(slashed, date_order="dmy")[0].date == date(2026, 4, 3)
    assert score(slashed, date_order="mdy")[0].date == date(2026, 3, 4)
    assert score(german(WORKED).replace("15.01.", "03.04."))[0].date == date(2026, 4, 3)
    with pytest.raises(InputError, match="could be"):
        score(slashed.replace("/", "."))


@settings(max_examples=200, derandomize=True, deadline=None)
@given(
    st.dates(date(2000, 1, 1), date(2060, 1, 1)),
    st.sampled_from(["%d/%m/%Y", "%m/%d/%Y", "%d.%m.%y", "%m/%d/%y", "%y-%m-%d", "%m/%d/%Y %I:%M %p"]),
    st.sampled_from(["%Y/%m/%d", "%Y%m%d", "%Y-%m-%dT%H:%M:%S", "%d-%b-%y", "%B %d, %Y", "%Y年%m月%d日"]),
)
def test_a_date_is_read_rightly_or_refused(day, doubtful, clear):
    assert parse_date(day.strftime(clear)) == day
    try:
        assert parse_date(day.strftime(doubtful)) == day
    except InputError as error:
        assert "could be" in str(error)
