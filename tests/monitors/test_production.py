"""A daily monitor of orders that has learnt its stream, operated as a team would."""

import shutil
import sqlite3
import time
from contextlib import closing
from datetime import UTC, datetime, timedelta

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pytest

import osdre
from osdre.engines.registry import Registry
from osdre.monitors.service import Monitors
from osdre.monitors.store.database import Database
from osdre.schemas.incidents import Acknowledgement
from osdre.schemas.monitors import Page, RowPage
from tests.streams import Told, feed, history, incidents, put, refusal

MONDAY = datetime(2024, 1, 1, tzinfo=UTC)
DAY, ROWS, LEARNT = 86_400, 400, 35
"""The monitors have seen `LEARNT` days, so that day is a Monday too."""


def date(day):
    return MONDAY + timedelta(days=day)


def orders(day, factor=1.0, rows=ROWS, days=1.0):
    rng = np.random.default_rng(round(1000 * (day + 100)))
    seconds = np.sort(rng.uniform(0, days * DAY, count := rng.poisson(rows)))
    return pa.table(
        {
            "at": pa.array((1e6 * (date(day).timestamp() + seconds)).astype("M8[us]")),
            "price": (factor * rng.lognormal(3, 0.5, count)).round(2),
            "shop": rng.choice(["north", "south", "west"], count, p=[0.5, 0.3, 0.2]),
        }
    )


def with_times(table, times):
    return table.set_column(0, "at", pa.array(np.asarray(times, "M8[us]")))


def with_weight(table, factor=1.0):
    weights = np.random.default_rng(len(table)).lognormal(0, 0.3, len(table))
    return table.append_column("weight", pa.array(factor * weights))


class Team:
    """The senders of one monitor, and the person on call."""

    def __init__(self, path, registry):
        self.path, self.registry, self.told = path, registry, Told()
        self.database = Database(f"sqlite:///{path}")
        self.monitors = Monitors(self.database, registry, self.told)

    def send(self, *tables, size=None, replay=False):
        return [feed(self.monitors, table, size, replay=replay) for table in tables][-1]

    def days(self, first, end, factor=1.0, flush=False):
        for day in range(first, end):
            self.send(orders(day, factor))
            if flush:
                self.monitors.flush("m")

    def replace(self, day, table):
        return self.monitors.ingest("m", lambda _: table, replace=date(day) + timedelta(hours=5))

    def flush(self, day=None):
        return self.monitors.flush("m", None if day is None else date(day))

    @property
    def pages(self):
        """The kind, the column and the day of each."""
        opened = [e.incident for e in self.told.events if e.event == "incident.opened"]
        return [(each.kind, each.column, (each.start_time - MONDAY).days) for each in opened]

    @property
    def open(self):
        return incidents(self.monitors, open=True)

    @property
    def windows(self):
        return {(each.start_time - MONDAY).days: each for each in history(self.monitors)[0]}

    def learnt(self):
        with closing(sqlite3.connect(self.path)) as store:
            query = "SELECT key, content FROM histories WHERE key = 'core' OR key GLOB '[0-9]*'"
            return dict(store.execute(query))


@pytest.fixture(scope="module")
def registry(tmp_path_factory):
    folder, reference = tmp_path_factory.mktemp("models"), orders(-14, rows=5000, days=14)
    tables = {
        "orders": reference,
        "retrained": orders(-28, rows=5000, days=14),
        "wider": with_weight(reference),
        "narrower": reference.drop_columns("price"),
    }
    for name, table in tables.items():
        osdre.baseline(table, time="at", by=["shop"]).save(folder / name)
    (registry := Registry(folder)).load()
    return registry


@pytest.fixture(scope="module")
def teams(registry, tmp_path_factory):
    """Makes a team whose monitor has learnt from some rows. Each store is taught only once."""
    taught, made = {}, []

    def make(lessons="daily"):
        folder = tmp_path_factory.mktemp("team")
        if lessons not in taught:
            seconds, days = {
                "daily": (DAY, LEARNT),
                "weekdays": (DAY, LEARNT),
                "hourly": (3600, 10),
            }[lessons]
            teacher = Team(folder / "taught.db", registry)
            put(
                teacher.monitors,
                model="orders",
                window_seconds=seconds,
                false_incident_windows=2000,
            )
            rows = ROWS * (4 if lessons == "hourly" else 1)
            for day in range(days):
                if lessons != "weekdays" or day % 7 < 5:
                    teacher.send(orders(day, rows=rows), replay=lessons == "hourly")
            assert (teacher.monitors.get("m").learning, teacher.pages) == (False, [])
            teacher.database.close()
            taught[lessons] = teacher.path
        made.append(Team(shutil.copy(taught[lessons], folder / "store.db"), registry))
        return made[-1]

    yield make
    for each in made:
        each.database.close()


