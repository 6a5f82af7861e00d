"""The task of a watched model whose labels have yet to come, from its predictions alone."""

import pyarrow as pa

from osdre.arrays import Floats
from osdre.model.manifest import Manifest
from osdre.preparation.prepare import MIN_KNOWN_ROWS
from osdre.schemas.columns import ColumnOptions
from osdre.tables.convert.categories import Labelled
from osdre.tables.convert.labels import OTHER_CLASS
from osdre.tables.messages import listed, quoted
from osdre.tables.names import find, is_among
from osdre.tables.nested.flatten import flatten_by
from osdre.tables.nested.paths import Paths

_FLAGS = ("0", "1"), ("false", "true")


def column_of(table: pa.Table, name: str) -> pa.ChunkedArray | None:
    """A column or a nested field, where no model has yet said how a table is read."""
    table = flatten_by(table, Paths(optional=(name,)))
    (position,) = find([name], table.column_names)
    return None if position is None else table.column(position)


def label_counts(table: pa.Table, label: str) -> dict[str, int]:
    """The rows that have each label."""
    cells = column_of(table, label)
    return {} if cells is None else dict(Labelled.read(label, cells).counts())


def are_too_few(labels: dict[str, int]) -> bool:
    """Whether a reference with those counts of labels can teach nothing of performance."""
    return len(labels) < 2 or sum(labels.values()) < MIN_KNOWN_ROWS


def awaiting_labels(
    model: Manifest, values: Floats, columns: ColumnOptions, seen: list[str]
) -> tuple[Manifest, str]:
    """A model that was made without its label, as one that takes labels, and a notice of that.

    `values` are its reference's rows, and `seen` are the few labels that have come.
    """
    label, outputs = str(columns.label), model.outputs
    named = [
        text.rpartition("=")[0].strip()
        for text in columns.prediction
        if not is_among(text, outputs)
    ]
    predictions = values[:, [model.groups[name][0] for name in outputs]]
    is_probability = not ((predictions < 0) | (predictions > 1)).any()
    if (len(outputs) > 1 and len(named) < len(outputs)) or not model.lists.keys().isdisjoint(
        outputs
    ):
        return model, "labels are not taken; give each label's probability a column, as LABEL=COL"
    if len(named) > 1:
        classes = tuple(named)
    elif named:
        flags = next((pair for pair in _FLAGS if named[0].casefold() in pair), (OTHER_CLASS,))
        classes = next(x for x in flags if x != named[0].casefold()), named[0]
    elif is_probability:
        classes = tuple(sorted(seen, key=str.casefold)) if len(seen) == 2 else _FLAGS[0]
    else:
        classes = ()
    outputs = outputs[-1:] if len(classes) == 2 else outputs
    left_out = model.left_out if is_among(label, model.left_out) else (*model.left_out, label)
    task = {"label": label, "predictions": outputs, "classes": classes, "left_out": left_out}
    reading = f"one of {listed(classes)}" if classes else "a number"
    notice = (
        f"too few of the baseline's rows have the label {quoted(label)}, which is taken to be "
        f"{reading}; if it has other classes, give the prediction as LABEL=COL. Performance is "
        "measured as labels come; rebase then, for estimates and for incidents of a loss"
    )
    return model.model_copy(update=task), notice
