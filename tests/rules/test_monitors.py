"""Rules in monitors: when their incidents page, last and end."""

from dataclasses import replace
from datetime import timedelta

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pytest
from playwright.sync_api import expect

import osdre
from benchmarks.performance import ROLES, classified
from osdre.checks.freshness.check import FreshnessCheck
from osdre.engines.registry import Registry
from osdre.kafka.messages import Message, Reader
from osdre.monitors.intake import Intake
from osdre.monitors.memory_monitor import MemoryMonitor, PeriodProfile
from osdre.monitors.service import Monitors
from osdre.monitors.store.database import Database
from osdre.profiles.profile import Profile
from osdre.profiles.profiler import Profiler
from osdre.schemas.incidents import Acknowledgement, Mute
from osdre.schemas.monitors import MonitorSettings, Page
from osdre.schemas.rules import Breach, constraints
from osdre.schemas.verdicts import verdict_of
from tests.dashboard.browser import findings, watching
from tests.monitors import test_production as production
from tests.monitors.test_production import DAY, LEARNT, date
from tests.processes import run, serving
from tests.rules.pieces import InPieces
from tests.streams import Told, feed, history, incidents, put

PRICE, UNIQUE = {"column": "price", "min": 0.01}, {"column": "order_id", "unique": True}


def orders(day, negative=0, **options):
    """A day's orders, of which the first few have a negative price."""
    table = production.orders(day, **options)
    prices = np.where(np.arange(len(table)) < negative, -5, table["price"])
    return table.set_column(1, "price", [prices])


def with_ids(table, ids=None):
    return table.append_column("order_id", [np.arange(len(table)) if ids is None else ids])


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("models")
    osdre.baseline(orders(-14, rows=5000, days=14), time="at").save(folder / "orders")
    rows = classified(2000, np.random.default_rng(0))
    osdre.baseline(rows, id="id", **ROLES).save(folder / "watched")
    return folder


class Job:
    """Sends a monitor of days its rows, and has each judged at once."""

    def __init__(self, monitors, told):
        self.monitors, self._told = monitors, told

    def put(self, *rules, **settings):
        settings = {"model": "orders", "window_seconds": DAY} | settings
        return put(self.monitors, rules=rules, **settings)

    def send(self, *tables, size=None, replay=False):
        for table in tables:
            feed(self.monitors, table, size, replay=replay)
            self.monitors.flush("m")

    def replace(self, day, table):
        self.monitors.ingest("m", lambda _: table, replace=date(day) + timedelta(hours=5))
        self.monitors.flush("m")

    @property
    def pages(self):
        return self._told.of_incidents()

    @property
    def incidents(self):
        return [(each.kind, each.column, each.ending) for each in incidents(self.monitors)]

    @property
    def windows(self):
        return history(self.monitors)[0]

    @property
    def broken(self):
        return [[(each.column, each.rows) for each in x.broken_rules] for x in self.windows]


@pytest.fixture
def job(folder, tmp_path):
    registry, told = Registry(folder), Told()
    registry.load()
    database = Database(f"sqlite:///{tmp_path}/store.db")
    yield Job(Monitors(database, registry, told), told)
    database.close()


def test_a_broken_rule_pages_at_once_never_becomes_normal_and_recovers(job):
    job.put(PRICE)
    job.send(orders(0, 10))
    assert job.monitors.get("m").learning
    assert incidents(job.monitors)[0].change == "price: 10 rows below 0.01, such as -5 in row 0"
    job.send(*(orders(day, 1) for day in range(1, 12)))
    assert (job.pages, job.incidents) == ([("opened", 1)], [("rule", "price", None)])
    job.send(orders(12))
    assert job.pages == [("opened", 1), ("resolved", 1)]
    assert [len(window.incidents) for window in job.windows] == [1] * 12 + [0]


def test_replayed_rows_page_no_one(job):
    job.put(PRICE)
    job.send(orders(0, 1), orders(1), replay=True)
    assert (job.pages, job.incidents) == ([], [("rule", "price", "recovered")])


def test_expected_excuses_only_the_windows_so_far(job):
    job.put(PRICE)
    job.send(orders(0, 1)[:-5])
    job.monitors.acknowledge("m", 1, Acknowledgement(expected=True))
    job.send(orders(0)[-5:])
    assert job.incidents == [("rule", "price", "expected")]
    job.send(orders(1, 1))
    assert job.pages == [("opened", 1), ("resolved", 1), ("opened", 2)]


