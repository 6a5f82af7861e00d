"""The incident of a store that takes no writes, with a clock that tests move."""

import asyncio
from contextlib import suppress

import pytest
import sqlalchemy as sql

from osdre.errors import StoreError
from osdre.monitors.notifications import dispatcher as delivery
from osdre.monitors.notifications.apprise_process import answer
from osdre.monitors.notifications.message import describe
from osdre.monitors.notifications.store_watch import RELAPSE_SECONDS, SETTLE_SECONDS, StoreWatch
from osdre.monitors.store.database import Database
from osdre.monitors.store.tables import probes
from tests.monitors.notifications.test_delivery import Replica
from tests.receiver import receiving


class Disk:
    """A SQLite store that can be denied any new page, so that it fails as on a full disk."""

    def __init__(self, path):
        self.path, self.database, self.pages = path, Database(f"sqlite:///{path}"), 2**30
        sql.event.listen(self.database._engine, "begin", self.limit)

    def limit(self, connection):
        connection.exec_driver_sql(f"PRAGMA max_page_count = {self.pages}")

    def fill(self):
        self.pages = 1
        with pytest.raises(StoreError), self.database.transaction() as connection:
            connection.execute(probes.insert(), {"content": bytes(2**23)})

    def free(self):
        self.pages = 2**30
        self.database.probe()


@pytest.fixture
def disk(tmp_path):
    disk = Disk(tmp_path / "db")
    yield disk
    disk.database.close()


def later(replica, seconds=0):
    replica.dispatcher.watch_store()
    replica.ahead += seconds
    replica.dispatcher.watch_store()
    for to in replica.outbox.destinations * 2:
        with suppress(StoreError):
            asyncio.run(replica.dispatcher.deliver_next(to))


def events(receiver):
    return [body["event"].partition(".")[2] for body in receiver.taken]


def test_each_destination_hears_once_of_a_full_store_and_once_of_its_repair(disk, receiver):
    with receiving(lambda body: 500) as late:
        replica = Replica(disk.database, receiver.url, late.url)
        disk.fill()
        later(replica)
        late.status = lambda body: 200
        later(replica, 3600)
        disk.free()
        later(replica, SETTLE_SECONDS / 2)
        assert events(receiver) == ["opened"]
        later(replica, SETTLE_SECONDS)
        later(replica, 3600)
    assert events(receiver) == ["opened", "resolved"]
    assert late.taken == receiver.taken
    opened, resolved = (body["incident"] for body in receiver.taken)
    assert (resolved["id"], resolved["ending"]) == (opened["id"], "recovered")


@pytest.mark.parametrize(("period", "most"), [(10, 1), (60, 2), (300, 3), (1500, 5)])
def test_a_store_that_flaps_all_day_opens_few_incidents(period, most):
    watch = StoreWatch([], "", 0)
    changes = sum(
        watch.observe("full" if now % period < 5 else None, now) for now in range(0, 86_400, 5)
    )
    assert changes == 2 * most - 1
    assert watch.observe(None, 86_400 + RELAPSE_SECONDS)


def test_the_incident_of_a_deleted_store_is_resolved_after_the_restart(disk, receiver):
    before = Replica(disk.database, receiver.url)
    disk.path.unlink()
    later(before)
    later(before)
    disk.database.close()
    disk.database = Database(f"sqlite:///{disk.path}")
    with receiving() as added:
        for _ in range(2):
            later(Replica(disk.database, receiver.url, added.url), SETTLE_SECONDS)
    assert (events(receiver), added.seen) == (["opened", "resolved"], [])
    assert len({body["incident"]["id"] for body in receiver.taken}) == 1


def test_a_store_that_stays_out_of_reach_is_an_incident(disk, receiver):
    replica = Replica(disk.database, receiver.url)
    with disk.database.transaction() as connection:
        connection.exec_driver_sql("ALTER TABLE notifications RENAME TO elsewhere")
    later(replica)
    later(replica, delivery.UNREACHABLE_SECONDS / 2)
    later(replica)
    assert receiver.seen == []
    later(replica, delivery.UNREACHABLE_SECONDS)
    later(replica)
    assert "out of reach" in receiver.taken[0]["incident"]["change"]


def test_a_pager_closes_the_stores_incident(diverted):
    watch, to = StoreWatch([], "https://osdre.example", 0), object()
    for fault, now in ("read-only", 1), (None, 100):
        watch.observe(fault, now)
        news = watch.news_for(to)
        assert answer("pagerduty://routing@key", describe(news)) is None
        watch.settle(to, news)
    opened, resolved = diverted.taken
    assert "the store is read-only" in opened["payload"]["summary"]
    assert (resolved["event_action"], resolved["dedup_key"]) == ("resolve", opened["dedup_key"])
