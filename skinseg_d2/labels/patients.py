"""A photo's patient is found in a table or in its name."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path, PurePosixPath

from ..utils.errors import InputError
from ..utils.notes import Notes, some
from ..utils.tables import read_table
from .dataset import LabelledPhoto
from .groups import PATIENT_ID, names_patient, patient_key
from .locate import UPLOAD_PREFIX, name_key

CSV_COLUMNS = {"file": ("file_name", "photo", "image"), "patient": ("group", "patient_id", "subject")}

_SITES = re.compile(
    r"(?:left|right|upper|lower|front|back|head|scalp|face|neck|chest|trunk|abdomen|arm|forearm|elbow|hand|palm"
    r"|leg|thigh|knee|shin|foot|feet|sole|heel|[lr](?![a-z])|s|[\W_])+"
)


def name_patients(
    photos: Sequence[LabelledPhoto], notes: Notes, pattern: str | None = "", table: Path | str | None = ""
) -> list[str]:
    """Each photo gets its patient, or "". With no pattern or table, ids such as P017 in names are taken."""
    names = _without_upload_prefixes([unicodedata.normalize("NFKC", photo.name) for photo in photos])
    with notes.collect():
        if pattern and table:
            raise InputError("Patients are named by both a pattern and a table. Give one of them.")
        if table:
            return _from_table(photos, names, Path(table))
        if pattern:
            return _from_pattern(photos, names, pattern)
    matches = [
        None if names_patient(p) else PATIENT_ID.search(name) for p, name in zip(photos, names, strict=True)
    ]
    return [match[0] if match else "" for match in matches]


def _without_upload_prefixes(names: list[str]) -> list[str]:
    """A prefix that repeats, or that never has a letter, is an id or a date and stays."""
    prefixes = [match[0] for name in names if (match := UPLOAD_PREFIX.search(name))]
    if len(set(prefixes)) < len(prefixes) or not re.search("[a-f]", "".join(prefixes)):
        return names
    return [UPLOAD_PREFIX.sub("", name, 1) for name in names]


def _from_pattern(photos: Sequence[LabelledPhoto], names: list[str], pattern: str) -> list[str]:
    """The patient is the first bracketed part of `pattern` in the name, or else the whole match."""
    try:
        expressions = re.compile(pattern), re.compile(pattern, re.IGNORECASE)
    except re.error as error:
        raise InputError(f"--group-pattern {pattern}: {error}. Give a regular expression.") from None
    part = min(expressions[0].groups, 1)
    matches, unmatched = [], []
    for photo, name in zip(photos, names, strict=True):
        tries = (expression.search(text) for text in (name, photo.name) for expression in expressions)
        if match := next((match for match in tries if match and match[part]), None):
            matches.append(match)
        else:
            unmatched.append(photo.name)
    if unmatched:
        raise InputError(f"--group-pattern {pattern} finds no patient in {some(unmatched)}. Widen it.")
    patients = [_whole_id(match, part) for match in matches]
    if fault := _pattern_fault(matches, part, patients):
        raise InputError(
            f"--group-pattern {pattern} {fault}. Give a pattern whose brackets hold the patient's whole id, "
            "and that also matches whatever touches the id, or list the patients with --groups."
        )
    return patients


def _whole_id(match: re.Match[str], part: int) -> str:
    """A pattern that stops at the hyphen or space in P-017 still gets all of it."""
    start, end = match.span(part)
    for found in PATIENT_ID.finditer(match.string):
        lost_letters = found.start() < match.start() and start < end == found.end()
        if lost_letters or (start == found.start() and end < found.end() and match[part].isalpha()):
            return found[0]
    return match[part]


def _pattern_fault(matches: Sequence[re.Match[str]], part: int, patients: Sequence[str]) -> str:
    """The result says how the pattern seems to miss the patient, or is empty."""
    keys = [patient_key(patient) for patient in patients]
    owners: dict[str, tuple[str, str]] = {}
    leads: dict[str, tuple[str, str]] = {}
    lead_count = len({_lead(match) for match in matches})
    for match, patient, key in zip(matches, patients, keys, strict=True):
        name, (start, end) = match.string, match.span(part)
        if any(
            edge in match.span() and edge and name[edge - 1 : edge + 1].isdigit() for edge in (start, end)
        ):
            return f"ignores part of a number: it takes {patient} from {name}"
        found = PATIENT_ID.search(name)
        if found and not PATIENT_ID.search(patient) and not (start < found.end() and found.start() < end):
            other_key, other = owners.setdefault(patient_key(found[0]), (key, name))
            if other_key != key:
                return f"parts {other} from {name}, which both name {found[0]}"
        lead, other = leads.setdefault(key, (_lead(match), name))
        is_id = PATIENT_ID.search(patient) or (not patient.isdigit() and len(set(keys)) > lead_count)
        if lead != _lead(match) and not is_id:
            return f"ignores part of an id: it takes {patient} from both {other} and {name}"
    if matches and all(len(key) > 1 and _SITES.fullmatch(key) for key in keys):
        return f"finds body sites, not patients: {some(sorted(set(patients)))}"
    return ""


def _lead(match: re.Match[str]) -> str:
    """This is the text before the match that only a hyphen, a dot or a space divides from it."""
    return patient_key(re.split("[/_]", match.string[: match.start()])[-1]) if "_" in match.string else ""


def _from_table(photos: Sequence[LabelledPhoto], names: list[str], path: Path) -> list[str]:
    """A row may name a photo with or without its folders, its suffix and what a tool has added."""
    table = read_table(path, CSV_COLUMNS, list(CSV_COLUMNS))
    notes = Notes([f"{path}, row {number}: {problem}" for number, problem in table.problems])
    rows: dict[str, dict[str, str]] = defaultdict(dict)
    bare: dict[str, dict[str, str]] = defaultdict(dict)
    for row in table.rows.values():
        if row.get("file") and row.get("patient"):
            written = PurePosixPath(name_key(row["file"].replace("\\", "/")))
            for index, key in ((rows, str(written)), (bare, written.stem)):
                index[key].setdefault(patient_key(row["patient"]), row["patient"])
    patients, missing = [], []
    for photo, plain in zip(photos, names, strict=True):
        plain = re.sub(r"_(\w{3,4})\.rf\.\w+\.\w+$", r".\1", plain)  # As Roboflow renames a photo.
        forms = [PurePosixPath(name_key(name)) for name in (photo.name, plain)]
        spellings = [str(key) for f in forms for key in (f, f.with_suffix(""), f.name, f.stem)]
        # `convert` may have changed the suffix, as of a HEIC photo.
        spellings += [str(form.with_suffix(".heic")) for form in forms]
        found = next((rows[key] for key in spellings if key in rows), None) or bare.get(forms[1].stem, {})
        if len(found) > 1:
            notes.problems.append(f"{path} gives {photo.name} to {some(sorted(found.values()))}. Keep one.")
        elif not found:
            missing.append(photo.name)
        patients += list(found.values())[:1]
    if missing:
        notes.problems.append(f"{path} names no patient for {some(missing)}. Add a row for each.")
    notes.report()
    return patients
