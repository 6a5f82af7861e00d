"""A checkout that asks a model for each order's risk, and logs every answer to osdre.

OSDRE_URL=http://localhost:8000 CANARY_SHARE=0.1 uvicorn --factory examples.checkout.app:create_app
"""

import math
import os
from contextlib import asynccontextmanager

from fastapi import FastAPI
from pydantic import BaseModel

import osdre


class User(BaseModel):
    age: int
    country: str


class Order(BaseModel):
    id: int
    amount: float
    user: User
    note: str | None = None


class Outcome(BaseModel):
    id: int
    defaulted: str


def risk(order: Order, version: str) -> float:
    """Stands in for a trained model. Version 1 knows only the amount, and 2 the age as well."""
    log_odds = 2 * math.log(order.amount / 60)
    if version == "v2":
        log_odds -= 0.05 * (order.user.age - 40)
    return 1 / (1 + math.exp(-log_odds))


def create_app() -> FastAPI:
    canary_share = float(os.environ.get("CANARY_SHARE", "0"))
    log = osdre.Logger(os.environ["OSDRE_URL"], "checkout", spool=os.environ.get("SPOOL"))

    @asynccontextmanager
    async def lifespan(_: FastAPI):
        with log:
            yield

    app = FastAPI(lifespan=lifespan)

    @app.post("/orders")
    async def decide(order: Order) -> dict[str, float]:
        version = "v2" if order.id % 100 < 100 * canary_share else "v1"
        answer = risk(order, version)
        log.record({**order.model_dump(), "version": version, "risk": answer})
        return {"risk": answer}

    @app.post("/outcomes", status_code=204)
    async def learn(outcome: Outcome) -> None:
        log.label(outcome)

    return app
