"""Incidents in a real store: their lives, what is told of them, and what a restart leaves."""

import time
from contextlib import suppress
from datetime import UTC, datetime

import numpy as np
import pyarrow as pa
import pytest

import osdre
from osdre import OsdreError, example
from osdre.engines.registry import Registry
from osdre.monitors.service import Monitors
from osdre.schemas.incidents import Acknowledgement, Mute
from tests.streams import Told, feed, history, incidents, put, refusal, timeless

START = datetime(2024, 1, 1, tzinfo=UTC)
SETTINGS = {"model": "shop", "window_seconds": 6 * 3600, "false_incident_windows": 1000}
WARM = 6 * 50
"""Hours, after which a monitor has learnt."""
sqlite_only = pytest.mark.parametrize("store", ["sqlite"], indirect=True)


def traffic(first, hours, cents=""):
    """A tenth of the example shop's."""
    table = example.traffic(START, range(first, first + hours), np.random.default_rng(first), cents)
    return table.take(np.arange(0, len(table), 10))


def missing(table, name="amount"):
    return table.set_column(table.column_names.index(name), name, pa.nulls(len(table), pa.int64()))


@pytest.fixture(scope="module")
def shop():
    return osdre.baseline(traffic(0, 168), time="at", by=["country"])


@pytest.fixture(scope="module")
def registry(shop, tmp_path_factory):
    folder = tmp_path_factory.mktemp("models")
    shop.save(folder / "shop")
    osdre.load(example.BUNDLE).save(folder / "example")
    registry = Registry(folder)
    registry.load()
    return registry


@pytest.fixture
def told():
    return Told()


@pytest.fixture
def monitors(database, registry, told):
    return Monitors(database, registry, told)


@pytest.fixture
def warm(monitors):
    """A monitor that has been replayed the past, and has seen a live day since."""
    put(monitors, **SETTINGS)
    feed(monitors, traffic(0, WARM - 24), replay=True)
    feed(monitors, traffic(WARM - 24, 24))
    assert (monitors.get("m").learning, incidents(monitors)) == (False, [])
    return monitors


def test_a_fault_is_one_incident_which_is_told_once_and_ends(warm, told):
    (opened,) = feed(warm, traffic(WARM, 18, cents="DE"), 40).incidents
    assert (opened.kind, opened.column, opened.segment.value) == ("values", "amount", "DE")
    assert warm.get("m").open_incidents == incidents(warm, open=True) == [opened]
    feed(warm, traffic(WARM + 18, 13))

    (ended,) = incidents(warm)
    hours = [(time - START).total_seconds() / 3600 for time in (ended.start_time, ended.end_time)]
    assert (hours, ended.ending) == ([WARM, WARM + 18], "recovered")
    assert [w.incidents for w in history(warm)[0][-6:]] == [[], [ended], [ended], [ended], [], []]
    assert told.of_incidents() == [("opened", 1), ("resolved", 1)]
    assert incidents(warm, open=True) == []


@sqlite_only
def test_batches_restarts_and_a_backtest_give_the_same(database, registry, shop):
    parts = traffic(0, WARM), missing(traffic(WARM, 12)), traffic(WARM + 12, 24)
    table = pa.concat_tables([*parts, traffic(WARM + 60, 18, "FR")], promote_options="permissive")
    expected = shop.backtest(table, **SETTINGS)
    assert [each.kind for each in expected.incidents] == ["missing", "silence", "values"]
    for name, size in {"small": 170, "whole": len(table)}.items():
        put(Monitors(database, registry), name, **SETTINGS)
        for start in range(0, len(table), size):
            feed(Monitors(database, registry), table.slice(start, size), name=name)
        (monitors := Monitors(database, registry)).flush(name)
        assert history(monitors, name) == (expected.windows, expected.alarms)
        assert incidents(monitors, name) == expected.incidents


@sqlite_only
def test_a_replay_pages_only_for_what_goes_on_in_live_rows(monitors, told):
    put(monitors, **SETTINGS)
    for rows in missing(traffic(0, 12)), traffic(12, WARM - 12), traffic(WARM, 13, cents="DE"):
        feed(monitors, rows, replay=True)
    assert [each.end_time is None for each in incidents(monitors)] == [False, True]
    assert (told.events, monitors.states()["m"].alerts.paging()) == ([], [])
    feed(monitors, traffic(WARM + 13, 12, cents="DE"))
    assert told.of_incidents() == [("opened", 2)]


