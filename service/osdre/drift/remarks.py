"""What a person should know about a window beside the figures."""

import numpy as np

from osdre.drift.baseline import Baseline
from osdre.drift.lists import empty_groups, group_names
from osdre.tables.schema import Rows, Schema

_MAX_NAMED = 5
_MAX_REMARKS = 20


def remarks(baseline: Baseline, schema: Schema, rows: Rows, kl: float) -> list[str]:
    found = []
    if kl > np.log(len(baseline.values)):
        found.append(
            "the window has little or no overlap with the reference, so its KL is extrapolated "
            "and may be far larger"
        )
    if baseline.ordered and len(rows) > 2 * baseline.null.sizes[-1]:
        found.append(
            f"the reference calibrates ordered windows of up to {baseline.null.sizes[-1]} rows; "
            "for this longer one the p-value assumes that there are no slower cycles"
        )
    found += _empty_columns(baseline, schema, rows) + _unseen_categories(baseline, schema, rows)
    return shortened(found)


def shortened(found: list[str]) -> list[str]:
    if len(found) > _MAX_REMARKS:
        return [*found[:_MAX_REMARKS], f"and {len(found) - _MAX_REMARKS} more like these"]
    return found


def hidden_change(schema: Schema, pair: list[int]) -> str:
    remark = "no column has moved much alone: what has changed is how the columns go together"
    names = " and ".join(f'"{name}"' for name in group_names(pair, schema))
    return f"{remark}, most of all {names}" if pair else remark


def _empty_columns(baseline: Baseline, schema: Schema, rows: Rows) -> list[str]:
    reference = baseline.reference
    in_reference = reference.counts[reference.levels.missing] == len(reference)
    in_window = np.atleast_1d(np.isnan(rows.values).all(axis=0))
    sides = {"reference": empty_groups(in_reference, schema)}
    sides["window"] = empty_groups(in_window, schema)
    return [
        f'column "{name}" is all missing in the '
        + " and the ".join(side for side, empty in sides.items() if name in empty)
        for name in schema.groups
        if any(name in empty for empty in sides.values())
    ]


def _unseen_categories(baseline: Baseline, schema: Schema, rows: Rows) -> list[str]:
    found = []
    for seen, i in zip(baseline.seen, schema.positions("categorical"), strict=True):
        column, codes = schema.columns[i], rows.values[:, i]
        known = np.unique(codes[codes >= 0]).astype(int)
        # A pair model's schema also has the categories that only its target showed.
        names = [column.categories[code] for code in known[~seen[known]]]
        if names := rows.unseen.get(column.name, []) + names:
            quoted = ", ".join(f'"{name[:80]}"' for name in names[:_MAX_NAMED])
            found.append(f'column "{column.name}" has categories not in the reference: {quoted}')
    return found
