"""A cached property for objects that belong to one thread."""

from collections.abc import Callable
from contextlib import nullcontext
from functools import cached_property
from typing import Any, TypeVar

Value = TypeVar("Value")


class unshared_property(cached_property[Value]):
    """Without the lock that Python 3.11 shares between all instances, and so all requests."""

    def __init__(self, func: Callable[[Any], Value]) -> None:
        super().__init__(func)
        self.lock = nullcontext()
