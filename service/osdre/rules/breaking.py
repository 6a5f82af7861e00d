"""Whether a tally, a number of rows or a metric breaks a rule, and that in words."""

import re
from collections.abc import Iterable, Mapping
from datetime import datetime, time
from typing import NamedTuple

from osdre.rules.cells import FAILS_BOUND
from osdre.rules.rulebook import unreadable_key
from osdre.rules.tally import MAX_KEYS, Tally
from osdre.schemas.change import numbers
from osdre.schemas.drift import MIN_WINDOW_ROWS, Performance
from osdre.schemas.rules import BOUNDS, LENGTHS, Breach, BrokenRule, Constraint, Rule
from osdre.tables.messages import listed, quoted

_NUMBER_WORDS = {"min": "below", "above": "not above", "max": "above", "below": "not below"}
_TIME_WORDS = {"min": "before", "above": "not after", "max": "after", "below": "not before"}
_EXAMPLE = re.compile(r", such as [-+\w.]+(?: in row [\d,]+)?$")
"""What `summary` may say of one row."""


class _Failure(NamedTuple):
    """The rows that fail one test, and what follows "10 rows" to say how."""

    constraint: Constraint
    breach: Breach
    words: str


def broken_rules(
    rules: Iterable[Rule],
    tally: Tally,
    rows: int,
    performance: Mapping[str, Performance],
    id: str | None = None,
) -> list[BrokenRule]:
    """Those that so many rows break, by their settled tally. The column `id` names a row."""
    found = []
    for rule in rules:
        if rule.metric:
            found.append(broken_metric(rule, performance))
        elif rule.names:
            found.append(_broken_cells(rule, tally, rows, id))
        else:
            found.append(broken_size(rule, rows))
    return [each for each in found if each]


def broken_size(rule: Rule, rows: int) -> BrokenRule | None:
    if rule.min_rows is not None and rows < rule.min_rows:
        words = f"{_rows(rows)}, where there must be at least {rule.min_rows:,}"
    elif rule.max_rows is not None and rows > rule.max_rows:
        words = f"{_rows(rows)}, where there may be at most {rule.max_rows:,}"
    else:
        return None
    return BrokenRule(rule=rule, column=None, rows=rows, change=words, summary=words)


def broken_metric(rule: Rule, performance: Mapping[str, Performance]) -> BrokenRule | None:
    """A metric that no labels have shown yet breaks nothing."""
    metric = performance.get(str(rule.metric))
    if metric is None or metric.realised is None:
        return None
    for test, bound in rule.bounds.items():
        if isinstance(bound, float) and FAILS_BOUND[test](metric.realised, bound):
            value, limit = numbers(metric.realised, bound)
            rows = metric.labelled_rows
            words = (
                f"{rule.metric}: {value} on {rows:,} labelled rows, {_NUMBER_WORDS[test]} {limit}"
            )
            return BrokenRule(rule=rule, column=None, rows=rows, change=words, summary=words)
    return None


def tally_warnings(tally: Tally) -> list[str]:
    if not tally.is_cut:
        return []
    return [f"`unique` holds {MAX_KEYS:,} keys at a time, so repeats far apart are not counted"]


def without_example(summary: str) -> str:
    """A broken rule's `summary`, or its incident's `change`, with nothing of any one row."""
    return _EXAMPLE.sub("", summary)


def without_cells(broken: BrokenRule) -> BrokenRule:
    """A broken rule with nothing of any one row."""
    words = without_example(broken.summary)
    nothing = {"change": words, "summary": words, "example": None, "row": None}
    return broken.model_copy(update=nothing)


def _broken_cells(rule: Rule, tally: Tally, rows: int, id: str | None) -> BrokenRule | None:
    subject = " + ".join(rule.names)
    for name in rule.names:
        # Any record may leave out a key, but one that none of many has is absent.
        is_unsent = tally.unsent.get(name) == rows >= MIN_WINDOW_ROWS
        if lacking := rows if is_unsent else tally.absent.get(name):
            words = f"{name}: the column is absent"
            words += f" in {lacking:,} of {rows:,} rows" if lacking < rows else ""
            return BrokenRule(rule=rule, column=name, rows=lacking, change=words, summary=words)

    groups = [group for group in _groups(rule, tally) if _is_too_many(rule, group, rows)]
    if not groups:
        return None
    failures = [each for group in groups for each in group]
    # The words end with the example, which is of the most common failure.
    failures.sort(key=lambda each: each.breach.rows)
    last = failures[-1]
    clauses = [f"{_rows(x.breach.rows)}{_excess(rule, x, rows)} {x.words}" for x in failures]
    words = f"{subject}: {'; '.join(clauses)}"
    return BrokenRule(
        rule=rule,
        column=rule.names[0],
        rows=max(sum(each.breach.rows for each in group) for group in groups),
        change=words + _example_words(last, id),
        summary=words + _discreet_example_words(last),
        example=last.breach.example,
        row=last.breach.row,
    )


