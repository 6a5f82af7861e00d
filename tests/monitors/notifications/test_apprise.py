"""What Apprise's own plugins send. Each is aimed at a receiver on loopback."""

import asyncio
import email
import email.policy
import json
import re
import socketserver
import threading

import pytest
from apprise.plugins import pagerduty, slack
from markdown_it import MarkdownIt

from osdre.errors import OsdreError
from osdre.monitors.notifications import addresses
from osdre.monitors.notifications.apprise_destination import AppriseDestination
from osdre.monitors.notifications.apprise_process import answer, compose, plugin_for
from osdre.monitors.notifications.destination import DeliveryError
from osdre.monitors.notifications.message import describe
from osdre.monitors.notifications.webhook import Webhook
from tests.monitors.notifications.events import SECRET, alarm, incident, notification
from tests.processes import wait_for

MARKUP = "<!channel> @all *b* <https://x.example|c> `d` <b>&\r\nBcc: e@x.example"
SLACK = "slack://T1JJ3T3L2/A1BRTD4JD/TIiajkdnlazkcOXrIdevi7FQ"
NATIVE_SLACK = SLACK.replace("slack://", "https://hooks.slack.com/services/")
NATIVE_TEAMS = (
    "https://a.b.environment.api.powerplatform.com:443/powerautomate/automations/direct/workflows/"
    "3643e69f83c8944438d68119179a10a6/triggers/manual/paths/invoke?api-version=1&sig=KODuebWbDGYFr"
)


def send(address, event):
    assert answer(address, describe(notification(event))) is None


def test_an_incident_is_a_failure_an_alarm_a_warning_and_an_end_a_success(receiver):
    for event in (incident(), alarm(), incident(1, "resolved")):
        send(f"json://{receiver.host}", event)
    assert [(body["type"], body["title"]) for body in receiver.taken] == [
        ("failure", "osdre: values incident 1 opened in flights"),
        ("warning", "osdre: drift alarm opened in flights"),
        ("success", "osdre: values incident 1 resolved in flights"),
    ]
    assert receiver.taken[0]["message"].splitlines() == [
        "distance: median 1,010 → 1,625",
        "Monitor: flights",
        "It began at 2024-05-01 03:00 UTC.",
        "https://osdre.example/#monitor=m",
    ]


def test_a_message_has_the_verdict_with_times_in_the_zone_of_its_monitor():
    sent = notification(alarm().model_copy(update={"timezone": "Asia/Tokyo"}))
    message = describe(type(sent).model_validate_json(sent.model_dump_json()))
    assert message["quotes"][0] == 'Drifted, most of all in "distance".'
    assert message["lines"] == ["The stream left its reference at about 2024-05-01 12:00 JST."]


def test_pagerduty_resolves_the_incident_that_it_opened(receiver, monkeypatch):
    for region in pagerduty.PAGERDUTY_API_LOOKUP:
        monkeypatch.setitem(pagerduty.PAGERDUTY_API_LOOKUP, region, receiver.url)
    long = incident(2, change="é" * 5000)
    for event in (incident(), long, alarm(), incident(1, "resolved", change="it has grown")):
        send("pagerduty://routing@key?alarms=yes", event)
    *opened, resolved = receiver.taken
    assert [(body["event_action"], body["payload"]["severity"]) for body in opened] == [
        ("trigger", "critical"),
        ("trigger", "critical"),
        ("trigger", "warning"),
    ]
    assert (resolved["event_action"], resolved["dedup_key"]) == ("resolve", opened[0]["dedup_key"])
    assert len({body["dedup_key"] for body in opened}) == 3
    assert len(opened[1]["payload"]["summary"]) <= 1024
    assert opened[1]["payload"]["summary"].endswith("#monitor=m")


@pytest.mark.parametrize(
    ("address", "field"),
    [
        ("opsgenie://key", "alias"),
        ("splunk://routing@key", "entity_id"),
        ("signl4://secret", "external_id"),
        ("pagertree://int_0123456789a", "thirdparty"),
    ],
)
def test_other_pagers_get_the_key_and_map_a_success_to_an_end(address, field):
    plugin = plugin_for(address, "the-key")  # it is only made
    assert (plugin.action, getattr(plugin, field)) == ("map", "the-key")


