"""Which destinations hear of a monitor, as its `notify` and the operator's names change."""

import shutil
import sqlite3
from contextlib import closing
from pathlib import Path
from typing import get_args

import pyarrow as pa
import pytest

import osdre
from osdre import OsdreError, example
from osdre.monitors.notifications import dispatcher as delivery
from osdre.monitors.notifications.addresses import destinations
from osdre.monitors.service import Monitors
from osdre.monitors.store.database import Database
from osdre.schemas.incidents import Kind
from tests.monitors.notifications.events import SECRET, incident, notification
from tests.monitors.notifications.test_delivery import Replica
from tests.processes import serving, wait_for
from tests.streams import feed, put, refusal

OPENED, RESOLVED = "incident.opened", "incident.resolved"
BAD_ROW = example.ROW | {"amount": "abc"}


@pytest.fixture
def start(database, registry, receiver):
    """Starts a replica with entries such as `a=/one`, whose paths are the receiver's."""

    def started(*entries):
        replica = Replica(database, *(each.replace("/", f"{receiver.url}/") for each in entries))
        replica.monitors = Monitors(database, registry, replica.outbox)
        return replica

    return started


def open_incident(replica, name="m"):
    with pytest.raises(OsdreError, match="abc"):
        feed(replica.monitors, pa.Table.from_pylist([BAD_ROW]), name=name)


def heard(receiver, replica):
    """The events at each path, once the replica has delivered what it can."""
    replica.attempt(4)
    found = {}
    for (path, _), body in zip(receiver.requests, receiver.seen, strict=True):
        found.setdefault(path, []).append(body["event"])
    return found


def test_a_name_stands_before_the_scheme_and_an_address_may_have_several():
    url = "http://127.0.0.1:1"
    found = destinations(
        [f"{url}/?to={url}", "http://me:a=b@127.0.0.1:1", f"a={url}/?k=v", f"b.2={url}/?k=v"] * 2
    )
    assert [to.names for to in found] == [(), (), ("a", "b.2")]
    assert str(found[2]) == "destination 3 (a, b.2, http)"
    assert found[2].key == destinations([f"{url}/?k=v"])[0].key


@pytest.mark.parametrize(
    ("entries", "said"),
    [
        (["a=http://127.0.0.1:1", f"a=http://127.0.0.1:1/{SECRET}"], '1 and 2 .* both named "a"'),
        ([f"host/{SECRET}?to=http://127.0.0.1:1"], "is no name"),
        (["=http://127.0.0.1:1"], "is no name"),
        ([f"{SECRET}="], "it is not a URL"),
    ],
)
def test_a_bad_entry_is_refused_without_its_address(entries, said):
    with pytest.raises(OsdreError, match=said, check=lambda error: SECRET not in str(error)):
        destinations(entries)


@pytest.mark.parametrize(
    ("notify", "paths"),
    [(None, ["/a", "/b", "/rest"]), (["b"], ["/b"]), (["a", "also", "a"], ["/a"]), ([], [])],
)
def test_each_chosen_destination_hears_once(start, receiver, notify, paths):
    replica = start("a=/a", "b=/b", "/rest", "also=/a")
    put(replica.monitors, notify=notify)
    open_incident(replica)
    replica.monitors.delete("m")
    assert heard(receiver, replica) == {path: [OPENED, RESOLVED] for path in paths}
    assert replica.pending == 0


@pytest.mark.parametrize("later", [["b"], [], None])
def test_a_resolution_goes_where_its_opening_went(start, receiver, rng, later):
    first, second = start("a=/a", "b=/b"), start("b=/b", "a=/a")
    put(first.monitors, notify=["a"], window_rows=20)
    open_incident(first)
    put(second.monitors, notify=later, window_rows=20)
    feed(second.monitors, example.orders(60, rng), 20)
    assert heard(receiver, second) == {"/a": [OPENED, RESOLVED]}
    assert second.monitors.states()["m"].notified == {}


def test_an_alarm_is_routed_as_an_incident_is(start, receiver, story):
    replica = start("a=/a", "b=/b")
    put(replica.monitors, notify=["a"], mute=[{"kind": kind} for kind in get_args(Kind)])
    feed(replica.monitors, story[:4000], 1000)
    put(replica.monitors, notify=["b"])
    feed(replica.monitors, story[4000:], 1000)
    assert heard(receiver, replica) == {"/a": ["alarm.opened", "alarm.resolved"]}


