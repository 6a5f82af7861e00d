"""Which window of time a batch's rows go to, and how they move the stream's time."""

from itertools import pairwise
from typing import Literal, NamedTuple

import numpy as np

from osdre.arrays import Bools, Floats, forward_filled
from osdre.checks.events import Arrival, Misdated
from osdre.drift.online.detector import BLOCK_ROWS
from osdre.errors import InputError
from osdre.monitors.intake import Intake, Places
from osdre.monitors.state import Leap, Replaced
from osdre.monitors.versioned_rows import admitted_profile
from osdre.monitors.windows.book import Period
from osdre.monitors.windows.by_time import TimeWindows
from osdre.monitors.windows.clock import ZONE_SECONDS
from osdre.monitors.windows.cutting import MAX_WINDOWS_PER_BATCH, too_many_windows
from osdre.profiles.periods import as_datetime
from osdre.profiles.profile import Profile
from osdre.profiles.recent import LOOK_BACK_ROWS
from osdre.profiles.violations import SchemaViolations
from osdre.schemas.drift import MIN_WINDOW_ROWS
from osdre.tables.convert.calendar import DAY, YEAR_1980
from osdre.tables.messages import cell_error

_MAX_AHEAD = 64
"""Periods after the stream's time that hold a few rows each, and wait for it."""
_WATCHED_ROWS, _RUN_ROWS = 10_000, 100
"""Of a larger window the detector reads about the first, in runs of the second."""
_FUTURE_QUORUMS = 20
"""It takes two usual windows to believe a leap past the wall clock."""
_DOUBTED_WINDOWS = 3
"""After so many windows, a leap of the stream's time is believed for good."""

Fate = Literal["placed", "too_late", "misdated"]


class Group(NamedTuple):
    """The rows of a batch that are of one period."""

    number: float
    places: Places
    rows: int


def split(numbers: Floats) -> list[Group]:
    """Rows by the `numbers` of their periods, the earliest first."""
    if not len(numbers):
        return []
    order = None if (numbers[1:] >= numbers[:-1]).all() else np.argsort(numbers, kind="stable")
    rising = numbers if order is None else numbers[order]
    starts = [0, *(1 + np.flatnonzero(rising[1:] != rising[:-1])).tolist(), len(rising)]
    return [
        Group(float(rising[a]), slice(a, b) if order is None else order[a:b], b - a)
        for a, b in pairwise(starts)
    ]


