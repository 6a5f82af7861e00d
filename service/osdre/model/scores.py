"""What a model says about each row."""

from dataclasses import dataclass
from typing import Annotated

from pydantic import GetPydanticSchema

from osdre.arrays import Floats

# An array in Python and a list of numbers in JSON, with no Python loop between them.
PerRow = Annotated[Floats, GetPydanticSchema(lambda _, schema_of: schema_of(list[float]))]


@dataclass(frozen=True)
class Scores:
    """`log_ratio` is log p(row) under `numerator` minus log p(row) under `denominator`.

    A reference-only model also gives `log_density`, which is low for unusual rows.
    """

    numerator: str
    denominator: str
    log_ratio: PerRow
    log_density: PerRow | None = None

    def columns(self) -> dict[str, Floats]:
        """The values that there is one of for each row."""
        if self.log_density is None:
            return {"log_ratio": self.log_ratio}
        return {"log_ratio": self.log_ratio, "log_density": self.log_density}

    def sides(self) -> dict[str, str]:
        return {"numerator": self.numerator, "denominator": self.denominator}

    def of_rows(self, start: int, end: int) -> "Scores":
        density = None if self.log_density is None else self.log_density[start:end]
        return Scores(self.numerator, self.denominator, self.log_ratio[start:end], density)
