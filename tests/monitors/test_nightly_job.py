"""The nightly job of the manual, and the calls that it uses, against a real service."""

import re
import sqlite3
from contextlib import closing
from datetime import date, timedelta
from pathlib import Path

import pytest

import osdre
from tests.monitors.test_production import LEARNT, ROWS, orders, with_weight
from tests.processes import serving
from tests.streams import refusal

MANUAL = Path(__file__).parents[2] / "docs/watch-a-table.md"


def day(number):
    return date(2024, 1, 1) + timedelta(days=number)


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    folder = tmp_path_factory.mktemp("service")
    osdre.baseline(orders(-14, rows=5000, days=14), time="at").save(folder / "orders")
    store = folder / "store.db"
    with serving("serve", "--models", folder / "orders", "--store", f"sqlite:///{store}") as server:
        yield osdre.Client(server.url), store


def test_the_job_of_the_manual(service):
    (client, _), names = service, {"timedelta": timedelta}
    exec(re.search(r"(def send_day.*?)\n\n", MANUAL.read_text(), re.S)[1], names)

    def send(number, table):
        return [each.kind for each in names["send_day"](client, day(number), table)]

    client.put_monitor("orders", "orders", window_seconds=86_400, false_incident_windows=2000)
    assert not any(send(number, orders(number)) for number in range(LEARNT))
    assert send(LEARNT, orders(LEARNT, factor=1.6)) == ["values"]
    assert send(LEARNT, orders(LEARNT)) == send(LEARNT, orders(LEARNT)) == []
    assert send(LEARNT + 1, orders(0)[:0]) == ["silence"]
    assert send(LEARNT + 1, orders(LEARNT + 1)) == []

    sequence = client.windows("orders")[-1].sequence
    training_set = with_weight(orders(0, rows=2000)).drop_columns("at")
    after = client.rebase("orders", reference=training_set)
    assert client.rebase("orders", reference=training_set).version == after.version
    assert (after.learning, '"weight" are not watched' in after.warnings[-1]) == (False, True)
    assert not any(send(number, orders(number, factor=1.6)) for number in range(28, 31))
    assert send(LEARNT + 2, with_weight(orders(LEARNT + 2, rows=ROWS / 3))) == ["volume"]
    changed = client.windows("orders", changed_after=sequence)
    assert [(each.start_time.date(), each.revision) for each in changed] == [
        *((day(number), 1) for number in range(28, 31)),
        (day(LEARNT + 2), 0),
    ]
    assert len(client.rows("orders")) == sum(each.rows for each in client.windows("orders"))
    assert client.rows("orders", changed[0].blamed_rows)["at"][0].as_py().date() == day(28)


def test_calls_that_cannot_be_right_are_refused_and_page_no_one(service):
    client, _ = service
    client.put_monitor("rows", "orders")
    client.put_monitor("days", "orders", window_seconds=86_400)
    client.ingest("days", orders(0), key="first")
    for code, call in [
        ("bad_parameter", lambda: client.ingest("rows", orders(0), replace=day(0))),
        ("bad_parameter", lambda: client.ingest("days", orders(0), replace="the other day")),
        ("bad_parameter", lambda: client.flush("days", until="2999-01-01")),
        ("outside_period", lambda: client.ingest("days", orders(0), replace=day(1))),
        ("key_reused", lambda: client.ingest("days", orders(0), key="first", replace=day(0))),
        ("missing_column", lambda: client.rebase("days", reference=orders(0).select(["shop"]))),
        ("too_few_rows", lambda: client.rebase("days", reference=orders(0, rows=20))),
    ]:
        with refusal(code):
            call()
    assert client.incidents("rows") == client.incidents("days") == []
    assert client.monitor("days").rows_seen == len(orders(0))


def test_receipts_take_less_room_than_their_rows(service):
    client, store = service

    def sizes():
        with closing(sqlite3.connect(store)) as connection:
            query = "SELECT sum(pgsize) FROM dbstat WHERE name LIKE ?"
            return [
                connection.execute(query, [x]).fetchone()[0] for x in ("%receipts%", "%chunks%")
            ]

    client.put_monitor("single", "orders")
    before, table = sizes(), orders(0, rows=700)
    for row in range(len(table)):
        client.ingest("single", table[row : row + 1])
    receipts, rows = (now - then for now, then in zip(sizes(), before, strict=True))
    assert receipts < rows