@pytest.fixture
def team(teams):
    return teams()


@pytest.fixture
def clock(monkeypatch):
    """Moves the wall clock on."""
    now = [time.time()]
    monkeypatch.setattr(time, "time", lambda: now[0])

    def wait(seconds, *teams):
        now[0] += seconds
        for each in teams:
            each.monitors.keep_time()

    return wait


@pytest.mark.parametrize("how", ["rebase", "reference", "put"])
def test_a_new_baseline_each_week_costs_no_page(team, how):
    for week in range(2):
        team.days(first := LEARNT + 7 * week, first + 7)
        if how == "rebase":
            after = team.monitors.rebase("m", team.monitors.get("m").rows_seen - 2000)
        elif how == "reference":
            after = team.monitors.set_reference("m", lambda _: orders(first, rows=2000))
        else:
            name = ["retrained", "orders"][week]
            after = put(team.monitors, model=name, window_seconds=DAY, false_incident_windows=2000)
        assert not after.learning
    team.days(LEARNT + 14, LEARNT + 15, factor=1.6, flush=True)
    assert team.pages == [("values", "price", LEARNT + 14)]
    assert [each.rows for each in team.windows.values()] == [len(orders(d)) for d in range(50)]


def test_an_open_incident_outlives_a_rebase_and_ends_with_its_repair(team):
    team.days(LEARNT, LEARNT + 2, factor=1.6, flush=True)
    assert team.monitors.rebase("m", 10_000).open_incidents == team.open != []
    team.days(LEARNT + 2, LEARNT + 3, flush=True)
    assert (len(team.pages), incidents(team.monitors)[0].ending) == (1, "recovered")


def test_a_column_that_is_added_learns_while_the_others_page(team):
    today = orders(LEARNT)
    team.send(today[:200])
    put(team.monitors, model="wider", window_seconds=DAY, false_incident_windows=2000)
    team.send(with_weight(today[200:]), with_weight(orders(LEARNT + 1, 1.6)))
    for day in range(LEARNT + 2, LEARNT + 26):
        team.send(with_weight(orders(day), 1.5 if day == LEARNT + 25 else 1))
    team.flush()
    assert team.pages == [("values", "price", LEARNT + 1), ("values", "weight", LEARNT + 25)]
    assert (team.windows[LEARNT].rows, team.windows[LEARNT].drifted) == (len(today), False)


def test_a_column_that_is_dropped_takes_only_its_own_incident_along(team):
    team.send(orders(LEARNT, 1.6, rows=ROWS / 3))
    assert {each.kind for each in team.flush(LEARNT + 1).incidents} == {"values", "volume"}
    put(team.monitors, model="narrower", window_seconds=DAY, false_incident_windows=2000)
    endings = {each.kind: each.ending for each in incidents(team.monitors)}
    assert endings == {"values": "new_baseline", "volume": None}
    team.send(orders(LEARNT + 1).drop_columns("price"))
    assert team.flush().incidents == []


def test_a_column_that_has_left_its_bins_gets_new_ones(team):
    team.days(LEARNT, LEARNT + 1, factor=100, flush=True)
    team.monitors.acknowledge("m", 1, Acknowledgement(expected=True))
    team.days(LEARNT + 1, LEARNT + 4, factor=100)
    team.monitors.rebase("m", team.monitors.get("m").rows_seen - 1000)
    team.days(LEARNT + 4, LEARNT + 28, factor=100)
    team.days(LEARNT + 28, LEARNT + 29, factor=160, flush=True)
    assert team.pages == [("values", "price", LEARNT), ("values", "price", LEARNT + 28)]


