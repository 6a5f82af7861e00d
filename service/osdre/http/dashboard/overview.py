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
    conditions = {
        name: brief.conditions(now, is_halted=bool(fault)) for name, brief in briefs.items()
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
    }
