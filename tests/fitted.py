"""Hundreds of tests open the example model, and each would fit the same things for two seconds."""

from functools import cache

from osdre import example
from osdre.engine import Engine
from osdre.model.bundle import Bundle

_OPEN = Engine.__init__
_USUAL_WINDOWS = 20, 100, 200, 500, 1000


@cache
def _version():
    return Bundle.load(example.BUNDLE).version


@cache
def fitted():
    _OPEN(engine := object.__new__(Engine), Bundle.load(example.BUNDLE))
    engine.warm_up_for_streams()
    for rows in _USUAL_WINDOWS:
        engine.baseline.null(rows)
    return engine


def share_fits():
    """Engines of any other model, and those of a `fresh` process, still fit their own."""

    def open_(engine, bundle, *arguments, **options):
        _OPEN(engine, bundle, *arguments, **options)
        if bundle.version == _version():
            engine.baseline, engine.detector = fitted().baseline, fitted().detector

    Engine.__init__ = open_
