"""The verdict on a result: what changed, where, how surely, and what it did to the model.

The terminal, the reports, the dashboard and the notifications all take their words from here.
"""

from collections import Counter, defaultdict
from collections.abc import Sequence
from datetime import datetime
from typing import Literal, NamedTuple
from zoneinfo import ZoneInfo

from osdre.schemas.backtests import Backtest
from osdre.schemas.change import numbers
from osdre.schemas.changepoints import ChangePoints
from osdre.schemas.drift import ALPHA, ColumnDrift, Drift, Performance, Segment, SegmentDrift
from osdre.schemas.incidents import Incident
from osdre.schemas.metrics import LEAST_LOSS, errors_of
from osdre.schemas.monitors import Alarm, Window
from osdre.tables.messages import quoted

Tone = Literal["good", "warn", "bad"]
Judged = Drift | Window

LEAST_P_VALUE = 0.001
"""The least that is written out."""
_METRICS = {"roc_auc": "AUROC", "f1": "F1", "mae": "MAE", "rmse": "RMSE"}
_CLEAR_KL = 0.1
"""In nats. Rows that seem to be further from the reference are never called unchanged."""
_LARGEST_SEGMENT = 0.8
"""A change in one segment with a larger share of the rows is said to be one of the whole."""
_STANDS_OUT = 2
"""A change that is confined to half of the rows or fewer has at least twice the KL in those."""
_FEW_ROWS = 0.05
"""The share of rows that may lack a label, or go unjudged, while the others speak for all."""
_COLUMNS_OF_AN_ALARM = 3
_OF_A_DISTRIBUTION = ("values", "missing", "stuck", "categories")
"""The kinds of incident that a column's drift shows too."""


class Verdict(NamedTuple):
    """A result in plain words."""

    findings: list[str]
    """One or more sentences, the gravest first. They may quote the user's names and values."""
    tone: Tone
    detail: str = ""
    """How surely, or since when. It quotes nothing of the user's."""

    @property
    def headline(self) -> str:
        return self.findings[0]


def verdict_of(
    result: Judged | Incident | Alarm | Backtest | ChangePoints,
    *,
    alpha: float = ALPHA,
    timezone: str | None = "UTC",
) -> Verdict:
    """Put a result into words.

    Args:
        result: What was found.
        alpha: The level at which a drift or a window was judged.
        timezone: The zone in which times are given. With None the rows have no times, and their
            numbers are given.
    """
    match result:
        case Incident():
            began = _moment(result.start_time, result.start_row, timezone)
            return Verdict([result.change], "bad", f"It began at {began}.")
        case Alarm():
            return _of_alarm(result, timezone)
        case Backtest():
            return _of_backtest(result, timezone)
        case ChangePoints():
            return _of_changepoints(result)
    return _of_rows(result, alpha)


def p_value_figure(p: float) -> str:
    """A p-value as every view writes it. The pages have the same in `pValue`, of format.js."""
    return f"{p:.3f}" if p >= LEAST_P_VALUE else f"< {LEAST_P_VALUE}"


def p_value_in_words(p: float) -> str:
    return f"p {'= ' * (p >= LEAST_P_VALUE)}{p_value_figure(p)}"


def _of_rows(judged: Judged, alpha: float) -> Verdict:
    """Faults come before drift, since rows can drift with nothing broken."""
    faults, drifts = _faults(judged, alpha), _drifts(judged, alpha)
    harder = _harder_traffic(judged, alpha)
    if drifts:
        if harder:
            drifts[0] += f"; harder traffic {harder}"
        # As in a monitor's notifications, a window's drift is a warning and no page.
        tone: Tone = "warn" if isinstance(judged, Window) else "bad"
    else:
        calm, tone = _without_drift(judged, alpha, is_alone=not (faults or harder))
        drifts = [calm]
        if harder:
            drifts, tone = [f"Harder traffic {harder}", calm], "warn"
    findings = [_sentence(each) for each in (*faults, *drifts)]
    return Verdict(findings, "bad" if faults else tone, _figures(judged))


def _figures(judged: Judged) -> str:
    rows = _counted(judged.rows, "row")
    if judged.kl is None or judged.kl_interval is None or judged.p_value is None:
        return rows
    low, high = judged.kl_interval
    p_value = p_value_in_words(judged.p_value)
    return f"KL {judged.kl:.3f} nats ({low:.3f} to {high:.3f}), {p_value}, {rows}"


