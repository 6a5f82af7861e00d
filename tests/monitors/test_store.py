import shutil
from concurrent.futures import ThreadPoolExecutor

import pyarrow as pa
import pytest
import sqlalchemy as sql
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from osdre import OsdreError, baseline, example
from osdre.engines.registry import Registry
from osdre.profiles import recent
from osdre.monitors.service import Monitors
from osdre.monitors.store import catalogue, retained, tables
from osdre.monitors.store.database import Database
from osdre.monitors.store.receipts import Receipt
from osdre.schemas.monitors import RowPage
from tests.streams import feed, history, put, refusal, timeless


def count(database, what):
    with database.transaction() as connection:
        return connection.scalar(sql.select(sql.func.count()).select_from(what))


def served(folder):
    registry = Registry(folder)
    registry.load()
    return registry


def test_migrations_give_the_schema_that_the_code_uses(database):
    with database.transaction() as connection:
        context = MigrationContext.configure(connection, opts={"version_table": "osdre_version"})
        assert compare_metadata(context, tables.metadata) == []


def test_a_store_from_a_newer_release_is_refused(database, store):
    with database.transaction() as connection:
        connection.exec_driver_sql("UPDATE osdre_version SET version_num = '999'")
    with pytest.raises(OsdreError, match="upgrade osdre"):
        Database(store)


@pytest.mark.parametrize(
    "url",
    [
        "osdre.db",
        "sqlite://",
        "mysql://u:secret@host/db",
        "sqlite://data/x.db",
        "sqlite+aiosqlite:///x.db",
        "postgresql://u:a@secret@/db",
    ],
)
def test_other_stores_are_refused_without_quoting_a_password(url):
    with pytest.raises(OsdreError, match=r"give one like|%40") as caught:
        Database(url)
    assert "secret" not in str(caught.value)


def test_the_same_put_changes_nothing(monitors, story):
    put(monitors)
    feed(monitors, story[2000:3500])
    before = monitors.get("m")
    assert put(monitors) == put(monitors, window_rows=1000) == before
    assert feed(monitors, story[3500:4000]).windows[0].start_row == 1000


def test_another_model_starts_a_new_baseline_and_keeps_the_history(monitors, database, story):
    old = put(monitors).version
    feed(monitors, story[2000:3500])
    moved = put(monitors, model="pair")
    assert (moved.state, moved.rows_seen, moved.last_window) == ("ok", 1500, None)
    feed(monitors, story[:1000])
    windows, alarms = history(monitors)
    assert [(w.end_row, w.version) for w in windows] == [(1000, old), (2000, moved.version)]
    assert [alarm.resolved_row for alarm in alarms] == [1500]
    assert count(database, tables.bundles) == 2  # the first stays, as the basis of its metrics


def test_rows_outlive_a_change_of_columns(database, story, tmp_path):
    shutil.copytree(example.BUNDLE, tmp_path / "example")
    other = story[:300].select(["items", "amount"]).append_column("new", story["amount"][:300])
    baseline(other, categorical=["items"]).save(tmp_path / "other")
    monitors = Monitors(database, served(tmp_path))
    put(monitors)
    feed(monitors, story[:30])
    put(monitors, model="other")
    feed(monitors, other[:20])
    rows = monitors.rows("m", RowPage())[0]
    assert (rows["country"].null_count, rows["new"].null_count) == (20, 30)
    assert len(monitors.latest("m", 100)) == 20


def test_a_failed_put_leaves_the_monitor_as_it_was(monitors):
    before = put(monitors)
    for name, code in ("absent", "unknown_model"), ("broken", "broken_bundle"):
        with refusal(code):
            put(monitors, model=name, window_rows=50)
    assert monitors.get("m") == before


def test_a_monitor_outlives_its_models_folder(monitors, database, story, tmp_path):
    before = put(monitors)
    (tmp_path / "empty").mkdir()
    restarted = Monitors(database, served(tmp_path / "empty"))
    assert put(restarted) == before
    assert feed(restarted, story[2000:3000]).windows[0].drifted


def test_a_bad_batch_leaves_nothing_but_its_incident(monitors, story):
    put(monitors)
    feed(monitors, story[:500])
    before = monitors.get("m")
    amount = pa.array([*["1"] * 2999, "abc"])
    with pytest.raises(OsdreError, match="row 2999"):
        feed(
            monitors, story[:3000].set_column(0, "amount", amount), receipt=Receipt.of("k", b"bad")
        )
    after = monitors.get("m")
    assert after.open_incidents.pop().kind == "schema"
    assert (after, history(monitors)) == (before, ([], []))
    assert feed(monitors, story[:10], receipt=Receipt.of("k", b"mended")).rows_seen == 510


