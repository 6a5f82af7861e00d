"""The slice of an incident, and the columns that a monitor watches by itself."""

import numpy as np
import pandas as pd
import pytest

import osdre
from osdre.engines.engine import Engine
from osdre.profiles import profiler
from osdre.profiles.basis import carried_over
from osdre.schemas.incidents import Mute
from tests.checks.test_faults import Days

SOUTH, APP, CASH = {"shop": "south"}, {"channel": "app"}, {"pay": "cash"}


def orders(day, rows=600):
    """Shops and channels differ in their amounts. The other categories are noise, or ids."""
    rng = np.random.default_rng(100 + day)
    shop, channel = rng.choice(4, rows, p=[0.4, 0.3, 0.2, 0.1]), rng.choice(3, rows)
    seconds = np.sort(rng.integers(86400, size=rows))
    return pd.DataFrame(
        {
            "at": pd.Timestamp("2024-01-01") + pd.to_timedelta(day * 86400 + seconds, unit="s"),
            "shop": np.array(["north", "south", "east", "7"])[shop],
            "channel": np.array(["app", "web", "phone"])[channel],
            "pay": rng.choice(["cash", "card", "gift", "debit", "bill"], rows),
            "customer": [f"c{number}" for number in rng.integers(1500, size=rows)],
            "amount": rng.lognormal(3 + 0.5 * shop + 0.3 * channel, 0.3).round(2),
            "latency": rng.gamma(4, 20, rows),
        }
    )


def days(first, end, rows=600):
    return pd.concat([orders(day, rows) for day in range(first, end)], ignore_index=True)


def broken(table, values, column=None, change=None):
    """Without a `column`, the slice's rows are dropped."""
    rows = np.ones(len(table), bool)
    for name, value in values.items():
        rows &= table[name] == value
    if column is None:
        return table[~rows]
    return table.assign(**{column: table[column].where(~rows, change(table[column]))})


def slice_of(incident):
    return {each.column: each.value for each in incident.slice}


def taught(**options):
    monitor = Days(days(-10, 0), time="at", **options)
    assert not any(monitor(days(0, 30)))
    return monitor


@pytest.fixture(scope="module")
def monitor():
    return taught()


@pytest.mark.parametrize("retain_rows", [20_000, 0])
@pytest.mark.parametrize(
    ("values", "column", "change", "words"),
    [
        (SOUTH, "amount", lambda x: x * 3, "amount, shop south: median 4"),
        ({"shop": "7"}, "amount", lambda x: x * 3, "amount, shop 7: median 1"),
        (SOUTH | APP, "amount", lambda x: x * 5, "amount, shop south, channel app: median 3"),
        (CASH, "latency", lambda x: x * np.nan, "latency, pay cash: missing 0% → 100%"),
        (
            SOUTH | CASH,
            "latency",
            lambda x: -999,
            "latency, shop south, pay cash: ",
        ),
        (APP, "pay", lambda x: x.str.upper(), "pay, channel app: new ("),
        ({}, "amount", lambda x: x * 3, "amount: median "),
        ({}, "latency", lambda x: x.where(x.index % 10 > 0), "latency: missing 0% → 10%"),
        (SOUTH, None, None, "shop south: rows 1"),
        (SOUTH | APP, None, None, "shop south, channel app: rows "),
    ],
)
def test_an_incident_names_the_rows_that_broke(monitor, retain_rows, values, column, change, words):
    monitor = monitor.copy()
    monitor.state.settings = monitor.state.settings.model_copy(update={"retain_rows": retain_rows})
    ((incident,),) = monitor(broken(orders(30), values, column, change))
    assert (slice_of(incident), incident.segment) == (values, None)
    assert incident.change.startswith(words)


@pytest.mark.parametrize("values", [SOUTH | CASH, {}])
def test_a_fault_that_needs_no_history_has_its_slice_on_the_first_day(monitor, values):
    monitor = monitor.copy()
    monitor.forget()
    ((incident,),) = monitor(broken(orders(0), values, "latency", lambda x: x * 1000))
    assert slice_of(incident) == values