def _faults(judged: Judged, alpha: float) -> list[str]:
    """A window's incidents, and then the broken rules and the losses that none of them tells of."""
    faults, told = list[str](), set[str]()
    if isinstance(judged, Window):
        incidents = sorted(judged.incidents, key=lambda each: each.muted)
        said = (_in_window(each, judged, alpha) + " (muted)" * each.muted for each in incidents)
        faults, told = list(dict.fromkeys(said)), {each.kind for each in incidents}
    if judged.broken_rules and "rule" not in told:
        count, first = len(judged.broken_rules), judged.broken_rules[0].summary
        broken = "1 rule is broken" if count == 1 else f"{count:,} rules are broken, among them"
        faults.append(f"{broken}: {first}")
    if "performance" not in told:
        for version in judged.versions:
            if loss := _loss(version.performance, alpha):
                faults.append(f"Version {quoted(version.value)} is worse than the others: {loss}")
        if loss := _loss(judged.performance, alpha):
            faults.append(f"The model is worse: {loss}")
    return faults


def _in_window(incident: Incident, window: Window, alpha: float) -> str:
    """An incident with one window's figures. Its own `change` has those of its first window."""
    broken = [each.summary for each in window.broken_rules if each.column == incident.column]
    if incident.kind == "rule" and broken:
        return "; ".join(broken)
    if window.start_row <= incident.start_row < window.end_row:
        return incident.change
    place = incident.slice or list(filter(None, [incident.segment]))
    where = " and ".join(f"{quoted(each.column)} is {quoted(each.value)}" for each in place)
    still_open = f"Incident {incident.id} was still open" + f" where {where}" * bool(place)
    if figures := _figures_in(place, incident, window, alpha):
        return f"{still_open}: {figures}"
    if place and (figures := _figures_in([], incident, window, alpha)):
        return f"{still_open}. In all rows, {figures}"
    rows = _counted(window.rows, "row")
    return f"{still_open}, in a window of {rows}. When it began: {incident.change}"


def _figures_in(
    place: list[Segment], incident: Incident, window: Window, alpha: float
) -> str | None:
    """What a window shows of an incident's column or loss, if it has measured that place."""
    if len(place) > 1:
        return None
    if incident.kind == "performance":
        versions = {each.value: each.performance for each in window.versions}
        loss = _loss(versions.get(place[0].value, {}) if place else window.performance, alpha)
        return loss and f"the model is worse: {loss}"
    segments = {Segment(column=each.column, value=each.value): each for each in window.segments}
    measured = segments.get(place[0]) if place else window
    if incident.kind not in _OF_A_DISTRIBUTION or measured is None or not measured.drifted:
        return None
    column = next((each for each in measured.columns if each.name == incident.column), None)
    return _change(column) if column and column.change else None


def _loss(metrics: dict[str, Performance], alpha: float) -> str | None:
    """The first metric in which the labels show a clear loss, with their number."""
    for name, metric in metrics.items():
        if not metric.is_clear_loss(alpha) or metric.realised is None:
            continue
        labels = _counted(metric.labelled_rows, "label")
        realised, expected = _apart(metric.realised, metric.realised - (metric.concept_change or 0))
        loss = f"its {_METRICS.get(name, name)} is {realised} on {labels}"
        return f"{loss}, where {expected} was expected" if metric.concept_change else loss
    return None


def _harder_traffic(judged: Judged, alpha: float) -> str | None:
    """What the change of the columns alone does to the first metric that it clearly harms."""
    for name, metric in judged.performance.items():
        if metric.reference is None or metric.estimate is None or metric.interval is None:
            continue
        before, now = errors_of(name, metric.reference), errors_of(name, metric.estimate)
        at_best = min(errors_of(name, end) for end in metric.interval)
        if at_best <= before or now - before <= LEAST_LOSS * before:
            continue
        takes, labels = f"takes the model's {_METRICS.get(name, name)}", metric.labelled_rows
        # A few labels may be of the hardest rows, and a loss is not the traffic's doing.
        speak_for_all = labels >= (1 - _FEW_ROWS) * judged.rows and not metric.is_clear_loss(alpha)
        if metric.realised is not None and speak_for_all:
            if errors_of(name, metric.realised) <= before:
                continue
            start, end = _apart(metric.reference, metric.realised)
            return f"{takes} from {start} to {end}, on {_counted(labels, 'label')}"
        start, end = _apart(metric.reference, metric.estimate)
        come = f"{labels:,} of {judged.rows:,} rows have labels" if labels else "no row has a label"
        return f"{takes} from {start} to an estimated {end} ({come})"
    return None


