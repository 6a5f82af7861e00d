"""The column options, as commands, Python calls and a monitor's setting `columns` take them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Annotated, Any, Self

from pydantic import AfterValidator, BeforeValidator, ConfigDict, Field, with_config

from osdre.tables.limits import MAX_COLUMNS


def _listed(given: object) -> object:
    return [given] if isinstance(given, str) else given


Names = Annotated[
    Sequence[str], Field(max_length=MAX_COLUMNS), BeforeValidator(_listed), AfterValidator(tuple)
]


@with_config(ConfigDict(extra="forbid"))
@dataclass(frozen=True)
class ColumnOptions:
    """What the user says of a reference's columns, in place of what would be inferred."""

    ignore: Names = ()
    only: Names = ()
    categorical: Names = ()
    numeric: Names = ()
    text: Names = ()
    outcome: Names = ()
    time: str | None = None
    ordered: bool | None = None
    """None leaves it to the rows."""
    by: Names = ()
    given: Names = ()
    id: str | None = None
    label: str | None = None
    prediction: Names = ()
    model_version: str | None = None

    @property
    def named(self) -> list[str]:
        """The columns that some option asks for. `given` may name a part of the calendar."""
        predicted = [each.rpartition("=")[2] for each in self.prediction]
        typed = [*self.only, *self.categorical, *self.numeric, *self.text, *self.by, *self.given]
        in_roles = filter(None, [self.time, self.id, self.label, self.model_version])
        return [*typed, *self.outcome, *predicted, *in_roles]

    @classmethod
    def among(cls, arguments: Mapping[str, Any]) -> Self:
        """From the arguments of a call or a command, which has one for each field."""
        own = {each.name: arguments[each.name] for each in fields(cls)}
        return cls(**{name: given for name, given in own.items() if given is not None})
