"""Density ratios and calibrated drift for production tables."""

from osdre.api import load
from osdre.client import Client
from osdre.errors import OsdreError

__all__ = ["Client", "OsdreError", "load"]
