"""Orders as an application logs them: with objects, lists, optional keys and a map."""

from datetime import datetime, timedelta

import numpy as np

START = datetime(2024, 1, 1)
COLUMNS = {
    *("shop", "user.age", "user.address.country", "user.tier", "order.total"),
    *("order.items.length", "order.vector", "tags.length", "sizes.length", "clicks.n_keys"),
    "coupon",
}


def records(seed, rows=400, total=1):
    """Those of one day, whose number is the `seed`."""
    rng, found = np.random.default_rng(seed), []

    def pick(*values):
        return values[rng.integers(len(values))]

    for row, second in enumerate(np.sort(rng.integers(0, 86_400, rows)).tolist()):
        user = {"age": int(rng.integers(18, 80)), "address": {"country": pick("DE", "FR", "NA")}}
        record = {
            "meta": {
                "at": (START + timedelta(seed, second)).isoformat(),
                "id": f"order-{seed}-{row}",
            },
            "shop": pick("north", "south"),
            "user": pick(user, user, user, user | {"tier": pick("gold", "silver")}, None),
            "order": {
                "total": round(total * float(rng.lognormal(3, 0.5)), 2),
                "items": [{"sku": pick("a", "b")}] * int(rng.integers(1, 4)),
                "vector": rng.normal(size=3).round(3).tolist(),
            },
            "tags": ["new", "sale"][: rng.integers(3)],
            "sizes": rng.integers(30, 50, rng.integers(4)).tolist(),
            "clicks": {f"sku{seed}x{row}x{i}": i + 1 for i in range(rng.integers(1, 4))},
        }
        found.append(record | ({"coupon": pick("TEN", "FREE")} if rng.random() < 0.3 else {}))
    return found
