"""The parts of a result's `Scope` that its schema and its rows tell."""

import numpy as np
import pyarrow as pa

from osdre.arrays import Floats
from osdre.errors import InputError
from osdre.model.manifest import Manifest
from osdre.schemas.scope import period_in_words
from osdre.tables import Schema, read_times


def options_of(schema: Schema) -> dict[str, object]:
    """The column options that a schema keeps, by the names under which they are given."""
    return {
        "time": schema.time,
        "ordered": schema.ordered or None,
        "by": schema.by,
        "given": schema.given,
        "id": schema.id,
        "label": schema.label,
        "prediction": schema.outputs,
        "model_version": schema.model_version,
    }


def left_out_of(schema: Schema) -> list[str]:
    """The columns that are neither judged nor read in a role."""
    outcomes = schema.outcome_labels if isinstance(schema, Manifest) else {}
    return [name for name in schema.left_out if name not in (*schema.in_roles, *outcomes)]


def period_of(table: pa.Table, model: Manifest) -> str | None:
    """None if the table's times are absent or unreadable, since drift does not need them."""
    if model.time is None:
        return None
    try:
        times = read_times(table, model.time, model.time_unit, model.day_first)
    except InputError:
        return None
    return period_of_times(times, model.timezone)


def period_of_times(times: Floats | None, timezone: str | None) -> str | None:
    if times is None or np.isnan(times).all():
        return None
    return period_in_words(float(np.nanmin(times)), float(np.nanmax(times)), timezone)
