"""A bound on the work of one search. It is counted, not timed, so a table always fares the same."""

import math

from osdre.errors import TooLargeError

REQUEST_WORK = 5_000_000_000
"""What the service spends on one request, in cells read: about a minute of one core."""

_FITTING_ROWS = 10_000
_EXTRA_WIDTH = 50
"""Together, what a test costs however few its rows and its features."""


class Budget:
    """The work that a search has left."""

    def __init__(self, work: float = math.inf) -> None:
        self._left = work

    def spend(self, rows: int, width: int) -> None:
        """Count one test, which read so many rows or blocks of so many features."""
        self._left -= (rows + _FITTING_ROWS) * (width + _EXTRA_WIDTH)
        if self._left < 0:
            raise TooLargeError(
                "the table has too many rows and changes for one request; if neighbouring rows "
                "depend on each other, add ordered=true; otherwise send it in parts, or run "
                "`osdre changepoints`, which has no limit",
                code="too_much_work",
            )
