"""Binary segmentation: split while a test says so, then check each point between its neighbours."""

import logging
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from osdre.arrays import Floats
from osdre.changepoints.budget import Budget
from osdre.changepoints.placement import place
from osdre.changepoints.scan import Scan, Split
from osdre.changepoints.segment import EncodedSegment
from osdre.stats.dependence import Correlogram, Dependence
from osdre.tables.schema import Schema

ALPHA = 0.01
"""The chance of any false point. Segments share it by their length, however many there are."""

_MIN_SIDE_ROWS = 5
_SHORT_ROWS = 30
"""A shorter segment must pass a stricter test: the search chose its ends to make it stand out."""
_BLOCKS_PER_ROOT = 32
"""n rows are summed into at most 32 √n blocks, so that shuffling costs less than reading them."""
_MAX_BLOCK_CELLS = 2_000_000
"""Blocks times columns, for wide tables."""
_SWEEPS = 3
"""Points hardly move after the second, but two of them may nudge each other for ever."""
_MANY_POINTS = 100
_STILL_SEARCHING = (
    f"{_MANY_POINTS} change points so far; if neighbouring rows depend on each other, most are "
    "false, and --ordered is both right and quicker"
)

logger = logging.getLogger("osdre")


class Point(NamedTuple):
    """The first row after a change."""

    row: int
    p_value: float


def search(values: Floats, schema: Schema, budget: Budget) -> list[Point]:
    """The change points of independent rows."""
    return _Search(values, schema, 1, ALPHA, budget).points(0, len(values))


def search_blocks(
    values: Floats, schema: Schema, known: list[int], budget: Budget
) -> tuple[list[Point], Dependence]:
    """More points of ordered rows, between those `known`; and the blocks taken as independent."""

    def points_with(blocks: Dependence) -> list[Point]:
        # The search that found the known points has had the other half of the chance.
        each = _Search(values, schema, blocks.block_rows, ALPHA / 2, budget)
        return [point for span in spans if span[0] < span[1] for point in each.points(*span)]

    # A change takes some rows to run its course, and those belong to neither side.
    margin = round(np.sqrt(len(values)))
    spans = [(a + margin, b - margin) for a, b in pairwise([-margin, *known, len(values) + margin])]
    whole = Correlogram(values, schema.numeric)
    points = points_with(blocks := whole.shortest_block())
    # Points that only follow slow swings leave some of those swings between them.
    rows = sorted([*known, *(point.row for point in points)])
    if points and Correlogram(values, schema.numeric, rows).swings(blocks.block_rows):
        points = points_with(blocks := whole.shortest_block(past_swings=True))
    return points, blocks


class _Search:
    """One search of a whole sequence."""

    def __init__(
        self, values: Floats, schema: Schema, block_rows: int, alpha: float, budget: Budget
    ) -> None:
        """Blocks of `block_rows` are taken to be independent: 1, if the rows are."""
        self._values, self._schema = values, schema
        self._block_rows, self._alpha, self._budget = block_rows, alpha, budget

    def points(self, first: int, last: int) -> list[Point]:
        rows, pending = [], [(first, last)]
        while pending:
            start, end = pending.pop()
            if point := self._examine(start, end, alone=False):
                rows.append(point.row)
                if len(rows) == _MANY_POINTS and self._block_rows == 1:
                    logger.info(_STILL_SEARCHING)
                pending += [(start, point.row), (point.row, end)]
        return self._confirm(first, sorted(rows), last)

    def _confirm(self, first: int, rows: list[int], last: int) -> list[Point]:
        """Place and test each point again between its neighbours, and drop those that fail."""
        known: dict[tuple[int, int], Point | None] = {}
        for _ in range(_SWEEPS):
            kept: list[Point] = []
            for end in [*rows, last][1:]:
                span = kept[-1].row if kept else first, end
                if span not in known:
                    known[span] = self._examine(*span, alone=True)
                if point := known[span]:
                    kept.append(point)
            rows = [point.row for point in kept]
        return kept

    def _examine(self, start: int, end: int, alone: bool) -> Point | None:
        """The clearest change in a range of rows. `alone` says that it holds at most one."""
        rows, columns = end - start, len(self._schema.columns)
        most = min(_BLOCKS_PER_ROOT * np.sqrt(rows), _MAX_BLOCK_CELLS / columns)
        width = max(self._block_rows, int(np.ceil(rows / most)))
        shortest = max(-(-_MIN_SIDE_ROWS // width), 2)
        if rows // width < 2 * shortest:
            return None

        rng = np.random.default_rng(0)
        segment = EncodedSegment(self._values[start:end], self._schema, rng)
        edges = np.linspace(0, rows, rows // width + 1).round().astype(int)
        scan = Scan(segment.blocks(edges), segment.starts, shortest)
        level = self._alpha * rows / len(self._values)
        p_value, shuffles = scan.test(level, rng)
        self._budget.spend(rows + shuffles * len(edges), columns + segment.width)
        if p_value >= level:
            return None
        split, squares = scan.best_cut(*((0, len(edges) - 1) if alone else scan.clearest()))
        rough = Split(*edges[list(split)].tolist())
        row = place(segment, rough, squares, _MIN_SIDE_ROWS, width, self._block_rows > 1)
        if alone and p_value >= level * (min(row, rows - row) / _SHORT_ROWS) ** 2:
            return None
        return Point(start + row, p_value)