@pytest.mark.parametrize("replay", [False, True])
def test_a_backfill_of_last_week_hides_no_live_fault(team, replay):
    team.send(orders(LEARNT, 1.6))
    team.send(*map(orders, range(LEARNT - 6, LEARNT - 3)), replay=replay)
    team.days(LEARNT + 1, LEARNT + 3)
    assert team.pages == [("values", "price", LEARNT)]
    again = team.windows[LEARNT - 5]
    assert (again.revision, again.rows) == (1, 2 * len(orders(LEARNT - 5)))
    assert "too late to page for: repeated rows" in again.warnings[-1]


def test_half_a_day_that_comes_late_ends_its_one_page(team):
    today = orders(LEARNT)
    team.send(today[:200], orders(LEARNT + 1))
    (revised,) = team.send(today[200:]).windows
    assert (revised.revision, revised.rows, revised.incidents) == (1, len(today), [])
    assert (team.pages, team.open) == ([("volume", None, LEARNT)], [])
    assert team.flush().windows[0].rows == len(orders(LEARNT + 1))


@pytest.mark.parametrize("flush", [False, True])
def test_rows_that_are_usually_late_are_waited_for(team, flush):
    late = orders(LEARNT)[:0]
    for day in range(LEARNT, LEARNT + 16):
        today = orders(day)
        team.send(today.take(np.arange(0, len(today), 2)), late)
        late = today.take(np.arange(1, len(today), 2))
        if flush:
            team.flush()
    assert [day for _, _, day in team.pages if day > LEARNT + 4] == []
    assert (team.windows[LEARNT + 12].revision > 0) == flush


def test_two_days_that_are_swapped_are_two_right_windows(team, teams):
    team.send(*map(orders, [LEARNT + 1, LEARNT, LEARNT + 2]))
    (sorted_team := teams()).days(LEARNT, LEARNT + 3)
    assert {day: (w.rows, w.kl) for day, w in team.windows.items()} == {
        day: (w.rows, w.kl) for day, w in sorted_team.windows.items()
    }
    assert (team.open, team.learnt()) == ([], sorted_team.learnt())


@pytest.mark.parametrize("flush", [False, True])
def test_a_few_rows_that_are_dated_tomorrow_change_nothing(team, flush):
    for day in range(LEARNT, LEARNT + 5):
        times = orders(day)["at"].to_numpy().copy()
        times[::200] += np.timedelta64(1, "D")
        team.send(with_times(orders(day), times), size=150)
        if flush:
            team.flush()
    assert team.pages == []
    assert all(abs(team.windows[d].rows - len(orders(d))) <= 3 for d in range(LEARNT, LEARNT + 4))


@pytest.mark.parametrize("until", [False, True])
def test_a_time_column_that_freezes_is_one_incident(team, until):
    stopped = orders(LEARNT - 1)["at"][-1].as_py()
    for day in range(LEARNT, LEARNT + 30):
        team.send(with_times(orders(day), [stopped] * len(orders(day))))
        if until:
            team.flush(day + 1)
    assert [each.column for each in team.open] == ["at"]
    team.days(LEARNT + 30, LEARNT + 34)
    assert (len(team.pages), team.open) == (1, [])


@pytest.mark.parametrize("later_days", [0, 1])
def test_a_day_that_is_replaced_leaves_no_trace(team, teams, later_days):
    team.days(LEARNT, LEARNT + 1 + later_days, factor=1.6, flush=True)
    for day in range(LEARNT, LEARNT + 1 + later_days):
        assert team.open
        assert team.replace(day, orders(day)[:100]).windows == []
        assert team.send(orders(day)[100:]).windows == []
        (window,) = team.flush().windows
        assert (window.revision, window.rows, window.drifted) == (1, len(orders(day)), False)
    assert (len(team.pages), team.open, team.monitors.get("m").state) == (1, [], "ok")
    (unbroken := teams()).days(LEARNT, LEARNT + 1 + later_days, flush=True)
    ours, theirs = (each.monitors.rows("m", RowPage()) for each in (team, unbroken))
    assert ours[0] == theirs[0]
    assert ours[1][-1] + 1 == team.monitors.get("m").rows_seen > theirs[1][-1] + ROWS / 2
    assert later_days or team.learnt() == unbroken.learnt()


