"""Events on their way to destinations: the outbox and its dispatchers, on real stores."""

import asyncio
import logging
import time
from email.utils import formatdate

import pytest
import sqlalchemy as sql
from pydantic import ValidationError

from osdre.monitors.notifications import dispatcher as delivery
from osdre.monitors.notifications.addresses import destinations
from osdre.monitors.notifications.destination import DeliveryError
from osdre.monitors.notifications.dispatcher import Dispatcher
from osdre.monitors.notifications.outbox import Outbox
from osdre.monitors.store.tables import notifications
from osdre.schemas.events import Event
from tests.monitors.notifications.events import SECRET, alarm, incident
from tests.postgres import free_port
from tests.processes import wait_for
from tests.receiver import receiving

on_sqlite = pytest.mark.parametrize("store", ["sqlite"], indirect=True)


class Replica:
    def __init__(self, database, *addresses):
        self.database, self.ahead = database, 0
        self.outbox = Outbox(destinations(addresses), "https://osdre.example/ops/")
        self.dispatcher = Dispatcher(database, self.outbox, lambda: time.time() + self.ahead)

    def add(self, *events):
        with self.database.transaction() as connection:
            self.outbox.add(connection, events)

    def attempt(self, times=1):
        async def work():
            wait = None
            for _ in range(times):
                for to in self.outbox.destinations:
                    wait = await self.dispatcher.deliver_next(to)
            return wait

        return asyncio.run(work())

    @property
    def pending(self):
        return self.dispatcher.backlog.size()[0]


def names(bodies):
    return [(body["incident"]["id"], body["event"].partition(".")[2]) for body in bodies]


def test_an_event_has_what_it_names():
    with pytest.raises(ValidationError, match="takes an incident"):
        Event(event="incident.opened", monitor="m", alarm=alarm().alarm)


def test_with_no_destination_or_no_event_the_store_is_not_touched():
    assert Outbox().add(None, [incident()]) is None
    assert Outbox(destinations(["http://127.0.0.1:1"])).add(None, []) is None


def test_a_webhook_gets_each_event_with_its_link(database, receiver):
    replica = Replica(database, f"http://me:pw@{receiver.host}/hook?token=1")
    events = incident(7, monitor="a&b #é"), alarm()
    replica.add(*events)
    replica.attempt(3)
    ids, links = ([body.pop(key) for body in receiver.seen] for key in ("event_id", "link"))
    assert receiver.seen == [event.model_dump(mode="json") for event in events]
    assert set(receiver.seen[0]) == {"event", "monitor", "incident"}
    assert links == [
        "https://osdre.example/ops/#monitor=a%26b+%23%C3%A9&incident=7",
        "https://osdre.example/ops/#monitor=flights&blame=alarm-70",
    ]
    assert (len(set(ids)), replica.pending) == (2, 0)
    path, headers = receiver.requests[0]
    assert (path, headers["Authorization"]) == ("/hook?token=1", "Basic bWU6cHc=")
    assert headers["Content-Type"] == "application/json"


def test_a_batch_that_fails_leaves_no_event_and_wakes_no_one(database, receiver):
    replica, seen = Replica(database, receiver.url), []
    replica.outbox.listeners.append(lambda: seen.append(replica.pending))

    def fail():
        with database.transaction() as connection:
            replica.outbox.add(connection, [incident(1)])
            raise KeyError

    with pytest.raises(KeyError):
        fail()
    replica.add(incident(2))
    assert seen == [1]


