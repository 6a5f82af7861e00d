"""The mapping between fitted dataclasses and a bundle's named arrays."""

from collections.abc import Mapping
from dataclasses import MISSING, fields, is_dataclass
from typing import Any, TypeVar, get_type_hints

import numpy as np

from osdre.arrays import Arrays

Fitted = TypeVar("Fitted")


def flatten(fitted: Any, prefix: str) -> Arrays:
    """Name each array or number in a nested dataclass by its path, as `prefix/field/field`."""
    if not is_dataclass(fitted):
        return {prefix: np.asarray(fitted)}
    return {
        name: array
        for field in fields(fitted)
        for name, array in flatten(getattr(fitted, field.name), f"{prefix}/{field.name}").items()
    }


def restore(kind: type[Fitted], arrays: Mapping[str, Any], prefix: str) -> Fitted:
    """Undo `flatten`. A field with a default factory may be absent, as it is in older bundles."""
    if not is_dataclass(kind):
        value: Fitted = arrays[prefix].item() if kind in (bool, int, float) else arrays[prefix]
        return value
    hints = get_type_hints(kind)
    stored = {path.removeprefix(f"{prefix}/").partition("/")[0] for path in arrays}
    names = [f.name for f in fields(kind) if f.default_factory is MISSING or f.name in stored]
    return kind(**{name: restore(hints[name], arrays, f"{prefix}/{name}") for name in names})