def test_an_old_day_that_is_replaced_leaves_the_history(team, teams):
    team.replace(9, orders(9, 1.1))
    assert team.flush().windows[0].start_time == date(9)
    assert team.learnt() != (untouched := teams(), untouched.flush())[0].learnt()
    team.replace(9, orders(9))
    (window,) = team.flush().windows
    assert (window.revision, team.windows[9], team.pages) == (2, window, [])
    assert team.learnt() == untouched.learnt()


def test_a_replacement_is_judged_when_rows_of_another_period_come(team):
    team.replace(LEARNT - 3, orders(LEARNT - 3, rows=390))
    assert date(LEARNT - 3) in [each.start_time for each in team.send(orders(LEARNT)).windows]


def test_a_replacement_that_fails_leaves_the_old_window(team):
    before, rows = team.windows, team.monitors.rows("m", RowPage())[0]
    with refusal("outside_period"):
        team.replace(LEARNT - 2, orders(LEARNT - 2, days=1.1))
    assert team.pages == []
    with refusal("missing_column"):
        team.replace(LEARNT - 2, orders(LEARNT - 2).drop_columns("price"))
    assert (team.windows, team.monitors.rows("m", RowPage())[0]) == (before, rows)
    assert [each.start_time for each in team.flush().windows] == [date(LEARNT - 1)]


def test_a_day_that_is_replaced_by_nothing_has_no_window(team):
    team.flush()
    team.replace(LEARNT - 1, orders(0)[:0])
    assert team.flush().windows == []
    assert (max(team.windows), team.pages) == (LEARNT - 2, [("silence", None, LEARNT - 1)])


def test_a_job_that_finds_its_table_empty_pages_with_until(team):
    assert team.flush().incidents == team.flush(LEARNT).incidents == []
    assert team.flush(LEARNT + 1).windows == []
    assert team.pages == [("silence", None, LEARNT)]
    team.send(orders(LEARNT))
    assert (len(team.pages), team.open, team.windows[LEARNT].revision) == (1, [], 0)


@pytest.mark.parametrize("until", [False, True])
def test_an_empty_wednesday_pages_and_weekends_do_not(teams, until):
    team = teams("weekdays")
    for day in range(LEARNT, LEARNT + 16):
        if day % 7 < 5 and day != LEARNT + 9:
            team.send(orders(day))
        if until:
            team.flush(day + 1)
    assert (team.pages, team.open) == ([("silence", None, LEARNT + 9)], [])


@pytest.mark.parametrize("until", [False, True])
def test_each_of_three_empty_days_pages(team, until):
    empty = [LEARNT + 1, LEARNT + 8, LEARNT + 15]
    for day in range(LEARNT, LEARNT + 18):
        if day not in empty:
            team.send(orders(day))
        if until:
            team.flush(day + 1)
    assert team.pages == [("silence", None, day) for day in empty]


def test_an_empty_day_that_is_expected_is_normal(team):
    team.flush(LEARNT + 1)
    team.monitors.acknowledge("m", 1, Acknowledgement(expected=True))
    team.days(LEARNT + 1, LEARNT + 7)
    team.days(LEARNT + 8, LEARNT + 10)
    assert len(team.pages) == 1


def test_backfills_page_no_one_and_a_feed_that_dies_does(teams, clock):
    team = teams("hourly")
    for hour in range(5):
        clock(3600)
        team.send(orders(10 + hour / 24, rows=ROWS / 6, days=1 / 24))
    for day in 4, 5:
        clock(60, team)
        team.send(orders(day, rows=4 * ROWS))
    assert team.pages == []
    for _ in range(12):
        clock(900, team)
    assert [kind for kind, _, _ in team.pages] == ["silence"]
    clock(19 * DAY, team)
    team.send(orders(29.5, rows=2 * ROWS, days=0.5))
    assert (len(team.pages), team.open) == (1, [])


def test_the_clock_waits_for_a_nightly_job_and_pages_when_it_fails(team, clock):
    for day, delay in enumerate([0, 600, -600, 3000, 0, 0], LEARNT):
        for _ in range(24):
            clock(3600 + delay / 24, team)
        team.send(orders(day), size=70)
    assert team.pages == []
    for _ in range(44):
        clock(3600, team)
    assert team.pages == [("silence", None, LEARNT + 6)]
    assert {each.revision for each in team.windows.values()} == {0}


