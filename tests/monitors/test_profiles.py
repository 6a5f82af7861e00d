"""Windows of time as profiles: in any order, and of any size."""

import pickle
from datetime import UTC, datetime

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest
import sqlalchemy as sql
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import osdre
from benchmarks.performance import ROLES, classified
from osdre.engines.registry import Registry
from osdre.monitors import engines
from osdre.monitors.service import Monitors
from osdre.monitors.store import tables
from osdre.monitors.store.database import Database
from osdre.monitors.windows import book
from osdre.profiles import profiler
from osdre.profiles.batch import Batch
from osdre.profiles.profile import Extent, Profile
from osdre.tables import as_table
from osdre.tables.read.sources import Source
from tests.streams import feed, history, incidents, put

START, DAY = datetime(2024, 1, 1, tzinfo=UTC), 86_400
sqlite_only = pytest.mark.parametrize("store", ["sqlite"], indirect=True)


def times(days, rng):
    """Whole hours, so that many rows share one."""
    seconds = START.timestamp() + DAY * days + 3600 * rng.integers(24, size=len(days))
    return pa.array(np.sort(seconds).astype("M8[s]"))


def orders(days, rows, seed=0):
    rng, days = np.random.default_rng([seed, days[0]]), np.repeat(days, rows)
    shops = pa.array(["north", "south", "west"]).take(rng.choice(3, len(days), p=[0.6, 0.39, 0.01]))
    price = pa.array(rng.lognormal(3, 0.5, len(days)), mask=rng.random(len(days)) < 0.02)
    return pa.table({"at": times(days, rng), "price": price, "shop": shops})


def scored(day, rows):
    rng = np.random.default_rng(day)
    table = as_table(classified(rows, rng).assign(id=10**6 * day + np.arange(rows)))
    return table.append_column("at", times(np.full(rows, day), rng))


@pytest.fixture(scope="module")
def registry(tmp_path_factory):
    folder = tmp_path_factory.mktemp("models")
    osdre.baseline(orders(range(10), 500, seed=1), time="at", by=["shop"]).save(folder / "orders")
    osdre.baseline(scored(0, 1500), time="at", id="id", **ROLES).save(folder / "watched")
    (registry := Registry(folder)).load()
    return registry


@pytest.fixture
def _small_samples(monkeypatch):
    for name in "WHOLE_ROWS", "SAMPLE_ROWS", "MAX_WINDOW_ROWS":
        monkeypatch.setattr(profiler, name, 500)


class InPieces(Source):
    """A folder that is read one file at a time, as a large one is."""

    def __init__(self, folder):
        self._folder = folder

    def pieces(self):
        return map(pq.read_table, sorted(self._folder.iterdir()))


def stored_bytes(database, table=tables.profiles):
    with database.transaction() as connection:
        return connection.scalar(sql.select(sql.func.sum(sql.func.length(table.c.content))))


@pytest.mark.usefixtures("_small_samples")
@settings(
    derandomize=True,
    deadline=None,
    max_examples=12,
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)
@given(
    seed=st.integers(0, 100),
    lateness=st.sampled_from([0, 0.5, 3, 6.9]),
    batches=st.integers(1, 25),
    flushes=st.booleans(),
)
def test_the_same_rows_in_any_order_give_the_same_windows(
    registry, tmp_path_factory, seed, lateness, batches, flushes
):
    rng, rows = np.random.default_rng(seed), [300, 30, 2500, 0, 3, 450, 300, 300, 200, 300]
    table = orders(range(len(rows)), rows)
    delays = lateness * DAY * rng.random(len(table)) * (rng.random(len(table)) < rng.random())
    shuffled = table.take(np.argsort(table["at"].cast(pa.int64()).to_numpy() + delays))
    url = f"sqlite:///{tmp_path_factory.mktemp('store')}/db"
    monitors = Monitors(database := Database(url), registry)
    for name in "sorted", "shuffled":
        put(monitors, name, "orders", window_seconds=DAY)
    feed(monitors, table, name="sorted")
    for places in np.split(np.arange(len(table)), np.sort(rng.integers(len(table), size=batches))):
        monitors = Monitors(database, registry)
        feed(monitors, shuffled.take(places), name="shuffled")
        if flushes and rng.random() < 0.3:
            monitors.flush("shuffled")

    def figures(name):
        monitors.flush(name)
        found = {}
        for window in history(monitors, name)[0]:
            # Whether the third, small segment has enough rows to be listed depends on the sample.
            largest = sorted(each.rows for each in window.segments)[-2:]
            found[window.start_time] = (
                window.rows,
                largest,
                window.sampled_rows is None and window.kl,
            )
        return found

    assert figures("shuffled") == figures("sorted")
    assert [each[0] for each in figures("sorted").values()] == [count for count in rows if count]
    database.close()


@pytest.mark.usefixtures("_small_samples")
def test_a_sample_does_not_depend_on_batches_and_its_room_not_on_its_rows(monitors, database):
    for size in 130, 2100, 20_000:
        put(monitors, str(size), "orders", window_seconds=DAY)
        feed(monitors, orders([0], 6000), size, str(size))
    windows = [monitors.flush(name).windows[0] for name in ("130", "2100", "20000")]
    assert windows[0] == windows[1] == windows[2]
    assert (windows[0].rows, windows[0].sampled_rows) == (6000, pytest.approx(510, abs=70))
    before = stored_bytes(database)
    put(monitors, model="orders", window_seconds=DAY)
    feed(monitors, orders([0], 60_000), 10_000)
    monitors.flush("m")
    assert stored_bytes(database) - before == pytest.approx(before / 3, rel=0.25)


