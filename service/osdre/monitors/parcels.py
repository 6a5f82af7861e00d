"""Small tables that a monitor takes as one batch, since a batch costs far more than its rows."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from http import HTTPStatus
from itertools import groupby
from typing import Literal

import pyarrow as pa

from osdre.errors import OsdreError
from osdre.monitors.service import Monitors, Terms
from osdre.monitors.store.repository import Repository
from osdre.tables.convert.stacking import stack

Outcome = Literal["taken", "waiting", "repeated", "passed_over"] | OsdreError


@dataclass(kw_only=True)
class Parcel:
    """What one caller has for a monitor, and what has become of it."""

    table: pa.Table | OsdreError | None = None
    """Its rows, or why they could not be read."""
    receipt: int | None = None
    """Of parcels that have the same one, only the first counts."""
    half: int | None = None
    """The key of the stored event that it has used up."""
    may_page: bool = True
    """Whether its refusal is an incident."""
    outcome: Outcome | None = None


class _RepeatedError(Exception):
    """The monitor has had one of a batch's parcels before."""


def deliver(monitors: Monitors, name: str, parcels: Sequence[Parcel]) -> None:
    """Give a monitor the parcels' rows, in order, and each parcel its outcome.

    A bad one costs only itself. After an error of the service, the rest have no outcome.
    """

    def columns(parcel: Parcel) -> object:
        table: pa.Table = parcel.table
        return set(table.column_names) if isinstance(table, pa.Table) else id(parcel)

    for _, alike in groupby(parcels, columns):
        _deliver_together(monitors, name, list(alike))


def _deliver_together(monitors: Monitors, name: str, parcels: list[Parcel]) -> None:
    outcome = _attempt(monitors, name, parcels)
    if outcome == "taken" or len(parcels) == 1:
        for parcel in parcels:
            parcel.outcome = outcome
        return
    middle = len(parcels) // 2
    _deliver_together(monitors, name, parcels[:middle])
    _deliver_together(monitors, name, parcels[middle:])


def _attempt(monitors: Monitors, name: str, parcels: list[Parcel]) -> Outcome:
    tables: list[pa.Table] = [parcel.table for parcel in parcels]
    try:
        table = tables[0] if len(tables) == 1 else stack(tables).combine_chunks()
    except (pa.ArrowException, KeyError):  # as from a list in one and a number in another
        return OsdreError("the tables do not go together")

    def read(_: object) -> pa.Table:
        if isinstance(table, OsdreError):
            raise table
        return table

    may_page = len(parcels) == 1 and parcels[0].may_page
    try:
        monitors.ingest(name, read, terms=Terms(may_page, partial(_claim, parcels)))
    except _RepeatedError:
        return "repeated"
    except OsdreError as error:
        if error.status >= HTTPStatus.INTERNAL_SERVER_ERROR:
            raise
        return error
    return "taken"


def _claim(parcels: list[Parcel], repository: Repository) -> None:
    receipts = [parcel.receipt for parcel in parcels if parcel.receipt is not None]
    if len(set(receipts)) < len(receipts) or repository.receipts.seen(receipts):
        raise _RepeatedError
    repository.receipts.claim(receipts, repository.last_batch_at)
    repository.halves.remove([parcel.half for parcel in parcels if parcel.half is not None])
