"""Each result in one plain sentence."""

from typing import Literal, NamedTuple

from osdre.schemas.backtests import Backtest
from osdre.schemas.changepoints import ChangePoints
from osdre.schemas.drift import Drift
from osdre.tables.messages import listed, quoted


class Verdict(NamedTuple):
    """The sentence, and whether it is good news."""

    sentence: str
    tone: Literal["good", "bad"]


def of_drift(drift: Drift, alpha: float) -> Verdict:
    rows, segments = f"These {drift.rows:,} rows", [s for s in drift.segments if s.drifted]
    if drift.drifted:
        moved = [column.name for column in drift.columns if column.change][:3]
        where = f"most of all in {listed(moved)}" if moved else "though no column alone shows it"
        return Verdict(f"{rows} have drifted from the reference, {where}.", "bad")
    if segments:
        first, more = segments[0], len(segments) - 1
        others = f", and in {_counted(more, 'more segment')}" * bool(more)
        where = f"where {quoted(first.column)} is {quoted(first.value)}{others}"
        return Verdict(f"{rows} have drifted {where}, but not as a whole.", "bad")
    aside = ": the change is real, but too small to matter" * (drift.p_value < alpha)
    if drift.outside_rows and drift.outside_rows > drift.rows / 20:
        aside = f", but {drift.outside_rows:,} are outside its context and were not judged"
    return Verdict(f"{rows} have not drifted from the reference{aside}.", "good")


def of_backtest(result: Backtest) -> Verdict:
    pages = sum(not incident.muted for incident in result.incidents)
    muted = len(result.incidents) - pages
    said = f"paged for {_counted(pages, 'incident')}" if pages else "paged no one"
    aside = f", and recorded {_counted(muted, 'muted one')}" * bool(muted)
    windows = _counted(len(result.windows), "window")
    return Verdict(f"Over {windows}, a monitor would have {said}{aside}.", _tone(pages))


def of_changepoints(result: ChangePoints) -> Verdict:
    rows, points = f"These {result.rows:,} rows", result.changepoints
    if not points:
        return Verdict(f"{rows} show no change.", "good")
    times = "once, at" if len(points) == 1 else f"{len(points):,} times, first at"
    return Verdict(f"{rows} change {times} row {points[0].row:,}.", "bad")


def _tone(count: int) -> Literal["good", "bad"]:
    return "bad" if count else "good"


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"