@sqlite_only
def test_the_time_between_a_replay_and_live_rows_is_no_incident(monitors):
    put(monitors, **SETTINGS)
    feed(monitors, traffic(0, WARM + 1), replay=True)
    feed(monitors, traffic(WARM + 168 + 5, 24))
    assert incidents(monitors) == []


@sqlite_only
def test_an_acknowledged_incident_stays_open_and_pages_no_more(warm):
    feed(warm, traffic(WARM, 7, cents="DE"))
    seen = warm.acknowledge("m", 1, Acknowledgement(note="<b>mine</b>"))
    assert (seen.acknowledged, seen.end_time, seen.note) == (True, None, "<b>mine</b>")
    assert warm.get("m").last_window.incidents == history(warm)[0][-1].incidents == [seen]
    assert warm.states()["m"].alerts.paging() == []
    with refusal("unknown_incident"):
        warm.acknowledge("m", 2, Acknowledgement())


@sqlite_only
def test_an_expected_change_is_normal_and_so_is_its_repair(warm, told):
    feed(warm, traffic(WARM, 7, cents="DE"))
    assert warm.acknowledge("m", 1, Acknowledgement(expected=True)).ending == "expected"
    feed(warm, traffic(WARM + 7, 47, cents="DE"))
    feed(warm, traffic(WARM + 54, 24))
    assert told.of_incidents() == [("opened", 1), ("resolved", 1)]


@sqlite_only
def test_a_muted_incident_is_recorded_and_pages_once_the_mute_runs_out(warm, told, monkeypatch):
    now = time.time()
    warm.mute("m", Mute(column="amount", until=now + 30))
    assert feed(warm, traffic(WARM, 7, cents="DE")).incidents[0].muted
    warm.keep_time()
    assert told.of_incidents() == []
    monkeypatch.setattr(time, "time", lambda: now + 31)
    warm.keep_time()
    assert (told.of_incidents(), incidents(warm)[0].muted) == ([("opened", 1)], False)


@sqlite_only
@pytest.mark.parametrize(
    ("mute", "named"),
    [({"column": "amout"}, "amout"), ({"segment": {"column": "country", "value": "XX"}}, "XX")],
)
def test_a_mute_of_nothing_is_refused(monitors, mute, named):
    with pytest.raises(OsdreError, match=named):
        put(monitors, mute=[mute], **SETTINGS)
    put(monitors, **SETTINGS)
    with pytest.raises(OsdreError, match=named):
        monitors.mute("m", Mute(**mute))


@sqlite_only
@pytest.mark.parametrize("ending", ["deleted", "new_baseline"])
def test_nothing_stays_open_in_a_pager(warm, told, ending):
    feed(warm, traffic(WARM, 13, cents="DE"))
    if ending == "deleted":
        warm.delete("m")
    else:
        assert put(warm, **SETTINGS | {"window_seconds": 3600}).learning
        warm.rebase("m", since_row=0)
    ends = [event for event in told.events if event.resolved]
    assert sorted(e.subject for e in ends) == sorted(
        e.subject for e in told.events if not e.resolved
    )
    assert [event.incident.ending for event in ends if event.incident] == [ending]


def test_refused_batches_are_one_incident_until_one_is_taken(monitors, story, told):
    put(monitors)
    for _ in range(3):
        with refusal("missing_column"):
            feed(monitors, story[:10].rename_columns({"amount": "price"}))
    (found,) = incidents(monitors, open=True)
    assert (found.kind, found.column) == ("schema", "amount")
    feed(monitors, story[:10])
    assert told.of_incidents() == [("opened", 1), ("resolved", 1)]


@sqlite_only
def test_a_refusal_that_is_expected_stays_open_and_says_what_to_do(monitors, story):
    put(monitors)
    with refusal("missing_column"):
        feed(monitors, story[:10].drop_columns("amount"))
    seen = monitors.acknowledge("m", 1, Acknowledgement(expected=True))
    assert (seen.acknowledged, seen.ending, "on_bad_rows" in seen.change) == (True, None, True)
    assert monitors.briefs()["m"].conditions(time.time())[:2] == ["incident", "refusing"]
    feed(monitors, story[:10])
    assert monitors.briefs()["m"].conditions(time.time()) == ["learning"]