def test_retries_back_off_and_share_an_id_and_hold_back_only_their_resolution(database, receiver):
    receiver.status = lambda body: 400 if names([body]) == [(1, "opened")] else 200
    replica = Replica(database, receiver.url)
    replica.add(incident(1), incident(1, "resolved"), incident(2), incident(2, "resolved"))
    frozen = time.time()
    replica.dispatcher = Dispatcher(database, replica.outbox, lambda: frozen + replica.ahead)
    waits = []
    for _ in range(8):
        waits.append(replica.attempt(4))
        replica.ahead += waits[-1]
    assert waits == pytest.approx([1, 2, 4, 8, 16, 32, 60, 60])
    assert names(receiver.taken) == [(2, "opened"), (2, "resolved")]
    receiver.status = lambda body: 200
    replica.attempt(2)
    assert names(receiver.taken[2:]) == [(1, "opened"), (1, "resolved")]
    assert (len(receiver.seen), len({body["event_id"] for body in receiver.seen})) == (12, 4)


def test_an_event_that_is_refused_for_a_day_is_given_up_aloud(database, receiver, caplog):
    receiver.status = lambda body: 400 if body["event"] == "incident.opened" else 200
    replica = Replica(database, receiver.url)
    replica.add(incident(), incident(1, "resolved"))
    replica.ahead = delivery.MAX_AGE_SECONDS + 1
    replica.attempt(2)
    assert (names(receiver.taken), replica.pending) == ([(1, "resolved")], 0)
    assert replica.dispatcher.dropped == {"expired": 1}
    assert "gave up on 1 of the notifications for destination 1 (http)" in caplog.text


def test_a_dead_replicas_lease_lapses_and_its_late_word_is_ignored(database, receiver):
    dead, alive = Replica(database, receiver.url), Replica(database, receiver.url)
    dead.add(incident(), incident(1, "resolved"))
    key, backlog = dead.outbox.destinations[0].key, dead.dispatcher.backlog
    lease = backlog.lease(key, time.time(), 1000)
    alive.attempt(2)
    assert receiver.seen == []
    later = backlog.lease(key, time.time() + 1001, 1000)
    backlog.postpone(lease, 0)
    alive.attempt()
    assert (later.id, receiver.seen) == (lease.id, [])
    alive.ahead = 2002
    alive.attempt(2)
    assert names(receiver.taken) == [(1, "opened"), (1, "resolved")]


def test_a_replica_delivers_only_to_addresses_that_it_has_in_any_order(database, receiver):
    a, b, c = (f"{receiver.url}/{name}" for name in "abc")
    Replica(database, a, b, a).add(incident())
    other = Replica(database, c, a)
    other.attempt(2)
    assert ([path for path, _ in receiver.requests], other.pending) == (["/a"], 1)


def test_a_removed_destination_is_dropped_once_no_replica_tries_it(database, receiver):
    receiver.status = lambda body: 503
    old, new = Replica(database, receiver.url), Replica(database)
    old.add(incident(), incident(1, "resolved"))
    old.ahead = new.ahead = 2 * delivery.REMOVED_SECONDS
    Dispatcher(database, new.outbox, lambda: time.time() + new.ahead).trim()  # it has just started
    old.dispatcher.trim()
    old.attempt()
    new.dispatcher.trim()
    assert new.pending == 2
    new.ahead *= 2
    new.dispatcher.trim()
    assert (new.pending, new.dispatcher.dropped) == (0, {"removed": 2})


def test_the_outbox_keeps_the_newest_through_a_long_outage(database, receiver, monkeypatch):
    monkeypatch.setattr(delivery, "MAX_PENDING", 3)
    receiver.status = lambda body: 502
    replica = Replica(database, receiver.url)
    replica.add(*map(incident, range(1, 6)))
    replica.ahead = 3 * delivery.MAX_AGE_SECONDS
    replica.dispatcher.trim()
    replica.attempt(3)
    receiver.status, replica.ahead = lambda body: 200, replica.ahead + 60
    replica.attempt(3)
    assert names(receiver.taken) == [(3, "opened"), (4, "opened"), (5, "opened")]
    assert replica.dispatcher.dropped == {"overflow": 2}


