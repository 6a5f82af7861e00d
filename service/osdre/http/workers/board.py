"""The numbers that the service's processes share, in memory that outlives any worker."""

import math
import mmap
import os
import tempfile
from typing import cast

import numpy as np

from osdre.arrays import Floats
from osdre.http.tallies import DURATION_CELLS, LOG_RATIO_BOUNDS
from osdre.http.workers.heads import ROUTES

MAIN = 0
"""The main process's place. The workers' follow it."""
MAX_MODELS = 4096
"""Names that have a place for their counts. The main process scores any further ones."""


class Board:
    """Each process writes only at its own place, so there is no lock to die with.

    A worker's replacement takes its place, and so counts on from where it stopped.
    """

    def __init__(self, workers: int, descriptor: int | None = None) -> None:
        """Without the `descriptor` of another process's board, it is a new one."""
        places = 1 + workers
        shapes = (
            *((1,), (places,), (places,), (places,)),
            (places, len(ROUTES), DURATION_CELLS),
            (places, MAX_MODELS, len(LOG_RATIO_BOUNDS)),
        )
        sizes = [math.prod(shape) for shape in shapes]
        size = 8 * sum(sizes)
        self.descriptor = _empty_file(size) if descriptor is None else descriptor
        cells = np.frombuffer(mmap.mmap(self.descriptor, size), float)
        parts = np.split(cells, np.cumsum(sizes)[:-1])
        edition, in_flight, released, silence, durations, log_ratios = map(
            np.reshape, parts, shapes
        )

        self.edition = scalars(edition)
        """One number, which rises just before the main process changes its models."""
        self.in_flight = scalars(in_flight)
        """By place, the requests to models that count towards `--max-queue`."""
        self.released = scalars(released)
        """By place, the lent connections that the present worker has closed or given back."""
        self.silence = scalars(silence)
        """By place, seconds that the main process counts up, and a live worker sets back to 0."""
        self.durations: Floats = durations
        """By place and route, the tally of the requests that workers have answered."""
        self.log_ratios: Floats = log_ratios
        """By place and model, the tally of the rows that workers have scored."""


def scalars(array: Floats) -> list[float]:
    """A view of an array, whose single cells are several times as quick to read and write."""
    return cast(list[float], array.data)


def _empty_file(size: int) -> int:
    if hasattr(os, "memfd_create"):  # which needs no folder, and is never written to a disk
        descriptor = os.memfd_create("osdre-board")
    else:
        with tempfile.TemporaryFile() as file:
            descriptor = os.dup(file.fileno())
    os.ftruncate(descriptor, size)
    return descriptor