def test_no_rows_are_no_error(monitors, story):
    before = put(monitors)
    assert feed(monitors, story[:0]).rows_seen == 0
    assert monitors.get("m") == before


def test_a_key_gives_the_first_answer_again(monitors, story):
    put(monitors)
    first = feed(monitors, story[2000:3000], receipt=Receipt.of("k", b"same"))
    feed(monitors, story[:10])
    assert feed(monitors, story[2000:3000], receipt=Receipt.of("k", b"same")) == first
    with refusal("key_reused"):
        feed(monitors, story[:10], receipt=Receipt.of("k", b"other"))
    assert monitors.get("m").rows_seen == 1010


def test_writers_in_two_processes_lose_no_row(monitors, database, registry, story):
    put(monitors, window_rows=100)
    rows = story[:2000].set_column(0, "amount", pa.array(range(2000)))
    replicas = [monitors, Monitors(database, registry)]
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda i: feed(replicas[i % 2], rows[25 * i : 25 * (i + 1)]), range(80)))
    assert sorted(monitors.rows("m", RowPage())[0]["amount"].to_pylist()) == list(range(2000))
    assert [window.start_row for window in history(monitors)[0]] == list(range(0, 2000, 100))


def test_only_the_last_rows_are_kept(monitors, database, story):
    put(monitors, retain_rows=1234)
    feed(monitors, story, 300)
    rows, numbers, _ = monitors.rows("m", RowPage())
    assert rows.to_pydict() == story[-1234:].to_pydict()
    assert numbers == list(range(8000 - 1234, 8000))
    assert count(database, tables.chunks) == 5

    put(monitors, retain_rows=5000)
    assert monitors.rows("m", RowPage())[1] == numbers


def test_rows_sent_one_at_a_time_are_stored_together(monitors, database, story):
    put(monitors)
    feed(monitors, story[:150], 1)
    assert count(database, tables.chunks) == 1 + 1 + 6  # of 128 rows, of 16, and of one
    assert monitors.rows("m", RowPage())[0].to_pydict() == story[:150].to_pydict()


def test_a_huge_window_is_stored_in_parts_and_measured_on_a_sample(
    monitors, database, story, monkeypatch
):
    monkeypatch.setattr(recent, "MAX_SAMPLE_CELLS", 2500)
    monkeypatch.setattr(retained, "_CHUNK_CELLS", 1000)
    for size in 170, 3500:
        put(monitors, str(size), window_rows=3500)
        feed(monitors, story[:3500], size, str(size))
    assert timeless(*history(monitors, "170")) == timeless(*history(monitors, "3500"))
    (window,), _ = history(monitors, "170")
    assert (window.rows, window.drifted) == (3500, True)
    assert "a sample of 500" in window.warnings[-1]
    assert sum(row >= 2500 for row in window.blamed_rows) > len(window.blamed_rows) / 2
    with database.transaction() as connection:
        rows = tables.chunks.c.end_row - tables.chunks.c.first_row
        assert connection.scalar(sql.select(sql.func.max(rows))) <= 1000 / 5


def test_a_put_that_finds_another_bundle_says_so(database, story, tmp_path):
    baseline(story[:300]).save(tmp_path / "old" / "example")
    baseline(story[300:600]).save(tmp_path / "new" / "example")
    old = put(Monitors(database, served(tmp_path / "old")))
    monitors = Monitors(database, served(tmp_path / "new"))
    new = put(monitors)
    assert f"from version {old.version} to {new.version}" in new.warnings[-1]
    assert put(monitors).warnings == monitors.get("m").warnings == new.warnings[:-1]


def test_deleting_leaves_nothing_behind(monitors, database, story):
    put(monitors)
    feed(monitors, story, receipt=Receipt.of("k", b"digest"))
    monitors.delete("m")
    assert not any(count(database, table) for table in tables.metadata.tables.values())
    with refusal("unknown_monitor"):
        monitors.delete("m")


def test_the_number_of_monitors_is_limited(monitors, monkeypatch):
    monkeypatch.setattr(catalogue, "MAX_MONITORS", 2)
    put(monitors, "a")
    put(monitors, "b")
    with refusal("too_many_monitors"):
        put(monitors, "c")
    assert put(monitors, "b", window_rows=50).window_rows == 50
    assert len(monitors.all()) == 2
