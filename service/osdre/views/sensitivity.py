"""A backtest's planted faults, as the terminal and the report both tell of them."""

from collections import defaultdict
from collections.abc import Sequence
from statistics import mean

from osdre.schemas.backtests import Sensitivity


def summary(found: Sequence[Sensitivity]) -> str:
    """How many faults were never, sometimes and always caught, in a sentence."""
    never = sum(not each.caught for each in found)
    always = sum(each.caught == each.tried for each in found)
    return (
        f"Planted faults: {never:,} of {len(found):,} were never caught, "
        f"{len(found) - never - always:,} sometimes, and {always:,} always."
    )


def weakest_first(found: Sequence[Sensitivity]) -> dict[str | None, list[Sensitivity]]:
    """Each column's faults. Both the columns and their faults begin with the most often missed."""
    columns = defaultdict(list)
    for each in sorted(found, key=_share_caught):
        columns[each.column].append(each)
    order = sorted(columns, key=lambda name: mean(map(_share_caught, columns[name])))
    return {name: columns[name] for name in order}


def _share_caught(each: Sensitivity) -> float:
    return each.caught / each.tried