def _groups(rule: Rule, tally: Tally) -> list[list[_Failure]]:
    """A rule's failures. No row is in two of one group, so their counts can be added."""
    groups: dict[object, list[_Failure]] = {}
    for each in rule.constraints:
        kind = next((tests for tests in (BOUNDS, LENGTHS) if each.test in tests), each.test)
        if breach := tally.breaches.get(each.key):
            groups.setdefault(kind, []).append(_Failure(each, breach, _words(each)))
    bound = next((each for each in rule.constraints if each.test in BOUNDS), None)
    if bound and (breach := tally.breaches.get(unreadable_key(bound))):
        words = "with no time" if isinstance(bound.value, datetime) else "with no number"
        groups.setdefault(BOUNDS, []).append(_Failure(bound, breach, words))
    return list(groups.values())


def _tolerated_share(rule: Rule, failure: _Failure) -> float:
    is_missing = failure.constraint.test == "missing"
    return max(rule.tolerate or 0, (rule.max_missing or 0) if is_missing else 0)


def _is_too_many(rule: Rule, group: list[_Failure], rows: int) -> bool:
    failed = sum(each.breach.rows for each in group)
    is_over_share = failed / max(rows, 1) > _tolerated_share(rule, group[0])
    return is_over_share and failed > (rule.tolerate_rows or 0)


def _excess(rule: Rule, failure: _Failure, rows: int) -> str:
    """How the rows compare with those that are tolerated, if any are."""
    if share := _tolerated_share(rule, failure):
        found, allowed = numbers(100 * failure.breach.rows / rows, round(100 * share, 10))
        return f" ({found}%, with a limit of {allowed}%)"
    return f" (with a limit of {rule.tolerate_rows:,})" if rule.tolerate_rows else ""


def _words(constraint: Constraint) -> str:
    test, value = constraint.test, constraint.value
    if test == "unique":
        return "with an earlier row's value"
    if test == "missing":
        return "missing"
    if isinstance(value, tuple):
        return f"not among {listed(value)}"
    if isinstance(value, str):
        return f"not matching {quoted(value)}"
    if isinstance(value, datetime):
        moment = value.date() if value.time() == time() else f"{value:%Y-%m-%d %H:%M:%S} UTC"
        return f"{_TIME_WORDS[test]} {moment}"
    if test in LENGTHS:
        return f"{'shorter' if test == 'min_length' else 'longer'} than {value:,} characters"
    return f"{_NUMBER_WORDS[test]} {value:,.15g}"


def _example_words(failure: _Failure, id: str | None) -> str:
    """The offending value, and the row's id or number."""
    constraint, (example, row) = failure.constraint, (failure.breach.example, failure.breach.row)
    cells = [(example or {}).get(name) for name in constraint.columns]
    value = "" if None in cells else " + ".join(map(_cell_words, cells))
    place = "" if row is None else f"row {row:,}"
    if id and id not in constraint.columns and (name := (example or {}).get(id)) is not None:
        place = f"{place or 'the row'} with {id} {_cell_words(name)}"
    found = " in ".join(filter(None, [value, place]))
    return f", such as {found}" if found else ""


def _discreet_example_words(failure: _Failure) -> str:
    """Only an amount is quoted. Any other cell, even of digits, may be a name or an account."""
    constraint, breach = failure.constraint, failure.breach
    cell = (breach.example or {}).get(constraint.column)
    if not (constraint.test in BOUNDS and isinstance(cell, int | float)):
        return ""
    return f", such as {_cell_words(cell)}" + (
        "" if breach.row is None else f" in row {breach.row:,}"
    )


def _cell_words(cell: object) -> str:
    if isinstance(cell, bool):
        return str(cell).lower()
    return repr(cell).removesuffix(".0") if isinstance(cell, int | float) else quoted(cell)


def _rows(count: int) -> str:
    return f"{count:,} row{'s' * (count != 1)}"
