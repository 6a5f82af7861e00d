"""What a model says about each row."""

from dataclasses import dataclass, field
from typing import Annotated

from pydantic import GetPydanticSchema

from osdre.arrays import Floats

# An array in Python and a list of numbers in JSON, with no Python loop between them.
PerRow = Annotated[Floats, GetPydanticSchema(lambda _, schema_of: schema_of(list[float]))]

PER_ROW = ("log_ratio", "log_density", "percentile", "outlier_score")
"""In the order of every answer. Callers may read by position, so a new one goes last."""


@dataclass(frozen=True)
class Scores:
    """`log_ratio` is log p(row) under `numerator` minus log p(row) under `denominator`.

    A reference-only model also gives `log_density`; `outlier_score`, which is high for unusual
    rows; and `percentile`: the share of reference rows, from 0 to 100, whose `outlier_score` is no
    lower. If they were asked for, `shares` are the nats that each column adds to a pair model's
    `log_ratio`, or to `outlier_score`.
    """

    numerator: str
    denominator: str
    log_ratio: PerRow
    log_density: PerRow | None = None
    percentile: PerRow | None = None
    outlier_score: PerRow | None = None
    shares: dict[str, PerRow] | None = field(default=None, kw_only=True)

    def columns(self) -> dict[str, Floats]:
        """The values that there is one of for each row."""
        return {name: values for name in PER_ROW if (values := getattr(self, name)) is not None}

    def flat(self) -> dict[str, Floats]:
        """As a table's columns. The prefix keeps a user's names apart from ours, and as text."""
        shares = {f"share:{name}": values for name, values in (self.shares or {}).items()}
        return self.columns() | shares

    def sides(self) -> dict[str, str]:
        return {"numerator": self.numerator, "denominator": self.denominator}

    def of_rows(self, start: int, end: int) -> "Scores":
        columns = [values[start:end] for values in self.columns().values()]
        return Scores(self.numerator, self.denominator, *columns)
