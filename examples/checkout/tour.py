"""Take the checkout from its first model, through a canary, to that canary's promotion.

    osdre demo &
    OSDRE_URL=http://localhost:8000 python -m examples.checkout.tour

The customers are made up. Each stage runs the application in this process, as one deployment.
"""

import os
import random

from fastapi.testclient import TestClient

import osdre
from examples.checkout.app import Order, User, create_app, risk

COLUMNS = {
    "id": "id",
    "label": "defaulted",
    "prediction": ["risk"],
    "text": ["note"],
    "model_version": "version",
}
WINDOW_ROWS = 200
REQUESTS = ["please leave it", "kindly drop the parcel", "put the box", "hand it over"]
PLACES = ["at the door", "with my neighbour", "behind the gate", "in the garage after six"]


def customers(ids: range) -> list[tuple[Order, str]]:
    """Orders, each with whether it defaulted in the end. Version 2 has the true chance."""
    rng, made = random.Random(ids.start), []
    for id in ids:
        user = User(age=rng.randint(18, 70), country=rng.choice(["DE", "FR", "NL"]))
        note = f"{rng.choice(REQUESTS)} {rng.choice(PLACES)}" if rng.random() < 0.7 else None
        order = Order(id=id, amount=round(rng.lognormvariate(3.8, 0.7), 2), user=user, note=note)
        made.append((order, "yes" if rng.random() < risk(order, "v2") else "no"))
    return made


def held_out(version: str) -> list[dict[str, object]]:
    """Labelled orders that a version was not trained on, with its answers."""
    return [
        {**order.model_dump(), "version": version, "risk": risk(order, version), "defaulted": truth}
        for order, truth in customers(range(10**6, 10**6 + 1000))
    ]


def deploy(canary_share: float, ids: range) -> None:
    os.environ["CANARY_SHARE"] = str(canary_share)
    with TestClient(create_app()) as checkout:
        for order, truth in customers(ids):
            checkout.post("/orders", json=order.model_dump()).raise_for_status()
            checkout.post("/outcomes", json={"id": order.id, "defaulted": truth})


def show(client: osdre.Client, stage: str) -> None:
    window = client.windows("checkout")[-1]
    print(f"{stage}: drifted {window.drifted}, {len(client.incidents('checkout'))} incidents")
    for version in window.versions:
        accuracy = version.performance["accuracy"].realised
        print(f"  {version.value}: {version.rows} rows, accuracy {accuracy:.2f}")


def main() -> None:
    client = osdre.Client(os.environ["OSDRE_URL"])
    client.put_monitor("checkout", columns=COLUMNS, window_rows=WINDOW_ROWS)
    client.rebase("checkout", reference=held_out("v1"))

    deploy(0, range(WINDOW_ROWS))
    show(client, "Version 1")

    deploy(0.1, range(WINDOW_ROWS, 3 * WINDOW_ROWS))
    show(client, "Canary")

    client.rebase("checkout", reference=held_out("v2"))
    deploy(1, range(3 * WINDOW_ROWS, 4 * WINDOW_ROWS))
    show(client, "Promoted")


if __name__ == "__main__":
    main()
