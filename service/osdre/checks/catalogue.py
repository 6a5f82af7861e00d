"""The checks that every monitor runs."""

from typing import Any

from osdre.checks.check import Check
from osdre.checks.clock_change import ClockChangeCheck
from osdre.checks.drift import DriftCheck
from osdre.checks.forecast.check import ForecastCheck
from osdre.checks.freshness.check import FreshnessCheck
from osdre.checks.performance import PerformanceCheck
from osdre.checks.rules import RuleCheck
from osdre.checks.schema import SchemaCheck
from osdre.checks.source import SourceCheck
from osdre.checks.versions.check import VersionCheck

CHECKS: list[type[Check[Any]]] = [
    SourceCheck,
    SchemaCheck,
    ClockChangeCheck,
    FreshnessCheck,
    RuleCheck,
    ForecastCheck,
    VersionCheck,
    PerformanceCheck,
    DriftCheck,
]
"""In this order, since the forecast leaves alone what those before it account for."""