@pytest.mark.parametrize("options", ["", "?blocks=yes", "?format=markdown"])
def test_names_stay_text_in_slack(receiver, monkeypatch, options):
    monkeypatch.setattr(slack.NotifySlack, "webhook_url", receiver.url)
    send(SLACK + options, incident(monitor="*m* <!here>", change=MARKUP))
    sent = json.dumps(receiver.taken, ensure_ascii=False)
    assert "&lt;!channel&gt;" in sent
    assert not re.search(r"<|@\w", sent)
    assert not re.search(r"[*`]|x\.example", re.sub(r"`[^`]*`", "", sent))


def test_names_stay_text_in_mattermost(receiver):
    send(f"mmost://{receiver.host}/token", incident(monitor="@here", change=MARKUP))
    (sent,) = [body["text"] for body in receiver.taken]
    assert "*b*" in sent
    assert not re.search(r"[*`@]", re.sub(r"`[^`\n]*`", "", sent))


@pytest.mark.parametrize(
    "address",
    [
        NATIVE_TEAMS,
        "goalert://x.example/0b0f6d1e-52b5-4c0c-9d3f-6a1c6f1f7a55",
        "json://x?format=markdown",
    ],
)
def test_in_markdown_the_link_works_and_names_stay_text(diverted, address):
    change = f"{MARKUP} [e](https://x.example) <at>f</at> {{{{DATE(2020)}}}}"
    link = "https://osdre.example/a_(b)/#monitor=a_b+%2Ac&incident=7"
    message = describe(notification(incident(change=change))) | {"link": link}
    assert answer(address, message) is None
    (sent,) = diverted.taken
    card = sent.get("attachments") and sent["attachments"][0]["content"]
    text = card["body"][-1]["text"] if card else sent.get("details") or sent["message"]
    html = MarkdownIt().render(text)
    assert set(re.findall(r"<(\w+)", html)) == {"p", "a"}
    (target,) = re.findall(r'href="(.*?)"', html)
    assert target == link.replace("(b)", "%28b%29").replace("&", "&amp;")
    assert "*b*" in html
    assert not card or "entities" not in card["msteams"]


def test_in_a_dialect_with_no_escapes_names_are_code(diverted):
    send("evolution://key@x.example/instance/15551230000", incident(change=MARKUP))
    text = diverted.taken[0]["text"]
    assert ("*b*" in text, "*b*" in re.sub(r"```.*?```", "", text)) == (True, False)
    assert "https://osdre.example/#monitor=m" in text


@pytest.mark.parametrize("address", ["splunk://routing@key", NATIVE_TEAMS])
def test_long_names_leave_room_for_the_link(address):
    message = describe(notification(incident(monitor="." * 500, change="*" * 500)))
    plugin = plugin_for(address, "key")  # it is only made
    _, body, _ = compose(plugin, message)
    assert len(body) <= plugin.body_maxlen
    assert message["link"] in body


def test_a_plugin_does_not_sleep_out_a_long_retry_after_itself(diverted):
    diverted.status, diverted.retry_after = lambda body: 429, "300"
    address = f"discord://123456/{'t' * 64}"
    setback = answer(address, describe(notification(incident())))
    assert (setback["status"], setback["retry_after"], len(diverted.seen)) == (429, "300", 1)


class Mailbox(socketserver.StreamRequestHandler):
    def handle(self):
        self.wfile.write(b"220 here\r\n")
        for line in self.rfile:
            if line.upper().startswith(b"DATA"):
                self.wfile.write(b"354 go on\r\n")
                self.server.mail = b"".join(iter(self.rfile.readline, b".\r\n"))
            self.wfile.write(b"250 ok\r\n")


