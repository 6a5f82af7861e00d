"""One monitor's periods that can still take rows, and the parts of their profiles."""

from collections.abc import Callable
from dataclasses import dataclass

import sqlalchemy as sql

from osdre.monitors.store.tables import periods, profiles
from osdre.monitors.windows.book import Period, PeriodBook
from osdre.profiles.profile import Profile


@dataclass(frozen=True)
class PeriodStore:
    """Both, as one transaction sees them."""

    connection: sql.Connection
    id: int
    check_unchanged: Callable[[], None]
    """Raises if another process has changed the monitor since its state was read."""

    def period(self, number: float) -> Period | None:
        return self.periods(number, number + 1, 1).get(number)

    def periods(self, start: float, end: float, most: int) -> dict[float, Period]:
        query = (
            sql.select(periods.c.period, periods.c.record).order_by(periods.c.period).limit(most)
        )
        inside = periods.c.monitor == self.id, periods.c.period >= start, periods.c.period < end
        found = self.connection.execute(query.where(*inside))
        return {number: Period.model_validate_json(record) for number, record in found}

    def profiles(self, number: float, start: int, end: float) -> list[Profile]:
        query = sql.select(profiles.c.position, profiles.c.content).order_by(profiles.c.position)
        found = self.connection.execute(query.where(*self._parts(number, start)))
        parts = [Profile.unpack(content) for position, content in found if position < end]
        self.check_unchanged()
        return parts

    def save(self, book: PeriodBook) -> None:
        for number, since in book.cleared.items():
            self.connection.execute(profiles.delete().where(*self._parts(number, since)))
        for number, parts in book.added.items():
            for position, part in parts.items():
                fields = {"period": number, "position": position, "content": part.pack()}
                self.connection.execute(profiles.insert(), fields | {"monitor": self.id})
        for number, period in book.judged.items():
            own = periods.c.monitor == self.id, periods.c.period == number
            self.connection.execute(periods.delete().where(*own))
            if period:
                record = {"version": period.version, "record": period.model_dump_json()}
                self.connection.execute(
                    periods.insert(), record | {"monitor": self.id, "period": number}
                )

    def _parts(self, number: float, since: int) -> tuple[sql.ColumnElement[bool], ...]:
        own = profiles.c.monitor == self.id, profiles.c.period == number
        return *own, profiles.c.position >= since
