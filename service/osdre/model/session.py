"""A model's graph, running in ONNX Runtime."""

import os
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np

from osdre.arrays import Floats
from osdre.model.devices import Device, open_runner

CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1

_CHUNK_CELLS = {"cpu": 1 << 14, "cuda": 1 << 21}
"""Cells in one run. On a CPU the layers between then stay in its cache, whatever the batch."""
_CHUNKS_PER_THREAD = 8
"""Fewer are not worth starting a thread for."""


class Session:
    """A loaded graph, which runs a batch of any size in chunks. Threads may share one."""

    def __init__(self, graph: bytes, device: Device = "cpu", threads: int = CORES) -> None:
        """One large batch is spread over up to `threads`."""
        self.device, self._threads = device, threads if device == "cpu" else 1
        self._run = open_runner(graph, device)

    def run(self, values: Floats, outputs: list[str]) -> list[Floats]:
        """The named outputs for a (rows, columns) matrix."""
        if not len(values):
            return [np.empty(0, np.float32) for _ in outputs]
        values = np.require(values, requirements=["C", "A"])
        step = max(64, _CHUNK_CELLS[self.device] // values.shape[1])
        if len(values) <= step:
            return self._run(outputs, values)
        chunks = [values[start : start + step] for start in range(0, len(values), step)]
        run, threads = partial(self._run, outputs), len(chunks) // _CHUNKS_PER_THREAD
        if min(threads, self._threads) > 1:
            with ThreadPoolExecutor(min(threads, self._threads)) as pool:
                results = list(pool.map(run, chunks))
        else:
            results = list(map(run, chunks))
        return [np.concatenate(parts) for parts in zip(*results, strict=True)]
