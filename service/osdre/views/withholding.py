"""What a report without rows leaves out beside them: each value that only a few rows have.

A value is shown only where it is known to be common. So a result that has lost its details, or a
sentence of a new kind, withholds too much and never too little.
"""

import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace

from osdre.rules.breaking import without_cells, without_example
from osdre.schemas.changepoints import ChangePoints
from osdre.schemas.drift import ColumnDrift, Drift
from osdre.schemas.incidents import Incident
from osdre.schemas.naming import MIN_NAMED_ROWS
from osdre.schemas.scope import Scope
from osdre.snapshots.distribution import NEW, OTHER_CATEGORIES, OTHER_VALUES, Bin, Distribution
from osdre.snapshots.evidence import Evidence
from osdre.tables.messages import quoted

WITHHELD = "[withheld]"
_QUOTED = r'"(?:[^"\\]|\\.)*"'
_SINGLE_NUMBER = re.compile(r"\b(value|such as) -?\d[\d.]*(?:e[+-]\d+)?")
"""How an incident names a number. It may be that of one row."""


class Withholder:
    """Takes the values that are not known to be common out of results and their sentences."""

    def __init__(
        self,
        names: Collection[str],
        rows_of_values: Iterable[tuple[str, int]],
        texts: Collection[str] = (),
    ) -> None:
        """`names` are of columns and segments, and always stay.

        A value is listed once for each column that has it, and must be common in each.
        The changes in columns of `texts` stay, since they name only words that are common.
        """
        self._texts = texts
        common, rare = set[str](), set[str]()
        for value, rows in rows_of_values:
            (common if rows >= MIN_NAMED_ROWS else rare).add(quoted(value))
        self._shown = (common - rare) | set(map(quoted, names))
        # An incident has its column and its segment bare, and a quote in those opens no value.
        bare = sorted((name for name in names if name.count('"') % 2), key=len, reverse=True)
        self._bare = set(bare)
        self._spans = re.compile("|".join([*map(re.escape, bare), _QUOTED]))

    def sentence(self, text: str) -> str:
        def shown(span: re.Match[str]) -> str:
            return span[0] if span[0] in self._shown or span[0] in self._bare else WITHHELD

        return self._spans.sub(shown, text)

    def drift(self, drift: Drift) -> Drift:
        segments = [
            each.model_copy(update={"columns": self._columns(each.columns)})
            for each in drift.segments
        ]
        versions = [
            each.model_copy(
                update={
                    "value": each.value if each.rows >= MIN_NAMED_ROWS else WITHHELD,
                    "columns": self._columns(each.columns),
                }
            )
            for each in drift.versions
        ]
        warnings = list(map(self.sentence, drift.warnings))
        return drift.model_copy(
            update={
                "columns": self._columns(drift.columns),
                "segments": segments,
                "versions": versions,
                "warnings": warnings,
                "broken_rules": list(map(without_cells, drift.broken_rules)),
            }
        )

    def changepoints(self, result: ChangePoints) -> ChangePoints:
        points = [
            each.model_copy(update={"columns": self._columns(each.columns)})
            for each in result.changepoints
        ]
        warnings = list(map(self.sentence, result.warnings))
        return result.model_copy(update={"changepoints": points, "warnings": warnings})

    def incident(self, incident: Incident) -> Incident:
        # All that a broken rule's words quote, beside their example, is of the rule itself.
        if incident.kind == "values" and incident.column in self._texts:
            return incident
        withheld = without_example if incident.kind == "rule" else self._of_incident
        return incident.model_copy(update={"change": withheld(incident.change)})

    def evidence(self, evidence: Evidence) -> Evidence:
        return evidence.model_copy(
            update={
                "quantity": self._of_incident(evidence.quantity),
                "distribution": evidence.distribution and without_rare_bars(evidence.distribution),
                "examples": None,
            }
        )

    def scope(self, scope: Scope) -> Scope:
        return replace(scope, notices=list(map(self._of_incident, scope.notices)))

    def _of_incident(self, text: str) -> str:
        return _SINGLE_NUMBER.sub(rf"\1 {WITHHELD}", self.sentence(text))

    def _columns(self, columns: Sequence[ColumnDrift]) -> list[ColumnDrift]:
        return [
            each
            if each.name in self._texts
            else each.model_copy(update={"change": each.change and self.sentence(each.change)})
            for each in columns
        ]


def without_rare_bars(data: Distribution) -> Distribution:
    """The bars of rare values join that of the other values, and that of new ones names none."""
    kept, others = list[Bin](), list[Bin]()
    for bar in data.bars:
        if not bar.special:
            (kept if _rows(bar, data) >= MIN_NAMED_ROWS else others).append(bar)
        elif bar.label in (OTHER_CATEGORIES, OTHER_VALUES):
            others.append(bar)
        elif bar.label.startswith("new"):
            kept.append(bar.model_copy(update={"label": NEW}))
        else:
            kept.append(bar)
    if others:
        joined = Bin(
            label=others[-1].label if others[-1].special else OTHER_VALUES,
            reference=sum(bar.reference for bar in others),
            current=sum(bar.current for bar in others),
            special=True,
        )
        kept.insert(sum(not bar.special for bar in kept), joined)
    return data.model_copy(update={"bars": kept})


def rows_of_bars(distributions: Iterable[Distribution]) -> Iterator[tuple[str, int]]:
    """Each value that has a bar, with the most rows that any distribution of its column shows."""
    most: dict[tuple[str, str], int] = {}
    for data in distributions:
        for bar in data.bars:
            if not bar.special:
                key = data.column, bar.label
                most[key] = max(most.get(key, 0), _rows(bar, data))
    return ((label, rows) for (_, label), rows in most.items())


def _rows(bar: Bin, data: Distribution) -> int:
    """On the side that has more. The same rows may be on both."""
    return round(max(bar.reference * data.reference_rows, bar.current * data.current_rows))
