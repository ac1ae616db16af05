from datetime import date, datetime, timedelta

import openpyxl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from skinseg_d2.clinical.cells import parse_date
from skinseg_d2.utils.errors import InputError

HEADER = "patient,date,region,photo,covers_percent,area_percent,erythema,induration,scale\n"
# 0.1×4×1 + 0.2×6×2 + 0.3×8×3 + 0.4×9×4 = 24.4
WORKED = HEADER + (
    "Müller,2026-01-15,head,,,5,2,1,1\n"
    "Müller,2026-01-15,arms,,,12.5,2,2,2\n"
    "Müller,2026-01-15,trunk,,,30,3,3,2\n"
    "Müller,2026-01-15,legs,,,55,3,3,3\n"
)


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
        (german(WORKED).replace("\n", ""), "mac_roman"),
        (WORKED.replace("\n", ',"red, dry,\nand ""sore"""\n'), "utf-8"),
        (WORKED.replace("\n", ',"big" one of 5"\n'), "utf-8"),
        (WORKED.replace("\n", ",45\n").replace("scale,45", "scale,Age,Notes"), "utf-8"),
        (WORKED.replace("\n", ",34%\n").replace("scale,34%", "scale,BSA (%)"), "utf-8"),
        (WORKED.replace("\n", ",seen\n").replace("scale,seen", "scale,Notes"), "utf-8"),
    ],
)
def test_the_worked_case_however_it_was_saved(score, text, saved_as):
    (visit,) = score(text, saved_as)
    assert (visit.patient, visit.date, visit.pasi, visit.bsa) == ("Müller", date(2026, 1, 15), 24.4, 34)
    assert [region.area.score for region in visit.assessments[0].regions.values()] == [1, 2, 3, 4]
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
    assert "Head: no grade for scale. Grade each sign from 0 to 4." in visits[0].notes


def test_a_missing_region_is_not_clear(score):
    (visit,) = score(WORKED.replace("Müller,2026-01-15,head,,,5,2,1,1\n", ""))
    assert (visit.pasi, visit.bsa) == (None, None)
    assert visit.notes[0].startswith("Head: no area is known. Add a photo")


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
        (["speck.jpg,100,,,,"], 17.2, 25),
        (["speck.jpg,100,,3,3,2"], None, None),  # The clinician saw what the model did not.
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
        ("area_percent", "area", "row 1: the column 'area' may be area_percent"),
        ("area_percent", "x", "no row with a photo or an area_percent"),
        ("region", "x", "no column named region"),
        ("12.5,2,2,2", '12.5,2,2,"2', "row 3: a cell opens a quote"),
        ("55,3,3,3\n", '"55,3,3,3', "row 5: a cell opens a quote"),
        ("patient", "who", "no row that names the columns patient, date"),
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
    st.dates(date(1969, 1, 1), date(2025, 12, 31)),
    st.sampled_from(["%d/%m/%Y", "%m/%d/%Y", "%d.%m.%y", "%m/%d/%y", "%y-%m-%d", "%m/%d/%Y %I:%M %p"]),
    st.sampled_from(["%Y/%m/%d", "%Y%m%d", "%Y-%m-%dT%H:%M:%S", "%d-%b-%y", "%B %d, %Y", "%Y年%m月%d日"]),
)
def test_a_date_is_read_rightly_or_refused(day, doubtful, clear):
    assert parse_date(day.strftime(clear)) == day
    try:
        assert parse_date(day.strftime(doubtful)) == day
    except InputError as error:
        assert "could be" in str(error)


@pytest.mark.parametrize("name", ["Иванов", "李", "Ø", "é", "김", "Müller"])
def test_valid_utf8_is_read_as_utf8_however_short(score, name):
    assert score(f"patient,date,region,area_percent\n{name},2026-01-15,head,5")[0].patient == name


def workbook():
    book = openpyxl.Workbook()
    book.active.append(["How to fill this in"])
    sheet = book.create_sheet("Visits")
    for row in (["Clinic"], [], *(line.split(",") for line in WORKED.splitlines())):
        sheet.append(row)
    for row, area in enumerate((0.05, 0.125, 0.3, 0.55), 4):
        sheet.cell(row, 2, datetime(2026, 4, 3, 9, 30)).number_format = "mm/dd/yy"
        sheet.cell(row, 6, area).number_format = "0%"
    sheet.cell(7, 6, 55).number_format = '0"%"'
    sheet.cell(4, 1, 7).number_format = "000"
    sheet.merge_cells("A4:A7")
    sheet.cell(1_000_000, 16_000).number_format = "0%"
    return book


def test_a_workbook_is_read_as_it_is_shown(score):
    (visit,) = score(workbook())
    assert (visit.patient, visit.date, visit.pasi, visit.bsa) == ("007", date(2026, 4, 3), 24.4, 34)


def test_a_workbook_loses_no_cell_or_worksheet_silently(score):
    book = workbook()
    book["Visits"]["E5"] = "=100/2"
    with pytest.raises(InputError, match="row 5: a formula has no saved result"):
        score(book)
    book = workbook()
    book.copy_worksheet(book["Visits"])
    with pytest.raises(InputError, match="worksheets Visits, Visits Copy"):
        score(book)


