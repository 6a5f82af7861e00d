"""The tables that a model is made from: files, or the retained rows of monitors."""

from dataclasses import replace
from typing import Any, NamedTuple

from osdre.errors import InputError
from osdre.model.bundle import GRAPH, Bundle
from osdre.model.manifest import Manifest
from osdre.monitors.inherited_columns import with_left_out
from osdre.monitors.retraining.inherit_schema import inherit_schema
from osdre.monitors.retraining.remote import Address, monitor_address
from osdre.monitors.retraining.retained import Retained, fetch
from osdre.preparation.flattening import flattened
from osdre.schemas.columns import ColumnOptions
from osdre.tables import TableLike, as_source
from osdre.tables.read.buckets import bucket_at, is_in_bucket
from osdre.tables.read.files import Dialect
from osdre.tables.read.locations import format_of
from osdre.tables.read.sources import FileName


class Sources(NamedTuple):
    """The tables of the reference and of any target, and how their columns are to be read."""

    tables: list[TableLike]
    columns: ColumnOptions
    inherited: Manifest | None = None
    """The model of the monitor whose rows are the reference.

    Retained times are converted, and so show neither the senders' unit nor their zone.
    """

    def finish(self, model: Bundle) -> Bundle:
        """A model that was made from the tables, told what they could not say."""
        if self.inherited is None or model.manifest.time is None:
            return model
        unit = self.inherited.time_unit or model.manifest.time_unit
        times = {"time_unit": unit, "timezone": self.inherited.timezone}
        manifest = model.manifest.model_copy(update=times)
        return Bundle.build(manifest, model.files.get(GRAPH, b""), model.arrays)


def read_sources(
    sources: dict[str, str],
    columns: ColumnOptions,
    since_change: bool,
    dialect: Dialect,
) -> Sources:
    """`sources` has a path or an address for the `reference`, and perhaps for a `target`."""
    monitors = _retained(sources, since_change)
    tables = _tables(sources, monitors, dialect)
    if monitors:
        head = flattened(next(as_source(tables[0]).pieces()), columns)[0]
        columns = inherit_schema(columns, head.column_names, monitors)
    for side, rows in monitors.items():
        rows.check_enough(side, bool(columns.ordered or columns.time))
    if "reference" not in monitors:
        return Sources(tables, columns)
    model = monitors["reference"].model
    tables[0], left_out = with_left_out(tables[0], model)
    return Sources(tables, replace(columns, ignore=[*columns.ignore, *left_out]), model)


def _retained(sources: dict[str, str], since_change: bool) -> dict[str, Retained]:
    """The sides that are monitors. Of two, `since_change` is for the target."""
    addresses: dict[str, Address] = {
        side: address
        for side, text in sources.items()
        if not is_in_bucket(text) and (address := monitor_address(side, text))
    }
    if since_change and not addresses:
        raise InputError(
            "--since-change picks among a monitor's rows; give its address in place of a file, "
            "or leave the option out"
        )
    return {
        side: fetch(address, side, since_change and side == list(addresses)[-1])
        for side, address in addresses.items()
    }


def _tables(sources: dict[str, str], monitors: dict[str, Retained], dialect: Dialect) -> list[Any]:
    model = next((rows.model for rows in monitors.values()), None)

    def read(address: str) -> TableLike:
        path = bucket_at(address).path if is_in_bucket(address) else address
        is_unnamed = model and format_of(path, dialect.format)[0] == "npy"
        name = FileName(address, dialect)
        return as_source(name, model if is_unnamed else None) if monitors else name

    return [monitors[s].table if s in monitors else read(text) for s, text in sources.items()]
