"""A logger in this process, and a real service."""

import logging
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

import pytest

import osdre
from osdre.logger import pipeline
from tests.logger.orders import COLUMNS, HANG, LOSE_ANSWER, orders, proxy_to, stored_ids
from tests.processes import wait_for


def log_all(url, name, records, **options):
    with osdre.Logger(url, name, **options) as log:
        for record in records:
            log.record(record)
        assert log.flush(30)
    return log


def warnings(caplog):
    return [x.getMessage() for x in caplog.records if x.levelno == logging.WARNING]


def test_threads_share_a_logger_and_labels_meet_their_rows(server, client, monitor, caplog):
    caplog.set_level(logging.INFO)

    def work(order):
        log.label({"id": order["id"], "paid": int(order["risk"] >= 0.5)})  # before its row
        log.record(order)
        order.clear()

    with osdre.Logger(server.url, monitor) as log, ThreadPoolExecutor(8) as pool:
        list(pool.map(work, orders(range(1000))))
    assert (log.dropped, caplog.messages) == (0, [])
    assert sorted(stored_ids(client, monitor)) == list(range(1000))
    accuracy = client.windows(monitor)[0].performance["accuracy"]
    assert (accuracy.labelled_rows, accuracy.realised) == (1000, 1)


def test_nothing_raises_and_each_loss_is_counted(server, client, monitor, caplog):
    class Hostile:
        def __getattr__(self, name):
            raise RuntimeError("4111 1111")

    log = log_all(server.url, monitor, [None, {"x": Hostile()}, *orders([1]), *[[1]] * 100])
    log.record(*orders([2]))
    log.label({"id": 1, "paid": 1})
    log.close()
    assert (log.dropped, stored_ids(client, monitor)) == (104, [1])
    assert len(warnings(caplog)) == 3
    assert "4111" not in caplog.text


BAD = [{"amount": "abc"}, {"risk": 7}, {"id": 1e300}, {"amount": [[1]]}, {"amount": "a" * 10**6}]


def test_stray_records_cost_only_themselves_and_page_no_one(server, client, monitor, caplog):
    records = orders(range(300))
    for place, fault in enumerate(BAD):
        records[50 * place] |= fault
    with proxy_to(server, lambda body: None) as proxy:
        log = log_all(proxy.url, monitor, [*records, {"event": "login"}, {}])
    assert stored_ids(client, monitor) == [x for x in range(300) if x % 50 or x == 250]
    assert (log.dropped, client.incidents(monitor)) == (7, [])
    assert sum(body.count(b"\n") for _, body in proxy.requests) == 302
    assert "dropped" in warnings(caplog)[0]


def test_a_stream_of_bad_records_is_one_incident_until_it_is_mended(server, client, monitor):
    with osdre.Logger(server.url, monitor) as log:
        for start in range(0, 600, 100):
            for order in orders(range(start, start + 100)):
                log.record(order | {"amount": "12 EUR"} if order["id"] % 20 == 0 else order)
            assert log.flush(30)
    (incident,) = client.incidents(monitor)
    assert (log.dropped, incident.column, incident.end_time) == (30, "amount", None)
    assert "records are skipped" in incident.change
    log_all(server.url, monitor, orders(range(1000, 2500)))
    assert client.incidents(monitor, open=True) == []


def test_a_whole_batch_of_bad_records_is_dropped_and_pages(server, client, monitor):
    log = log_all(server.url, monitor, [x | {"amount": "none!"} for x in orders(range(3000))])
    assert (log.dropped, len(client.incidents(monitor, open=True))) == (3000, 1)


@pytest.mark.parametrize("has_baseline", [False, True])
def test_a_bad_time_costs_only_its_record(server, client, name, has_baseline):
    def timed(ids):
        return [x | {"at": datetime.fromtimestamp(now + x["id"] - 60, UTC)} for x in orders(ids)]

    now = time.time()
    client.put_monitor(name, columns={"id": "id", "time": "at"}, window_seconds=3600)
    if has_baseline:
        client.rebase(name, reference=timed(range(-300, 0)))
    records = timed(range(40))
    records[3]["at"], records[20]["at"] = "soon", None
    log = log_all(server.url, name, records)
    assert (log.dropped, client.monitor(name).rows_seen, client.incidents(name)) == (2, 38, [])
    client.delete_monitor(name)


def test_many_unreadable_records_are_sifted_in_parts(server, client, monitor):
    records = [x | {"id": 1e300} if x["id"] % 100 else x for x in orders(range(300))]
    assert log_all(server.url, monitor, records).dropped == 297
    assert stored_ids(client, monitor) == [0, 100, 200]


