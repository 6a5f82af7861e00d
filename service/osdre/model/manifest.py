"""What `manifest.json` says about a model."""

from typing import Literal

from pydantic import BaseModel, JsonValue

from osdre.tables.schema import Schema

FORMAT_VERSION = 1

Kind = Literal["pair", "reference_only"]


class Diagnostics(BaseModel, frozen=True, extra="allow"):
    """Figures from rows that training never saw, and the reasons, if any, not to trust a model."""

    warnings: tuple[str, ...] = ()


class Manifest(Schema, frozen=True):
    format_version: int = FORMAT_VERSION
    kind: Kind
    settings: dict[str, JsonValue]
    diagnostics: Diagnostics
