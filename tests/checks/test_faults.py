"""What a history makes of each kind of fault, on traffic with seasons."""

from copy import copy, deepcopy

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import osdre
from benchmarks.faults import Fault, flights, hourly
from osdre.engines.engine import Engine
from osdre.monitors.memory_store import MemoryStore
from osdre.monitors.state import State
from osdre.monitors.stream import Stream
from osdre.schemas.monitors import MonitorSettings
from osdre.tables import as_table

SHOP = "shop", "south"


class Days:
    """A daily monitor in memory, which is flushed at the end of each day."""

    def __init__(self, reference, **options):
        self.engine = Engine(osdre.baseline(reference, **options))
        self.forget()

    def forget(self):
        settings, version = (
            MonitorSettings(model="", window_seconds=86400),
            self.engine.bundle.version,
        )
        self.state = State(settings=settings, version=version, basis=version, created_at=0)
        self.store = MemoryStore()

    def __call__(self, table, windows=1000):
        """The incidents open in each day."""
        state, found = self.state, []
        state.settings = state.settings.model_copy(update={"false_incident_windows": windows})
        for day, rows in table.groupby(table[self.engine.manifest.time].dt.floor("D")):
            stream = Stream(state, self.store, lambda _: self.engine, now=2e9)
            stream.ingest(stream.read(as_table(rows)), is_live=False)
            stream.windows.flush(day.timestamp() + 86400)
            found.append(stream.finish().windows[-1].incidents)
            self.store.save(state, stream.changes)
        return found

    def copy(self):
        other = copy(self)
        other.state, other.store = deepcopy((self.state, self.store))
        return other


@pytest.fixture(scope="module")
def shop():
    """A judge that has seen six weeks, and the days after them."""
    table = hourly(8, seed=0, rows=40, zone="UTC")
    days = [day for _, day in table.groupby(table["at"].dt.date)]
    judge = Days(pd.concat(days[:14]), time="at", by=["shop"])
    assert not any(judge(pd.concat(days[:42])))
    return judge, days[42:]


def broken(days, fault):
    table = pd.concat(days)
    return fault.put(table, np.ones(len(table), bool), np.random.default_rng(0))


@pytest.mark.parametrize(
    ("kind", "fault"),
    [
        ("values", Fault("amount, shop south: median", "amount", lambda x, _: x * 3, 1, SHOP)),
        ("values", Fault("latency: whole numbers", "latency", lambda x, _: x.round())),
        ("missing", Fault("amount: missing 0", "amount", lambda *_: np.nan, 0.05)),
        ("stuck", Fault("latency: rows with the value 77.5: ", "latency", lambda *_: 77.5, 0.1)),
        (
            "categories",
            Fault('channel: new ("App", "Web")', "channel", lambda x, _: x.str.title(), 0.5),
        ),
        ("relation", Fault("at odds with", "amount", lambda x, rng: rng.permutation(x))),
        ("volume", Fault("shop south: rows", "shop", None, 1, SHOP)),
        ("volume", Fault("rows ", None, None, 0.5)),
    ],
    ids=lambda each: getattr(each, "name", each),
)
def test_a_fault_is_one_incident_of_its_kind_until_it_is_repaired(shop, kind, fault):
    judge, days = shop[0].copy(), shop[1]
    (first,), (second,) = judge(broken(days[:2], fault))
    assert (first.kind, first.id) == (kind, second.id)
    assert fault.name.partition("(")[0] in first.change
    assert (first.segment and (first.segment.column, first.segment.value)) == fault.segment
    assert not any(judge(pd.concat(days[2:10])))


def test_a_change_that_lasts_is_normal_after_a_week_and_hides_no_other(shop):
    judge, days = shop[0].copy(), shop[1]
    table = broken(days, Fault("", "amount", lambda x, _: x * 100, 1, SHOP))
    table.loc[days[3].index[::10], "latency"] = -1.0
    found = [[each.column for each in day] for day in judge(table)]
    assert found == [*[["amount"]] * 3, ["amount", "latency"], *[["amount"]] * 3, *[[]] * 7]


def test_without_history_only_the_plainest_faults_are_reported(shop):
    days = shop[1]
    for fault, kinds in [
        (Fault("", "amount", lambda x, _: x * 1.5), []),
        (Fault("", "amount", lambda x, _: x * 1000), ["values"]),
        (Fault("", "amount", lambda *_: np.nan, 0.3), ["missing"]),
    ]:
        judge = shop[0].copy()
        judge.forget()
        assert [each.kind for each in judge(broken(days[:1], fault))[0]] == kinds


