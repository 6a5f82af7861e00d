"""The answer to "has this window drifted?"."""

from typing import Annotated, Any

from pydantic import BaseModel, Field

from osdre.schemas.frames import data_frame
from osdre.schemas.reportable import Reportable
from osdre.schemas.rules import BrokenRules

ALPHA = 0.01
MIN_KL = 0.02
MIN_WINDOW_ROWS = 20
MIN_REFERENCE_ROWS = {False: 100, True: 200}
"""What calibrates drift, of independent and of ordered rows."""
MAX_BLAMED_ROWS = 50
MAX_BLAMED_COLUMNS = 10
MAX_SEGMENT_COLUMNS = 3


class ColumnDrift(BaseModel, frozen=True):
    """How far one column has moved by itself."""

    name: str
    kl: float
    change: str | None = Field(
        default=None,
        description="For a leading column, what moved, in words for a person: `median 40 → 50`.",
        exclude_if=lambda value: value is None,
    )


class Segment(BaseModel, frozen=True, coerce_numbers_to_str=True):
    """The rows that have one value in a `by` column."""

    column: str
    value: str = Field(description="`(other)` stands for rare, new and missing values.")


class SegmentDrift(Segment, frozen=True):
    """How far one segment's rows are from the reference's rows of that segment."""

    rows: int
    kl: float = Field(description="In nats, of the other columns within this segment.")
    p_value: float = Field(description="It allows for the number of segments.")
    drifted: bool = Field(description="Whether p_value < alpha and kl ≥ min_kl.")
    columns: list[ColumnDrift] = Field(description="If it has drifted, its leading columns.")


class OutcomeEstimate(BaseModel, frozen=True):
    """An outcome's mean on rows that lack it, beside its mean in the reference."""

    reference: float = Field(description="The outcome's mean in the reference.")
    estimate: float = Field(
        description="Its mean on these rows, if the outcome given the columns has not changed."
    )
    interval: tuple[float, float] = Field(description="A 90% interval.")


class Performance(BaseModel, frozen=True):
    """One metric of the watched model. A figure is null where the metric is not defined."""

    reference: float | None
    estimate: float | None = Field(
        description="On these rows, if the label given the columns has not changed. It differs "
        "from `reference` by what the traffic's shift explains."
    )
    interval: tuple[float, float] | None = Field(description="A 90% interval.")
    realised: float | None = Field(default=None, description="On the rows whose labels have come.")
    labelled_rows: int = 0
    concept_change: float | None = Field(
        default=None, description="`realised`, less the estimate for those very rows."
    )
    concept_p_value: float | None = Field(
        default=None,
        description="How often they would do this much worse or better than estimated, had the "
        "label's link to the columns not changed.",
    )
    loss_p_value: float | None = Field(
        default=None,
        description="Only for a loss that is large enough to matter: how often a healthy model "
        "would show one as clear, in any metric. Under alpha, the model is clearly worse.",
        exclude_if=lambda value: value is None,
    )

    def is_clear_loss(self, alpha: float = ALPHA) -> bool:
        """Whether the labels show that the model is clearly worse in this metric."""
        return self.loss_p_value is not None and self.loss_p_value < alpha


Performances = Annotated[
    dict[str, Performance],
    Field(description="From a model with a label and a prediction.", exclude_if=lambda x: not x),
]


class VersionDrift(BaseModel, frozen=True, coerce_numbers_to_str=True):
    """The rows that one version of the watched model answered."""

    value: str = Field(description="What the version's column holds in these rows.")
    rows: int
    kl: float | None = Field(description="From the reference, in nats. Null for too few rows.")
    columns: list[ColumnDrift] = Field(description="Its leading columns, predictions included.")
    performance: dict[str, Performance] = Field(description="Empty without labels to learn from.")

    def clear_losses(self, alpha: float = ALPHA) -> dict[str, Performance]:
        """The metrics in which the labels show that it is clearly worse than the other versions."""
        return _clear_losses(self.performance, alpha)


def _clear_losses(metrics: dict[str, Performance], alpha: float) -> dict[str, Performance]:
    return {name: metric for name, metric in metrics.items() if metric.is_clear_loss(alpha)}


VersionDrifts = Annotated[
    list[VersionDrift],
    Field(
        description="With `--model-version`: each version's own rows, the most common first.",
        exclude_if=lambda value: not value,
    ),
]
ContextKl = Annotated[
    float | None,
    Field(
        description="From a model with a context: how far that has moved. The other figures are "
        "then given the context.",
        exclude_if=lambda value: value is None,
    ),
]
OutsideRows = Annotated[
    int | None,
    Field(
        description="With a context: the rows that were not judged, since the reference has too "
        "few in theirs.",
        exclude_if=lambda value: value is None,
    ),
]
SampledRows = Annotated[
    int | None,
    Field(
        description="If the rows were too many to hold: those that the estimates are from.",
        exclude_if=lambda value: value is None,
    ),
]
Outcomes = Annotated[
    dict[str, OutcomeEstimate],
    Field(description="From a model with outcomes.", exclude_if=lambda value: not value),
]
SegmentDrifts = Annotated[
    list[SegmentDrift],
    Field(
        description="From a model with `by` columns: each segment that has enough rows to be "
        "judged, the clearest first.",
        exclude_if=lambda value: not value,
    ),
]
BlamedRows = Annotated[
    list[int],
    Field(
        description="Up to 50 rows that are most typical of the change, the most typical first.",
        exclude_if=lambda value: not value,
    ),
]


class Drift(Reportable, BaseModel, frozen=True):
    """How far some rows are from the reference, whether that is chance, and what moved."""

    rows: int
    kl: float = Field(description="KL(window ‖ reference), in nats.")
    kl_interval: tuple[float, float] = Field(description="A 95% interval.")
    p_value: float = Field(description="How often a window without drift looks this different.")
    drifted: bool = Field(description="Whether p_value < alpha and kl ≥ min_kl.")
    columns: list[ColumnDrift] = Field(description="Each column's own KL, largest first.")
    warnings: list[str]
    mean_log_ratio: float | None = Field(
        default=None,
        description="From a pair model only: positive for rows like its target. It is not a KL.",
        exclude_if=lambda value: value is None,
    )
    outcomes: Outcomes = {}
    blamed_rows: BlamedRows = []
    segments: SegmentDrifts = []
    context_kl: ContextKl = None
    outside_rows: OutsideRows = None
    performance: Performances = {}
    sampled_rows: SampledRows = None
    broken_rules: BrokenRules = []
    versions: VersionDrifts = []

    def clear_losses(self, alpha: float = ALPHA) -> dict[str, Performance]:
        """The metrics in which the labels show that the watched model is clearly worse."""
        return _clear_losses(self.performance, alpha)

    def worse_versions(self, alpha: float = ALPHA) -> list[VersionDrift]:
        """The versions that the labels show to be clearly worse than the others."""
        return [version for version in self.versions if version.clear_losses(alpha)]

    def fails_gate(self, alpha: float) -> bool:
        """Whether `--fail-on-drift` should stop a pipeline for these rows."""
        has_drifted = self.drifted or any(segment.drifted for segment in self.segments)
        is_worse = self.clear_losses(alpha) or self.worse_versions(alpha)
        return has_drifted or bool(self.broken_rules or is_worse)

    def to_pandas(self) -> Any:
        """A data frame with a row for each column, largest first: `name`, `kl` and `change`."""
        records = [(column.name, column.kl, column.change) for column in self.columns]
        return data_frame(records, ["name", "kl", "change"])