def test_names_stay_text_in_html_mail_and_out_of_its_headers():
    with socketserver.TCPServer(("127.0.0.1", 0), Mailbox) as server:
        threading.Thread(target=server.handle_request, daemon=True).start()
        host = f"127.0.0.1:{server.server_address[1]}"
        address = f"mailto://{host}?smtp=127.0.0.1&from=a@x.example&to=b@x.example&format=html"
        send(address, incident(monitor="<i>m", change=MARKUP))
    mail = email.message_from_bytes(server.mail, policy=email.policy.default)
    assert (mail["Subject"], mail["Bcc"]) == ("osdre: values incident 1 opened", None)
    html = mail.get_body(["html"]).get_content()
    assert "&lt;b&gt;&amp;" in html
    assert set(re.findall(r"<(\w+|!)", html)) == {"br"}


def test_its_process_delivers_says_why_not_and_is_ended_when_it_hangs(receiver, capfd):
    to = AppriseDestination(1, "json", f"json://me:{SECRET}@{receiver.host}/{SECRET}")
    sent = notification(incident())

    async def work():
        await to.send(sent)
        receiver.status = lambda body: 307
        with pytest.raises(DeliveryError, match=r"^it answered 307$"):
            await to.send(sent)
        receiver.status, receiver.retry_after = lambda body: 429, "90"
        with pytest.raises(DeliveryError) as busy:
            await to.send(sent)
        assert busy.value.pause(0) == 90
        receiver.status = lambda body: None
        hanging = asyncio.create_task(to.send(sent))
        await asyncio.to_thread(wait_for, lambda: len(receiver.seen) == 4)
        hanging.cancel()

    asyncio.run(work())
    assert receiver.hung_up.wait(20)
    assert len(receiver.taken) == 1
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize(
    "address",
    [
        *(SECRET, f"{SECRET}://x", f"http:///{SECRET}", f"http://x:{SECRET}"),
        *(f"http://x:99999/{SECRET}", f"http://x/{SECRET} http://y", f"http://x/\udcff{SECRET}"),
    ],
    ids=range(7),
)
def test_a_bad_address_is_refused_by_its_number(address):
    with pytest.raises(OsdreError, match="address 2 of --notify") as refusal:
        addresses.destinations(["http://127.0.0.1:1", address])
    assert SECRET not in str(refusal.value)
    assert refusal.value.__context__ is None


def test_only_other_addresses_than_webhooks_need_the_extra(monkeypatch):
    monkeypatch.setattr(addresses, "find_spec", lambda name: None)
    assert len(addresses.destinations(["HTTPS://127.0.0.1:1"])) == 1
    with pytest.raises(OsdreError, match=r"install osdre\[notify\]"):
        addresses.destinations([SLACK])
    with pytest.raises(OsdreError, match=r"install osdre\[notify\]"):
        addresses.destinations([NATIVE_SLACK])


def test_a_services_own_https_address_goes_to_its_plugin(monkeypatch):
    monkeypatch.setattr(addresses, "faults", lambda asked: list(map(answer, asked)))  # no sending
    native = [NATIVE_SLACK, f"https://discord.com/api/webhooks/123456/{'t' * 64}", NATIVE_TEAMS]
    plain = ["https://hooks.example.com/osdre", f"webhook+{NATIVE_TEAMS}"]
    found = addresses.destinations(native + plain)
    assert [type(to) for to in found] == [AppriseDestination] * 3 + [Webhook] * 2
    with pytest.raises(OsdreError, match=r"address 1 .* as webhook\+https"):
        addresses.destinations(["https://corp.webhook.office.com/webhookb2/x"])


def test_an_address_that_is_declared_a_webhook_gets_json(receiver):
    (to,) = addresses.destinations([f"webhook+{receiver.url}/hook"])
    asyncio.run(to.send(notification(incident())))
    assert (to.scheme, receiver.taken[0]["event"]) == ("http", "incident.opened")


@pytest.mark.parametrize("url", ["osdre.example", "ftp://x", "http://a:b@x", "http://x/#y"])
def test_a_public_url_that_would_make_bad_links_is_refused(url):
    with pytest.raises(OsdreError, match="--public-url must be"):
        addresses.check_public_url(url)