def test_retry_after_holds_every_event_at_every_replica_for_that_destination(database, receiver):
    receiver.status, receiver.retry_after = lambda body: 429, "600"
    with receiving() as free:
        first, second = (Replica(database, receiver.url, free.url) for _ in range(2))
        first.add(incident(1), incident(2))
        first.attempt(2)
        second.add(incident(3))
        first.ahead = second.ahead = 590
        second.dispatcher.trim()
        first.attempt(2)
        second.attempt(2)
        assert (len(receiver.seen), len(free.taken), second.pending) == (1, 3, 3)
        receiver.status, second.ahead = lambda body: 200, 601
        second.attempt(3)
    assert len(receiver.taken) == 3
    second.dispatcher.trim()
    with database.transaction() as connection:
        assert connection.execute(sql.select(notifications)).all() == []
    assert second.dispatcher.dropped == {}


@pytest.mark.parametrize(
    ("status", "header", "seconds"),
    [
        *((429, "30", 30), (503, " 1.5 ", 1.5), (429, "9" * 400, 3600), (500, "30", 0)),
        *((503, formatdate(1120, usegmt=True), 120), (429, "Thu Jan  1 00:18:40 1970", 120)),
        *((429, header, 0) for header in (None, "-5", "nan", "soon", formatdate(5, usegmt=True))),
    ],
    ids=lambda value: str(value)[:12],
)
def test_retry_after_is_seconds_or_a_date_and_is_bounded(status, header, seconds):
    assert DeliveryError("", status, header).pause(now=1000) == seconds


@on_sqlite
def test_only_the_status_counts_and_no_redirect_is_followed(database, receiver, caplog):
    receiver.status = lambda body: 307
    replica = Replica(database, receiver.url)
    replica.add(incident())
    replica.attempt()
    assert (len(receiver.seen), replica.pending) == (1, 1)
    assert "destination 1 (http): it answered 307" in caplog.text
    receiver.status, receiver.endless_body, replica.ahead = lambda body: 200, True, 60
    replica.attempt()
    assert replica.pending == 0


@on_sqlite
def test_an_answer_that_trickles_for_ever_is_cut_off(database, receiver, caplog):
    receiver.status = lambda body: None
    replica = Replica(database, receiver.url)
    replica.outbox.destinations[0].seconds = 0.2
    replica.add(incident())
    replica.attempt()
    assert "it had not answered after 0.2 s" in caplog.text
    assert replica.pending == 1


@on_sqlite
def test_an_address_is_in_no_log_and_not_in_the_store(database, receiver, caplog):
    caplog.set_level(logging.DEBUG)
    hosts = receiver.host, f"127.0.0.1:{free_port()}"
    replica = Replica(database, *(f"http://me:{SECRET}@{host}/{SECRET}" for host in hosts))
    replica.add(incident())
    with database.transaction() as connection:
        rows = connection.execute(sql.select(notifications)).all()
    replica.attempt()
    assert (len(rows), len(receiver.taken)) == (2, 1)
    assert "destination 2 (http): connection refused" in caplog.text
    assert [text for text in (SECRET, *hosts) if text in f"{caplog.text}{rows}"] == []


def test_a_slow_destination_holds_no_connection_no_other_and_not_the_end(
    database, receiver, monkeypatch
):
    monkeypatch.setattr(delivery, "POLL_SECONDS", 3600)  # so only the commit can wake it

    async def work(slow):
        replica = Replica(database, slow.url, receiver.url)
        replica.outbox.destinations[0].seconds = 3600
        async with replica.dispatcher.running():
            for number in (1, 2):
                await asyncio.to_thread(replica.add, incident(number))
                await asyncio.to_thread(wait_for, lambda n=number: len(receiver.taken) == n)
            idle = database._engine.pool.checkedout
            await asyncio.to_thread(wait_for, lambda: slow.seen and replica.pending == 2)
            await asyncio.to_thread(wait_for, lambda: idle() == 0)
        return replica.pending

    with receiving(lambda body: None) as slow:
        assert asyncio.run(work(slow)) == 2
        assert slow.hung_up.wait(60)
