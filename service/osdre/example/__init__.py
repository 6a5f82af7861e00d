"""A made-up shop's orders, and the small model of them that `osdre demo` serves."""

from datetime import datetime
from pathlib import Path

import numpy as np
import pyarrow as pa

BUNDLE = Path(__file__).parent / "example"

ROW = {"amount": 42.5, "items": 2, "account_age_days": 410, "channel": "web", "country": "DE"}


def orders(rows: int, rng: np.random.Generator, drift: float = 0.0) -> pa.Table:
    """Random orders. As `drift` goes from 0 to 1, prices rise and buyers move to the app."""
    items = 1 + rng.poisson(1.5, rows)
    in_app = rng.random(rows) < 0.3 + 0.3 * drift
    channel = np.where(in_app, "app", rng.choice(["web", "store"], rows, p=[0.8, 0.2]))
    price = rng.lognormal(3.0 + 0.6 * drift, 0.5, rows)
    age = rng.gamma(2, np.where(in_app, 120, 250)).round()
    return pa.table(
        {
            "amount": (items * price).round(2),
            "items": items,
            "account_age_days": pa.array(age, mask=rng.random(rows) < 0.05),
            "channel": channel,
            "country": rng.choice(["DE", "FR", "NL", "ES"], rows, p=[0.45, 0.3, 0.15, 0.1]),
        }
    )


def traffic(start: datetime, hours: range, rng: np.random.Generator, cents: str = "") -> pa.Table:
    """The orders of some `hours` after `start`, a Monday's midnight, each with its time `at`.

    Days are busier and dearer than nights, weekends are quieter, and the shop grows 2% a week.
    The country `cents` sends its amounts in cents.
    """
    hour = np.array(hours)
    daylight, growth = np.sin(2 * np.pi * (hour - 9) / 24), 1.02 ** (hour / 168)
    rows = rng.poisson(150 * (1 + 0.6 * daylight) * growth * np.where(hour % 168 < 120, 1, 0.7))
    table = orders(rows.sum(), rng)
    seconds = start.timestamp() + 3600 * np.sort(hour.repeat(rows) + rng.random(len(table)))
    amount = table["amount"].to_numpy() * (growth * (1 + 0.15 * daylight)).repeat(rows)
    amount *= np.where(table["country"].to_numpy() == cents, 100, 1)
    at = pa.array((1000 * seconds).astype(np.int64), pa.timestamp("ms", "UTC"))
    return table.set_column(0, "amount", pa.array(amount.round(2))).append_column("at", at)