def _drifts(judged: Judged, alpha: float) -> list[str]:
    """The drift of the whole and that of the gravest segment, the larger change first."""
    segments = [each for each in judged.segments if each.drifted]
    own_changes = [
        (segment, column)
        for segment in segments
        for column in segment.columns
        if _is_confined(column, segment, judged)
    ]
    gravest = max(own_changes, key=lambda pair: pair[1].kl, default=None)
    if judged.drifted:
        lead = next((column for column in judged.columns if column.change), None)
        if gravest is None:
            return [f"Drifted, {_most_of_all(lead)}"]
        if lead and gravest[1].kl <= lead.kl:
            return [f"Drifted, {_most_of_all(lead)}", _of_segment(*gravest)]
        return [_of_segment(*gravest), f"Drifted as a whole too, {_most_of_all(lead)}"]
    if not segments:
        return []
    largest = max(segments, key=lambda each: each.kl)
    first = _of_segment(largest, next(iter(largest.columns), None))
    whole = "and too uncertain to say" if _is_uncertain(judged, alpha) else "but not"
    return [first, f"Drifted in {_counted(len(segments), 'segment')}, {whole} as a whole"]


def _is_confined(column: ColumnDrift, segment: SegmentDrift, judged: Judged) -> bool:
    """Whether a column's change in a segment is its own, and not one that most segments share.

    KL is convex, so a change in some of the rows gives the whole at most their share of it.
    """

    def kl_in(columns: Sequence[ColumnDrift]) -> float:
        return next((each.kl for each in columns if each.name == column.name), 0)

    peers = (each for each in judged.segments if each.column == segment.column)
    rows = [each.rows for each in peers if _STANDS_OUT * kl_in(each.columns) >= column.kl]
    share = sum(rows) / judged.rows
    is_diluted = kl_in(judged.columns) < max(share, 1 / _STANDS_OUT) * column.kl
    return is_diluted and share <= (_LARGEST_SEGMENT if len(rows) == 1 else 1 / _STANDS_OUT)


def _is_uncertain(judged: Judged, alpha: float) -> bool:
    """Whether the rows seem far from the reference, though the test cannot tell it from chance."""
    return (judged.p_value or 0) >= alpha and (judged.kl or 0) > _CLEAR_KL


def _most_of_all(column: ColumnDrift | None) -> str:
    return f"most of all in {_change(column)}" if column else "though no column alone shows it"


def _of_segment(segment: SegmentDrift, column: ColumnDrift | None) -> str:
    where = f"Drifted where {quoted(segment.column)} is {quoted(segment.value)}"
    return f"{where}, in {_change(column)}" if column else where


def _without_drift(judged: Judged, alpha: float, is_alone: bool) -> tuple[str, Tone]:
    """Programs take "Not drifted" for all being well, so it is said only if it `is_alone`."""
    if judged.kl is None or judged.p_value is None:
        return "Too few rows to say whether they have drifted", "warn"
    if _is_uncertain(judged, alpha):
        lead = next((each for each in judged.columns if each.kl > 0), None)
        differ = f"the rows differ by {numbers(judged.kl)[0]} nats, {_most_of_all(lead)}"
        return f"Too uncertain to say: {differ}, but chance cannot be ruled out", "warn"
    calm = "Not drifted" if is_alone else "The columns have not drifted"
    if judged.outside_rows and judged.outside_rows > _FEW_ROWS * judged.rows:
        outside = f"{judged.outside_rows:,} rows are outside the context and were not judged"
        return f"{calm}, but {outside}", "warn"
    if judged.p_value < alpha:
        if judged.kl > _CLEAR_KL:
            return f"{calm}: a real change, but under the threshold that was set", "warn"
        return f"{calm}: a real change, but too small to matter", "good"
    return calm, "good"


