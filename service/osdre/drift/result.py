"""The answer to "has this window drifted?"."""

from pydantic import BaseModel, Field

ALPHA = 0.01
MIN_KL = 0.02


class ColumnDrift(BaseModel, frozen=True):
    name: str
    kl: float


class Drift(BaseModel, frozen=True):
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
