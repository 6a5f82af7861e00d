"""What the service tells Prometheus of its processes."""

import threading
from collections.abc import Iterator

from prometheus_client import ProcessCollector
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from osdre.http.workers.pool import Pool

_CPU, _MEMORY = "process_cpu_seconds_total", "process_resident_memory_bytes"


class ProcessMetrics(Collector):
    """The main process's usual series, with its workers' time and memory added."""

    def __init__(self, pool: Pool) -> None:
        self._pool, self._lock = pool, threading.Lock()
        self._seconds: dict[int, float] = {}
        """By a worker's id, its time at the last scrape."""
        self._seconds_of_dead = 0.0

    def collect(self) -> Iterator[Metric]:
        with self._lock:
            added = self._of_workers()
        for family in ProcessCollector(registry=None).collect():
            family.samples = [
                sample._replace(value=sample.value + added.get(sample.name, 0))
                for sample in family.samples
            ]
            yield family
        ready, deaths = len(self._pool.ready()), self._pool.deaths
        yield GaugeMetricFamily("osdre_workers", "Workers that are ready to score.", ready)
        yield CounterMetricFamily("osdre_worker_deaths", "Workers that had to be replaced.", deaths)

    def _of_workers(self) -> dict[str, float]:
        memory, pids = 0.0, self._pool.pids
        for pid in self._seconds.keys() - pids:
            self._seconds_of_dead += self._seconds.pop(pid)
        for pid in pids:
            families = ProcessCollector(pid=pid.__str__, registry=None).collect()
            found = {sample.name: sample.value for each in families for sample in each.samples}
            self._seconds[pid] = max(found.get(_CPU, 0), self._seconds.get(pid, 0))
            memory += found.get(_MEMORY, 0)
        # In whole ticks, or adding in another order could lower the sum by a rounding.
        seconds = round(self._seconds_of_dead + sum(self._seconds.values()), 3)
        return {_CPU: seconds, _MEMORY: memory}
