"""Scores requests on the event loop. Small ones that wait together are run together."""

import asyncio
from collections import defaultdict, deque
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np
from starlette.responses import Response

from osdre.arrays import Floats
from osdre.engines.engine import Engine
from osdre.model.scores import Scores
from osdre.tables import Rows

STALLING_BYTES = 2**20
"""A larger body would keep an event loop from its other requests for too long."""
_BATCH_BYTES, _BATCH_JOBS = 32 * 2**10, 64
"""Bodies are gathered up to these. Past them, a run's fixed cost no longer matters."""

Read = Callable[[], Rows]
Write = Callable[[Scores], Response]
Observe = Callable[[str, Floats], None]
"""Counts a model's log-ratios."""


@dataclass(slots=True)
class Job:
    """One request that waits to be scored."""

    name: str
    engine: Engine
    size: int
    """The `weight` of its body."""
    read: Read
    write: Write
    finish: Callable[[Response | Exception], None]


class Scorer:
    """It runs one batch in each turn of the loop. No request waits for others to come."""

    def __init__(self, observe: Observe) -> None:
        self._observe = observe
        self._waiting: deque[Job] = deque()
        self._is_due = False

    def add(self, job: Job) -> None:
        self._waiting.append(job)
        self._schedule()

    def _schedule(self) -> None:
        if self._waiting and not self._is_due:
            self._is_due = True
            asyncio.get_running_loop().call_soon(self._take_turn)

    def _take_turn(self) -> None:
        jobs, size = list[Job](), 0
        while self._waiting and size < _BATCH_BYTES and len(jobs) < _BATCH_JOBS:
            jobs.append(self._waiting.popleft())
            size += jobs[-1].size
        self._is_due = False
        self._schedule()
        by_model = defaultdict(list)
        for job in jobs:
            try:
                values = job.read().values
            except Exception as error:
                job.finish(error)
            else:
                by_model[job.name, job.engine].append((job, values))
        for (name, engine), batch in by_model.items():
            try:
                answers = self._answers(name, engine, [(job.write, rows) for job, rows in batch])
            except Exception as error:
                for job, _ in batch:
                    job.finish(error)
            else:
                for (job, _), answer in zip(batch, answers, strict=True):
                    job.finish(answer)

    def _answers(
        self, name: str, engine: Engine, batch: list[tuple[Write, Floats]]
    ) -> list[Response]:
        if len(batch) == 1:
            ((write, values),) = batch
            answers = [write(scores := engine.score(Rows(values)))]
        else:
            scores = engine.score(Rows(np.concatenate([values for _, values in batch])))
            answers, start = [], 0
            for write, values in batch:
                answers.append(write(scores.of_rows(start, start := start + len(values))))
        self._observe(name, scores.log_ratio)
        return answers


class MainScorer(Scorer):
    """The main process's, whose loop has every other route to answer. Large bodies get threads."""

    def __init__(self, observe: Observe, threads: int) -> None:
        super().__init__(observe)
        self._threads = ThreadPoolExecutor(threads, "scorer")
        # With one core, a thread gains nothing but a free loop.
        self._most_on_loop = STALLING_BYTES if threads == 1 else _BATCH_BYTES

    async def score(
        self, name: str, engine: Engine, size: int, read: Read, write: Write
    ) -> Response:
        """`write` of the scores of `read`'s rows. `size` is the `weight` of their body."""
        loop = asyncio.get_running_loop()
        if size > self._most_on_loop:
            return await loop.run_in_executor(
                self._threads, lambda: self._answers(name, engine, [(write, read().values)])[0]
            )
        future: asyncio.Future[Response] = loop.create_future()

        def finish(outcome: Response | Exception) -> None:
            if future.cancelled():
                return
            if isinstance(outcome, Exception):
                future.set_exception(outcome)
            else:
                future.set_result(outcome)

        self.add(Job(name, engine, size, read, write, finish))
        return await future
