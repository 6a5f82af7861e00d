"""The options that say what a table's columns are, for every command that makes a reference."""

import inspect
from collections.abc import Callable
from functools import wraps
from typing import Annotated, Any

from typer import Option

from osdre.cli.options import Categorical, Ignore, Numeric, Ordered, Time
from osdre.schemas.columns import ColumnOptions


def _one(help: str) -> object:
    return Annotated[str | None, Option(metavar="COL", help=help)]


def _several(help: str, metavar: str = "COL") -> object:
    return Annotated[list[str] | None, Option(metavar=metavar, help=help)]


_OPTIONS = {
    "ignore": Ignore,
    "only": _several("Leave out every column that no option names. It repeats."),
    "categorical": Categorical,
    "numeric": Numeric,
    "text": _several("Read a column as free text. Sentences are read so unasked."),
    "outcome": _several("A column known only in the reference, to estimate elsewhere."),
    "time": Time,
    "ordered": Ordered,
    "by": _several("Judge each common value of a column apart as well, as a segment."),
    "given": _several("A context: judge the other columns given it. Or hour, weekday, month."),
    "id": _one("The column that joins a late label to its row."),
    "label": _one("The truth that a watched model predicts."),
    "prediction": _several("That model's output: a probability, or a number.", "[LABEL=]COL"),
    "model_version": _one("Which version of that model answered. It is no feature."),
}
"""One for each field of `ColumnOptions`, in the order of `--help`."""


def with_column_options(command: Callable[..., None]) -> Callable[..., None]:
    """A command that has an option for each field of its parameter `columns`, in place of that."""

    @wraps(command)
    def run(*given: Any, **arguments: Any) -> None:
        others = {name: each for name, each in arguments.items() if name not in _OPTIONS}
        command(*given, **others, columns=ColumnOptions.among(dict.fromkeys(_OPTIONS) | arguments))

    signature, parameters = inspect.signature(command), []
    for parameter in signature.parameters.values():
        if parameter.name != "columns":
            parameters.append(parameter)
            continue
        for name, option in _OPTIONS.items():
            parameters.append(parameter.replace(name=name, annotation=option, default=None))
    run.__signature__ = signature.replace(parameters=parameters)  # type: ignore[attr-defined]
    return run
