"""Streams with seasons, and the faults that are put into them."""

from dataclasses import dataclass
from itertools import cycle
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

import osdre
from benchmarks.common import data_file
from osdre.monitors.planting.faults import (
    CellChange,
    Reach,
    emptied,
    multiplied_by,
    prefixed_with,
    replaced_by,
    rounded_to,
    shuffled,
)

REFERENCE_DAYS, BROKEN_EVERY = 59, 12


class Fault(NamedTuple):
    """A fault of `--plant-faults`, for some rows of a data frame.

    `change` gives the new values of a share of a column, or of one segment's part of it.
    """

    name: str
    column: str
    change: CellChange | None
    """None drops the rows."""
    share: float = 1
    segment: tuple[str, str] | None = None

    def put(self, table, rows, rng):
        rows = np.asarray(rows) & Reach(self.share, self.segment).rows(table, rng)
        if self.change is None:
            return table[~rows]
        cells = table[self.column]
        return table.assign(**{self.column: cells.where(~rows, self.change(cells, rng))})


@dataclass
class Traffic:
    """A table in the order of its `time` column, whose first days are the reference."""

    table: pd.DataFrame
    time: str
    by: list[str]
    faults: list[Fault]

    def __post_init__(self):
        self.day = self.table[self.time].dt.tz_localize(None).dt.floor("D")
        self.judged = list(self.day.drop_duplicates())[REFERENCE_DAYS:]
        self.broken = self.judged[BROKEN_EVERY - 1 :: BROKEN_EVERY]
        self.reference = self.table[self.day < self.judged[0]]

    def baseline(self):
        return osdre.baseline(self.reference, time=self.time, by=self.by)

    def with_fault(self, fault):
        return fault.put(self.table, self.day.isin(self.broken), np.random.default_rng(0))

    def with_faults_in_turn(self, days, rng):
        """The table with each of `days` broken by the next kind of fault, and each day's fault."""
        plan = dict(zip(days, cycle(self.faults)))
        table = self.table
        for fault in self.faults:
            own_days = [day for day in days if plan[day] is fault]
            table = fault.put(table, self.day[table.index].isin(own_days), rng)
        return table, plan


def day_begun(incident):
    """The day on which an incident began, in the form of `Traffic.day`."""
    return pd.Timestamp(incident.start_time).tz_localize(None).floor("D")


def flights():
    faults = [
        Fault("km for DL", "distance", multiplied_by(1.609), segment=("carrier", "DL")),
        Fault("km for WN", "distance", multiplied_by(1.609), segment=("carrier", "WN")),
        Fault("5% missing", "distance", emptied, 0.05),
        Fault("10% at 0", "arr_delay", replaced_by(0), 0.1),
        Fault("3% with a K", "dest", prefixed_with("K"), 0.03),
        Fault("20% of another row", "air_time", shuffled, 0.2),
        Fault("No rows of US", "carrier", None, segment=("carrier", "US")),
        Fault("Celsius at LGA", "temp", lambda x, _: (x - 32) / 1.8, segment=("origin", "LGA")),
    ]
    table = pd.read_parquet(data_file("flights_2013.parquet"))
    return Traffic(table, "when", ["carrier", "origin"], faults)


def retail():
    faults = [
        Fault("10% × 100", "UnitPrice", multiplied_by(100), 0.1),
        Fault("3% missing", "Quantity", emptied, 0.03),
        Fault("15% at 9.99", "UnitPrice", replaced_by(9.99), 0.15),
        Fault("5% renamed", "Country", prefixed_with("The "), 0.05),
        Fault("Rounded", "UnitPrice", rounded_to(1)),
    ]
    columns = ["InvoiceDate", "StockCode", "Quantity", "UnitPrice", "Country"]
    table = pd.read_parquet(data_file("online_retail.parquet"), columns=columns)
    return Traffic(table, "InvoiceDate", ["Country"], faults)


def hourly(weeks, seed, rows=200, zone="Europe/Berlin", start="2024-02-12"):
    """Orders with daily and weekly cycles, in volume and in values, which grow 1% a week."""
    rng = np.random.default_rng(seed)
    hours = pd.date_range(start, periods=168 * weeks, freq="h", tz=zone)
    day = np.sin((hours.hour.to_numpy() - 9) / 24 * 2 * np.pi)
    weekend, growth = hours.day_of_week.to_numpy() >= 5, 1.01 ** (np.arange(len(hours)) / 168)
    hour = np.repeat(range(len(hours)), rng.poisson(rows * (1 + 0.7 * day) * 0.6**weekend * growth))
    day, weekend, growth, count = day[hour], weekend[hour], growth[hour], len(hour)
    seconds = np.sort(hour + rng.random(count)) * 3600
    shop = rng.choice(4, count, p=[0.45, 0.3, 0.15, 0.1])
    items = 1 + rng.poisson(1.5 + 0.5 * weekend)
    price = growth * rng.lognormal(3 + 0.25 * day + 0.2 * shop, 0.5)
    latency = rng.gamma(4, 20 + 8 * day)
    return pd.DataFrame(
        {
            "at": hours[0] + pd.to_timedelta(seconds.round(3), unit="s"),
            "shop": np.array(["north", "south", "east", "west"])[shop],
            "channel": np.where(rng.random(count) < 0.45 - 0.2 * day + 0.1 * weekend, "app", "web"),
            "items": items,
            "amount": (items * price).round(2),
            "latency": np.where(rng.random(count) < 0.02, np.nan, latency),
        }
    )


HOURLY_FAULTS = [
    Fault("Cents in one shop", "amount", multiplied_by(100), segment=("shop", "south")),
    Fault("× 3", "latency", multiplied_by(3)),
    Fault("20% missing", "amount", emptied, 0.2),
    Fault("30% stuck", "latency", replaced_by(75.0), 0.3),
    Fault("20% renamed", "channel", prefixed_with("new "), 0.2),
    Fault("One shop is gone", "shop", None, segment=("shop", "south")),
]


SHOP_SHARES = {"north": 0.45, "south": 0.3, "east": 0.15, "west": 0.095, "island": 0.005}


def evenly_timed(start, length, rows):
    """A sorted column of times, from `start` to just before `start + length`."""
    microseconds = np.linspace(0, length.total_seconds() * 10**6, rows, endpoint=False)
    return pa.array(np.datetime64(start, "us") + microseconds.astype("timedelta64[us]"))


def busy(start, length, rows, rng):
    """Ten steady columns and a time, as an Arrow table that is cheap to make in millions."""
    numbers = rng.normal(size=(8, rows))
    numbers[1] += numbers[0]
    shops = rng.choice(len(SHOP_SHARES), rows, p=list(SHOP_SHARES.values()))
    products = pa.array([f"product {i}" for i in range(20)])
    return pa.table(
        {
            "at": evenly_timed(start, length, rows),
            "shop": pa.array(list(SHOP_SHARES)).take(shops),
            "product": products.take(rng.integers(len(products), size=rows)),
            "distance": np.exp(3 + 0.5 * numbers[7]),
            **{f"x{i}": numbers[i] for i in range(7)},
        }
    )


BUSY_FAULTS = [
    Fault("0.1% missing", "x2", emptied, 0.001),
    Fault("0.1% at 0.5", "x3", replaced_by(0.5), 0.001),
    Fault("0.1% in a new category", "product", replaced_by("unknown"), 0.001),
    Fault("km in a shop with 0.5%", "distance", multiplied_by(1.609), segment=("shop", "island")),
]
