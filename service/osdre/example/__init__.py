"""A made-up shop's orders, and the small model of them that `osdre demo` serves."""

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
