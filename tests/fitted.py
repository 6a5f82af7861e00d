"""Hundreds of tests open the same few bundles, and each would fit the same things for seconds.

What is slow to fit is kept in a folder that lasts for one run, for all its workers and forks.
A `fresh` process still fits its own, and so does whatever has no bundle.
"""

import fcntl
import os
import pickle
from contextlib import suppress
from functools import cache, cached_property
from pathlib import Path

from osdre import example
from osdre.drift.baseline import Baseline, null_size
from osdre.engines.engine import Engine
from osdre.model.bundle import Bundle

SHARED_FOLDER = "PYTEST_SHARED_FOLDER"
"""The variable that names that folder."""

OPEN_UNFITTED, _DETECTOR = Engine.__init__, Engine.detector.func
_USUAL_WINDOWS = 20, 100, 200, 500, 1000


def shared(name, make):
    """What `make` returned in the first process that asked for this name."""
    file = Path(os.environ[SHARED_FOLDER], name)
    with Path(f"{file}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if file.exists():
            return pickle.loads(file.read_bytes())
        made, partial = make(), Path(f"{file}.partial")
        with suppress(OSError):  # some servers are given a full disk, and some are killed
            partial.write_bytes(pickle.dumps(made))
            partial.rename(file)
        return made


class _SharedBaseline(Baseline):
    """That of one `version` of a bundle."""

    version = None

    def null(self, rows):
        if (size := null_size(rows, self.longest_window)) not in self._nulls:
            name = f"{self.version} null {size}"
            self._nulls[size] = shared(name, lambda: Baseline.null(self, rows))
        return self._nulls[size]


def _baseline(engine):
    reference = engine.reference
    baseline = _SharedBaseline(reference.values, engine.manifest, words=reference.words)
    baseline.version = engine.bundle.version
    return baseline


def _detector(engine):
    return shared(f"{engine.bundle.version} detector", lambda: _DETECTOR(engine))


@cache
def _version():
    return Bundle.load(example.BUNDLE).version


@cache
def fitted():
    """The example model, which most tests open. Its engines share these very objects."""
    OPEN_UNFITTED(engine := object.__new__(Engine), Bundle.load(example.BUNDLE))
    engine.warm_up_for_streams()
    for rows in _USUAL_WINDOWS:
        engine.baseline.null(rows)
    return engine


def share_fits():
    def open_(engine, bundle, *arguments, **options):
        OPEN_UNFITTED(engine, bundle, *arguments, **options)
        if bundle.version == _version():
            engine.baseline, engine.detector = fitted().baseline, fitted().detector

    Engine.__init__ = open_
    for name, fit in {"baseline": _baseline, "detector": _detector}.items():
        setattr(Engine, name, lazy := cached_property(fit))
        lazy.__set_name__(Engine, name)