def test_a_nightly_job_is_no_silence_on_its_first_nights(tmp_path, registry, clock):
    put((team := Team(tmp_path / "store.db", registry)).monitors, model="orders")
    for day in range(3):
        for part in range(6):
            team.send(orders(day + part / 6, rows=4000, days=1 / 6))
            clock(30, team)
        for _ in range(24):
            clock(3600, team)
    assert "silence" not in [kind for kind, _, _ in team.pages]
    clock(3 * DAY, team)
    assert team.pages[-1][0] == "silence"


@pytest.mark.parametrize(
    "times",
    [
        np.full(500, np.datetime64("1970-01-01")),
        np.full(500, np.datetime64("2099-01-01")),
        np.full(500, np.datetime64("2025-06-01")),
        np.datetime64("2024-02-07") + np.arange(0, 10**6, 2000),
        np.datetime64("1000-01-01") + np.arange(0, 10**6, 50),
    ],
    ids=["1970", "2099", "next year", "scattered", "very scattered"],
)
def test_rows_from_a_wrong_clock_stop_nothing(team, times):
    team.send(with_times(orders(0, rows=30_000)[: len(times)], times))
    team.days(LEARNT, LEARNT + 3)
    team.days(LEARNT + 3, LEARNT + 4, factor=1.6, flush=True)
    assert [team.windows[LEARNT + i].rows - len(orders(LEARNT + i)) for i in (0, 1)] == [0, 0]
    assert len(team.windows) < LEARNT + 70
    assert [(each.kind, each.column) for each in team.open] == [("values", "price")]


def test_rows_that_are_later_than_late_days_are_only_counted(team):
    before, windows = team.monitors.get("m"), team.windows
    assert team.send(orders(LEARNT - 10)).windows == []
    after, rows = team.monitors.get("m"), len(orders(LEARNT - 10))
    assert (after.rows_seen - before.rows_seen, after.unplaced_rows) == (rows, rows)
    assert (team.windows, team.pages) == (windows, [])


def test_a_late_row_is_measured_from_its_windows_own_baseline(team):
    before = team.windows[LEARNT - 3]
    team.monitors.rebase("m", 10_000)
    restarted = Team(team.path, team.registry)
    (revised,) = restarted.send(orders(LEARNT - 3, rows=9)).windows
    assert revised.version == before.version != team.monitors.get("m").version
    restarted.days(LEARNT, LEARNT + 9)
    with closing(sqlite3.connect(team.path)) as store:  # the first is the basis
        assert store.execute("SELECT count(*) FROM bundles").fetchone() == (2,)


def test_a_poller_misses_no_revision(team):
    latest = max(each.sequence for each in team.windows.values())
    team.send(orders(LEARNT - 3, rows=9), orders(LEARNT), orders(LEARNT - 5, rows=9))
    first = team.monitors.windows("m", Page(limit=2), changed_after=latest)
    rest = team.monitors.windows("m", Page(), changed_after=first.next)
    days = [(each.start_time - MONDAY).days for each in first.windows + rest.windows]
    assert (days, rest.next) == ([LEARNT - 3, LEARNT - 1, LEARNT - 5], None)


def test_broken_late_rows_page_only_for_the_two_latest_periods(team):
    def emptied(day):
        rows = orders(day, rows=100)
        return rows.set_column(
            1, "price", pc.multiply(rows["price"], pa.scalar(None, pa.float64()))
        )

    team.send(emptied(LEARNT - 4))
    assert team.pages == []
    team.send(emptied(LEARNT - 3))
    assert team.pages == [("missing", "price", LEARNT - 3)]


def test_late_rows_do_not_page_again_for_a_day_whose_incident_has_ended(team):
    team.send(orders(LEARNT, 1.6), orders(LEARNT + 1), orders(LEARNT + 2))
    (revised,) = team.send(orders(LEARNT, 1.6, rows=30)).windows
    assert (len(team.pages), [each.ending for each in revised.incidents]) == (1, ["recovered"])


@pytest.fixture
def night(monkeypatch):
    """Sets the wall clock to two hours after the end of a day, and lets a team's clock work."""

    def after(day, team, hours=2):
        monkeypatch.setattr(time, "time", lambda: date(day + 1).timestamp() + 3600 * hours)
        team.monitors._listening_since = 0
        team.monitors.keep_time()

    return after


