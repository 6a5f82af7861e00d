"""The answer to "when would a monitor have paged?"."""

from typing import Any

from pydantic import BaseModel, Field

from osdre.schemas.frames import data_frame
from osdre.schemas.incidents import Incident
from osdre.schemas.monitors import Alarm, Window
from osdre.schemas.reportable import Reportable

_SHOWN = ["start_row", "end_row", "start_time", "end_time", "rows", "kl", "p_value", "drifted"]


class Sensitivity(BaseModel, frozen=True):
    """How often one kind of fault was caught, when it was planted in one column."""

    column: str | None = Field(description="Null for a fault of whole rows.")
    fault: str = Field(description="What was done to the rows, in words for a person.")
    tried: int = Field(description="The trials, each on another day of the history.")
    caught: int = Field(description="Those that opened a new, unmuted incident in that column.")


class Backtest(Reportable, frozen=True):
    """What a monitor would hold after a table's rows, with its last window closed."""

    windows: list[Window]
    alarms: list[Alarm]
    incidents: list[Incident]
    timezone: str = "UTC"
    """The zone on whose clock the windows were cut: the one given, or else the time column's."""
    sensitivity: list[Sensitivity] = Field(default=[], description="Only with `plant_faults`.")

    def to_pandas(self) -> Any:
        """A data frame with a row for each window. `incidents` lists the `change` of each."""
        records = [
            (*(getattr(window, name) for name in _SHOWN), [i.change for i in window.incidents])
            for window in self.windows
        ]
        return data_frame(records, [*_SHOWN, "incidents"])