@pytest.mark.parametrize(
    ("entries", "paths", "instead"),
    [
        (["b=/b", "/rest"], ["/rest"], "the destinations that have no name"),
        (["b=/b", "c=/c"], ["/b", "/c"], "every destination"),
        ([], [], "no one"),
    ],
)
def test_events_for_a_name_that_has_gone_reach_someone(
    start, receiver, caplog, entries, paths, instead
):
    assert put(start("a=/a").monitors, notify=["a"]).warnings == []
    restarted = start(*entries)
    (warning,) = put(restarted.monitors, notify=["a"]).warnings
    assert f'no destination "a", so events that are meant for it go to {instead};' in warning
    assert restarted.monitors.get("m").warnings == [warning]
    with refusal("unknown_destination"):
        put(restarted.monitors, "other", notify=["a"])

    open_incident(restarted)
    assert warning in caplog.text
    repaired = start("a=/a", *entries)
    assert repaired.monitors.delete("m").warnings == []
    assert heard(receiver, repaired) == {path: [OPENED, RESOLVED] for path in paths}


@pytest.mark.parametrize(
    ("before", "after", "path"),
    [("a=/one", "a=/two", "/two"), ("a=/one", "b=/one", "/one"), ("/one", "a=/one", "/one")],
)
def test_waiting_events_follow_their_name_or_their_address(start, receiver, before, after, path):
    old, new = start(before), start(after)
    put(old.monitors)
    open_incident(old)
    new.monitors.delete("m")
    new.ahead = 2 * delivery.REMOVED_SECONDS
    new.dispatcher.trim()
    assert (heard(receiver, new), new.pending) == ({path: [OPENED, RESOLVED]}, 0)


def test_a_replica_without_the_name_leaves_the_resolution_for_one_that_has_it(start, receiver):
    knowing, lacking = start("a=/a"), start()
    put(knowing.monitors, notify=["a"])
    open_incident(knowing)
    lacking.monitors.delete("m")
    assert heard(receiver, knowing) == {"/a": [OPENED, RESOLVED]}


def test_a_resolution_for_an_address_that_has_gone_also_reaches_the_new_one(start, receiver):
    old, new = start("/old"), start("/new")
    put(old.monitors)
    open_incident(old)
    old.attempt()
    new.monitors.delete("m")
    assert heard(receiver, new) == {"/old": [OPENED], "/new": [RESOLVED]}
    new.ahead = 2 * delivery.REMOVED_SECONDS
    new.dispatcher.trim()
    assert new.dispatcher.dropped == {"removed": 1}


def test_an_incident_with_no_record_of_its_recipients_resolves_everywhere(start):
    routing = start("a=/a", "b=/b").outbox.routing
    resolution = routing.addressed(incident(1, "resolved"), ["a"], {})
    assert [each.name for each in resolution.recipients] == ["a", "b"]


def test_a_service_routes_by_name_and_takes_no_address(receiver):
    entries = f"team-a={receiver.url}/a?key={SECRET}\nteam-b={receiver.url}/b {receiver.url}/?k=v"
    with (
        serving("serve", "--models", example.BUNDLE, env={"OSDRE_NOTIFY": entries}) as server,
        osdre.Client(server.url) as client,
    ):

        def refused(notify):
            answer = server.http.put("/v1/monitors/m", json={"model": "example", "notify": notify})
            assert (answer.status_code, SECRET in answer.text) == (422, False)
            return answer.json()["error"]

        assert '"ops" is not a destination; choose from "team-a", "team-b"' in refused(["ops"])
        assert "entry 2 is not the name" in refused(["team-a", f"{receiver.url}/{SECRET}"])
        assert '"team a" is not the name' in refused(["team a"])
        assert "valid list" in refused(f"{receiver.url}/{SECRET}")
        assert client.monitors() == []

        assert client.put_monitor("m", "example", notify=["team-a"]).notify == ["team-a"]
        assert server.http.post("/v1/monitors/m/rows", json=[BAD_ROW]).status_code == 422
        assert client.put_monitor("m", "example").notify is None
        client.delete_monitor("m")
        wait_for(lambda: len(receiver.taken) == 2)
        assert [path for path, _ in receiver.requests] == [f"/a?key={SECRET}"] * 2
        assert set(receiver.taken[0]) == {"event_id", "event", "monitor", "link", "incident"}
        log = server.log.read_text()
        assert ("destination 1 (team-a, http)" in log, SECRET in log) == (True, False)


def test_an_event_that_an_earlier_release_left_waiting_reaches_its_address_under_a_name(
    receiver, tmp_path
):
    path = shutil.copy(Path(__file__).parents[2] / "fixtures/store-5.sqlite", tmp_path)
    (unnamed,) = destinations([receiver.url])
    with closing(sqlite3.connect(path)) as store, store:
        row = unnamed.key, notification(incident()).model_dump_json()
        store.execute(
            "INSERT INTO notifications (destination, record, monitor, subject, created, due, "
            "attempts) VALUES (?, ?, 'flights', 'incident-1', 0, 0, 3)",
            row,
        )
    with closing(Database(f"sqlite:///{path}")) as database:
        assert heard(receiver, Replica(database, f"a={receiver.url}")) == {"/": [OPENED]}
