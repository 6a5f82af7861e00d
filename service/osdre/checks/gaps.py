"""How long a stream usually goes without rows."""

from pydantic import BaseModel

from osdre.tables.convert.calendar import DAY

MARGIN = 3
"""A silence is so many times the usual gap."""
_KEPT_DAYS = 28
_LONGEST = 100 * DAY
"""A longer gap is never usual."""
_UNITS = (("days", DAY), ("hours", 3600), ("minutes", 60), ("seconds", 1))


class Gaps(BaseModel):
    """The two longest gaps of each recent day, by one clock.

    The usual gap is the second longest of all. So nights and weekends count, and one outage not.
    """

    last: float | None = None
    """When the latest row came."""
    longest: dict[int, tuple[float, float]] = {}

    @property
    def usual(self) -> float:
        return sorted([0.0, 0.0, *(gap for pair in self.longest.values() for gap in pair)])[-2]

    def add(self, gap: float, end: float, *, is_normal: bool) -> None:
        """One that `is_normal` is usual at once."""
        if not 0 < gap < _LONGEST:
            return
        day = int(end // DAY)
        own = sorted([*self.longest.pop(day, (0.0, 0.0)), gap, gap * is_normal])
        self.longest[day] = own[-2], own[-1]
        if len(self.longest) > _KEPT_DAYS:
            del self.longest[next(iter(self.longest))]


def silence_text(gap: float, usual: float) -> str:
    return f"no rows for {_duration(gap)}; the usual gap is up to {_duration(usual)}"


def _duration(seconds: float) -> str:
    name, size = next((unit for unit in _UNITS if seconds >= 2 * unit[1]), _UNITS[-1])
    return f"{seconds / size:,.1f}".removesuffix(".0") + f" {name}"
