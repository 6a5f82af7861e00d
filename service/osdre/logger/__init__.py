"""Sending an application's records to a monitor, without making the application wait."""

import os
import weakref
from pathlib import Path
from typing import Self

from osdre.errors import InputError
from osdre.logger.pipeline import WAIT_SECONDS, Pipeline, Settings


class Logger:
    """Sends records and labels to a monitor from threads of its own.

    `record` and `label` neither wait nor raise. Threads, coroutines and forked processes may share
    one logger. Trouble is reported to the standard `logging`, under the name "osdre.logger".

    Args:
        url: The service's address.
        monitor: The monitor's name.
        spool: A folder in which unsent records wait, and outlive the process. Without one they
            wait in memory.
        api_key: By default `OSDRE_API_KEY`.
        spool_bytes: Past about so many in the spool, the oldest records are dropped.
        memory_bytes: The same for memory.

    Example:
        >>> with osdre.Logger(url, "loans", spool=folder / "spool") as log:
        ...     log.record({"id": 7, "user": {"age": 39}, "risk": 0.12})
        ...     log.label({"id": 7, "defaulted": "no"})
        >>> log.dropped
        0
    """

    def __init__(
        self,
        url: str,
        monitor: str,
        *,
        spool: str | os.PathLike[str] | None = None,
        api_key: str | None = None,
        spool_bytes: int = 2**30,
        memory_bytes: int = 64 * 2**20,
    ) -> None:
        if min(spool_bytes, memory_bytes) <= 0:
            raise InputError("spool_bytes and memory_bytes must be above 0", code="bad_parameter")
        folder = Path(spool).expanduser().absolute() if spool else None
        key = api_key or os.environ.get("OSDRE_API_KEY")
        self._pipeline = Pipeline(Settings(url, monitor, key, folder, spool_bytes, memory_bytes))
        self._pipeline.connect()
        self._pipeline.start()
        _LOGGERS.add(self)

    def record(self, record: object) -> None:
        """Log one row: a mapping, a dataclass, a pydantic model, a named tuple or a pandas row."""
        self._pipeline.put("rows", record)

    def label(self, record: object) -> None:
        """Log the truth about a row, as a record of its id and its label."""
        self._pipeline.put("labels", record)

    @property
    def dropped(self) -> int:
        """How many records and labels this process has given up on."""
        return self._pipeline.trouble.dropped

    def flush(self, timeout: float = WAIT_SECONDS) -> bool:
        """Wait until all that has been logged is sent, and say whether it is.

        It gives up once the service has taken nothing for `timeout` seconds.
        """
        return self._pipeline.flush(timeout)

    def close(self, timeout: float = WAIT_SECONDS) -> None:
        """Flush, and stop. What is left stays in the spool or, without one, counts as dropped."""
        self._pipeline.close(timeout)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


_LOGGERS = weakref.WeakSet[Logger]()


def _after_fork() -> None:
    for logger in _LOGGERS:
        logger._pipeline = logger._pipeline.for_child()


if os.name == "posix":
    os.register_at_fork(after_in_child=_after_fork)
