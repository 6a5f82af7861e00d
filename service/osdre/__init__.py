"""Density ratios and calibrated drift for production tables."""

from importlib import import_module
from typing import TYPE_CHECKING

from osdre.errors import OsdreError

__all__ = ["Client", "Logger", "OsdreError", "baseline", "compare", "find_changepoints", "load"]

if TYPE_CHECKING:
    from osdre.api import baseline, compare, find_changepoints, load
    from osdre.client import Client
    from osdre.logger import Logger
else:
    _MODULES = {"Client": "osdre.client", "Logger": "osdre.logger"}

    def __getattr__(name: str) -> object:
        """Each name is imported at its first use, so that a program loads only what it needs."""
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(_MODULES.get(name, "osdre.api")), name)

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})
