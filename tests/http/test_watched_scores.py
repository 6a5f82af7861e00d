"""`score?monitor=`."""

import io
import json
import sqlite3
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import numpy as np
import pyarrow as pa
import pytest
from pyarrow import csv

import osdre
from osdre import example
from osdre.tables.read.formats.arrow import ARROW, write_arrow
from osdre_training import fit
from tests.processes import python, serving, wait_for

SCORE = "/v1/models/example/score"


def monitor(http, **settings):
    name = uuid.uuid4().hex
    http.put(f"/v1/monitors/{name}", json={"model": "example"} | settings).raise_for_status()
    return name


def rows(http, name):
    return http.get(f"/v1/monitors/{name}/rows").json()


def bodies(table):
    csv.write_csv(table, text := io.BytesIO())
    records = table.to_pylist()
    yield json.dumps(records), "application/json"
    yield json.dumps({"data": [list(row.values()) for row in records]}), "application/json"
    yield json.dumps([row | {"note": "a"} for row in records]), "application/json"
    yield text.getvalue(), "text/csv"
    yield write_arrow(table), ARROW
    np.save(
        array := io.BytesIO(),
        [["" if x is None else str(x) for x in row.values()] for row in records],
    )
    yield array.getvalue(), "application/x-npy"


def test_it_scores_as_without_and_stores_what_a_post_of_rows_would(http, rng):
    records = example.orders(30, rng).to_pylist()
    records[3] |= {"amount": None, "country": None}
    for body, kind in bodies(pa.Table.from_pylist(records)):
        options = {"content": body, "headers": {"Content-Type": kind}}
        scored, posted = monitor(http), monitor(http)
        answer = http.post(SCORE, params={"monitor": scored}, **options).raise_for_status()
        assert answer.headers["Osdre-Monitor"] == "queued"
        assert rows(http, scored)["data"]
        assert answer.content == http.post(SCORE, **options).content
        incidents = http.post(f"/v1/monitors/{posted}/rows", **options).json()["incidents"]
        assert rows(http, scored) == rows(http, posted)
        assert len(http.get(f"/v1/monitors/{scored}").json()["open_incidents"]) == len(incidents)


def test_a_monitor_gets_the_scoring_models_names_and_the_text_that_it_leaves_out(tmp_path, rng):
    columns = dict(zip("ab", rng.normal(size=(2, 600)), strict=True))
    notes = [" ".join(rng.choice(["my", "card", "was", "not", "sent"], 9)) for _ in range(600)]
    fit({"note": notes} | columns, steps=1, progress=False).save(tmp_path / "scoring")
    osdre.baseline({"b": columns["b"], "a": columns["a"]}).save(tmp_path / "swapped")
    np.save(array := io.BytesIO(), np.array([[1, 2], [np.nan, 4]], "f4"))
    with serving("serve", "--models", tmp_path) as server:
        name, headers = monitor(server.http, model="swapped"), {"Content-Type": "application/x-npy"}
        path = f"/v1/models/scoring/score?monitor={name}"
        server.http.post(path, content=array.getvalue(), headers=headers).raise_for_status()
        assert rows(server.http, name)["data"] == [[2, 1], [4, None]]
        matrix = write_arrow(pa.table({"a": [5.0], "b": [6.0]}))
        server.http.post(path, content=matrix, headers={"Content-Type": ARROW}).raise_for_status()
        assert rows(server.http, name)["data"][-1] == [6, 5]

        name, row = monitor(server.http, model="scoring"), {"a": 1.5, "b": 2.5}
        path = f"/v1/models/scoring/score?monitor={name}"
        scores = [server.http.post(path, json=[x]).json() for x in (row | {"note": notes[0]}, row)]
        assert scores[0] == scores[1]
        assert rows(server.http, name)["data"] == [[1.5, 2.5, notes[0]], [1.5, 2.5, None]]


def test_the_monitor_gets_its_own_columns_and_a_time_where_there_is_none(http, rng):
    name, table = (
        monitor(http, model=None, columns={"time": "at", "id": "id"}),
        example.orders(600, rng),
    )
    table = table.append_column("at", [1.7e9 + np.arange(600)]).append_column("id", [range(600)])
    http.post(f"/v1/monitors/{name}/reference", json=table.to_pylist()).raise_for_status()
    own = {"at": "2026-03-02T12:00:00Z", "id": "a"}
    for query, row in ({}, own), ({"explain": True}, {}):
        http.post(SCORE, params={"monitor": name} | query, json=[example.ROW | row])
    page = rows(http, name)
    first, second = (dict(zip(page["columns"], row, strict=True)) for row in page["data"])
    assert (first["at"][:19], first["id"]) == ("2026-03-02T12:00:00", "a")
    assert second["at"] is not None


