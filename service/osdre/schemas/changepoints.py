"""The answer to "where did this sequence change?"."""

from pydantic import BaseModel, Field

from osdre.schemas.drift import ColumnDrift


class ChangePoint(BaseModel, frozen=True):
    row: int = Field(description="The first row after the change, counted from 0 as it was given.")
    p_value: float = Field(
        description="How often the two segments beside it, had nothing changed, would show a "
        "split this clear anywhere."
    )
    kl: float = Field(description="KL(segment after ‖ segment before), in nats.")
    columns: list[ColumnDrift] = Field(description="Those that moved, by falling KL.")
    time: str | float | None = Field(
        default=None,
        description="That row's cell in the time column, where one orders the rows.",
        exclude_if=lambda value: value is None,
    )


class ChangePoints(BaseModel, frozen=True):
    rows: int
    ordered: bool = Field(description="Whether neighbouring rows were allowed to be dependent.")
    changepoints: list[ChangePoint] = Field(description="In the order in which they happened.")
    warnings: list[str]
