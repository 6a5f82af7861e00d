"""The batches that a monitor has taken within a day, so that one which comes again counts once.

There may be one for each row, so a receipt is a few numbers, and has an answer only if that says
more than `rows_seen`.
"""

import hashlib
import time
import zlib
from collections.abc import Collection
from dataclasses import dataclass
from typing import NamedTuple, Self

import sqlalchemy as sql
from sqlalchemy import bindparam as param

from osdre.errors import InputError
from osdre.monitors.store.tables import receipts
from osdre.schemas.monitors import Ingested

RECEIPT_SECONDS = 24 * 3600
_SWEEP_SECONDS = 3600

_FIND = receipts.select().where(receipts.c.monitor == param("own"), receipts.c.key == param("name"))
_SEEN = sql.select(receipts.c.key).where(
    receipts.c.monitor == param("own"), receipts.c.key.in_(param("keys", expanding=True))
)


class Receipt(NamedTuple):
    """What makes a batch the same as an earlier one: hashes of its key, and of its content."""

    key: int
    digest: int

    @classmethod
    def of(cls, key: str, *contents: bytes) -> Self:
        digest = hashlib.sha256()
        for content in contents:
            digest.update(content)
        return cls.of_digest(key, digest.hexdigest())

    @classmethod
    def of_digest(cls, key: str, digest: str) -> Self:
        return cls(_hashed(key, size=8), _hashed(digest, size=4))


@dataclass(frozen=True)
class Receipts:
    """One monitor's receipts, as one transaction sees them."""

    connection: sql.Connection
    id: int

    def answer(self, receipt: Receipt) -> Ingested | None:
        """The first answer to a batch, if it has come before."""
        earlier = self.connection.execute(_FIND, {"own": self.id, "name": receipt.key}).first()
        if earlier is None:
            return None
        if earlier.digest != receipt.digest:
            raise InputError(
                "this Idempotency-Key came before with another body; give each batch its own",
                code="key_reused",
            )
        if earlier.answer is None:
            return Ingested(rows_seen=earlier.rows_seen, windows=[], alarms=[])
        return Ingested.model_validate_json(zlib.decompress(earlier.answer))

    def keep(self, receipt: Receipt, answer: Ingested, now: float, previous: float) -> None:
        """`previous` is when the batch before it came."""
        self._sweep(now, previous)
        says_more = answer.windows or answer.alarms or answer.incidents
        fields = {
            "monitor": self.id,
            "rows_seen": answer.rows_seen,
            "expires": int(now + RECEIPT_SECONDS),
            "answer": zlib.compress(answer.model_dump_json().encode(), 1) if says_more else None,
        }
        self.connection.execute(receipts.insert(), receipt._asdict() | fields)

    def seen(self, keys: Collection[int]) -> set[int]:
        if not keys:
            return set()
        return set(self.connection.scalars(_SEEN, {"own": self.id, "keys": list(keys)}))

    def claim(self, keys: Collection[int], previous: float) -> None:
        """Keep receipts that are only asked whether they have been `seen`."""
        self._sweep(now := time.time(), previous)
        shared = {"monitor": self.id, "digest": 0, "rows_seen": 0}
        shared["expires"] = int(now + RECEIPT_SECONDS)
        if keys:
            self.connection.execute(receipts.insert(), [shared | {"key": key} for key in keys])

    def _sweep(self, now: float, previous: float) -> None:
        """Old receipts go once an hour. The first batch after an outage spares the last ones before
        it, whose senders may have had no answer, and are about to try again."""
        if now // _SWEEP_SECONDS != previous // _SWEEP_SECONDS:
            expired = receipts.c.monitor == self.id, receipts.c.expires < previous
            self.connection.execute(receipts.delete().where(*expired))


def key_of(*parts: str) -> int:
    """The key of what those parts name. No Idempotency-Key has it, as none has a line break."""
    return _hashed("".join(f"{part}\n" for part in parts), size=8)


def _hashed(text: str, size: int) -> int:
    return int.from_bytes(
        hashlib.sha256(text.encode(errors="replace")).digest()[:size], signed=True
    )
