"""What the labels of the latest windows have said of each version, beside the others."""

import math
from collections.abc import Iterator, Mapping

from pydantic import BaseModel

from osdre.performance.lineup import Standoff, pooled_gap
from osdre.performance.losses import Gap
from osdre.stats.evidence import bonferroni_threshold

_KEPT_WINDOWS = 50


class TrackRecord(BaseModel):
    """One version's standoffs, by the metric and then by the window's first row."""

    standoffs: dict[str, dict[int, Standoff]] = {}
    since_row: int = 0
    """Earlier windows are of a loss that has been repaired."""

    def note(self, row: int, standoffs: Mapping[str, Standoff]) -> None:
        """What a window shows now replaces what its earlier labels showed."""
        for metric in {*self.standoffs, *standoffs} if row >= self.since_row else ():
            own = self.standoffs.get(metric, {})
            own.pop(row, None)
            if metric in standoffs:
                own[row] = standoffs[metric]
            self.standoffs[metric] = dict(sorted(own.items())[-_KEPT_WINDOWS:])

    def restart(self, row: int) -> None:
        self.standoffs, self.since_row = {}, row

    def runs(self, metric: str) -> Iterator[tuple[int, Gap]]:
        """The first row and the gap of each run of windows that ends with the latest."""
        own = self.standoffs.get(metric, {})
        rows, standoffs = list(own), list(own.values())
        return ((row, pooled_gap(metric, standoffs[i:])) for i, row in enumerate(rows))

    def clearest(self, tests: int, level: float) -> tuple[int, Gap] | None:
        """The run with the clearest loss, in the first metric that has one under that `level`.

        It is a window-limited likelihood ratio scan, with a Bonferroni bound over the runs.
        """
        for metric in sorted(self.standoffs):
            runs = list(self.runs(metric))
            scans = tests * len(runs) * len(self.standoffs)
            if clear := [(row, gap) for row, gap in runs if gap.is_clear(scans, level)]:
                return max(clear, key=lambda run: run[1].z)
        return None

    def has_recovered(self, metric: str, first_row: int, size: float) -> bool:
        """Whether the latest windows have clearly under half of a loss that began at a row.

        Its `size` was chosen for being large, so the windows before those measure it anew.
        """
        own = [each for row, each in self.standoffs.get(metric, {}).items() if row >= first_row]
        margin = math.sqrt(2 * bonferroni_threshold(len(own)))
        for split in range(len(own)):
            now, before = pooled_gap(metric, own[split:]), pooled_gap(metric, own[: split or None])
            earlier = before.loss if split else size
            is_apart = earlier - now.loss > margin * math.hypot(now.error, before.error)
            if is_apart and now.loss < earlier / 2 and now.z < margin:
                return True
        return False


class TrackRecords(BaseModel):
    """Those of all versions, as one blob."""

    of_version: dict[str, TrackRecord] = {}
