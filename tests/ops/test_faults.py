"""What operators meet: stores that fail quietly, poolers, shared databases, and odd clients."""

import gzip
import json
import resource
import shutil
import socket
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import psycopg
import pytest

from osdre import OsdreError, example
from osdre.engines.registry import Registry
from osdre.http.protocol import HEADER_SECONDS
from osdre.monitors.service import Monitors
from osdre.monitors.store.database import Database
from tests.postgres import pooled
from tests.processes import serving, wait_for
from tests.streams import feed, put, refusal
from tests.tools import ROOT

ROWS, SCORE = "/v1/monitors/m/rows", "/v1/models/example/score"


@pytest.fixture(scope="module", autouse=True)
def half_a_header(server):
    """It is sent first and looked at last, so that no test waits for it."""
    with socket.create_connection(("127.0.0.1", server.http.base_url.port)) as connection:
        connection.sendall(b"GET /healthz HTTP/1.1\r\nHo")
        yield connection


@pytest.fixture(scope="module")
def registry():
    (registry := Registry(example.BUNDLE)).load()
    return registry


def health(http):
    is_up = "\nosdre_store_up 1.0" in http.get("/metrics").text
    return is_up, http.get("/readyz").status_code, http.post(SCORE, json=[example.ROW]).status_code


def test_a_full_store_shows_until_it_has_room_and_a_deleted_one_takes_no_rows(tmp_path):
    with serving("serve", "--models", example.BUNDLE, "--store", f"sqlite:///{tmp_path}/db") as own:
        own.http.put("/v1/monitors/m", json={"model": "example"}).raise_for_status()
        limit = own.process.pid, resource.RLIMIT_FSIZE
        before = resource.prlimit(*limit, (1, resource.RLIM_INFINITY))
        assert own.http.post(ROWS, json=[example.ROW]).status_code == 503
        assert health(own.http) == (False, 503, 200)
        resource.prlimit(*limit, before)
        wait_for(lambda: health(own.http) == (True, 200, 200))

        (tmp_path / "db").unlink()
        assert "has been deleted" in own.http.post(ROWS, json=[example.ROW]).json()["error"]
        assert health(own.http) == (False, 503, 200)


def test_a_read_only_database_is_found_without_a_batch(postgres):
    database = Database(store := postgres.new_database())
    with psycopg.connect(store, autocommit=True) as admin:
        for value, fault in ("on", "read-only"), ("off", None):
            name = admin.info.dbname
            admin.execute(f"ALTER DATABASE {name} SET default_transaction_read_only = {value}")
            database.close()
            with refusal("store_unavailable") if fault else closing(database):
                database.probe()
            assert database.fault == fault


def test_behind_pgbouncer_no_batch_fails(postgres, registry, rng):
    with pooled(postgres.new_database()) as store, closing(Database(store)) as database:
        monitors, rows = Monitors(database, registry), example.orders(250, rng)
        for name in "abcd":
            put(monitors, name, window_rows=100)
        with ThreadPoolExecutor(4) as pool:
            answers = list(pool.map(lambda name: feed(monitors, rows, 10, name), "abcd"))
        assert [answer.rows_seen for answer in answers] == [250] * 4
        with database.transaction() as connection:
            assert connection.exec_driver_sql("SHOW lock_timeout").scalar() == "30s"


def test_no_more_connections_are_opened_than_asked(postgres):
    def hold(_):
        with database.transaction() as connection:
            return connection.exec_driver_sql("SELECT pg_backend_pid(), pg_sleep(0.05)").scalar()

    with closing(Database(postgres.new_database(), 3)) as database, ThreadPoolExecutor(9) as pool:
        assert len(set(pool.map(hold, range(9)))) == 3


def test_another_applications_migrations_are_left_alone(postgres, registry, tmp_path):
    with psycopg.connect(store := postgres.new_database(), autocommit=True) as other:
        other.execute("CREATE TABLE alembic_version AS SELECT 'ab12'::text AS version_num")
        Database(store).close()
        assert other.execute("SELECT * FROM alembic_version").fetchall() == [("ab12",)]
    old = shutil.copy(ROOT / "tests/fixtures/store-1.sqlite", tmp_path)
    for _ in range(2):
        with closing(Database(f"sqlite:///{old}")) as database:
            assert Monitors(database, registry).get("m").open_alarm
    with closing(sqlite3.connect(old)) as file, pytest.raises(sqlite3.OperationalError):
        file.execute("SELECT * FROM alembic_version")


def test_a_database_holds_any_text_or_is_refused(postgres, registry):
    with closing(Database(postgres.new_database("SQL_ASCII"))) as database:
        put(monitors := Monitors(database, registry), "注文")
        assert [each.name for each in monitors.all()] == ["注文"]
    with pytest.raises(OsdreError, match="has the encoding LATIN1"):
        Database(postgres.new_database("LATIN1"))


def test_gzip_and_json_lines_are_read_within_the_limit(http):
    def post(content, coding="gzip"):
        headers = {"Content-Type": "application/x-ndjson", "Content-Encoding": coding}
        return http.post(SCORE, content=content, headers=headers)

    line = gzip.compress(json.dumps(example.ROW).encode() + b"\n")
    assert post(line * 2).json() == http.post(SCORE, json=[example.ROW] * 2).json()
    large = gzip.compress(b" " * 2**20) * 1000
    found = [post(*each).status_code for each in ([line[:-5]], [b"{}"], [large], [line, "br"])]
    assert found == [400, 400, 413, 415]


def test_probes_and_histograms_answer_as_their_clients_expect(http):
    assert [http.head(path).status_code for path in ("/healthz", "/readyz")] == [200, 200]
    assert http.get("/v2/").json() == http.get("/v2").json()
    text = http.get("/metrics").text
    rows = text.split('osdre_rows_scored_total{model="example"} ')[1].split()[0]
    assert f'osdre_log_ratio_count{{model="example"}} {rows}' in text


def test_half_a_header_does_not_hold_a_connection(half_a_header):
    half_a_header.settimeout(3 * HEADER_SECONDS)
    assert half_a_header.recv(1) == b""
