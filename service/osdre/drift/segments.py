"""Each segment of some rows beside the same segment of a baseline."""

import math
from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from osdre.arrays import Floats, Ints, chosen
from osdre.drift.baseline import Baseline, null_size
from osdre.drift.comparison import SUSPECT
from osdre.drift.divergence.normal import Normals
from osdre.drift.features.encoder import EncodedRows
from osdre.drift.features.segment_encoder import SegmentEncoder, members
from osdre.drift.features.segments import Segments
from osdre.drift.testing.calibration import Calibration, Noise, null_windows
from osdre.drift.testing.segments import SegmentBattery
from osdre.schemas.drift import MIN_WINDOW_ROWS, ColumnDrift
from osdre.stats.evidence import bonferroni_threshold
from osdre.stats.linear import effective_size
from osdre.tables.messages import quoted

_WINDOWS, _NOISE_WINDOWS = 200, 8
_MAX_INDEPENDENT_ROWS = 10_000
"""Of a window of the null. Small segments need long ones for their statistics to settle."""
_JOINT_ROWS = 2000
"""Of each side of a segment. Every window pays for them, and more would hardly move its KL."""


class SegmentBaseline:
    """The segments of a reference that have enough rows, ready for windows to be compared."""

    def __init__(self, baseline: Baseline, segments: Segments, judged: Ints) -> None:
        self.baseline, self._segments = baseline, segments
        self.names = [segments.names[i] for i in judged]
        self._numbers = np.full(len(segments), -1)
        self._numbers[judged] = np.arange(len(judged))
        kept, schema = baseline.values[baseline.kept], baseline.schema
        self.encoder = SegmentEncoder(baseline.encoder, schema, kept, numbers := self.numbers(kept))
        self.members = [rows for _, _, rows in members(numbers)]
        """Each segment's places among the baseline's rows."""
        self.battery = SegmentBattery(self.encoder, schema.ordered)
        self._nulls: dict[float, Calibration] = {}
        self._normals: dict[int, Normals] = {}
        self._noises: dict[tuple[int, float], Noise] = {}

    @classmethod
    def of(cls, baseline: Baseline) -> Self | None:
        """None if there is nothing to judge."""
        schema, values = baseline.schema, baseline.values
        if not 0 < len(schema.by) < len(schema.groups):
            return None
        segments = Segments(values, schema)
        judged = np.flatnonzero(
            np.bincount(segments(values)[:, baseline.kept].ravel()) >= MIN_WINDOW_ROWS
        )
        return cls(baseline, segments, judged) if len(judged) else None

    def numbers(self, values: Floats) -> Ints:
        """(rows, `by` columns): the place in `names` of each row's segment, or -1."""
        return np.asarray(self._numbers[self._segments(values).T])

    def null(self, rows: int) -> Calibration:
        """For windows that have so many rows in all."""
        baseline, ordered = self.baseline, self.baseline.schema.ordered
        longest = (
            baseline.longest_window if ordered else min(len(baseline) // 2, _MAX_INDEPENDENT_ROWS)
        )
        if (size := null_size(rows, longest)) not in self._nulls:
            windows = null_windows(len(baseline), size, _WINDOWS, ordered)
            battery = self.battery
            self._nulls[size] = Calibration(battery, self.encoder.reference, battery.total, windows)
        return self._nulls[size]

    def joint_kl(self, segment: int, table: Floats) -> float:
        """The KL of one segment's numbers together, less what its windows show without drift."""
        scores, own = self._smooth(segment, table), self.members[segment]
        if not scores.size:
            return 0
        if segment not in self._normals:
            sample = chosen(len(own), _JOINT_ROWS)
            self._normals[segment] = Normals(self._reference_scores(segment, sample))
        kl, size = self._normals[segment].kl(scores).value, effective_size(len(scores), len(own))
        return float(self._noise(segment, len(scores)).removed(kl, size, spreads=1))

    def _noise(self, segment: int, rows: int) -> Noise:
        count, ordered = len(self.members[segment]), self.baseline.schema.ordered
        size = min(2 ** math.ceil(math.log2(rows)), count // 2)
        if (segment, size) not in self._noises:
            draws = []
            for window in null_windows(count, size, _NOISE_WINDOWS, ordered):
                scores = self._reference_scores(segment, window)
                kl = self._normals[segment].kl(scores).value
                draws.append(max(kl, 0) * effective_size(len(scores), count))
            self._noises[segment, size] = Noise.of(np.array(draws))
        return self._noises[segment, size]

    def _reference_scores(self, segment: int, places: Ints | slice) -> Floats:
        baseline, rows = self.baseline, self.members[segment][places]
        table = self.encoder.table(
            baseline.values[baseline.kept[rows]], baseline.encoder.reference[rows]
        )
        return self._smooth(segment, table)

    def _smooth(self, segment: int, table: Floats) -> Floats:
        """The scores that normals are fitted to: they misjudge a few codes."""
        fit, paired = self.encoder.fits[segment], self.encoder.paired_numbers
        return fit.scores(table)[
            :, np.flatnonzero(~fit.levels.coded[self.encoder.numbers[:paired]])
        ]


class Judged(NamedTuple):
    """The figures of one segment of a window."""

    segment: int
    rows: Ints
    """Its places among the window's rows."""
    p_value: float
    kl: float
    height: float
    """Its most unusual evidence, which still ranks segments whose p-values tie."""


class SegmentComparison:
    """The test and the KL of every segment that has enough of some rows."""

    def __init__(
        self, reference: SegmentBaseline, values: Floats, encoded: EncodedRows, inflation: float = 1
    ) -> None:
        """`encoded` may be a `chosen` sample of the values. `inflation` is as in `Comparison`."""
        self.reference, encoder, battery = reference, reference.encoder, reference.battery
        numbers, sample = reference.numbers(values), chosen(len(values), len(encoded))
        every = {segment: rows for segment, _, rows in members(numbers)}
        of_sample = every
        if len(sample) < len(values):
            values, numbers = values[sample], numbers[sample]
            of_sample = {segment: rows for segment, _, rows in members(numbers)}
        enough = {s: rows for s, rows in of_sample.items() if len(rows) >= MIN_WINDOW_ROWS}
        self.judged: list[Judged] = []
        """The clearest first."""
        if not enough:
            return

        null, summary = (
            reference.null(len(values)),
            battery.summarise(encoder(values, encoded, numbers)),
        )
        found, sizes = (
            battery.compare(summary, battery.total),
            battery.sizes(summary, battery.total),
        )
        found, sizes = found._replace(evidence=found.evidence / inflation), sizes / inflation
        self._unusualness = null.unusualness(found.evidence)
        self._excess = (found.kl - null.noise.mean / sizes).clip(0)
        spreads = math.sqrt(2 * bonferroni_threshold(len(sizes)))
        self._kl = null.noise.removed(found.kl, sizes, spreads)
        for segment, rows in enough.items():
            own = battery.segments == segment
            p_value, kl = null.p_value(found.evidence * own), float(self._kl[own].max())
            if p_value < SUSPECT:
                some = rows[chosen(len(rows), _JOINT_ROWS)]
                table = encoder.table(values[some], encoded[some])
                kl = max(kl, reference.joint_kl(segment, table))
            height = float(self._unusualness[own].max())
            self.judged.append(Judged(segment, every[segment], p_value, kl, height))
        self.judged.sort(key=lambda each: (each.p_value, -each.height))

    def moved(self, segment: Judged) -> Sequence[ColumnDrift]:
        """Of a segment that has drifted: the columns that clearly have, the largest first.

        Failing any, they are the pair whose dependence has changed, or those that have moved most.
        """
        battery, schema = self.reference.battery, self.reference.baseline.schema
        own = (battery.segments == segment.segment) & (battery.columns >= 0)

        def ranked(figures: Floats, marginal: bool) -> dict[str, float]:
            places = np.flatnonzero(own & (battery.is_marginal == marginal) & (figures > 0))
            largest: dict[str, float] = {}
            for i in places[np.argsort(-figures[places], kind="stable")]:
                largest.setdefault(schema.columns[battery.columns[i]].group, float(figures[i]))
            return largest

        kl = ranked(self._kl, marginal=True)
        is_clear = self._unusualness > bonferroni_threshold(0)
        pair = list(ranked(self._unusualness * is_clear, marginal=False))[:2]
        if not kl and len(pair) == 2:
            return [
                ColumnDrift(name=name, kl=0, change=f"its relation to {quoted(other)} has changed")
                for name, other in (pair, pair[::-1])
            ]
        kl = kl or ranked(self._excess, marginal=True)
        return [ColumnDrift(name=name, kl=min(value, segment.kl)) for name, value in kl.items()]
