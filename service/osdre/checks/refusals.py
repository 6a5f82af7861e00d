"""Why rows were refused, in words that may leave the service.

An error's own message quotes the cell at fault, which may be an address or a card number. That
message goes back to the sender alone. An incident reaches chats and pagers, so its words are made
here, from the kind of fault and the names in the model, and from nothing that was sent.
"""

from typing import NamedTuple, Self

from osdre.tables import Schema
from osdre.tables.messages import quoted

_REPAIR = "repair the sender"
_KEEP = 'repair the sender, or set on_bad_rows to "keep"'
_FAULTS = {
    "missing_column": (
        "is absent",
        'send it, move the monitor to a model without it, or set on_bad_rows to "keep"',
    ),
    "duplicate_column": ("comes twice", _REPAIR),
    "total_row": ("ends in a row of totals", _REPAIR),
    "too_large": ("is past a limit on size", "send less at a time"),
    "unreadable_table": ("cannot be read", _REPAIR),
    "unsupported_format": ("is in a format that osdre does not read", _REPAIR),
    "not_a_record": ("is not a JSON object", _REPAIR),
    "needs_registry": ("is not JSON", "if it is Avro, give osdre consume a --schema-registry"),
    "no_columns": ("has none of the model's columns", _REPAIR),
}
"""By an error's code: what is wrong with a column or with the whole, and the remedy."""


class Refusal(NamedTuple):
    """The column at fault, if it is one of the model's, and the fault with its remedy."""

    column: str | None
    words: str

    @classmethod
    def of(cls, code: str, column: str | None, schema: Schema, whole: str) -> Self:
        """`whole` is what was refused, such as "a batch"."""
        if column not in (*schema.groups, schema.time, schema.id, schema.label):
            column = None
        if code in _FAULTS:
            fault, remedy = _FAULTS[code]
        elif column is None:
            fault, remedy = "does not fit the model", _REPAIR
        else:
            fault, remedy = f"has a cell that is not {_wanted(column, schema)}", _KEEP
        subject = whole if column is None else f"column {quoted(column)}"
        return cls(column, f"{subject} {fault}; {remedy}")


def _wanted(column: str, schema: Schema) -> str:
    """What each cell of a column must be."""
    if column == schema.time:
        return "a time"
    if column == schema.id:
        return "an id"
    if column == schema.label:
        return "a known label"
    if column in schema.texts:
        return "a text"
    if column in schema.lists:
        return f"a list of {len(schema.lists[column]):,} numbers"
    if column in schema.predictions and schema.classes:
        return "a probability"
    return "a number" if schema.numeric[schema.groups[column][0]] else "a category"