def _of_alarm(alarm: Alarm, timezone: str | None) -> Verdict:
    findings = [f"Drifted, {_most_of_all(next(iter(alarm.columns), None))}"]
    findings += [f"Also in {_change(each)}" for each in alarm.columns[1:_COLUMNS_OF_AN_ALARM]]
    began = _moment(alarm.change_time, alarm.change_row, timezone)
    detail = f"The stream left its reference at about {began}."
    if alarm.resolved_row is not None:
        detail += (
            f" The alarm ended at {_moment(alarm.resolved_time, alarm.resolved_row, timezone)}."
        )
    return Verdict(list(map(_sentence, findings)), "warn", detail)


def _of_backtest(result: Backtest, timezone: str | None) -> Verdict:
    if not result.windows:
        return Verdict(["There are no rows, and so no windows to judge."], "warn")
    pages = [incident for incident in result.incidents if not incident.muted]
    windows = f"in {_counted(len(result.windows), 'window')}"
    if pages:
        gravest = _gravest(pages, result.windows)
        began = _moment(gravest.start_time, gravest.start_row, timezone)
        which = f"the gravest from {began}" if len(pages) > 1 else f"from {began}"
        findings = [f"{_counted(len(pages), 'incident')} {windows}, {which}: {gravest.change}"]
    else:
        calm = f"No incidents {windows}" + " would have paged" * bool(result.incidents)
        alarms = f", but {_counted(len(result.alarms), 'alarm')} of drift" * bool(result.alarms)
        findings = [calm + alarms]
    if muted := len(result.incidents) - len(pages):
        findings.append(f"Mutes kept {_counted(muted, 'incident')} from paging")
    detail = (
        f"Windows with an incident: {sum(bool(each.incidents) for each in result.windows):,}. "
        f"Drifted: {sum(each.drifted for each in result.windows):,}. "
        f"Alarms: {len(result.alarms):,}."
    )
    tone: Tone = "bad" if pages else "warn" if muted or result.alarms else "good"
    return Verdict(list(map(_sentence, findings)), tone, detail)


def _gravest(incidents: Sequence[Incident], windows: Sequence[Window]) -> Incident:
    """The incident that was the gravest in the most windows. Of equals, the one with most KL."""
    led, kl = Counter[int](), defaultdict[int, float](float)
    for window in windows:
        if first := next((each for each in window.incidents if not each.muted), None):
            led[first.id] += 1
            kl[first.id] += window.kl or 0
    return max(incidents, key=lambda each: (led[each.id], kl[each.id]))


def _of_changepoints(result: ChangePoints) -> Verdict:
    points, rows = (
        result.changepoints,
        _counted(result.rows, "ordered row" if result.ordered else "row"),
    )
    if not points:
        return Verdict([f"No change points in {rows}."], "good")
    largest = max(points, key=lambda point: point.kl)
    place = f"row {largest.row:,}" if largest.time is None else str(largest.time)
    which = f"the largest at {place}" if len(points) > 1 else f"at {place}"
    kind = "missing values" if largest.kind == "missing" else largest.kind
    how = f"a change of {kind}" if kind else "a change"
    where = f": {how}, {_most_of_all(next(iter(largest.columns), None))}"
    finding = f"{_counted(len(points), 'change point')} in {rows}, {which}{where}"
    detail = f"KL {largest.kl:.3f} nats there, {p_value_in_words(largest.p_value)}"
    return Verdict([_sentence(finding)], "bad", detail)


def _change(column: ColumnDrift) -> str:
    return f"{quoted(column.name)}: {column.change}" if column.change else quoted(column.name)


def _moment(time: datetime | None, row: int, timezone: str | None) -> str:
    if time is None or timezone is None:
        return f"row {row:,}"
    return f"{time.astimezone(ZoneInfo(timezone)):%Y-%m-%d %H:%M %Z}"


def _apart(one: float, other: float) -> tuple[str, str]:
    """Two figures of a metric, with more digits for a model that hardly ever errs."""
    first, second = (f"{x:,.0f}" if x >= 100 else f"{x:.3g}" for x in (one, other))
    return (first, second) if first != second else (f"{one:.6g}", f"{other:.6g}")


def _sentence(words: str) -> str:
    return words if words.endswith(".") else f"{words}."


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"
