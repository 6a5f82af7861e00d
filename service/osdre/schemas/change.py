"""A change in one quantity, and the one place where it is put into words."""

from typing import Literal, NamedTuple

import numpy as np

Unit = Literal["number", "share", "count"]
Figure = float | tuple[float, float]
"""One value, or the two ends of a range of numbers."""


class Change(NamedTuple):
    """What a quantity was, or was expected to be, and what it is now. `str` gives the words.

    >>> print(Change("median", 40, 50))
    median 40 → 50
    >>> print(Change("above 7", 0.1, 0.3, "share", subject="age"))
    age: above 7: 10% → 30%
    """

    quantity: str
    """What was measured, such as `median`, `missing` or `above 7`."""
    before: Figure
    now: Figure
    unit: Unit = "number"
    subject: str = ""
    """The column, segment or metric that changed, unless the reader sees that beside the words."""
    remark: str = ""
    """Follows the figures as it is, and so begins with its own space or punctuation."""

    def __str__(self) -> str:
        parts = []
        if self.subject:
            parts.append(f"{self.subject}:")
        if self.quantity:
            # Without a colon, a figure that ends the quantity would run into those that follow.
            ends_in_figure = self.quantity[-1] in "0123456789%"
            parts.append(f"{self.quantity}:" if ends_in_figure else self.quantity)
        parts.append(self._figures())
        return " ".join(parts) + self.remark

    def _figures(self) -> str:
        before, now = self.before, self.now
        if isinstance(before, tuple) or isinstance(now, tuple):
            return "{} to {} → {} to {}".format(*numbers(*np.ravel([before, now])))
        if self.unit == "share":
            return shares_text(before, now)
        if self.unit == "count":
            return f"{before:,.0f} → {now:,.0f}"
        return " → ".join(numbers(before, now))


def numbers(*values: float) -> list[str]:
    """With the fewest digits, from three up, that tell them apart."""
    for digits in range(3, np.finfo(float).precision + 3):
        texts = [
            f"{float(f'{x:.{digits}g}') if abs(x) < 10**digits else round(x) + 0:,.15g}"
            for x in values
        ]
        if len(set(texts)) == len(set(values)):
            break
    return texts


def shares_text(before: float, now: float) -> str:
    """Two shares as percentages, with the decimals that it takes to show a small change."""
    change = abs(now - before)
    decimals = int(change < 0.03) + int(0 < change < 0.001)
    return f"{before:.{decimals}%} → {now:.{decimals}%}"