class PlacedWindows(TimeWindows):
    """Windows of time that take rows, or the profiles of whole periods."""

    def take(self, intake: Intake, is_live: bool, replace: float | None) -> None:
        """Take a batch in. One that is refused leaves the state as it was."""
        state, own, judge = self.state, self.own, self.judge
        intake = intake.placed(state.rows_seen, self._dated(intake, replace))
        numbers = self.periods.numbers(intake.times)
        replaced = None if replace is None else self._to_replace(intake, numbers, replace)
        is_placed = self._without_scattered(numbers)
        groups = split(numbers) if is_placed.all() else _among(split(numbers[is_placed]), is_placed)

        self.is_live = is_live
        state.rows_seen += len(intake)
        judge.context.recent.new = intake.between
        if replaced is not None:
            self._empty(replaced)
        if not len(intake):
            return
        own.is_punctual = intake.own_times is None and replace is None
        for check in judge.checks:
            check.on_batch()
        self._count_unplaced(int(np.sum(~is_placed)), intake.first_row, "misdated")
        for number, period in own.waiting.items():
            period.is_replacing &= all(group.number == number for group in groups)
        own.bulk = max(groups, key=lambda group: group.rows).number if groups else None
        self._place_all(intake, groups, is_placed)
        self.judge_due()

        first = max(len(intake) - max(state.settings.retain_rows, LOOK_BACK_ROWS), 0)
        judge.changes.rows = intake.batch(slice(first, None)).where(is_placed[first:])

    def take_profile(self, number: float, profile: Profile) -> None:
        """Take all the rows of a period that follows those taken so far, as a replay."""
        profile = admitted_profile(profile, self.state, self.judge.context.engine.manifest)
        extent, period = profile.extent, Period(is_timely=True, new_rows=profile.rows)
        self.is_live, self.state.rows_seen = False, extent.end_row
        if self._fate(number, profile.rows) != "placed":
            self._count_unplaced(profile.rows, extent.first_row, "misdated")
            return
        self.own.waiting[number] = period
        self.book.add(number, period, profile, self.judge.profiler)
        first = extent.first_row, extent.earliest
        arrival = Arrival(
            first[0], extent.end_row, first[1], False, False, profile.violations, *first
        )
        for check in self.judge.checks:
            check.on_rows(arrival)
        if self._rows_to_reach(number, profile.rows) <= profile.rows:
            self._reach(number)

    def _place_all(self, intake: Intake, groups: list[Group], is_placed: Bools) -> None:
        """Place each group, or clear it in `is_placed`, and note how late live ones are."""
        own, clock, counts = self.own, self.own.clock, []
        time, is_heard = clock.time, not self.is_live
        for group in groups:
            number, places, rows = group
            frozen = self._frozen_rows(intake, group)
            if (fate := self._fate(number, rows)) == "placed":
                period = self._period(number)
                is_late = self._is_late(number, period)
                if not (is_heard or is_late or own.is_punctual):
                    own.clock.hear(float(intake.times[places].min()), self.now)
                    is_heard = True
                if not (period.is_rerun or frozen):
                    lateness = time - self.periods.bounds(number)[1]
                    counts.append((number, rows, lateness if lateness >= 0 else None))
                self._place(intake, group, period, is_late)
            else:
                is_placed[places] = False
                self._count_unplaced(rows, int(intake.numbers[places][0]), fate)
            if frozen:
                first_row = int(intake.numbers[places][-frozen])
                self._tell(Misdated(frozen, first_row, self.is_live, frozen_at=own.clock.tied[1]))
        # Afterwards, so that a batch which spans many periods speaks of lateness only once.
        for each in counts if self.is_live and not own.is_punctual else ():
            own.clock.count(*each)

    def _frozen_rows(self, intake: Intake, group: Group) -> int:
        period = self.own.waiting.get(group.number)
        if intake.own_times is None or not intake.schema.time or (period and period.is_replaced):
            return 0
        is_recent = self.now < self.periods.bounds(group.number + 2)[1]
        return self.own.clock.frozen_rows(intake.times[group.places], may_be_new=is_recent)

    def _is_late(self, number: float, period: Period) -> bool:
        """Whether a period's rows say nothing of how the stream goes on now."""
        clock = self.own.clock
        if clock.period is None:
            return False
        is_over = period.is_checked and self.periods.bounds(number)[1] <= clock.at(self.now)
        return number < clock.period or is_over or (period.is_rerun and period.is_checked)

    def _place(self, intake: Intake, group: Group, period: Period, is_late: bool) -> None:
        """Give one period its rows."""
        number, places, rows = group
        self.own.waiting[number] = period
        position, profiler = period.rows, self.judge.profiler
        profile = intake.profile(places, profiler, profiler.rate(position + rows))
        self.book.add(number, period, profile, profiler)
        period.new_rows += rows
        period.live_rows += rows * self.is_live
        arrival = intake.arrival(places, self.is_live, is_late)
        if not (period.is_timely or self.may_page(number)):
            arrival = arrival._replace(violations=SchemaViolations())
        for check in self.judge.checks:
            check.on_rows(arrival)
        if not is_late:
            self._go_on(intake, group, position, intake.is_mixed and not period.is_rerun)

    def _go_on(self, intake: Intake, group: Group, position: int, is_watched: bool) -> None:
        """Show the detector rows that are on time, and move the stream's time at the very row."""
        clock, (number, places, rows) = self.own.clock, group
        if not self.is_live:
            self.state.replayed_row = self.state.rows_seen
        needed = 0 if number == clock.period else self._rows_to_reach(number, rows)
        if is_watched:
            self._watch(intake, _part(places, 0, min(needed, rows)), position)
        if needed > rows:
            self._make_room()
            return
        if number != clock.period:
            self._reach(number)
        if is_watched:
            self._watch(intake, _part(places, needed, rows), position + needed)
        clock.follow(intake.times[places], self.quorum, self._live_now)

    def _rows_to_reach(self, number: float, new_rows: int) -> int:
        """How many of a period's `new_rows` it takes to move the stream there.

        The rows of the periods just before it count too, so a stream that thins out is followed.
        """
        own, rows, needed = self.own, -new_rows, self.quorum
        if own.clock.period is not None and number > own.clock.period + 1:
            needed *= _FUTURE_QUORUMS if self.is_future(number, ZONE_SECONDS) else 1
        while number in own.waiting and (own.clock.period is None or number > own.clock.period):
            rows += own.waiting[number].rows - own.waiting[number].stray_rows
            number -= 1
        return max(needed - rows, 1)

    def _reach(self, number: float) -> None:
        own, start = self.own, self.periods.bounds(number)[0]
        earliest = self.periods.number(YEAR_1980)  # a clock that is not set shows 1970
        if own.clock.period is None:
            is_future = start > self.now + self._far
            own.leap = Leap(left=earliest) if is_future else None
        elif min(start - own.clock.time, abs(start - self.now)) > self._far:
            own.leap = Leap(left=max(own.clock.period, earliest))
        own.clock.reach(number, start, self._live_now)
        for period in (each for later, each in own.waiting.items() if later > number):
            period.stray_rows = period.rows
        self.judge_due(is_passing=True)

    def _make_room(self) -> None:
        """Bound the periods that wait for the stream. A replay has no clock to reach them by."""
        own = self.own
        ahead = sorted(each for each in own.waiting if each > (own.clock.period or 0))
        if len(ahead) > _MAX_AHEAD and not self.is_live:
            self._reach(ahead[0])
        elif len(ahead) > _MAX_AHEAD:
            period = own.waiting.pop(ahead[-1])
            self.book.drop(ahead[-1], period)
            self._count_unplaced(period.new_rows, self.state.rows_seen, "misdated")

    def _watch(self, intake: Intake, places: Places, position: int) -> None:
        """`position` is that of the first of these rows in their window."""
        numbers = intake.numbers[places]
        positions = position + np.arange(len(numbers))
        usual = max(self.own.clock.sizes, default=0)
        strides = np.maximum(positions, usual) // _WATCHED_ROWS
        if len(numbers) and strides[-1] > 1:
            numbers = numbers[positions // _RUN_ROWS % strides.clip(1) == 0]
        for start in range(0, len(numbers), BLOCK_ROWS):
            block = intake.watched(numbers[start : start + BLOCK_ROWS] - intake.first_row)
            self.judge.watch(block, self.is_live)

    def _fate(self, number: float, rows: int) -> Fate:
        own, start = self.own, self.periods.bounds(number)[0]
        if number in own.waiting:
            return "placed"
        if own.begins is not None and self.periods.bounds(number)[1] <= np.nextafter(
            own.begins, np.inf
        ):
            return "too_late"
        if own.clock.period is None:
            return "placed"
        if start > max(own.clock.time, self.now) + self._far:
            return "misdated"
        if number >= self.sealed_until:
            return "placed"
        leap = own.leap
        if leap and leap.windows < _DOUBTED_WINDOWS and number >= leap.left:
            leap.returned_rows += rows
            if leap.returned_rows >= min(self.quorum, MIN_WINDOW_ROWS):
                self.start_again()
                return "placed"
        return "misdated" if start < YEAR_1980 < own.clock.time else "too_late"

    def _period(self, number: float) -> Period:
        own = self.own
        if period := own.waiting.get(number) or self.book.find(number):
            period.is_timely |= not period.is_checked and number > (own.clock.period or 0)
            return period.model_copy()
        is_ahead = own.clock.period is None or number >= own.clock.period
        return Period(is_timely=is_ahead or own.frontier is None or number >= own.frontier)

    def _count_unplaced(self, rows: int, first_row: int, fate: Fate) -> None:
        self.state.unplaced_rows += rows
        self.own.unplaced_rows += rows
        if rows and fate == "misdated":
            self._tell(Misdated(rows, first_row, self.is_live))

    def _tell(self, misdated: Misdated) -> None:
        for check in self.judge.checks:
            check.on_misdated(misdated)

    def _dated(self, intake: Intake, replace: float | None) -> Floats:
        """A time for every row. One that has none takes the last row's, or that of its arrival."""
        times, clock = intake.times, self.own.clock
        if not (undated := np.isnan(times)).any():
            return times
        if replace is not None:
            return np.where(undated, replace, times)
        if not intake.schema.time:
            return np.where(undated, self._replacing_time() or self.now, times)
        first = self.now if undated.all() else times[undated.argmin()]
        if clock.period is not None:
            is_current = self.periods.number(last := clock.tied[1]) == clock.period
            first = last if is_current else clock.time
        return forward_filled(np.r_[first, times])[1:]

    def _replacing_time(self) -> float | None:
        """Rows without times go on with a replacement, until a flush or this period's end."""
        last = (self.state.last_row_at or as_datetime(0)).timestamp()
        replacing = [number for number, each in self.own.waiting.items() if each.is_replaced]
        if replacing and self.periods.number(last) == self.periods.number(self.now):
            return self.periods.bounds(replacing[0])[0]
        return None

    def _without_scattered(self, numbers: Floats) -> Bools:
        """Which rows to place. Of too many periods, far and nearly empty ones are left out."""
        is_placed, clock = np.ones(len(numbers), bool), self.own.clock
        if len(numbers) <= MAX_WINDOWS_PER_BATCH or np.ptp(numbers) < MAX_WINDOWS_PER_BATCH:
            return is_placed
        periods, places, rows = np.unique(numbers, return_inverse=True, return_counts=True)
        if len(periods) <= MAX_WINDOWS_PER_BATCH:
            return is_placed
        is_kept = rows >= self.quorum
        if is_kept.sum() > MAX_WINDOWS_PER_BATCH or clock.period is None:
            raise too_many_windows()
        return np.asarray((is_kept | (np.abs(periods - clock.period) <= 1))[places])

    def _to_replace(self, intake: Intake, numbers: Floats, time: float) -> float:
        """The period that a batch may replace."""
        number = self.periods.number(time)
        start = self.periods.bounds(number)[0]
        name = f"the period from {as_datetime(start):%Y-%m-%d %H:%M:%S} UTC"
        if (
            self.own.clock.period is not None
            and start > max(self.own.clock.time, self.now) + self._far
        ):
            raise InputError(f"{name} has not come yet; replace a past one", code="bad_parameter")
        if len(outside := np.flatnonzero(numbers != number)):
            problem = f"the time is outside {name}, which is to be replaced; send only its rows"
            error = cell_error(str(intake.schema.time), int(intake.places[outside].min()), problem)
            error.code = "outside_period"
            raise error
        return number

    def _empty(self, number: float) -> None:
        """Forget a period's rows. Its record stands until it is judged again."""
        own, before, (start, end) = self.own, self._period(number), self.periods.bounds(number)
        records = self.judge.past.windows_within(start, end)
        spans = [(each.start_row, each.end_row) for each in records]
        spans += [(before.extent.first_row, before.extent.end_row)] if before.extent else []
        if spans:
            rows = range(min(first for first, _ in spans), max(last for _, last in spans))
            self.judge.changes.replaced = Replaced(rows, start, end)
        self.book.clear(number)
        is_checked = before.is_checked or (bool(records) and not before.recorded)
        has_same_columns = all(first >= self.state.reshaped_row for first, _ in spans)
        own.waiting[number] = Period(
            size=before.size,
            version=before.version if has_same_columns else None,
            recorded=[each.start_row for each in records],
            is_checked=is_checked,
            is_timely=before.is_timely,
            is_replaced=True,
            is_rerun=bool(spans),
            is_replacing=is_checked or (own.frontier is not None and number < own.frontier),
        )
        own.clock.tied = 0, 0
        if own.begins is not None and start <= own.begins < end:
            own.begins = float(np.nextafter(start, -np.inf))

    @property
    def _live_now(self) -> float | None:
        return self.now if self.is_live or self.own.is_punctual else None

    @property
    def _far(self) -> float:
        """Seconds ahead, beyond which a time is in doubt."""
        return max(DAY * max(self.state.settings.late_days, 1), 2 * self.periods.seconds)


def _part(places: Places, start: int, end: int) -> Places:
    if isinstance(places, slice):
        return slice(places.start + start, places.start + end)
    return places[start:end]


def _among(groups: list[Group], is_placed: Bools) -> list[Group]:
    """Groups of the placed rows, with their places among all rows."""
    places = np.flatnonzero(is_placed)
    return [group._replace(places=places[group.places]) for group in groups]
