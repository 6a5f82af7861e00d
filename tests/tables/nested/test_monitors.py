"""Nested records and optional keys on a live monitor."""

import json

import pytest

import osdre
from osdre.kafka.messages import Message, Reader
from osdre.schemas.monitors import MonitorSettings
from osdre.tables import as_table, bind
from tests.tables.nested.records import COLUMNS, records

SETTINGS = {"columns": {"time": "meta.at", "id": "meta.id"}, "window_seconds": 86_400}
ROWS = 100


@pytest.fixture
def name(request, client):
    yield (name := request.node.name)
    client.delete_monitor(name)


def test_a_monitor_starts_itself_and_pages_only_for_faults(client, http, name):
    def send(rows, alone=0):
        for row in rows[:alone]:
            http.post(f"/v1/monitors/{name}/rows", json=row).raise_for_status()
        client.ingest(name, rows[alone:])

    def incidents():
        return [(each.kind, each.column) for each in client.incidents(name)]

    client.put_monitor(name, **SETTINGS, rules=[{"column": "note.stars", "min": 1}])
    for day in range(19):
        rows = records(day, ROWS)
        for row in rows[::4]:
            row["note"] = {"stars": 5}
        if day > 15:  # keys that the baseline never had
            rows[0] |= {"referrer": "friend", "user": {"age": 30, "vip": True}}
        send(rows, alone=3 * (day in (0, 16, 18)))
    groups = osdre.client.monitor_schema(client, name).groups
    assert (set(groups), incidents()) == (COLUMNS | {"note.stars"}, [])

    def day_of(day, **changes):
        rows = records(day, ROWS, **changes)
        return [row | ({} if i % 4 else {"note": {"stars": 5}}) for i, row in enumerate(rows)]

    send(day_of(19, total=100))
    send([{k: v for k, v in row.items() if k != "shop"} for row in day_of(20)], alone=3)
    send([row | {"channel": "app"} for row in day_of(21)], alone=3)
    client.flush(name)
    assert [column for _, column in incidents()] == ["order.total", "shop", "channel"]
    assert [kind for kind, _ in incidents()][1:] == ["missing", "schema"]


def test_a_backtest_does_not_page_for_a_rare_new_key():
    model = osdre.baseline([x for day in range(4) for x in records(day, ROWS)], time="meta.at")
    rows = [x for day in range(4, 8) for x in records(day, ROWS)]
    rows[150]["referrer"] = "friend"
    result = model.backtest(rows, window_seconds=86_400)
    assert result.incidents == []
    assert ["referrer" in str(each.warnings) for each in result.windows] == [0, 1, 0, 0]


def test_messages_are_read_as_records_are():
    model = osdre.baseline(records(0), time="meta.at", id="meta.id").manifest
    rows = records(1, 20)
    messages = [Message(i, json.dumps(x).encode(), 0) for i, x in enumerate([*rows, {"a": 1}])]
    reader = Reader(model, MonitorSettings(model="any", window_seconds=86_400))
    read = reader(messages)
    assert list(read.skipped) == [20]
    table = reader.table(read.records, read.times)
    expected = bind(as_table(rows, model), model).values
    assert bind(table, model).values.tobytes() == expected.tobytes()
    assert table["meta.id"].to_pylist() == [row["meta"]["id"] for row in rows]
    assert str(table["meta.at"][0].as_py()).startswith(rows[0]["meta"]["at"].replace("T", " "))
