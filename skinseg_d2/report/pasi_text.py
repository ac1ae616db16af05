"""A trial's figures are worded here, alike for the terminal and the page."""

from collections.abc import Iterator, Sequence

from ..clinical.pasi import BAND_EDGES, RESPONSES, Area, response
from ..clinical.proportions import Estimate
from ..clinical.raters import Agreement
from ..clinical.responders import MISSING_RULES, Responders
from ..clinical.targets import Target
from ..clinical.trial import Trial
from ..clinical.visits import Visit
from ..utils.notes import some
from .page import MISSING, figure

MEASURES = {
    "pasi": "PASI",
    "bsa": "Body surface, %",
    "area_cm2": "Target lesion, cm²",
    "area_score": "Area score",
}


def area_text(area: Area) -> str:
    if area == Area(0, 100):
        return MISSING
    high = figure(_short_of(area.high, BAND_EDGES), 1, "%")
    return high if area.low == area.high else f"{figure(_short_of(area.low, BAND_EDGES))}–{high}"


def change_text(improvement: float | None) -> str:
    if improvement is None:
        return MISSING
    sign = "-" if improvement > 0 else "+" if improvement < 0 else ""
    return sign + figure(abs(_short_of(improvement, RESPONSES)), 1, "%")


def _short_of(value: float, edges: Sequence[int]) -> float:
    """9.96 is shown as 9.9, since 10.0 would contradict the band printed beside it."""
    return next((edge - 0.1 for edge in edges if edge - 0.1 < value < edge), value)


def signed_text(value: float | None) -> str:
    return MISSING if value is None else f"{value:z.2f}"


def span_text(low: float | None, high: float | None, digits: int = 1, scale: float = 1) -> str:
    if low is None or high is None:
        return MISSING
    return f"{scale * low:z.{digits}f} to\xa0{scale * high:z.{digits}f}"


def interval_text(estimate: Estimate) -> str:
    return span_text(estimate.low, estimate.high, scale=100)


def p_text(p: float) -> str:
    return "p\xa0<\xa00.001" if p < 0.001 else f"p\xa0=\xa0{p:.3f}"


def measure_text(measure: str) -> str:
    return MEASURES.get(measure, measure.capitalize())


def rule_text(responders: Responders) -> str:
    left_out = f" Left out, with no arm: {some(responders.without_arm)}." if responders.without_arm else ""
    missing = "Missing patients, who lack a PASI at the visit or one above 0 at baseline,"
    return f"{missing} {MISSING_RULES[responders.rule]}.{left_out}"


def trial_text(trial: Trial) -> str:
    lines = []
    for patient in trial.patients:
        lines += [line for visit in patient.visits for line in _visit_lines(visit)]
        lines += [line for series in patient.sites.values() for line in _target_lines(series)]
    if trial.responders.counts or any(target.improvement is not None for target in trial.targets):
        lines += [f"Change is from {trial.baseline.description}.", ""]
    if len(trial.patients) > 1 and trial.responders.counts:
        lines += _responder_lines(trial.responders)
    if trial.agreements:
        lines += ["Agreement between raters", *map(_agreement_line, trial.agreements)]
    return "\n".join(lines).rstrip()


def _visit_lines(visit: Visit) -> Iterator[str]:
    heading = "  ".join(filter(None, (visit.patient, str(visit.date), visit.name)))
    heading += f"  PASI {figure(visit.pasi)}  BSA {figure(visit.bsa, 1, '%')}"
    if visit.improvement is not None:
        level = response(visit.improvement)
        heading += f"  change {change_text(visit.improvement)}" + (f" (PASI {level})" if level else "")
    yield heading
    for own in visit.assessments:
        if own.rater:
            yield f"  by {own.rater}: PASI {figure(own.pasi)}"
        for name, region in own.regions.items():
            yield f"  {name:<6}{area_text(region.area):>13}  area score {figure(region.area.score, 0)}"
    yield from (f"  {note}" for note in visit.notes)
    yield ""


def _target_lines(series: Sequence[Target]) -> Iterator[str]:
    yield f"{series[0].visit.patient}  {series[0].row.site}"
    for target in series:
        change = "" if target.improvement is None else f"change {change_text(target.improvement)}"
        words = (
            str(target.visit.date),
            target.visit.name,
            target.row.rater,
            figure(target.area_cm2, 2, "cm²"),
        )
        yield "  " + "  ".join(filter(None, (*words, change)))
        yield from (f"    {note}" for note in target.notes)
    yield ""


def _responder_lines(responders: Responders) -> Iterator[str]:
    yield f"Responders, with 95 % intervals. {rule_text(responders)}"
    for count in responders.counts:
        yield f"{count.visit}  {count.arm}  {count.patients} patients, {count.missing} missing"
        for level, reached in count.reached.items():
            share = reached.wilson()
            text = f"{reached.count}/{reached.total}  {100 * share.value:.1f}\xa0% ({interval_text(share)})"
            yield f"  PASI {level:<4}{text}"
    for arm, control in responders.pairs:
        yield f"{arm.visit}  {arm.arm} minus {control.arm}"
        for level, reached in arm.reached.items():
            gain, p = reached.minus(control.reached[level]), reached.fisher_p(control.reached[level])
            yield f"  PASI {level:<4}{100 * gain.value:+z.1f} points ({interval_text(gain)})  {p_text(p)}"
    yield ""


def _agreement_line(own: Agreement) -> str:
    value, bias = signed_text(own.value), signed_text(own.bias)
    interval = "" if own.low is None else f" ({span_text(own.low, own.high, 2)})"
    return (
        f"  {measure_text(own.measure)}: {own.rater} against {own.against}, n = {own.cases}  {own.statistic} "
        f"{value}{interval}  bias {bias}, limits {span_text(own.lower_limit, own.upper_limit, 2)}"
    )
