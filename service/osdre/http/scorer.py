"""Threads that score requests. Small ones that wait together are run together."""

import asyncio
import threading
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from queue import Empty, SimpleQueue
from typing import Any, TypeVar

import numpy as np

from osdre.engines.engine import Engine
from osdre.http.metrics import ModelMetrics
from osdre.model.scores import Scores
from osdre.tables import Rows

_BATCH_BYTES = 32 * 2**10
"""Bodies are gathered up to this. Past it, a run's fixed cost no longer matters."""

Answer = TypeVar("Answer")


@dataclass(slots=True)
class _Job:
    """One request that waits to be scored, and then its answer or its error."""

    model: tuple[str, Engine]
    size: int
    read: Callable[[], Rows]
    write: Callable[[Scores], Any]
    future: "asyncio.Future[Any]"
    outcome: Any = None


class Scorer:
    """No request waits for others to come: a thread takes what is there when it is free."""

    def __init__(self, threads: int, metrics: ModelMetrics) -> None:
        self._metrics = metrics
        self._jobs: SimpleQueue[_Job] = SimpleQueue()
        for _ in range(threads):
            threading.Thread(target=self._work, name="scorer", daemon=True).start()

    def score(
        self,
        name: str,
        engine: Engine,
        size: int,
        read: Callable[[], Rows],
        write: Callable[[Scores], Answer],
    ) -> "asyncio.Future[Answer]":
        """`write` of the scores of `read`'s rows, all off the event loop. `size` is the body's."""
        future = asyncio.get_running_loop().create_future()
        self._jobs.put(_Job((name, engine), size, read, write, future))
        return future

    def _work(self) -> None:
        while True:
            self._finish(self._gather())

    def _gather(self) -> list[_Job]:
        jobs = [self._jobs.get()]
        size = jobs[0].size
        try:
            while size < _BATCH_BYTES:
                jobs.append(self._jobs.get_nowait())
                size += jobs[-1].size
        except Empty:
            pass
        return jobs

    def _finish(self, jobs: list[_Job]) -> None:
        """A job's failure is its outcome, and is raised in its own request."""
        by_model = defaultdict(list)
        for job in jobs:
            try:
                values = job.read().values
                by_model[job.model].append((job, values))
            except Exception as error:
                job.outcome = error
        for (name, engine), batch in by_model.items():
            try:
                self._run(name, engine, batch)
            except Exception as error:
                for job, _ in batch:
                    job.outcome = job.outcome or error
        jobs[0].future.get_loop().call_soon_threadsafe(_settle, jobs)

    def _run(self, name: str, engine: Engine, batch: list[tuple[_Job, Any]]) -> None:
        parts = [values for _, values in batch]
        scores = engine.score(Rows(np.concatenate(parts) if len(parts) > 1 else parts[0]))
        self._metrics.observe(name, scores.log_ratio)
        start = 0
        for job, values in batch:
            job.outcome = job.write(scores.of_rows(start, start := start + len(values)))


def _settle(jobs: list[_Job]) -> None:
    for job in jobs:
        if job.future.cancelled():
            continue
        if isinstance(job.outcome, Exception):
            job.future.set_exception(job.outcome)
        else:
            job.future.set_result(job.outcome)