def test_a_monitor_that_starts_itself_never_watches_the_loggers_times(server, client, name):
    client.put_monitor(name)
    log_all(server.url, name, [{"amount": x["amount"]} for x in orders(range(300))])
    client.flush(name, until=datetime.now(UTC) + timedelta(days=15))
    assert client.rows(name).column_names == ["amount"]
    client.delete_monitor(name)


def test_a_bad_label_costs_only_itself(server, client, monitor):
    with osdre.Logger(server.url, monitor) as log:
        for order in orders(range(30)):
            log.record(order)
            log.label({"id": order["id"], "paid": "maybe" if order["id"] == 7 else 1})
    accuracy = client.flush(monitor).windows[0].performance["accuracy"]
    assert (log.dropped, accuracy.labelled_rows) == (1, 29)


def test_records_wait_for_their_monitor_and_labels_outlast_its_start(server, client, name, caplog):
    with osdre.Logger(server.url, name) as log:
        for order in orders(range(30)):
            log.label({"id": order["id"], "paid": 1})
            log.record(order)
        wait_for(lambda: "there is no monitor" in caplog.text)
        client.put_monitor(name, columns=COLUMNS)
        wait_for(lambda: log.flush(0.1) and client.monitor(name).rows_seen == 30)
        client.rebase(name, reference=[x | {"paid": x["id"] % 2} for x in orders(range(-300, 0))])
    assert client.flush(name).windows[0].performance["accuracy"].labelled_rows == 30
    assert (log.dropped, client.incidents(name)) == (0, [])
    client.delete_monitor(name)


def test_failures_of_each_kind_lose_and_repeat_nothing(server, client, monitor, caplog):
    faults = iter([401, 404, 429, 500, 500, 502, 503, 301, 200, LOSE_ANSWER, 413, 503])
    with proxy_to(server, lambda body: next(faults, None)) as proxy:
        log = log_all(proxy.url, monitor, orders(range(50)), api_key="sesame")
    assert (log.dropped, stored_ids(client, monitor)) == (0, list(range(50)))
    assert proxy.requests[0][0]["Authorization"] == "Bearer sesame"
    assert len(warnings(caplog)) == 1
    assert "sesame" not in caplog.text


@pytest.mark.parametrize(
    ("fault", "lost"),
    [
        (lambda body: 413 if len(body) > 1500 else None, []),
        (lambda body: 500 if b'"id":13,' in body else None, [13]),
    ],
)
def test_a_batch_that_always_fails_is_halved(server, client, monitor, fault, lost):
    with proxy_to(server, fault) as proxy:
        log = log_all(proxy.url, monitor, orders(range(32)))
    assert stored_ids(client, monitor) == [x for x in range(32) if x not in lost]
    assert log.dropped == len(lost)


def test_rows_keep_their_time_through_an_outage(server, client, monitor, monkeypatch):
    with osdre.Logger(server.url, monitor) as log:
        then = int(time.time()) - 7200
        with monkeypatch.context() as patch:
            patch.setattr(pipeline.time, "time", lambda: then)
            for order in orders(range(30)):
                log.record(order)
    (window,) = client.flush(monitor).windows
    assert window.start_time == datetime.fromtimestamp(then, UTC)
    assert client.incidents(monitor) == []


def test_a_service_that_hangs_holds_up_neither_records_nor_closing(server):
    with proxy_to(server, lambda body: HANG) as proxy:
        log = osdre.Logger(proxy.url, "orders", memory_bytes=50_000)
        log.record({"id": 0})
        wait_for(lambda: proxy.requests)
        for order in orders(range(5000)):
            log.record(order)
        wait_for(lambda: log.dropped >= 4400)
        assert not log.flush(0.05)
        log.close(0.05)
    assert log.dropped == 5001


def test_closing_ends_though_labels_wait_and_another_thread_logs_on(server, client, name):
    client.put_monitor(name, columns=COLUMNS)
    log = osdre.Logger(server.url, name)
    log.label({"id": 1, "paid": 1})
    with ThreadPoolExecutor(1) as pool:
        closing = pool.submit(log.close, 0.3)
        wait_for(lambda: log.record(*orders([1])) or closing.done(), 10)
    assert log.dropped >= 1
    client.delete_monitor(name)


def test_an_address_that_can_never_work_is_refused_at_once():
    with pytest.raises(osdre.OsdreError, match="http://"):
        osdre.Logger("osdre:8000", "orders")
