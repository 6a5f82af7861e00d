"""Commands for the person on call: list incidents, acknowledge one, or mute a kind."""

import time
from datetime import UTC, datetime, timedelta
from typing import Annotated

from typer import Argument, Option

from osdre.cli.options import Json, Url
from osdre.cli.terminal import end_quietly_under_head, printable
from osdre.client import Client
from osdre.errors import InputError
from osdre.monitors.retraining.remote import find_monitor
from osdre.schemas.incidents import Incidents, Mute
from osdre.tables.messages import quoted
from osdre.views.terminal.incidents import print_incidents, sentence

Name = Annotated[str, Option("--monitor", metavar="NAME", help="The monitor.")]


def incidents(
    url: Url,
    monitor: Name,
    only_open: Annotated[bool, Option("--open", help="Leave out those that have ended.")] = False,
    json: Json = False,
) -> None:
    """List a monitor's incidents, oldest first."""
    found = find_monitor(url, monitor)
    with Client(url) as client:
        listed = client.incidents(monitor, open=only_open)
    end_quietly_under_head()
    if json:
        print(Incidents(incidents=listed, next=None).model_dump_json(ensure_ascii=True))
        return
    print_incidents(listed, found.timezone)
    learning = " The monitor is still learning its stream." * found.learning
    print(f"Open: {sum(each.end_time is None for each in listed)}.{learning}")


def acknowledge(
    incident: Annotated[int, Argument(metavar="ID", min=1, help="From `osdre incidents`.")],
    url: Url,
    monitor: Name,
    note: Annotated[str | None, Option(help="A few words, which are kept with it.")] = None,
    expected: Annotated[
        bool, Option("--expected", help="End it, and take the change for normal.")
    ] = False,
    by: Annotated[
        str | None, Option(metavar="NAME", help="Your name, so that others see who has it.")
    ] = None,
) -> None:
    """Mark an incident as seen, so that it pages no more."""
    find_monitor(url, monitor)
    with Client(url) as client:
        answered = client.acknowledge(monitor, incident, note, expected, by=by)
    print(f"Incident {incident}:", sentence(answered))


def mute(
    url: Url,
    monitor: Name,
    column: Annotated[str | None, Option(metavar="COL", help="Only those of a column.")] = None,
    segment: Annotated[
        str | None, Option(metavar="COL=VALUE", help="Only those of a segment.")
    ] = None,
    kind: Annotated[str | None, Option(help="Only those of a kind, such as volume.")] = None,
    until: Annotated[
        str | None, Option(metavar="TIME", help="An ISO time. UTC, unless it names a zone.")
    ] = None,
    hours: Annotated[float | None, Option(min=0, max=1e5, help="For so long from now.")] = None,
    everything: Annotated[
        bool, Option("--all", help="Every incident of the monitor, of any column and kind.")
    ] = False,
    lift: Annotated[bool, Option("--lift", help="End the mute that has these fields.")] = False,
) -> None:
    """Let incidents be recorded and page no one. With no option, list the mutes in force."""
    has_field = any(field is not None for field in (column, segment, kind))
    has_end = until is not None or hours is not None
    if (until is not None) + (hours is not None) + lift > 1:
        raise InputError("give only one of --until, --hours and --lift")
    if everything and has_field:
        raise InputError("--all mutes every incident; leave it out, or leave out the other fields")
    if has_end and not (has_field or everything):
        raise InputError("say what to mute: give --column, --segment or --kind, or else --all")
    if segment is not None and "=" not in segment:
        raise InputError(f"--segment {quoted(segment)} has no =; write it as carrier=DL")
    end: datetime | str | None = datetime.fromtimestamp(0, UTC) if lift else until
    if hours is not None:
        end = datetime.now(UTC) + timedelta(hours=hours)
    place = segment and dict(zip(("column", "value"), segment.split("=", 1), strict=True))
    found = find_monitor(url, monitor)
    if has_field or everything or lift:
        with Client(url) as client:
            found = client.mute(monitor, column=column, segment=place or None, kind=kind, until=end)
    in_force = [each for each in found.mute if each.ends > time.time()]
    print("\n".join(map(_described, in_force)) or "Nothing is muted.")


def _described(mute: Mute) -> str:
    words = [f"Muted: {mute.kind or 'all'} incidents"]
    if mute.column is not None:
        words.append(f"of {quoted(mute.column)}")
    if mute.segment:
        words.append(f"in {mute.segment.column} {quoted(mute.segment.value)}")
    if mute.until:
        words.append(f"until {mute.until:%Y-%m-%d %H:%M %Z}")
    return printable(" ".join(words))
