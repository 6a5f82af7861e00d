"""Each result in one plain sentence."""

from typing import Literal, NamedTuple

from osdre.schemas.backtests import Backtest
from osdre.schemas.changepoints import ChangePoints
from osdre.schemas.drift import Drift
from osdre.tables.messages import listed, quoted

WORSE = "The model is worse"
_METRICS = {"roc_auc": "AUROC", "f1": "F1", "mae": "MAE"}
_CLEAR_KL = 0.1
"""What the report calls a clear shift."""


class Verdict(NamedTuple):
    """The sentence, and whether it is good news."""

    sentence: str
    tone: Literal["good", "bad"]


def of_drift(drift: Drift, alpha: float) -> Verdict:
    """Broken rules and a clear loss on the labels come first, since they are the graver news."""
    of_columns, graver = _of_columns(drift, alpha), []
    if drift.broken_rules:
        columns = list(dict.fromkeys(each.column for each in drift.broken_rules if each.column))
        graver.append(rules_in_words(drift) + f", in {listed(columns)}" * bool(columns) + ".")
    graver += [f"{each}." for each in worse_versions_in_words(drift, alpha)]
    if loss := loss_in_words(drift, alpha):
        graver.append(f"{WORSE}: {loss}.")
    return Verdict(" ".join([*graver, of_columns.sentence]), "bad") if graver else of_columns


def rules_in_words(drift: Drift) -> str:
    count = len(drift.broken_rules)
    return f"{_counted(count, 'rule')} {'is' if count == 1 else 'are'} broken"


def loss_in_words(drift: Drift, alpha: float) -> str | None:
    """The first metric in which the model is clearly worse, with the number of labels."""
    for name, metric in drift.clear_losses(alpha).items():
        if metric.realised is not None and metric.concept_change is not None:
            figures = metric.realised, metric.realised - metric.concept_change
            realised, expected = (f"{x:,.0f}" if x >= 100 else f"{x:.3g}" for x in figures)
            if realised == expected:  # a model that hardly ever errs
                realised, expected = (f"{x:.6g}" for x in figures)
            return (
                f"its {_METRICS.get(name, name)} is {realised} on {metric.labelled_rows:,} labels, "
                f"where {expected} was expected"
            )
    return None


def worse_versions_in_words(drift: Drift, alpha: float) -> list[str]:
    sentences = []
    for version in drift.worse_versions(alpha):
        name, metric = next(iter(version.clear_losses(alpha).items()))
        figure = f"{_METRICS.get(name, name)} is {metric.realised:.3g}"
        sentences.append(
            f"Version {quoted(version.value)} is worse than the others: its {figure} on "
            f"{metric.labelled_rows:,} labels"
        )
    return sentences


def _of_columns(drift: Drift, alpha: float) -> Verdict:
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
    aside = ""
    if drift.outside_rows and drift.outside_rows > drift.rows / 20:
        aside = f", but {drift.outside_rows:,} are outside its context and were not judged"
    elif drift.p_value < alpha:
        aside = ": the change is real, but too small to matter"
    elif drift.kl > _CLEAR_KL:
        aside = f" beyond doubt: chance gives such a change with p = {drift.p_value:.2g}"
    return Verdict(f"{rows} have not drifted from the reference{aside}.", "good")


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
