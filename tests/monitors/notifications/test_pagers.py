"""Only an opening pages. Whatever a plugin sends here is diverted to a receiver on loopback."""

import json

import pytest
from apprise import NotifyBase
from apprise.plugins import N_MGR

from osdre.monitors.notifications import apprise_process
from osdre.monitors.notifications.apprise_process import answer, is_pager, plugin_for
from osdre.monitors.notifications.message import describe
from tests.monitors.notifications.events import alarm, incident, notification
from tests.monitors.notifications.test_delivery import Replica, on_sqlite

TWILIO = f"twilio://AC{'a' * 32}:{'b' * 32}@15551230000/15551230001"
OPENED, RESOLVED, ALARM = (
    describe(notification(event)) for event in (incident(), incident(1, "resolved"), alarm())
)


@pytest.mark.parametrize(
    "address",
    [
        "betterstack://token",
        f"spike://{'a' * 32}",
        "xmatters://user:password@corp/0b0f6d1e-52b5-4c0c-9d3f-6a1c6f1f7a55",
        f"lfg://{'a' * 32}",
        "dapnet://user:password@DF1ABC",
        f"{TWILIO}?method=call",
        "callmebot://@someone?mode=call",
        f"pushplus://{'a' * 32}?channel=voice",
    ],
    ids=lambda address: address.partition(":")[0],
)
def test_a_pager_that_cannot_close_gets_no_resolution_and_no_alarm(diverted, address):
    assert [answer(address, message).get("withheld") for message in (RESOLVED, ALARM)] == [True] * 2
    assert diverted.requests == []


@pytest.mark.parametrize(
    ("address", "ending"),
    [
        ("pagerduty://routing@key", '"event_action": "resolve"'),
        ("splunk://routing@key?action=critical", '"RECOVERY"'),
        ("signl4://secret?status=new", '"X-S4-Status": "resolved"'),
        ("pagertree://int_0123456789a", '"event_type": "resolve"'),
        ("goalert://x.example/0b0f6d1e-52b5-4c0c-9d3f-6a1c6f1f7a55", '"action": "close"'),
        ("firehydrant://token", '"CLOSED"'),
        ("ilert://key", '"RESOLVE"'),
        ("squadcast://key", '"resolve"'),
        ("opsimate://key@x.example", '"resolved"'),
        ("incidentio://SOURCE1/token", '"resolved"'),
        ("opsgenie://key", "/close?identifierType=alias"),
        ("jira://key", "/close?identifierType=alias"),
    ],
    ids=lambda value: value.partition(":")[0][:12],
)
def test_a_pager_that_can_close_closes_by_the_key_and_gets_no_alarm(diverted, address, ending):
    diverted.body = b'{"requestId": "1"}'
    assert (answer(address, OPENED), answer(address, RESOLVED)) == (None, None)
    assert answer(address, ALARM)["withheld"]
    paths = [path for path, _ in diverted.requests]
    opened, closed = (p + json.dumps(body) for p, body in zip(paths, diverted.taken, strict=True))
    assert (ending in opened, ending in closed) == (False, True)
    assert (OPENED["key"] in opened, OPENED["key"] in closed) == (True, True)


def test_a_close_that_opsgenie_refuses_is_a_failure(diverted):
    diverted.status = lambda body: 401
    assert answer("opsgenie://key", RESOLVED) == {"reason": "it answered 401", "status": 401}
    assert diverted.requests[0][1]["Authorization"] == "GenieKey key"


def test_a_plugin_that_is_not_known_is_taken_for_a_pager():
    class Later(NotifyBase):
        pass

    assert is_pager(Later())
    installed = {kind.__module__.split(".")[2] for kind in N_MGR.plugins()}
    assert set(apprise_process._MESSENGERS) <= installed


@pytest.mark.parametrize("address", [TWILIO, "slack://xoxb-1234-1234-abc124/#on-call"])
def test_a_text_or_a_chat_is_no_pager(address):
    assert not is_pager(plugin_for(address, "key"))  # it is only made


def test_an_address_can_ask_for_what_is_withheld(diverted):
    assert answer("betterstack://token?alarms=yes", ALARM) is None
    assert answer("betterstack://token?alarms=yes", RESOLVED)["withheld"]
    assert answer("betterstack://token?resolutions=yes", RESOLVED) is None
    assert len(diverted.taken) == 2


@pytest.mark.parametrize(("priority", "resolved"), [("emergency", 0), ("2", 0), ("low", -2)])
def test_a_resolution_is_never_an_emergency_push(priority, resolved):
    address = f"pover://{'u' * 30}@{'a' * 30}?priority={priority}"
    assert plugin_for(address, "key", quiet=True).priority == resolved  # it is only made


@on_sqlite
def test_what_is_withheld_leaves_the_outbox_and_is_not_counted_as_delivered(database, receiver):
    replica = Replica(database, f"xmatters://user:password@{receiver.host}/{'a' * 32}")
    replica.add(incident(1, "resolved"))
    replica.attempt()
    dispatcher, (to,) = replica.dispatcher, replica.outbox.destinations
    assert (dispatcher.withheld[to], dispatcher.delivered[to], dispatcher.failed[to]) == (1, 0, 0)
    assert (receiver.seen, replica.pending) == ([], 0)
