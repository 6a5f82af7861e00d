"""The front page: how all monitors stand, and the most urgent of them."""

import time
from collections import Counter
from itertools import chain

from osdre.monitors.brief import CONDITIONS, Condition
from osdre.monitors.service import Monitors
from osdre.snapshots.brief import Json


def overview(monitors: Monitors, wanted: str, only: Condition | None, limit: int) -> Json:
    """List the monitors whose names contain `wanted`, in any case, and that have a condition."""
    briefs, now, fault = monitors.briefs(), time.time(), monitors.fault
    undelivered = monitors.undelivered(now)
    conditions = {
        name: brief.conditions(now, is_halted=bool(fault), is_undelivered=name in undelivered)
        for name, brief in briefs.items()
    }
    names = [
        name
        for name in briefs
        if wanted.casefold() in name.casefold() and only in (None, *conditions[name])
    ]
    names.sort(key=lambda name: (CONDITIONS.index(conditions[name][0]), name.casefold(), name))

    def listed(name: str) -> Json:
        own = {"name": name, "conditions": conditions[name]}
        return dict(briefs[name]) | own | {"mutes": briefs[name].mutes_in_force(now)}

    return {
        "total": len(briefs),
        "counts": Counter(chain.from_iterable(conditions.values())),
        "matching": len(names),
        "monitors": [listed(name) for name in names[:limit]],
        "store_fault": fault,
        "undelivered": _summed(list(undelivered.values())),
    }


def _summed(overdue: list[tuple[int, float]]) -> Json | None:
    """The overdue notifications of all monitors, also of those that have been deleted."""
    if not overdue:
        return None
    counts, times = zip(*overdue, strict=True)
    return {"count": sum(counts), "since": min(times)}
