"""The front page: how all monitors stand, and the most urgent of them."""

import time
from collections import Counter

from osdre.monitors.brief import CONDITIONS
from osdre.monitors.service import Monitors
from osdre.snapshots.brief import Json


def overview(monitors: Monitors, wanted: str, limit: int) -> Json:
    """Those are listed whose names contain `wanted`, in any case."""
    briefs, now = monitors.briefs(), time.time()
    conditions = {name: brief.condition(now) for name, brief in briefs.items()}
    names = [name for name in briefs if wanted.casefold() in name.casefold()]
    names.sort(key=lambda name: (CONDITIONS.index(conditions[name]), name.casefold(), name))
    return {
        "counts": Counter(conditions.values()),
        "matching": len(names),
        "monitors": [
            {"name": name, "condition": conditions[name], **dict(briefs[name])}
            for name in names[:limit]
        ],
    }
