"""The little of a window or an alarm that is stored apart, for lists and charts of many."""

from typing import Any

from osdre.schemas.monitors import Alarm, Window

_MILLINATS, _WITH_INCIDENT = 1000, 2**20

Json = dict[str, Any]


def gravity(window: Window) -> int:
    """Where many windows share a point of a chart, the one with most of this stands for them."""
    kl = min(round(_MILLINATS * (window.kl or 0)), _WITH_INCIDENT - 1)
    return max(kl, 0) + _WITH_INCIDENT * bool(window.incidents)


def in_brief(alarm: Alarm) -> Json:
    """An alarm with only the names of its columns, and without its rows."""
    names = [column.name for column in alarm.columns]
    return alarm.model_dump(mode="json", exclude={"blamed_rows"}) | {"columns": names}
