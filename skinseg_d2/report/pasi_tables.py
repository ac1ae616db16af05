"""A trial's figures become JSON and the rows of CSV files here."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import asdict
from typing import Any

from ..clinical.pasi import SIGNS, response
from ..clinical.proportions import Estimate
from ..clinical.responders import Responders
from ..clinical.rows import Row
from ..clinical.targets import Target
from ..clinical.trial import Trial
from ..clinical.visit_sheet import SheetVisit, grouped
from ..clinical.visits import Visit

Record = dict[str, Any]

BY_VISIT = "pasi_by_visit.csv"


def trial_json(trial: Trial) -> list[Record]:
    """Each visit is one record, with only the keys that the sheet's columns call for."""
    records: dict[tuple, Record] = {}
    for patient in trial.patients:
        for visit in patient.visits:
            record = records[visit.patient, visit.date, visit.name] = _named(visit) | _scores(visit)
            if visit.name:
                record |= _change(visit)
            if raters := {
                own.rater: {"bsa": own.bsa, "pasi": own.pasi} for own in visit.assessments if own.rater
            }:
                record["raters"] = raters
        for target in (target for series in patient.sites.values() for target in series):
            seen = target.visit
            blank = _named(seen) | {"bsa": None, "pasi": None}
            record = records.setdefault((seen.patient, seen.date, seen.name), blank)
            record.setdefault("targets", []).append(_target(target))
    own = grouped(records.values(), lambda record: record["patient"]).values()
    return [record for records in own for record in sorted(records, key=lambda record: record["date"])]


def trial_tables(trial: Trial) -> dict[str, list[Record]]:
    """The tables go by file name. One with no rows is left out."""
    tables = {
        BY_VISIT: _with_others((_by_visit(visit), visit.rows) for visit in trial.visits),
        "pasi_by_region.csv": _with_others(pair for visit in trial.visits for pair in _by_region(visit)),
        "pasi_by_rater.csv": [
            _named(visit) | {"rater": own.rater, "bsa": own.bsa, "pasi": own.pasi}
            for visit in trial.visits
            for own in visit.assessments
            if own.rater
        ],
        "target_lesions.csv": _with_others(
            (_named(own.visit) | _target(own) | {"notes": " ".join(own.notes)}, [own.row])
            for own in trial.targets
        ),
        "responders.csv": list(_responders(trial.responders)),
        "responder_differences.csv": list(_differences(trial.responders)),
        "rater_agreement.csv": [
            {
                key: round(value, 6) if isinstance(value, float) else value
                for key, value in asdict(own).items()
            }
            for own in trial.agreements
        ],
    }
    return {name: records for name, records in tables.items() if records}


def columns_of(records: Iterable[Record]) -> list[str]:
    """The fullest record sets the order, so that a column which some lack keeps its place."""
    return list({column: None for record in sorted(records, key=len, reverse=True) for column in record})


def _named(visit: Visit | SheetVisit) -> Record:
    return {"patient": visit.patient, "date": str(visit.date)} | _given(visit=visit.name, arm=visit.arm)


def _given(**names: str) -> Record:
    return {key: name for key, name in names.items() if name}


def _scores(visit: Visit) -> Record:
    return {"bsa": visit.bsa, "pasi": visit.pasi}


def _change(visit: Visit) -> Record:
    return {"improvement_percent": visit.improvement, "response": response(visit.improvement)}


def _by_visit(visit: Visit) -> Record:
    return (
        _named(visit)
        | _scores(visit)
        | _change(visit)
        | {"notes": " ".join(visit.notes), "stage": visit.stage}
    )


def _by_region(visit: Visit) -> Iterator[tuple[Record, list[Row]]]:
    for own in visit.assessments:
        for name, region in own.regions.items():
            record = {
                "region": name,
                "area_percent": region.area.percent,
                "lowest_percent": region.area.low,
                "highest_percent": region.area.high,
                "area_score": region.area.score,
                **{sign: region.signs.get(sign) for sign in SIGNS},
                "source": " ".join(dict.fromkeys(part.source for part in own.parts[name])),
            }
            rows = [row for row in visit.rows if row.region == name and row.rater in (own.rater, "")]
            yield _named(visit) | _given(rater=own.rater) | record, rows


def _target(target: Target) -> Record:
    return _given(site=target.row.site, rater=target.row.rater) | {
        "area_cm2": None if target.area_cm2 is None else round(target.area_cm2, 4),
        "improvement_percent": None if target.improvement is None else round(target.improvement, 4),
        "stage": target.stage,
        "source": target.source,
    }


def _with_others(pairs: Iterable[tuple[Record, list[Row]]]) -> list[Record]:
    """The sheet's other columns follow ours. One with a name of ours gets `sheet_` before it."""
    listed = list(pairs)
    ours = {column.casefold() for record, _ in listed for column in record}
    theirs = {heading: None for _, rows in listed for row in rows for heading in row.others}
    names = {heading: f"sheet_{heading}" if heading.casefold() in ours else heading for heading in theirs}
    return [
        record | {name: _joined(heading, rows) for heading, name in names.items()} for record, rows in listed
    ]


def _joined(heading: str, rows: list[Row]) -> str:
    return "; ".join(dict.fromkeys(row.others[heading] for row in rows if heading in row.others))


def _percentages(name: str, estimate: Estimate) -> Mapping[str, float]:
    return {key: round(100 * value, 4) for key, value in zip((name, "low", "high"), estimate, strict=True)}


def _responders(responders: Responders) -> Iterator[Record]:
    for count in responders.counts:
        for level, reached in count.reached.items():
            yield {
                **{"visit": count.visit, "arm": count.arm, "response": level},
                **{"patients": count.patients, "missing": count.missing, "missing_rule": responders.rule},
                **{"responders": reached.count, "counted": reached.total},
                **_percentages("percent", reached.wilson()),
            }


def _differences(responders: Responders) -> Iterator[Record]:
    for arm, control in responders.pairs:
        for level, reached in arm.reached.items():
            yield {
                **{"visit": arm.visit, "arm": arm.arm, "minus_arm": control.arm, "response": level},
                **_percentages("points", reached.minus(control.reached[level])),
                **{
                    "p": float(f"{reached.fisher_p(control.reached[level]):.6g}"),
                    "missing_rule": responders.rule,
                },
            }
