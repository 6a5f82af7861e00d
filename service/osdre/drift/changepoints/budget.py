"""A bound on the work of one search. It is counted, not timed, so a table always fares the same."""

import math

from osdre.errors import TooLargeError

REQUEST_WORK = 400_000_000
"""What the service spends on one request: about a minute of one core."""

_EXTRA_COLUMNS = 10
_EXTRA_ROWS = 2000
_EXTRA_CELLS = 1_000_000
"""With the two above, what a pass costs however few its columns and its rows, mostly in shuffles."""


class Budget:
    def __init__(self, work: float = math.inf) -> None:
        self._left = work

    def spend(self, rows: int, columns: int) -> None:
        """Count one pass over a range of rows, before it is made."""
        self._left -= (rows + _EXTRA_ROWS) * (columns + _EXTRA_COLUMNS) + _EXTRA_CELLS
        if self._left < 0:
            raise TooLargeError(
                "the table has too many rows and changes for one request; if neighbouring rows "
                "depend on each other, add ordered=true; otherwise send it in parts, or run "
                "`osdre changepoints`, which has no limit",
                code="too_much_work",
            )
