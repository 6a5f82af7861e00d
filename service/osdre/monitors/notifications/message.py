"""A notification in words for a person."""

import hashlib
import re
from typing import Literal, TypedDict

from osdre.schemas.events import Notification, StoreNotification
from osdre.schemas.incidents import Incident
from osdre.schemas.monitors import Alarm
from osdre.schemas.verdicts import verdict_of

_MAX_CHARACTERS = 500
"""Of a line. It leaves room for the link in PagerDuty's 1,024."""
_INERT = re.compile(r"[^\W_]+(?:[ ._-][^\W_]+)*")
"""Words that are markup in no service."""
_ENDINGS = {
    "recovered": "The stream is normal again.",
    "expected": "It was marked as expected.",
    "lasted": "It is not repaired: it has lasted so long that it now counts as normal.",
    "new_baseline": "The monitor has a new baseline.",
}
_RULE_ENDINGS = {
    "recovered": "The rule is kept again.",
    "expected": "It was marked as expected. The next window that breaks the rule pages again.",
    "deleted": "The rule, or its monitor, has been removed.",
}


class Message(TypedDict):
    """What Apprise is given. Only `quotes` can hold markup of a user's, or a mention."""

    type: Literal["failure", "warning", "success"]
    is_alarm: bool
    title: str
    quotes: list[str]
    lines: list[str]
    link: str
    key: str
    """A pager matches a resolution to its opening by this."""


def describe(notification: Notification) -> Message:
    if isinstance(notification, StoreNotification):
        return _of_store(notification)
    incident, alarm, monitor = notification.incident, notification.alarm, notification.monitor
    if incident:
        name, began = f"{incident.kind} incident {incident.id}", incident.start_time
        subject: Incident | Alarm = incident
    else:
        assert alarm
        name, began = "drift alarm", alarm.time
        subject = alarm
    verdict = verdict_of(subject)
    note = [f"Note: {incident.note}"] if incident and incident.note else []
    # Apprise escapes a body for its service, but hands most titles over as they are.
    where = f" in {monitor}" if _INERT.fullmatch(monitor) else ""
    # With the time, since a monitor that is made again counts from 1 again.
    identity = f"{monitor}/{notification.subject}/{began.timestamp()}"
    return Message(
        type="success" if notification.resolved else "failure" if incident else "warning",
        is_alarm=alarm is not None,
        title=f"osdre: {name} {'resolved' if notification.resolved else 'opened'}{where}",
        quotes=[_one_line(text) for text in (*verdict.findings, *note, f"Monitor: {monitor}")],
        lines=[verdict.detail, *(_ending(incident) if incident else [])],
        link=notification.link,
        key=_key(identity),
    )


def _key(identity: str) -> str:
    return f"osdre-{hashlib.sha256(identity.encode()).hexdigest()[:32]}"


def _of_store(notification: StoreNotification) -> Message:
    incident, resolved = notification.incident, notification.resolved
    verdict = verdict_of(incident)
    return Message(
        type="success" if resolved else "failure",
        is_alarm=False,
        title=f"osdre: store incident {'resolved' if resolved else 'opened'}",
        quotes=[],
        lines=["The store takes writes again." if resolved else verdict.headline, verdict.detail],
        link=notification.link,
        # Without the time, so that the replicas behind one address make one page.
        key=_key(f"store {notification.link}"),
    )


def _ending(incident: Incident) -> list[str]:
    endings = _ENDINGS | _RULE_ENDINGS if incident.kind == "rule" else _ENDINGS
    return [endings[incident.ending]] if incident.ending in endings else []


def _one_line(text: str) -> str:
    """Control characters are spelled out, so that a name cannot pass for a line of ours."""
    text = "".join(char if char.isprintable() else repr(char)[1:-1] for char in text)
    return text if len(text) <= _MAX_CHARACTERS else f"{text[:_MAX_CHARACTERS]}…"