def test_a_rule_follows_replacements_and_late_rows(job):
    job.put(PRICE)
    job.send(orders(0, 1), orders(1, 1))
    job.replace(0, orders(0))
    assert job.incidents == [("rule", "price", None)]
    job.replace(1, orders(1))
    assert (job.incidents, job.broken) == ([("rule", "price", "recovered")], [[], []])

    job.send(orders(2), orders(3), orders(0, 1)[:1])
    assert len(job.pages) == 2  # the day is too old to page for
    job.send(orders(3, 2)[:2], orders(4), orders(3, 1)[:1])
    assert job.pages[2:] == [("opened", 2), ("resolved", 2)]
    assert sorted(filter(None, job.broken)) == [[("price", 1)], [("price", 3)]]


def test_a_new_rule_starts_with_the_next_window_and_a_removed_one_ends(job):
    job.put()
    feed(job.monitors, orders(0, 1)[:100])
    job.put(PRICE, UNIQUE)
    job.send(with_ids(orders(0, 200)[100:]), with_ids(orders(1, 1)))
    assert job.broken == [[], [("price", 1)]]
    job.put()
    job.send(with_ids(orders(2, 1)))
    assert job.incidents == [("rule", "price", "deleted")]
    assert job.pages == [("opened", 1), ("resolved", 1)]


def test_a_column_of_a_rule_is_expected_retained_and_can_be_muted(job):
    job.put(UNIQUE)
    job.send(with_ids(orders(0)))
    assert job.incidents == []
    assert job.monitors.rows("m", Page(limit=3))[0]["order_id"].to_pylist() == [0, 1, 2]
    job.monitors.rebase("m", 0)
    job.monitors.mute("m", Mute(column="order_id", kind="rule"))
    job.send(orders(1))
    (found,) = incidents(job.monitors)
    assert (found.change, found.muted, job.pages) == ("order_id: the column is absent", True, [])


@pytest.mark.parametrize("windows", [{}, {"window_seconds": None, "window_rows": 60_000}])
def test_every_row_of_a_large_window_is_counted_across_batches(job, windows):
    job.put(PRICE, UNIQUE, retain_rows=10, **windows)
    table = orders(0, rows=61_000)[:60_000]
    ids, prices = np.arange(len(table)), table["price"].to_pylist()
    ids[41_000], prices[33_333] = 17, -5
    job.send(with_ids(table.set_column(1, "price", [prices]), ids), size=7000)
    (window,) = job.windows
    price, repeat = window.broken_rules
    assert (price.rows, price.row, price.example["order_id"]) == (1, 33_333, 33_333)
    assert (repeat.rows, repeat.row, repeat.example["order_id"]) == (1, 41_000, 17)


def test_a_late_row_can_repeat_an_id(job):
    job.put(UNIQUE)
    job.send(with_ids(orders(0)), with_ids(orders(1)), with_ids(orders(0)[:1]))
    assert job.broken == [[("order_id", 1)], []]
    assert job.windows[0].broken_rules[0].example["shop"] == orders(0)["shop"][0].as_py()


