"""Density ratios and calibrated drift for production tables."""

from typing import TYPE_CHECKING

from osdre.api import baseline, compare, find_changepoints, load
from osdre.errors import OsdreError

if TYPE_CHECKING:
    from osdre.client import Client
else:

    def __getattr__(name: str) -> object:
        """The client's HTTP libraries are slow to import, and most programs never use them."""
        if name != "Client":
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        from osdre.client import Client

        return Client


__all__ = ["Client", "OsdreError", "baseline", "compare", "find_changepoints", "load"]
