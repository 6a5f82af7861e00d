"""The program that calls Apprise. It answers each line of JSON with a failure's reason, or null.

It is a process of its own, since a call that a destination drags out can be ended in no other way,
and since Apprise's log, which quotes addresses, then goes nowhere. It is run as a file, and imports
nothing of osdre's, so that it starts quickly.
"""

import faulthandler
import json
import os
import re
import sys
from typing import TYPE_CHECKING, Any

from apprise import Apprise, AppriseAsset, NotifyBase, NotifyFormat
from apprise.plugins import N_MGR, url_to_dict

if TYPE_CHECKING:
    from osdre.monitors.notifications.message import Message

_CHATS = {"Discord", "Guilded", "Mattermost", "Slack", "Zulip"}
"""They find markup even in what Apprise sends as plain text."""
_ALERT_KEYS = ("dedup", "alias", "entity_id")
"""What pagers' plugins call the key that joins a resolution to its opening."""
_ORPHAN_SECONDS = 35
"""Longer than the service waits, and shorter than its lease. It matters if the service dies."""


def plugin_for(address: str, key: str) -> NotifyBase | None:
    settings: dict[str, Any] | None = url_to_dict(address)  # type: ignore[no-untyped-call]
    if not settings:
        return None
    kind = N_MGR[settings["schema"]]
    arguments = kind.template_args
    # Left to itself, PagerDuty's plugin opens an incident for a success too.
    if "map" in arguments.get("action", {}).get("values", ()):
        settings["action"] = "map"
        for known in arguments.keys() & _ALERT_KEYS:
            name = arguments[known].get("alias_of", known)
            settings[arguments[name].get("map_to", name)] = key
    if str(kind.service_name) in _CHATS:
        settings["format"] = "text"  # in Slack's own markup, nothing escapes a `*`
    settings.setdefault("overflow", "truncate")  # or a long message would be refused for good
    asset = AppriseAsset(
        app_id="osdre", app_desc="osdre", interpret_emojis=False, http_redirects=False
    )
    return Apprise.instantiate(settings, asset)


def deliver(plugin: NotifyBase, message: "Message") -> str | None:
    quotes = message["quotes"]
    is_chat = str(plugin.service_name) in _CHATS
    if is_chat or plugin.resolve_format(NotifyFormat.TEXT) == NotifyFormat.MARKDOWN:
        # No escape stops `@everyone`, but a space of no width does.
        quotes = [text.replace("@", "@\u200b") for text in quotes]
    if is_chat:
        quotes = [f"`{text.replace('`', 'ˋ')}`" for text in quotes]
    result = Apprise(plugin).notify(
        "\n".join([*quotes, *message["lines"], message["link"]]),
        message["title"],
        message["type"],
        body_format=NotifyFormat.TEXT,  # Apprise escapes only what is declared to be text
    )
    with result:
        if result:
            return None
        # Nothing else in its log is sure to be free of the address.
        status = re.search(r"error=(\d{3})\b", " ".join(entry.message for entry in result.logs()))
    return f"it answered {status[1]}" if status else "Apprise could not reach it, or was refused"


def answer(address: str, message: "Message | None" = None) -> str | None:
    """Without a message, it only checks the address."""
    try:
        plugin = plugin_for(address, message["key"] if message else "osdre")
        if plugin is None:
            return "Apprise cannot read it"
        return deliver(plugin, message) if message else None
    except Exception as error:
        return f"Apprise raised {type(error).__name__}"


def main() -> None:
    answers = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # whatever a plugin prints is no answer
    for line in sys.stdin:
        faulthandler.dump_traceback_later(_ORPHAN_SECONDS, exit=True)
        print(json.dumps(answer(**json.loads(line))), file=answers, flush=True)
        faulthandler.cancel_dump_traceback_later()


if __name__ == "__main__":
    main()