def test_a_nested_time_dates_the_rows_of_a_monitor_that_has_yet_to_start(http):
    name = monitor(http, model=None, columns={"time": "meta.at"})
    http.post(SCORE, params={"monitor": name}, json=[example.ROW | {"meta": {"at": 1.77e9}}])
    assert http.get(f"/v1/monitors/{name}").json()["rows_seen"] == 1


def test_the_client_names_the_monitor(client, http, rng):
    client.score("example", example.orders(30, rng), monitor=(name := monitor(http)))
    assert client.flush(name).rows_seen == 30


def test_a_bad_request_costs_only_itself_and_a_repeated_one_counts_once(server, http):
    name = monitor(http, model=None, columns={"time": "at"})

    def score(number):
        row = example.ROW | {"at": "a secret" if number == 7 else "2026-03-02T12:00:00Z"}
        key = {"Idempotency-Key": str(number % 20)}
        return http.post(SCORE, params={"monitor": name}, json=[row] * 3, headers=key).status_code

    with ThreadPoolExecutor(4) as pool:
        assert set(pool.map(score, range(25))) == {200}
    assert http.post(SCORE, params={"monitor": name}, json=[{"a": 1}]).status_code == 422
    assert http.get(f"/v1/monitors/{name}").json()["rows_seen"] == 19 * 3
    assert f'{{monitor="{name}",outcome="refused",source="score"}} 1.0' in http.get("/metrics").text
    assert f"'{name}': rows from score are refused" in server.log.read_text()
    assert "a secret" not in server.log.read_text()


@pytest.mark.parametrize("name", ["mistyped", "", "a/b\n\0"])
def test_an_unknown_monitor_fails_no_score_and_is_told_of(http, name):
    def header():
        answer = http.post(SCORE, params={"monitor": name}, json=[example.ROW])
        return answer.raise_for_status().headers["Osdre-Monitor"]

    wait_for(lambda: header() == "queued; fault=unknown_monitor")
    metrics = http.get("/metrics").text
    assert 'monitor="",outcome="refused",source="score"' in metrics
    assert "mistyped" not in metrics


def test_a_locked_store_stops_no_score_and_its_rows_are_stored_before_the_exit(tmp_path):
    options = "serve", "--models", example.BUNDLE, "--store", f"sqlite:///{tmp_path}/osdre.db"
    with serving(*options) as server, closing(sqlite3.connect(tmp_path / "osdre.db")) as store:
        name = monitor(server.http)
        store.execute("BEGIN IMMEDIATE")
        for _ in range(50):
            answer = server.http.post(SCORE, params={"monitor": name}, json=[example.ROW])
            assert answer.status_code == 200
        server.process.terminate()
        store.rollback()
        server.process.wait(30)
    with serving(*options) as server, osdre.Client(server.url) as client:
        assert client.monitor(name).rows_seen == 50


def test_a_full_backlog_drops_rows_aloud_and_leaves_room_for_other_monitors(tmp_path):
    small = python(
        "import osdre.cli, osdre.http.backlog as backlog\n"
        "backlog.MAX_BACKLOG_BYTES = 100_000\n"
        "osdre.cli.main()"
    )
    options = "serve", "--models", example.BUNDLE, "--store", f"sqlite:///{tmp_path}/osdre.db"
    with serving(*options, command=small) as server:
        http, names = server.http, [monitor(server.http) for _ in "ab"]
        with closing(sqlite3.connect(tmp_path / "osdre.db")) as store:
            store.execute("BEGIN IMMEDIATE")
            answers = [
                http.post(SCORE, params={"monitor": name}, json=[example.ROW]).raise_for_status()
                for name in [names[0]] * 30 + [names[1]]
            ]
        *fates, other = [answer.headers["Osdre-Monitor"] for answer in answers]
        assert (fates[-1], other) == ("dropped; fault=backlog_full", "queued")
        queued = sum(fate.startswith("queued") for fate in fates)
        wait_for(lambda: http.get(f"/v1/monitors/{names[0]}").json()["rows_seen"] == queued)
        assert f'outcome="dropped",source="score"}} {30 - queued}.0' in http.get("/metrics").text