@pytest.mark.parametrize("content", ["PK\x03\x04 cut short", "\xd0\xcf\x11\xe0\0\0an old workbook"])
def test_other_files_are_refused_with_the_remedy(score, content):
    with pytest.raises(InputError, match="Save it as an Excel workbook"):
        score(content, "latin-1")


@pytest.mark.parametrize(
    ("second", "fourth", "message"),
    [
        ('12.5,2,2,2,"worse', "55,3,3,3", "row 3: a cell opens a quote"),
        ('12.5,2,2,2,"worse', '55,3,3,3,"better', "row 3: a cell opens a quote"),
        ('12.5,2,2,2,"worse', '55,3,3,3,about 5"', "row 3: a cell opens a quote"),
        ('12.5,2,2,2,"' + "x" * 200_000, "55,3,3,3", "row 3: a cell opens a quote"),
        ("12,3,2,2,2", "55,3,3,3", "row 3: seen by holds only 2, as when a decimal comma"),
        ("12,3,2,2,2,", "55,3,3,3,", "row 3: it has more cells"),
    ],
    ids=range(6),
)
def test_no_row_is_dropped_or_shifted(score, second, fourth, message):
    text = WORKED.replace("scale", "scale,seen by").replace("12.5,2,2,2", second).replace("55,3,3,3", fourth)
    with pytest.raises(InputError, match=message):
        score(text)


@pytest.mark.parametrize(
    "heading", ["% covered", "Cover", "Share of region", "Portion shown", "Anteil (%)", "pct_region_in_view"]
)
def test_coverage_under_another_heading_is_used_or_refused(score, heading):
    text = WORKED.replace("covers_percent", heading).replace(",,,", ",,10,")
    try:
        assert score(text)[0].pasi is None
    except InputError as error:
        assert f'--column "{heading}=covers_percent"' in str(error) or "Is it covers_percent" in str(error)
    assert score(text, meanings={heading: "covers_percent"})[0].pasi is None
    assert score(text, meanings={heading: None})[0].pasi == 24.4


@pytest.mark.parametrize(
    ("heading", "cell", "column"),
    [
        ("Bild", "a.JPG", "photo"),
        ("Timepoint", "0", "visit"),
        ("Treatment", "A", "arm"),
        ("Assessor", "X", "rater"),
        ("Region covered", "10", "covers_percent"),  # The column of that name is there, but empty.
    ],
)
def test_a_column_that_looks_needed_is_not_passed_over(score, heading, cell, column):
    with pytest.raises(InputError, match=f"row 1: the column '{heading}' may be {column}"):
        score(WORKED.replace("\n", f",{cell}\n").replace(f"scale,{cell}", f"scale,{heading}"))


@pytest.mark.parametrize(
    ("areas", "doubt", "bsa"),
    [
        ((0.05, 0.125, 0.3, 1), "fraction", 0.52),
        ((1, 2, 3, 6), "area score", 3.8),
        ((0, 1, 0, 1), "area score", 0.6),
    ],
)
def test_areas_like_fractions_or_scores_need_the_users_word(score, areas, doubt, bsa):
    def sheet(unit):
        rows = zip(("head", "arms", "trunk", "legs"), areas, strict=True)
        return HEADER + "".join(f"A,2026-01-15,{region},,,{area}{unit},1,1,1\n" for region, area in rows)

    with pytest.raises(InputError, match=f"{doubt}.*--percentages"):
        score(sheet(""))
    assert score(sheet(""), percentages=True)[0].bsa == score(sheet(" %"))[0].bsa == bsa


def test_clear_skin_is_no_doubt_but_fractions_of_cover_are(score):
    assert score(HEADER + uniform("2026-01-15", 0, ",,"))[0].pasi == 0
    with pytest.raises(InputError, match="every covers_percent is at most 1"):
        score(WORKED.replace(",,,", ",,0.5,"))


def test_no_visit_lies_in_the_future():
    assert [parse_date(text, "dmy").year for text in ("15/11/99", "15/03/00")] == [1999, 2000]
    assert parse_date(str(date.today())) == date.today()
    for text in (str(date.today() + timedelta(1)), "15/11/68", "15 Nov 2205"):
        with pytest.raises(InputError, match="lies in the future"):
            parse_date(text, "dmy")


@pytest.mark.parametrize(
    "row",
    ["Müller,2026-01-15,legs,a.jpg", "Müller,2026-02-15,arms,./a.jpg", "Other,2026-01-15,arms,copy.jpg"],
)
def test_one_photo_serves_one_region_of_one_visit(score, tmp_path, row):
    for name in ("a.jpg", "copy.jpg"):
        (tmp_path / name).write_text("same")
    with pytest.raises(InputError, match=r"row 6: the photo is .* in row 3"):
        score(WORKED.replace("arms,,", "arms,a.jpg,") + row + ",,55\n")


@pytest.mark.parametrize(
    "rows",
    [
        "rater\nA,2026-01-15,head,8,2,Smith\nA,2026-01-15,arms,12,3,2\n"
        "A,2026-01-15,trunk,9,2,Smith\nA,2026-01-15,legs,9,2,Smith",
        "seen by\nA,2026-01-15,head,8,1,2,\nA,2026-01-15,arms,12,3,2,",
    ],
)
def test_a_shifted_row_is_found_though_it_fits_the_header(score, rows):
    with pytest.raises(InputError, match=r"row 3: .* holds only 2"):
        score("patient,date,region,area_percent,scale," + rows)