@pytest.mark.parametrize("rows", [1, 60])
def test_rows_that_are_dated_days_ahead_do_not_blind_the_pager(team, night, rows):
    for day, factor in (LEARNT, 1), (LEARNT + 1, 1.6):
        night(day, team)
        team.send(orders(day, factor))
        team.send(orders(day + 5)[:rows])
        team.flush()
    assert team.pages == [("values", "price", LEARNT + 1)]


def test_an_until_in_the_future_is_refused(team, night):
    night(LEARNT - 1, team)
    with refusal("bad_parameter"):
        team.flush(LEARNT + 30)
    team.days(LEARNT, LEARNT + 2)
    assert (team.pages, team.monitors.get("m").unplaced_rows) == ([], 0)


def test_a_date_begins_in_the_monitors_zone(team):
    put(team.monitors, model="orders", window_seconds=DAY, timezone="America/New_York")
    day = date(LEARNT + 1).date()
    team.monitors.ingest("m", lambda _: orders(LEARNT + 1 + 5 / 24), replace=day)
    (window,) = team.monitors.flush("m", day + timedelta(days=1)).windows
    assert window.start_time == date(LEARNT + 1 + 5 / 24)


def test_a_nightly_job_of_hourly_windows_pages_only_when_it_fails(teams, night):
    team = teams("hourly")
    for day in range(10, 14):
        for hours in -20, -10, -1, 2:
            night(day, team, hours)
        team.send(orders(day, rows=4 * ROWS), size=300)
        team.flush(day + 1)
    assert team.pages == []
    night(14, team, hours=15)
    assert team.pages == [("silence", None, 14)]


def test_a_column_of_dates_has_not_stopped_when_a_day_has_many_rows(tmp_path, registry):
    put((team := Team(tmp_path / "db", registry)).monitors, model="orders", window_seconds=DAY)
    for day in range(8):
        rows = orders(day, rows=ROWS * (6 if day == 7 else 1))
        team.send(with_times(rows, [date(day).replace(tzinfo=None)] * len(rows)))
    assert team.flush().windows[-1].rows == len(rows)
    assert "at" not in [column for _, column, _ in team.pages]


@pytest.mark.parametrize("until", [False, True])
def test_senders_that_each_flush_their_part_are_learnt(team, until):
    for day in range(LEARNT, LEARNT + 9):
        for shop in "north", "south", "west":
            team.send(orders(day).filter(pc.field("shop") == shop))
            team.flush(day + 1 if until else None)
    assert ([day for _, _, day in team.pages if day > LEARNT + 4], team.open) == ([], [])


def test_a_day_that_is_replaced_under_other_columns_is_measured_by_those(team):
    after = put(team.monitors, model="wider", window_seconds=DAY, false_incident_windows=2000)
    team.replace(LEARNT - 3, with_weight(orders(LEARNT - 3)))
    window = team.flush().windows[0]
    assert (window.version, window.kl < 0.05) == (after.version, True)


def test_a_rerun_does_not_end_a_silence(team):
    team.flush(LEARNT + 1)
    team.replace(LEARNT - 1, orders(LEARNT - 1))
    team.flush()
    assert [each.kind for each in team.open] == ["silence"]


def test_the_clock_judges_a_day_that_was_replaced_before_its_time(team, night):
    night(LEARNT, team)
    team.send(orders(LEARNT))
    team.replace(LEARNT, orders(LEARNT, 1.6))
    night(LEARNT + 2, team)
    assert team.pages[0] == ("values", "price", LEARNT)
    assert (team.monitors.states()["m"].wakes_at or np.inf) > time.time()


def test_no_two_windows_begin_at_once_after_a_change_of_settings(team):
    team.send(orders(LEARNT)[:200])
    for seconds in 3600, DAY:
        put(team.monitors, model="orders", window_seconds=seconds)
    team.send(orders(LEARNT)[200:], orders(LEARNT - 1, rows=30))
    team.flush()
    starts = [each.start_time for each in history(team.monitors)[0]]
    assert len(set(starts)) == len(starts) == LEARNT + 2