def test_a_column_of_thousands_of_segments_keeps_the_history_small(rng):
    table = pd.DataFrame(rng.normal(size=(4000, 200))).add_prefix("x")
    table = table.assign(shop=rng.zipf(1.2, 4000).astype(str), at=pd.Timestamp("2024-01-01"))
    judge = Days(table, time="at", by=["shop"])
    judge(table[:500])
    assert sum(len(judge.store.blob(key)) for key in ("core", "trail 0")) < 8e6


def test_real_flights_page_seldom_and_for_a_fault_in_its_segment(data):
    traffic = flights()
    judge = Days(traffic.reference, time="when", by=traffic.by)
    found = judge(traffic.with_fault(traffic.faults[1])[lambda t: t["when"] < "2013-06"], 25)[59:]
    faulty, others = found[11::12], [day for i, day in enumerate(found) if i % 12 != 11]
    assert {(day[0].column, day[0].segment.value) for day in faulty} == {("distance", "WN")}
    assert np.mean([bool(day) for day in others]) <= 0.05


@pytest.mark.parametrize("day", [3, 9, 19])
def test_a_fault_that_passes_unseen_while_it_learns_hides_no_later_one(shop, day):
    judge, table = shop[0].copy(), hourly(4, seed=1, rows=20, zone="UTC")
    judge.forget()
    days = (table["at"] - table["at"][0].floor("D")).dt.days
    table.loc[days.isin([day, 27]), "latency"] *= 2.5
    assert [[each.column for each in found] for found in judge(table, 100)[26:]] == [
        [],
        ["latency"],
    ]


def test_a_fault_does_not_hide_a_later_one_in_a_related_column(shop):
    judge, days = shop[0].copy(), shop[1]
    table = broken(days[:3], Fault("", "items", lambda x, _: x * 10))
    table.loc[days[2].index, "amount"] = 0
    assert [sorted(each.column for each in day) for day in judge(table)][1:] == [
        ["items"],
        ["amount", "items"],
    ]


def test_a_renamed_segment_is_one_incident(shop):
    judge, days = shop[0].copy(), shop[1]
    found = judge(broken(days[:3], Fault("", "shop", lambda x, _: x.str.upper(), 1, SHOP)))
    assert [[(each.id, each.kind) for each in day] for day in found] == [[(1, "categories")]] * 3
    assert not any(judge(pd.concat(days[3:6])))


@pytest.mark.parametrize(
    ("kind", "fault"),
    [
        ("missing", lambda price: np.nan * price),
        ("stuck", lambda price: np.where(np.arange(len(price)) % 2, price, 9.99)),
        ("values", np.rint),
    ],
)
def test_rows_that_a_broken_column_makes_alike_are_no_repeats(rng, kind, fault):
    """Without times, only the price tells these rows apart."""

    def orders(rows, change=np.asarray):
        price = pa.array(change(rng.lognormal(3, 0.6, rows)), from_pandas=True)
        others = {name: rng.choice(list("abcde"), rows) for name in ("shop", "till", "pay")}
        return pa.table({"price": price, **others})

    model, resent = osdre.baseline(orders(2000)), orders(100)
    parts = [orders(4000), resent, resent, orders(1000), orders(3000, fault)]
    found = model.backtest(pa.concat_tables(parts), window_rows=200, false_incident_windows=1e4)
    assert [(each.kind, each.column) for each in found.incidents] == [
        ("volume", None),
        (kind, "price"),
    ]


def test_an_incidents_shares_are_of_all_rows(rng):
    def orders(rows, stuck=0.0):
        price = np.where(rng.random(rows) < stuck, 9.99, rng.lognormal(3, 0.6, rows))
        return pa.table({"price": pa.array(price, mask=rng.random(rows) < 0.5)})

    stream = pa.concat_tables([orders(8000), last := orders(400, stuck=0.6)])
    (found,) = osdre.baseline(orders(2000)).backtest(stream, window_rows=400).incidents
    share = np.mean(last["price"].to_numpy() == 9.99)
    assert found.change == f"price: rows with the value 9.99: 0% → {share:.0%}"
