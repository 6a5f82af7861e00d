"""What `manifest.json` says about a model."""

import math
from collections.abc import Callable
from typing import Literal

from pydantic import BaseModel, Field, JsonValue

from osdre.errors import InputError
from osdre.tables.convert.outcomes import Outcome
from osdre.tables.names import fold
from osdre.tables.schema import Schema

FORMAT_VERSION = 3
FORMAT_WITHOUT_TEXT = 2
"""Format 3 adds text and the outlier score. Earlier releases can read a bundle with neither."""

Kind = Literal["pair", "reference_only", "baseline"]


class Diagnostics(BaseModel, frozen=True, extra="allow"):
    """Figures from rows that training never saw, and the reasons, if any, not to trust a model."""

    held_out_rows: int = 0
    """Of the numerator: the target of a pair model, otherwise the reference.

    A baseline is not trained, so it has none, and its figures below are only their defaults.
    """
    mean_log_ratio: float = 0.0
    """Over those rows. It estimates KL(numerator ‖ denominator)."""
    mean_log_ratio_error: float = 0.0
    auc: float = 0.5
    """How well the log-ratio tells the numerator's rows from the denominator's."""
    overlap: float = 1.0
    """The mass that the two distributions share, from 0 to 1."""
    log_loss: float = math.log(2)
    training_log_loss: float = math.log(2)
    calibration_slope: float | None = None
    """The factor by which log-ratios should be multiplied. None if it cannot be measured."""
    log_normaliser: float = 0.0
    """The log of the mean ratio under the denominator, which is 0 for an exact ratio."""
    log_normaliser_error: float | None = None
    median_log_density: float | None = None
    warnings: tuple[str, ...] = ()


class Manifest(Schema, frozen=True):
    """A model's columns, its kind, how it was made and how well that went."""

    format_version: int = FORMAT_WITHOUT_TEXT
    kind: Kind
    settings: dict[str, JsonValue]
    diagnostics: Diagnostics
    outcomes: tuple[Outcome, ...] = ()
    ordered_by: Literal["user", "rows"] | None = Field(default=None, exclude_if=lambda by: not by)
    """What settled `ordered`. In a bundle that does not say, only the user can have set it."""
    timezone: str | None = Field(default=None, exclude_if=lambda zone: zone is None)
    """The IANA zone of the reference's time column, if it had one. Monitors take it by default."""
    versions: dict[str, list[str]] = Field(default={}, exclude_if=lambda found: not found)
    """The watched model's in the reference, each with the inputs that it does not send."""

    @property
    def declared_order(self) -> bool | None:
        """The option `ordered` as the user gave it, which models of later rows inherit."""
        if self.ordered_by is None:
            return self.ordered or None
        return self.ordered if self.ordered_by == "user" else None

    @property
    def has_network(self) -> bool:
        return self.kind != "baseline"

    @property
    def outcome_labels(self) -> dict[str, str | None]:
        return {outcome.name: outcome.label for outcome in self.outcomes}

    def reads(self) -> Callable[[str], bool]:
        """Whether a table's column is needed, by its name. Two that are left out name its rows."""
        roles = *self.in_roles, *self.outcome_labels, *self.left_out[:2]
        names = {fold(name) for name in (*self.groups, *self.names, *roles)}
        return lambda name: fold(name) in names

    def require_network(self, task: str) -> None:
        if not self.has_network:
            raise InputError(
                f"{task} needs a network, and this model is a baseline, which has none; make a "
                "model with `osdre train`",
                code="needs_training",
            )
