"""Each result in one plain sentence."""

from typing import Literal, NamedTuple

from osdre.schemas.backtests import Backtest
from osdre.schemas.changepoints import ChangePoints
from osdre.schemas.drift import Drift
from osdre.tables.messages import listed, quoted

_CLEAR_KL = 0.1
"""What the report calls a clear shift."""


class Verdict(NamedTuple):
    """The sentence, and whether it is good news."""

    sentence: str
    tone: Literal["good", "bad"]


def of_drift(drift: Drift, alpha: float) -> Verdict:
    rows, segments = f"These {drift.rows:,} rows", [s for s in drift.segments if s.drifted]
    loss = _loss(drift, alpha)
    if drift.drifted:
        moved = [column.name for column in drift.columns if column.change][:3]
        where = f"most of all in {listed(moved)}" if moved else "though no column alone shows it"
        return Verdict(f"{rows} have drifted from the reference, {where}.{loss}", "bad")
    if segments:
        first, more = segments[0], len(segments) - 1
        others = f", and in {_counted(more, 'more segment')}" * bool(more)
        where = f"where {quoted(first.column)} is {quoted(first.value)}{others}"
        return Verdict(f"{rows} have drifted {where}, but not as a whole.{loss}", "bad")
    aside = ""
    if drift.outside_rows and drift.outside_rows > drift.rows / 20:
        aside = f", but {drift.outside_rows:,} are outside its context and were not judged"
    elif drift.p_value < alpha:
        aside = ": the change is real, but too small to matter"
    elif drift.kl > _CLEAR_KL:
        aside = f" beyond doubt: chance gives such a change with p = {drift.p_value:.2g}"
    return Verdict(f"{rows} have not drifted from the reference{aside}.{loss}", _tone(loss))


def _loss(drift: Drift, alpha: float) -> str:
    """A sentence, if the labels are worse than the columns explain."""
    for name, words, worse in ("accuracy", "accuracy", -1), ("mae", "MAE", 1):
        found = drift.performance.get(name)
        if not found or found.concept_p_value is None or found.concept_change is None:
            continue
        if found.concept_p_value < alpha and worse * found.concept_change > 0:
            return f" The model's {words} is {found.realised:.3g}, worse than the columns explain."
    return ""


def of_backtest(result: Backtest, is_learning: bool) -> Verdict:
    if not result.windows:
        return Verdict("There are no rows, and so no windows to judge.", "bad")
    pages = sum(not incident.muted for incident in result.incidents)
    muted, alarms = len(result.incidents) - pages, len(result.alarms)
    said = f"paged for {_counted(pages, 'incident')}" if pages else "paged no one"
    said += f", recorded {_counted(muted, 'muted one')}" * bool(muted)
    said += f", and raised {_counted(alarms, 'alarm')} of drift" * bool(alarms)
    aside = " That is too short to learn the stream, so only plain faults would page." * is_learning
    windows = _counted(len(result.windows), "window")
    return Verdict(f"Over {windows}, a monitor would have {said}.{aside}", _tone(pages + alarms))


def of_changepoints(result: ChangePoints) -> Verdict:
    rows, points = f"These {result.rows:,} rows", result.changepoints
    if not points:
        return Verdict(f"{rows} show no change.", "good")
    times = "once, at" if len(points) == 1 else f"{len(points):,} times, first at"
    time = "" if points[0].time is None else f" ({points[0].time})"
    return Verdict(f"{rows} change {times} row {points[0].row:,}{time}.", "bad")


def _tone(trouble: object) -> Literal["good", "bad"]:
    return "bad" if trouble else "good"


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"
