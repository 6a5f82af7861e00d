"""What counts as a clear loss on the labels, for a gate and for a monitor's incidents alike.

A loss is clear if it is beyond chance, and large enough to matter. It is measured from the
estimate for the very rows that have labels, so harder traffic is no loss.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtr

from osdre.arrays import Floats
from osdre.schemas.drift import MIN_WINDOW_ROWS
from osdre.schemas.metrics import LEAST_LOSS, errors_of

MIN_LABELS = MIN_WINDOW_ROWS
"""With fewer, a metric is too far from normally distributed to be tested."""
_NEARLY_ALL = 0.9
"""The share of rows with labels from which those may well be all of one class."""


class Gap(NamedTuple):
    """One metric on some labelled rows, beside its estimate for them."""

    metric: str
    realised: float
    expected: float
    error: float
    """The standard error of their difference."""
    rows: int

    @property
    def loss(self) -> float:
        """How much worse than expected the metric is. It is negative if it is better."""
        return errors_of(self.metric, self.realised) - errors_of(self.metric, self.expected)

    @property
    def z(self) -> float:
        """The loss, in standard errors."""
        return self.loss / self.error

    def loss_p_value(self, tests: int) -> float | None:
        """How often the worst of so many `tests` of a healthy model shows such a loss.

        None if the loss is too small to matter, or rests on too few labels.
        """
        least = LEAST_LOSS * max(errors_of(self.metric, self.expected), 0)
        if self.rows < MIN_LABELS or self.loss <= least:
            return None
        return min(tests * float(ndtr(-self.z)), 1)

    def is_clear(self, tests: int, level: float) -> bool:
        p_value = self.loss_p_value(tests)
        return p_value is not None and p_value < level


def judged_metrics(classes: int, labels: Floats) -> list[str]:
    """The metrics in which these labels can show a loss. NaN is a label that has not come.

    There are none while only one kind of label has come, as a fraud's comes first.
    """
    known = labels[~np.isnan(labels)]
    if is_one_sided(known, len(known) / max(len(labels), 1)):
        return []
    return ["accuracy", "roc_auc", "f1"] if classes else ["mae"]


def is_one_sided(known: Floats, share_of_rows: float) -> bool:
    """Whether only some rows have their labels yet, and those are all of one kind."""
    return len(np.unique(known)) < 2 and share_of_rows < _NEARLY_ALL
