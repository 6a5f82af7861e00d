"""A reference and its rows, without some of their columns."""

from collections.abc import Collection
from dataclasses import replace

from osdre.model.manifest import Manifest
from osdre.model.reference_rows import ReferenceRows
from osdre.tables import Rows, Schema


def narrowed(
    model: Manifest, reference: ReferenceRows, omitted: Collection[str]
) -> tuple[Manifest, ReferenceRows]:
    """A baseline of the other columns. It has no labels and no outcomes."""
    fields = {
        "kind": "baseline",
        "columns": tuple(column for column in model.columns if column.group not in omitted),
        "left_out": (*model.left_out, *sorted(omitted)),
        "by": tuple(name for name in model.by if name not in omitted),
        "given": tuple(name for name in model.given if name not in omitted),
        "predictions": (),
        "outcomes": (),
    }
    narrow = Manifest.model_validate(dict(model) | fields)
    categorical = [model.columns[i].group for i in model.positions("categorical")]
    seen = reference.seen[[i for i, name in enumerate(categorical) if name not in omitted]]
    values = in_columns(reference.rows, model, narrow).values
    return narrow, ReferenceRows(values, seen, times=reference.times)


def in_columns(rows: Rows, schema: Schema, narrow: Schema) -> Rows:
    """Rows of a `schema`, with only the columns of a `narrow` one."""
    positions = [i for name in narrow.groups for i in schema.groups[name]]
    unseen = {name: labels for name, labels in rows.unseen.items() if name in narrow.groups}
    return replace(rows, values=rows.values.take(positions, axis=1), unseen=unseen)