@pytest.mark.parametrize("size", [1000, 37])
def test_windows_of_rows_do_not_depend_on_batches(job, size):
    job.put(PRICE, UNIQUE, window_seconds=None, window_rows=100)
    table = orders(0, 130)[:300]
    job.send(with_ids(table, np.arange(300) % 250 // np.repeat([1, 2, 1], 100)), size=size)
    assert job.broken == [[("price", 100)], [("price", 30), ("order_id", 50)], []]
    assert [ending for *_, ending in job.incidents] == ["recovered"] * 2


def test_an_empty_period_breaks_min_rows_and_a_silence_adds_no_page(job):
    job.put({"min_rows": 100})
    job.send(orders(0))
    job.monitors.flush("m", date(3))
    assert incidents(job.monitors)[0].change == "0 rows, where there must be at least 100"
    job.monitors._write("m", lambda repository: _fall_silent(job.monitors, repository))
    assert job.pages == [("opened", 1)]
    job.send(orders(3)[:50], orders(4))
    assert job.pages == [("opened", 1), ("resolved", 1)]


def _fall_silent(monitors, repository):
    stream = monitors._stream("m", repository)
    stream.judge.check(FreshnessCheck).fall_silent()
    return monitors._save("m", repository, stream)


def test_a_holiday_may_have_few_rows(job):
    job.put({"min_rows": 100}, holidays=[date(1).date(), date(2).date()])
    job.send(orders(0), orders(2)[:50], orders(3))
    assert job.incidents == []


def test_one_cause_pages_once_and_another_still_does(job):
    rules = PRICE, {"column": "price", "max_missing": 0}, {"min_rows": 200}
    job.put(*rules, {"column": "shop", "values": ["north", "south", "west"]})
    feed(job.monitors, pa.concat_tables(map(orders, range(LEARNT))), replay=True)
    day = orders(LEARNT + 2)
    emptied = pc.if_else(np.arange(len(day)) % 3 == 0, None, day["price"])
    job.send(orders(LEARNT, 150), orders(LEARNT + 1), day.set_column(1, "price", emptied))
    day = orders(LEARNT + 4)
    renamed = pc.replace_substring(day["shop"], "west", "West")
    job.send(orders(LEARNT + 3), day.set_column(2, "shop", renamed), orders(LEARNT + 5))
    job.send(orders(LEARNT + 6, rows=100), orders(LEARNT + 7))
    assert [kind for kind, *_ in job.incidents] == ["rule"] * 4

    job.monitors.flush("m", date(LEARNT + 9))
    job.send(orders(LEARNT + 9), orders(LEARNT + 10, 1, factor=2))
    assert [kind for kind, *_ in job.incidents[4:]] == ["silence", "rule", "values"]


def test_a_bad_cell_that_is_kept_counts_as_missing(job):
    job.put(PRICE, on_bad_rows="keep")
    table = orders(0)
    job.send(table.set_column(1, "price", [["abc", *map(str, table["price"].to_pylist()[1:])]]))
    assert job.incidents == [("schema", "price", None)]


def test_a_monitor_that_retains_nothing_keeps_no_example(job):
    job.put(PRICE, retain_rows=0)
    job.send(orders(0, 1))
    (found,) = job.windows[0].broken_rules
    assert (found.change, found.example) == ("price: 1 row below 0.01", None)


def test_late_labels_break_and_mend_the_rule_of_a_metric(job, rng):
    rule = {"metric": "accuracy", "min": 0.6}
    assert "not checked" in job.put(rule).warnings[-1]
    job.put(rule, model="watched", window_seconds=None, window_rows=200)
    rows = pa.table(classified(400, rng))
    feed(job.monitors, rows.drop_columns("label"))
    labels = rows.select(["id", "label"])
    flipped = labels.set_column(1, "label", pc.subtract(1, labels["label"]))
    job.monitors.add_labels("m", lambda _: flipped[:200])
    assert job.broken == [[(None, 200)], []]
    assert ("rule", None, None) in job.incidents
    job.monitors.add_labels("m", lambda _: labels[200:])
    assert ("rule", None, "recovered") in job.incidents


def test_a_backtest_of_shuffled_pieces_counts_as_one_in_order(folder, rng):
    table = pa.concat_tables([orders(0), orders(1, 3), orders(2)])
    ids = [f"id-{row}" for row in range(len(table) - 1)]
    table = with_ids(table, [*ids, ids[-9]])
    model = osdre.load(folder / "orders")
    for given in table, InPieces(table.take(rng.permutation(len(table)))):
        windows = model.backtest(given, window_seconds=DAY, rules=[PRICE, UNIQUE]).windows
        assert [[each.rows for each in x.broken_rules] for x in windows] == [[], [3], [1]]
        assert windows[2].broken_rules[0].example["order_id"] == ids[-9]


def test_faults_can_be_planted_beside_rules(folder):
    table = with_ids(pa.concat_tables(orders(day, rows=100) for day in range(30)))
    model = osdre.load(folder / "orders")
    result = model.backtest(table, window_seconds=DAY, rules=[PRICE, UNIQUE], plant_faults=True)
    assert result.incidents == []
    assert any(each.caught for each in result.sensitivity)


def test_the_counts_of_a_database_take_the_place_of_a_samples(folder):
    engine = osdre.load(folder / "orders")._engine
    rules = [PRICE | {"tolerate": 0.001}, UNIQUE, {"min_rows": 5000}]
    settings = MonitorSettings(model="", window_seconds=DAY, rules=rules)
    sample = with_ids(orders(0, 5)[:300], np.arange(300) // 2)
    intake = Intake.of(sample, engine.manifest, settings)
    profile = intake.profile(slice(0, 300), Profiler(engine.manifest, engine.metrics), 1)
    extent = profile.extent.model_copy(update={"rows": 10_000, "end_row": 10_000})
    price, unique = (each.key for each in constraints(settings.rules))
    counted = {price: Breach(rows=10), unique: Breach(rows=2, example={"order_id": 7})}
    profile = replace(profile, extent=extent, rate=0.03).with_breaches(counted)

    monitor = MemoryMonitor.new(engine, settings, date(9).timestamp())
    monitor.take(PeriodProfile(date(0).timestamp() // DAY, Profile.unpack(profile.pack())))
    monitor.flush()
    (window,) = monitor.store.windows.values()
    assert [each.change for each in window.broken_rules] == [
        "order_id: 2 rows with an earlier row's value, such as 7"
    ]


def test_messages_bring_the_columns_of_rules(folder):
    settings = MonitorSettings(model="", rules=[UNIQUE])
    reader = Reader(osdre.load(folder / "orders").manifest, settings)
    values = b'{"price": 1, "Order_ID": 7}', b'{"price": 2}'
    read = reader([Message(offset, value, 0) for offset, value in enumerate(values)])
    assert reader.table(read.records)["order_id"].to_pylist() == [7, None]


@pytest.fixture(scope="module")
def served(folder, tmp_path_factory):
    """A service whose monitor `m` has a broken rule, from a file that its client has read."""
    (rules := tmp_path_factory.mktemp("rules") / "rules.yaml").write_text(
        "- {column: shop, values: [north, south]}\n- {column: order_id, unique: true}"
    )
    with serving("serve", "--models", folder) as server, osdre.Client(server.url) as client:
        client.put_monitor("m", "orders", window_seconds=DAY, rules=rules)
        client.ingest("m", with_ids(orders(0)))
        client.flush("m")
        yield server, client


def test_a_service_takes_rules_and_no_path(served):
    server, client = served
    assert server.http.get("/v1/monitors/m").json()["rules"][1] == UNIQUE
    assert (
        server.http.put("/v1/monitors/x", json={"model": "orders", "rules": "a.yaml"}).status_code
        == 422
    )
    (incident,) = client.incidents("m")
    assert "west" in client.windows("m")[0].broken_rules[0].change
    assert "west" not in incident.change
    assert (
        'osdre_incidents_open{column="shop",kind="rule",monitor="m"} 1'
        in server.http.get("/metrics").text
    )


def test_a_model_of_retained_rows_leaves_out_the_columns_of_rules(served, tmp_path):
    done = run(
        "baseline", "--reference", f"{served[0].url}/v1/monitors/m", "--out", tmp_path / "new"
    )
    assert done.returncode == 0, done.stderr
    assert list(osdre.load(tmp_path / "new").manifest.groups) == ["price", "shop"]


def test_the_dashboard_leads_from_an_incident_to_its_example(served, browser):
    with watching(browser, served[0]) as page:
        page.goto(served[0].url)
        page.get_by_role("link", name="not among").click()
        expect(page.locator("#rules table")).to_contain_text("west")
        expect(page.locator("#respond")).to_contain_text("breaks the rule pages again")
        assert findings(page) == []
        page.get_by_role("link", name="See this time").click()
        expect(page.locator("#blame .broken-rules")).to_contain_text('such as "west" in row')


@pytest.mark.parametrize("model", [None, "orders"])
@pytest.mark.parametrize("first_id", [1_234_567_890_123, 1_234_567_890_123_456_789])
def test_an_example_has_its_whole_id_with_a_baseline_or_before_one(
    served, browser, model, first_id
):
    (server, client), name, rows = served, f"{model}-{first_id}", orders(0)
    ids = first_id + np.arange(len(rows))
    ids[5] = first_id
    settings = {} if model else {"columns": {"time": "at", "ignore": ["shop"]}}
    client.put_monitor(name, model, window_seconds=DAY, rules=[UNIQUE], **settings)
    client.ingest(name, with_ids(rows, ids))
    client.flush(name)
    assert len(client.windows(name)) == bool(model)
    with watching(browser, server) as page:
        page.goto(f"{server.url}/#monitor={name}&incident=1")
        expect(page.get_by_role("cell", name=str(first_id), exact=True)).to_be_visible()
        expect(page.get_by_role("columnheader", name="shop")).to_have_count(int(bool(model)))
    client.delete_monitor(name)


@pytest.mark.parametrize("retain_rows", [0, 1000])
def test_an_example_before_the_baseline_is_kept_only_if_rows_are(job, retain_rows):
    job.put(PRICE, model=None, columns={"time": "at"}, retain_rows=retain_rows)
    job.send(orders(0, 10))
    assert job.incidents == [("rule", "price", None)]
    evidence = job.monitors.read("m", lambda it: it.archive.evidence(1))
    assert (evidence and evidence.examples.rows[0][1][0]) == (-5 if retain_rows else None)


def test_each_windows_verdict_counts_its_own_broken_rows(job):
    job.put(PRICE)
    job.send(orders(0, 10), orders(1, 3))
    first, second = (verdict_of(window).headline for window in job.windows)
    assert first.startswith("price: 10 rows below 0.01")
    assert second.startswith("price: 3 rows below 0.01")