@sqlite_only
@pytest.mark.parametrize("policy", ["refuse", "keep"])
@pytest.mark.parametrize(("column", "kind"), [("amount", "a number"), ("at", "a time")])
def test_no_bad_cell_leaves_the_service(monitors, told, policy, column, kind):
    put(monitors, **SETTINGS, on_bad_rows=policy)
    rows = traffic(0, 1)
    rows = rows.drop_columns(column).append_column(column, pa.array(["jo@example.com"] * len(rows)))
    with suppress(OsdreError):
        feed(monitors, rows)
    (incident,) = [event.incident for event in told.events if event.incident]
    assert not any("jo@" in event.model_dump_json() for event in told.events)
    assert incident.column == column
    assert policy == "keep" or f"is not {kind}" in incident.change


@sqlite_only
def test_a_new_category_that_few_rows_have_does_not_leave_the_service(monitors, story, told):
    put(monitors, window_rows=200)
    countries = [f"jo{i}@example.com" if i % 2 else "Atlantis" for i in range(200)]
    feed(monitors, story[:200].set_column(4, "country", pa.array(countries)))
    assert [event.event for event in told.events] == ["alarm.opened", "incident.opened"]
    assert not any("@example" in event.model_dump_json() for event in told.events)
    assert told.events[1].incident.change.startswith('country: new ("Atlantis" and 100 more)')


def test_a_put_keeps_the_mutes_and_the_zone_that_it_leaves_out(monitors):
    put(monitors, timezone="Asia/Tokyo")
    monitors.mute("m", mute := Mute(column="amount"))
    again = put(monitors, min_kl=0.1)
    assert (again.mute, again.timezone) == ([mute], "Asia/Tokyo")
    cleared = put(monitors, mute=[], timezone="UTC")
    assert (cleared.mute, cleared.timezone) == ([], "UTC")


@sqlite_only
def test_one_bad_sender_among_good_ones_does_not_flap(monitors, story, told):
    put(monitors, window_rows=100)
    for start in range(0, 500, 50):
        with refusal("missing_column"):
            feed(monitors, story[:10].drop_columns("amount"))
        feed(monitors, story[start : start + 50])
    assert told.of_incidents() == [("opened", 1), ("resolved", 1), ("opened", 2)]
    feed(monitors, story[500:600])
    assert told.of_incidents()[3:] == [("resolved", 2)]


@sqlite_only
def test_a_renamed_column_that_is_kept_is_one_incident_at_once(monitors, story):
    put(monitors, window_rows=100, on_bad_rows="keep")
    feed(monitors, story[:150])
    renamed = story[150:400].rename_columns({"amount": "price"})
    assert feed(monitors, renamed[:10]).incidents[0].change == 'absent: "amount"; added: "price"'
    feed(monitors, renamed[10:])
    feed(monitors, story[400:500])
    (found,) = incidents(monitors)
    assert (found.column, found.start_row, found.ending) == ("amount", 150, "recovered")


@sqlite_only
def test_a_column_that_is_added_for_good_becomes_normal_after_a_week(monitors):
    put(monitors, **SETTINGS)
    for first, ending in (0, None), (6 * 24, "lasted"):
        table = traffic(first, 6 * 24)
        feed(monitors, table.append_column("coupon", pa.nulls(len(table))))
        assert [(x.column, x.ending) for x in incidents(monitors)] == [("coupon", ending)]


@sqlite_only
def test_a_batch_sent_twice_is_counted_twice_and_reported(monitors, story):
    put(monitors, window_rows=400)
    for start in 0, 200, 400, 400:
        answer = feed(monitors, story[start : start + 200])
    assert (answer.rows_seen, answer.incidents[0].kind) == (800, "volume")
    assert answer.incidents[0].change.startswith("repeated rows")


def test_a_producer_that_stops_is_a_silence_which_closes_its_window(
    monitors, story, told, monkeypatch
):
    now = time.time()
    monkeypatch.setattr(time, "time", lambda: now)
    put(monitors)
    for start in range(0, 300, 15):
        now += 600
        feed(monitors, story[start : start + 15])
    for seconds, kinds in (1700, []), (200, ["silence"]), (5000, ["silence"]):
        now += seconds
        monitors.keep_time()
        assert [each.kind for each in incidents(monitors)] == kinds
    assert [window.rows for window in history(monitors)[0]] == [300]
    assert incidents(monitors)[0].change.endswith("the usual gap is up to 10 minutes")
    feed(monitors, story[300:350])
    assert told.of_incidents() == [("opened", 1), ("resolved", 1)]


