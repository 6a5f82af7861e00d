"""Windows as series, with one list for each figure, so that many take little room."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import pairwise
from typing import Any, TypeVar

from osdre.performance.losses import MIN_LABELS
from osdre.schemas.drift import ALPHA, OutcomeEstimate, Performance
from osdre.schemas.incidents import Incident
from osdre.schemas.monitors import Alarm, Window
from osdre.schemas.verdicts import LEAST_P_VALUE
from osdre.snapshots.brief import Json, in_brief

MAX_STRIPS = 12
_MAX_VERSIONS = 4
"""Each has a line of its own colour."""
_BEYOND_CHANCE = ALPHA / 1000
"""A chart has up to thousands of windows, so some of a healthy model's would pass `ALPHA`."""
_TOO_FEW, _NO_LOSS, _PERHAPS_WORSE, _WORSE = range(4)

Key = TypeVar("Key")


def timeline(
    windows: Sequence[Window],
    alarms: Iterable[Alarm],
    incidents: Iterable[Incident],
    outcome_labels: Mapping[str, str | None],
    by_time: bool,
) -> Json:
    """`outcome_labels` has the label whose share an outcome is, or None for a mean.

    If all is placed `by_time`, a place is a time in milliseconds. Otherwise it is a row's number.
    """

    def series(figure: Callable[[Window], float | None]) -> list[float | None]:
        return [_short(figure(window)) for window in windows]

    columns = [{each.name: each.kl for each in window.columns} for window in windows]
    segments = [{(s.column, s.value): s.kl for s in window.segments} for window in windows]
    ends = {each.id: window.end_row for window in windows for each in window.incidents}
    labels = [_labelled_rows(window) for window in windows]
    return {
        "by_time": by_time,
        "start_row": [window.start_row for window in windows],
        "rows": [window.rows for window in windows],
        "sampled_rows": _unless_empty([window.sampled_rows for window in windows]),
        "revision": [window.revision for window in windows],
        "start": [round(1000 * window.start_time.timestamp()) / 1000 for window in windows],
        "end": [round(1000 * window.end_time.timestamp()) / 1000 for window in windows],
        "kl": series(lambda window: window.kl),
        "low": series(lambda window: window.kl_interval and window.kl_interval[0]),
        "high": series(lambda window: window.kl_interval and window.kl_interval[1]),
        "p_value": [_as_written(window.p_value) for window in windows],
        "drifted": [int(window.drifted) for window in windows],
        "context_kl": _unless_empty(series(lambda window: window.context_kl)),
        "log_ratio": _unless_empty(series(lambda window: window.mean_log_ratio)),
        "columns": _strips(columns, lambda name: {"name": name}),
        "segments": _strips(segments, lambda key: {"column": key[0], "name": key[1]}),
        "metrics": _estimates([window.performance for window in windows], {}),
        "labelled_rows": labels if any(labels) else None,
        "label_findings": list(map(_finding, windows)) if any(labels) else None,
        "outcomes": _estimates([window.outcomes for window in windows], outcome_labels),
        "versions": _versions(windows),
        "baselines": _baselines(windows, by_time),
        "alarms": [in_brief(alarm) for alarm in alarms],
        "incidents": [
            each.model_dump(mode="json") | {"end_row": ends.get(each.id, each.start_row)}
            for each in incidents
        ],
    }


def _labelled_rows(window: Window) -> int:
    return max((each.labelled_rows for each in window.performance.values()), default=0)


def _finding(window: Window) -> int:
    """What a window's labels show of the watched model, beside what was expected of their rows."""
    metrics = window.performance.values()
    if _labelled_rows(window) < MIN_LABELS or all(x.concept_change is None for x in metrics):
        return _TOO_FEW
    p_value = min((x.loss_p_value for x in metrics if x.loss_p_value is not None), default=1)
    if p_value >= ALPHA:
        return _NO_LOSS
    has_paged = any(incident.kind == "performance" for incident in window.incidents)
    return _WORSE if has_paged or p_value < _BEYOND_CHANCE else _PERHAPS_WORSE


def _baselines(windows: Sequence[Window], by_time: bool) -> list[int]:
    """The places from which windows were compared with another version of the model.

    A window whose rows came after a later one's says nothing of that: it may be an old day that
    was replaced, and so compared with today's version.
    """
    in_order: list[Window] = []
    for window in reversed(windows):
        if not in_order or window.start_row < in_order[-1].start_row:
            in_order.append(window)
    return [
        round(1000 * after.start_time.timestamp()) if by_time else after.start_row
        for before, after in pairwise(reversed(in_order))
        if before.version != after.version
    ]


def _strips(windows: Sequence[Mapping[Key, float]], named: Callable[[Key], Json]) -> Json:
    """Those that moved most, by name, so that they hold still while windows come."""
    weights: Counter[Any] = Counter()
    for figures in windows:
        weights.update({key: kl**2 for key, kl in figures.items()})
    shown = sorted(key for key, _ in weights.most_common(MAX_STRIPS))
    strips = [named(key) | {"kl": [_short(each.get(key)) for each in windows]} for key in shown]
    return {"total": len(weights), "strips": strips}


def _estimates(
    windows: Sequence[Mapping[str, Performance | OutcomeEstimate]], labels: Mapping[str, str | None]
) -> list[Json]:
    def figures(one: Performance | OutcomeEstimate | None) -> Iterable[float | None]:
        if one is None:
            return [None] * 6
        found = one.reference, one.estimate, *(one.interval or (None, None))
        if isinstance(one, OutcomeEstimate):  # it may be a large number that moves little
            return *found, None, None
        realised, change = one.realised, one.concept_change
        expected = None if realised is None or change is None else realised - change
        return map(_short, (*found, realised, expected))

    def series(name: str) -> Json:
        *estimated, realised, expected = zip(*(figures(w.get(name)) for w in windows), strict=True)
        return dict(zip(("reference", "estimate", "low", "high"), estimated, strict=True)) | {
            "realised": _unless_empty(list(realised)),
            "expected": _unless_empty(list(expected)),
        }

    names = dict.fromkeys(name for window in windows for name in window)
    return [{"name": name, "label": labels.get(name)} | series(name) for name in names]


def _versions(windows: Sequence[Window]) -> Json:
    """The watched model's latest versions: their shares of the rows, and their first metric."""
    latest_first = [each for window in reversed(windows) for each in window.versions]
    values = list(dict.fromkeys(each.value for each in latest_first))
    metric = next((name for each in latest_first for name in each.performance), "")
    series: dict[str, Json] = {
        value: {"value": value, "share": [None] * len(windows), "realised": [None] * len(windows)}
        for value in sorted(values[:_MAX_VERSIONS])
    }
    for i, window in enumerate(windows):
        for each in window.versions:
            if own := series.get(each.value):
                own["share"][i] = _short(each.rows / window.rows)
                if metric in each.performance:
                    own["realised"][i] = _short(each.performance[metric].realised)
    return {"metric": metric, "total": len(values), "series": list(series.values())}


def _unless_empty(series: list[float | None]) -> list[float | None] | None:
    return series if any(value is not None for value in series) else None


def _as_written(p_value: float | None) -> float | None:
    """A p-value with the digits that are shown. If it were rounded twice, views would differ."""
    return p_value and (round(p_value, 3) if p_value >= LEAST_P_VALUE else 0)


def _short(value: float | None) -> float | None:
    return value and (round(value, 4) if abs(value) < 1 else float(f"{value:.5g}"))
