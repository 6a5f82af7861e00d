"""Windows that close at a number of rows: consecutive stretches of a stream, as it arrives."""

from collections.abc import Iterable
from itertools import islice

import numpy as np

from osdre.arrays import Bools, Floats
from osdre.checks.events import ClosedWindow, Reason
from osdre.drift.features.encoder import EncodedRows
from osdre.drift.online.detector import BLOCK_ROWS
from osdre.errors import InputError
from osdre.monitors.intake import Intake
from osdre.monitors.judging import Judge
from osdre.monitors.windows.cutting import MAX_WINDOWS_PER_BATCH, Piece, cut, too_many_windows
from osdre.monitors.windows.tallies import StoredTally
from osdre.profiles.batch import Batch
from osdre.profiles.periods import YEAR, Periods, as_datetime, slot_of_week
from osdre.profiles.profile import Extent, Profile
from osdre.profiles.violations import SchemaViolations
from osdre.tables import Rows

_OUTLYING_SPREADS = 10
"""Interquartile ranges from the median time. Steady traffic lies within one."""
_GRACE_SECONDS = 60


class RowWindows:
    """Cuts a stream at `window_rows`, and at the ends of periods if it has those too."""

    sampling_rate = 1.0
    """No row is left out of a window's sample for its id."""

    def __init__(self, judge: Judge, now: float) -> None:
        self._judge, self._state, self._own, self._now = (
            judge,
            judge.state,
            judge.state.by_rows,
            now,
        )
        self._periods = Periods.of(judge.state.settings)
        self._tally = StoredTally(judge.changes.blobs, "of rows")
        self._last_block: tuple[Rows | None, EncodedRows] | None = None

    @property
    def due(self) -> float | None:
        """When the clock has a window to close."""
        return self._own.due

    @property
    def latest_time(self) -> float | None:
        """That of the latest row."""
        return self._own.last_time

    def waiting_rows(self) -> Iterable[Batch]:
        """The rows that have not been judged yet."""
        return self._judge.past.parts(self._state.open_row, self._state.rows_seen)

    def take(self, intake: Intake, is_live: bool, replace: float | None) -> None:
        """Take a batch in. One that is refused leaves the state as it was."""
        if replace is not None:
            raise InputError(
                "replace needs windows of time; give the monitor window_seconds alone",
                code="bad_parameter",
            )
        if not len(intake):
            return
        state, own, judge = self._state, self._own, self._judge
        table, is_sent = intake.whole.table, intake.own_times is not None
        times, pieces = self._cut(intake)
        intake = intake.placed(state.rows_seen, times)
        judge.changes.rows = rows = Batch(table, times, intake.numbers)
        judge.context.recent.new = rows.between
        for check in judge.checks:
            check.on_batch()
        state.replayed_row = state.replayed_row if is_live else state.rows_seen + len(rows)
        for piece in pieces:
            self._take_piece(intake, piece, is_live)
            if piece.closes:
                self.close(piece.closes, times[piece.end] if piece.end < len(rows) else None)
        own.last_time = float(times[-1])
        if self._periods and own.window.rows and not intake.schema.time:
            # The rest of the period's rows will be as long on their way as the last one, or longer.
            lag = self._now - own.last_time + _GRACE_SECONDS if is_sent else 0
            own.due = self._periods.bounds(own.window.period)[1] + lag

    def flush(self, until: float | None) -> None:
        self.close("flush")

    def keep_time(self) -> None:
        if self._own.due is not None and self._own.due <= self._now:
            self.close("clock")

    def close(self, reason: Reason, next_time: float | None = None) -> None:
        """Judge the open window, if it has rows. `next_time` is that of the row after it."""
        state, own, judge, periods = self._state, self._own, self._judge, self._periods
        if not own.window.rows:
            return
        schema, rows = judge.context.engine.manifest, range(state.open_row, state.rows_seen)
        sample, times = judge.context.recent.sample(rows.start, rows.stop, schema)
        period = periods.bounds(own.window.period) if periods else None
        if periods and period:
            is_stray = periods.numbers(times) != own.window.period
            span = _part_of(period, times[~is_stray], state.closed_until, reason)
        else:
            is_stray = _strays(times) if schema.time else np.zeros(len(times), bool)
            span = times[~is_stray].min(), times[~is_stray].max()
        extent = Extent(
            rows=len(rows),
            first_row=rows.start,
            end_row=rows.stop,
            earliest=span[0],
            latest=span[1],
        )
        rate, tally = len(sample) / len(rows), self._tally.read()
        if tally:
            self._tally.clear()
        profile = Profile(extent, sample, rate, violations=own.violations, tally=tally)
        block = self._last_block  # which need not be read again, if it is the whole window
        known = block if block and len(block[1]) == len(sample) == len(rows) else (None, None)
        measured = judge.measure(profile, span, state.version, known=known)

        table = sample.table
        has_column = schema.time in table.column_names and not table[schema.time].null_count
        is_dated = bool(schema.time and (periods or has_column))
        measured.window.warnings.extend(self._warnings(is_stray, is_dated, span[1], next_time))
        if periods:
            slot = periods.slot(own.window.period)
        else:
            slot = slot_of_week(span[0], span[1] - span[0], state.settings.timezone, None)
        own.window, own.due, own.violations = own.window.following(), None, SchemaViolations()
        is_live = state.replayed_row - rows.start < len(rows) / 2
        strays = is_stray[sample.numbers - rows.start]
        judge.judge(
            ClosedWindow(*measured, strays, is_dated, period, slot, reason, is_live, next_time)
        )

    def _take_piece(self, intake: Intake, piece: Piece, is_live: bool) -> None:
        state, own, judge = self._state, self._own, self._judge
        if piece.start < piece.end:
            arrival = intake.arrival(slice(piece.start, piece.end), is_live)
            own.violations += arrival.violations
            self._tally.add(intake.tally(slice(piece.start, piece.end)))
            for check in judge.checks:
                check.on_rows(arrival)
        for start in range(piece.start, piece.end, BLOCK_ROWS):
            end = min(start + BLOCK_ROWS, piece.end)
            block = intake.watched(slice(start, end))
            encoded = judge.watch(block, is_live)
            if encoded is not None:
                self._last_block = None if intake.rows.unseen else block, encoded
            state.rows_seen += end - start
        own.window = piece.window

    def _warnings(
        self, is_stray: Bools, is_dated: bool, end: float, next_time: float | None
    ) -> list[str]:
        found, time = [], self._judge.context.engine.manifest.time
        if strays := int(is_stray.sum()):
            found.append(f"{strays:,} of these rows came late, or from a wrong clock")
        if misdated := self._own.window.misdated:
            found.append(
                f"the {misdated:,} rows before these came from a wrong clock, and have windows of "
                "their own"
            )
        if time and not is_dated:
            found.append(f'rows came without "{time}", and are dated by their arrival')
        if self._periods and next_time is not None and next_time - end > self._periods.far:
            found.append(
                f"the next row is dated {as_datetime(next_time):%Y-%m-%d}; either it or these "
                f"{len(is_stray):,} rows may have come from a wrong clock"
            )
        return found

    def _cut(self, intake: Intake) -> tuple[Floats, list[Piece]]:
        """A time for every row, and the batch's pieces.

        A row without a time is dated by its arrival or, if windows are cut by the rows' own times,
        by the row before it, within the period of the window that it joins.
        """
        own, periods, undated = self._own, self._periods, np.isnan(intake.times)
        joins = periods is not None and intake.schema.time and undated.any()
        times = cut_by = np.where(undated, self._now, intake.times)
        if joins:
            first = own.last_time if own.last_time is not None else times[undated.argmin()]
            latest = np.maximum.accumulate(np.where(undated, 0, np.arange(1, len(times) + 1)))
            times, cut_by = np.r_[first, intake.times][latest], intake.times.copy()
            if own.window.is_first and not own.window.rows:
                cut_by[0] = times[0]
        cuts = cut(own.window, cut_by, intake.whole.row_bytes(), self._state.settings)
        pieces = list(islice(cuts, MAX_WINDOWS_PER_BATCH + 1))
        if len(pieces) > MAX_WINDOWS_PER_BATCH:
            raise too_many_windows()
        if periods and joins:
            for start, end, window, _ in pieces:
                places = start + np.flatnonzero(undated[start:end])
                outside = periods.numbers(times[places]) != window.period
                times[places[outside]] = periods.bounds(window.period)[0]
        return times, pieces


def _part_of(
    period: tuple[float, float], own: Floats, closed_until: float | None, reason: Reason
) -> tuple[float, float]:
    """Where several windows share a period, each begins where the one before it ended."""
    start, end = period
    if closed_until is not None and start < closed_until < end:
        start = closed_until
    return start, end if reason in ("later_row", "clock") else float(own.max(initial=start))


def _strays(times: Floats) -> Bools:
    """An outlying time that is in order lies across a gap in the traffic, unless it is absurd."""
    if times[-1] - times[0] < YEAR and (np.diff(times) >= 0).all():
        return np.zeros(len(times), bool)
    low, middle, high = np.quantile(times, [0.25, 0.5, 0.75], method="nearest")
    is_late = times < np.maximum.accumulate(times)
    is_early = times > np.minimum.accumulate(times[::-1])[::-1]
    distance = np.abs(times - middle)
    is_odd = np.where(times < middle, is_late, is_early) | (distance > YEAR)
    return np.asarray(is_odd & (distance > _OUTLYING_SPREADS * (high - low)))