@sqlite_only
@pytest.mark.usefixtures("_small_samples")
def test_faults_too_rare_for_a_sample_are_found_in_the_totals(monitors):
    def changed(table, name, share, value):
        cells = table[name].to_pandas().mask(np.arange(len(table)) % round(1 / share) == 0, value)
        return table.set_column(table.column_names.index(name), name, pa.array(cells))

    faults = {26: ("price", 0.005, np.nan), 28: ("price", 0.01, 19.99), 30: ("shop", 0.001, "east")}
    put(monitors, model="orders", window_seconds=DAY, false_incident_windows=1000)
    for day in range(34):
        table = orders([day], 100_000)
        if day == 32:
            factors = np.where(table["shop"].to_numpy() == "west", 1.609, 1)
            table = table.set_column(1, "price", pc.multiply(table["price"], factors))
        feed(monitors, changed(table, *faults[day]) if day in faults else table)
    found = [((each.start_time - START).days, each.kind) for each in incidents(monitors)]
    assert found == [(26, "missing"), (28, "stuck"), (30, "categories"), (32, "values")]


@sqlite_only
def test_the_windows_that_wait_for_late_rows_are_thinned_to_a_bound(
    monitors, database, monkeypatch
):
    monkeypatch.setattr(profiler, "WHOLE_ROWS", 2000)
    monkeypatch.setattr(profiler, "SAMPLE_ROWS", 2000)
    monkeypatch.setattr(book, "MAX_PROFILE_BYTES", 250_000)
    put(monitors, model="orders", window_seconds=DAY)
    feed(monitors, orders(range(7), 2000))
    monitors.flush("m")
    assert 150_000 < stored_bytes(database) < 250_000
    (revised,) = feed(monitors, orders([1], 100, seed=2)).windows
    assert (revised.rows, revised.sampled_rows < 300) == (2100, True)


@pytest.mark.usefixtures("_small_samples")
def test_only_sampled_ids_are_given_their_labels(monitors, database):
    put(monitors, model="watched", window_seconds=DAY)
    table = scored(1, 5000)
    feed(monitors, table.drop_columns("label"), 3000)
    (window,) = monitors.flush("m").windows
    joined = monitors.add_labels("m", lambda _: table.select(["id", "label"]))
    assert (joined.matched, joined.unmatched) == (window.sampled_rows, 5000 - window.sampled_rows)
    with database.transaction() as connection:
        assert connection.scalar(sql.select(sql.func.count(tables.early_labels.c.key))) == 0


@pytest.mark.parametrize("replaces", [False, True])
def test_labels_stay_with_their_rows_through_a_revision(monitors, replaces):
    put(monitors, model="watched", window_seconds=DAY)
    table = scored(1, 300)
    rows = table.drop_columns("label")
    feed(monitors, rows[:200])
    assert monitors.add_labels("m", lambda _: table[:50]).matched == 50
    monitors.flush("m")
    assert monitors.add_labels("m", lambda _: table[50:250]).matched == 150
    if replaces:
        monitors.ingest("m", lambda _: rows, replace=START.replace(day=2))
    else:
        feed(monitors, rows[200:])
    monitors.flush("m")
    (window,), _ = history(monitors)
    right = (table[ROLES["prediction"][0]].to_numpy() >= 0.5) == table["label"].to_numpy()
    accuracy = window.performance["accuracy"]
    assert (accuracy.labelled_rows, accuracy.realised) == (250, pytest.approx(right[:250].mean()))


@sqlite_only
def test_only_a_few_rebased_monitors_are_kept_in_memory(monitors, monkeypatch):
    monkeypatch.setattr(engines, "MAX_FITTED", 2)
    for seed in range(4):
        put(monitors, str(seed), "orders")
        monitors.set_reference(str(seed), lambda _, seed=seed: orders([0], 300, seed))
    versions = [each.version for each in monitors.all()]
    assert [bool(monitors._engines.find(each)) for each in versions] == [False, False, True, True]
    assert feed(monitors, orders([1], 1000), name="0").windows[0].version == versions[0]


@pytest.mark.usefixtures("_small_samples")
def test_a_backtest_of_a_large_file_out_of_order_has_the_totals_of_the_sorted_one(tmp_path, rng):
    table = pa.concat_tables([orders(range(3), 3000), orders([3], 100)])
    broken = orders([4], 3000)
    table = pa.concat_tables([table, broken.set_column(1, "price", pa.nulls(3000, pa.float64()))])
    model, runs = osdre.baseline(orders(range(10), 100, seed=1), time="at"), []
    for name, rows in {
        "sorted": table,
        "shuffled": table.take(rng.permutation(len(table))),
    }.items():
        (tmp_path / name).mkdir()
        for part in range(5):
            pq.write_table(rows.slice(2500 * part, 2500), tmp_path / name / f"{part}.parquet")
        runs.append(model.backtest(InPieces(tmp_path / name), window_seconds=DAY))
    ours, theirs = (
        [(w.start_time, w.start_row, w.rows, w.sampled_rows is None and w.kl) for w in x.windows]
        for x in runs
    )
    assert (ours, [rows for _, _, rows, _ in ours]) == (theirs, [3000, 3000, 3000, 100, 3000])
    assert runs[0].incidents == runs[1].incidents
    assert [each.kind for each in runs[0].incidents] == ["missing"]


def test_a_profile_of_a_few_rows_travels_without_the_table_that_they_came_from():
    rows = Batch(orders([0], 10_000), np.arange(10_000.0), np.arange(10_000))[500:505]
    extent = Extent(rows=5, first_row=500, end_row=505, earliest=500, latest=504)
    content = pickle.dumps(Profile(extent, rows))
    sample = pickle.loads(content).sample
    assert len(content) < 3000
    assert (sample.table, sample.numbers.tolist()) == (rows.table, [500, 501, 502, 503, 504])