@sqlite_only
def test_a_service_that_was_down_gives_senders_time(database, registry, story, monkeypatch):
    now = time.time()
    monkeypatch.setattr(time, "time", lambda: now)
    put(before := Monitors(database, registry))
    for start in range(0, 200, 10):
        now += 600
        feed(before, story[start : start + 10])
    now += 3600
    (after := Monitors(database, registry)).keep_time()
    assert incidents(after) == []
    now += 61
    after.keep_time()
    assert incidents(after)[0].kind == "silence"


@sqlite_only
def test_a_job_that_flushes_each_period_has_its_volume_judged(monitors):
    put(monitors, **SETTINGS)
    for hour in range(0, WARM + 1, 6):
        rows = traffic(hour, 3)
        feed(monitors, rows[: len(rows) // 10] if hour == WARM else rows)
        answer = monitors.flush("m")
    assert [each.kind for each in answer.incidents] == ["volume"]
    assert len(incidents(monitors)) == 1


@sqlite_only
def test_rows_without_times_have_the_same_incidents_in_any_batches(monitors, rng):
    table = pa.concat_tables(example.orders(rows, rng, d) for rows, d in [(4000, 0), (400, 3)])
    for size in 130, 4400:
        put(monitors, str(size), window_rows=200, false_incident_windows=1000)
        feed(monitors, table, size, str(size))
    small, large = ((*history(monitors, n), incidents(monitors, n)) for n in ("130", "4400"))
    assert timeless(*small) == timeless(*large)
    assert {(each.column, each.start_row) for each in small[2]} >= {("amount", 4000)}


@sqlite_only
def test_the_first_live_window_after_a_replay_is_judged_by_history(monitors, told):
    put(monitors, **SETTINGS)
    feed(monitors, traffic(0, WARM), replay=True)
    feed(monitors, traffic(WARM, 6, cents="DE"))
    assert monitors.flush("m").incidents[0].segment.value == "DE"
    assert told.of_incidents() == [("opened", 1)]


@sqlite_only
def test_the_rows_of_refused_batches_are_no_silence(warm):
    with refusal("missing_column"):
        feed(warm, traffic(WARM, 24).drop_columns("amount"))
    later = traffic(WARM + 26, 24)
    feed(warm, later.take([1, 0, *range(2, len(later))]))
    assert [each.kind for each in incidents(warm)] == ["schema"]


@sqlite_only
def test_a_fault_after_a_long_gap_is_no_older_for_it(warm):
    feed(warm, missing(traffic(WARM + 8 * 24, 25)))
    assert [each.kind for each in incidents(warm, open=True)] == ["missing"]


@sqlite_only
def test_a_change_in_a_first_window_can_be_expected(monitors):
    put(monitors, **SETTINGS)
    feed(monitors, missing(traffic(0, 7)))
    monitors.acknowledge("m", 1, Acknowledgement(expected=True))
    feed(monitors, missing(traffic(7, 24)))
    assert len(incidents(monitors)) == 1


@sqlite_only
def test_a_few_bad_cells_that_are_expected_do_not_hide_a_column_of_them(monitors, story):
    put(monitors, window_rows=200, on_bad_rows="keep", false_incident_windows=1000)

    def send(start, bad):
        cells = ["abc"] * bad + ["20.5"] * (200 - bad)
        return feed(monitors, story[start : start + 200].set_column(0, "amount", pa.array(cells)))

    send(0, 1)
    monitors.acknowledge("m", 1, Acknowledgement(expected=True))
    assert send(200, 1).incidents == send(400, 1).incidents == []
    assert [each.kind for each in send(600, 200).incidents] == ["missing"]


def test_a_day_without_rows_is_a_silence_though_rows_have_only_dates(rng):
    table = example.orders(60 * 40, rng)
    days = np.datetime64("2024-01-01") + np.arange(40).repeat(60)
    table = table.append_column("day", pa.array(days))
    model = osdre.baseline(table[:900], time="day")
    gapped = pa.concat_tables([table[: 60 * 30], table[60 * 31 :]])
    found = model.backtest(gapped, window_seconds=86400, false_incident_windows=1000).incidents
    assert [(each.kind, each.start_row) for each in found] == [("silence", 60 * 30)]