def test_a_renamed_value_is_the_slice(monitor):
    ((incident,),) = monitor.copy()(broken(orders(30), CASH, "pay", lambda x: "coins"))
    assert slice_of(incident) == CASH
    assert incident.change.startswith('pay: new ("coins") 0% → ')
    assert incident.change.endswith(", in place of pay cash")


def test_a_column_that_is_renamed_throughout_has_no_slice(monitor):
    ((incident,),) = monitor.copy()(broken(orders(30), {}, "pay", lambda x: x.str.upper()))
    assert incident.slice == []


@pytest.mark.parametrize(("rows", "named"), [(4, {}), (30, {"customer": "c7"})])
def test_a_value_is_named_only_if_enough_rows_have_it(monitor, rows, named):
    table = orders(30).query("customer != 'c7'").reset_index(drop=True)
    table.loc[table.index[::20], "latency"] = np.nan
    table.loc[table.index[::20][:rows], "customer"] = "c7"
    ((incident,),) = monitor.copy()(table)
    assert slice_of(incident) == named


def test_the_evidence_is_of_the_slice_and_its_chart_is_named_as_the_sentence_is(monitor):
    monitor, table = monitor.copy(), orders(30)
    is_inside = (table["pay"] == "cash") & (table["shop"] == "south")
    table.loc[is_inside, "latency"] *= -1
    ((incident,),) = monitor(table)
    evidence = monitor.store.evidence[incident.id]
    assert slice_of(incident) == SOUTH | CASH
    assert evidence.distribution.current_rows == is_inside.sum()
    assert evidence.is_complement
    assert evidence.quantity.startswith("rows below ")


def test_a_segment_stays_and_its_mute_covers_each_slice_within_it():
    monitor = taught(by=["shop"])
    ((incident,),) = monitor(broken(orders(30), SOUTH | APP, "amount", lambda x: x * 5))
    assert (incident.segment.value, slice_of(incident)) == ("south", SOUTH | APP)
    assert Mute(segment={"column": "shop", "value": "south"}).matches(incident)
    assert not Mute(segment={"column": "shop", "value": "north"}).matches(incident)


def test_a_backtest_finds_what_a_live_monitor_does(monitor):
    last = broken(orders(30), SOUTH | CASH, "latency", lambda x: x * 50)
    ((live,),) = monitor.copy()(last)
    result = osdre.baseline(days(-10, 0), time="at").backtest(
        pd.concat([days(0, 30), last]), window_seconds=86400, false_incident_windows=1000
    )
    (past,) = result.incidents
    assert (past.slice, past.change) == (live.slice, live.change)
    assert slice_of(past) == SOUTH | CASH
    assert not any(window.segments for window in result.windows)


def test_a_sampled_window_has_a_slice_and_counts_all_its_lost_rows(monkeypatch):
    monkeypatch.setattr(profiler, "WHOLE_ROWS", 1000)
    monkeypatch.setattr(profiler, "SAMPLE_ROWS", 1000)
    monitor = Days(days(-2, 0, 3000), time="at")
    monitor(days(0, 23, 3000))
    table = orders(23, 3000)
    ((incident,),) = monitor.copy()(broken(table, SOUTH | CASH, "latency", lambda x: x * np.nan))
    assert slice_of(incident) == SOUTH | CASH
    ((incident,),) = monitor(broken(table, CASH))
    assert slice_of(incident) == CASH
    assert int(incident.change.split()[3]) == pytest.approx(600, rel=0.1)


def watched(bundle):
    return list(Engine(bundle).metrics.others)


def test_a_monitor_watches_columns_that_tell_of_others_and_no_noise_or_ids():
    table = days(0, 10)
    assert watched(osdre.baseline(table, time="at")) == ["shop", "channel"]
    assert watched(osdre.baseline(table.drop(columns="amount"), time="at")) == []
    assert watched(osdre.baseline(table, time="at", by=["pay"])) == ["pay"]


def test_the_watched_columns_outlive_a_change_of_model():
    table = days(0, 10)
    first = Engine(osdre.baseline(table, time="at"))
    second = Engine(osdre.baseline(table.drop(columns="amount"), time="at"))
    moved = Engine(carried_over(first.bundle, second.bundle, []))
    assert moved.metrics.layout.strata == first.metrics.layout.strata
