"""What lets a result be saved, or shown in a notebook, as an HTML report."""

import os
import uuid
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

from pydantic import BaseModel

from osdre.errors import OsdreError
from osdre.schemas.scope import Scope


class Reportable(BaseModel, frozen=True):
    """A result that has a report."""

    # Pydantic copies, compares and pickles __dict__ but not slots, so details change no result.
    __slots__ = ("_details", "_scope")

    def save_html(self, path: str | os.PathLike[str], *, rows: bool = True) -> None:
        """Write a report that needs no server. Without `rows` it has no row or rare value."""
        try:
            _replace(Path(path), self._html(rows).encode(errors="replace"))
        except OSError as error:
            raise OsdreError(
                f"cannot write the report {path}: {error.strerror}", code="unwritable"
            ) from error

    def _repr_html_(self) -> str:
        return self._html(rows=True, in_frame=True)

    def _html(self, rows: bool, in_frame: bool = False) -> str:
        # The one import of a view from below. It runs only when a user asks for a report.
        from osdre.views.report import report

        details, scope = getattr(self, "_details", None), getattr(self, "_scope", Scope())
        return report(self, details, scope, rows=rows, in_frame=in_frame)

    def _with_details(self, details: object) -> Self:
        object.__setattr__(self, "_details", details)
        return self

    def _with_scope(self, **known: Any) -> Self:
        """Add some fields of its `Scope`. Each caller knows a few more, and its notices add up."""
        scope = getattr(self, "_scope", Scope())
        notices = list(dict.fromkeys([*known.pop("notices", ()), *scope.notices]))
        object.__setattr__(self, "_scope", replace(scope, notices=notices, **known))
        return self


def _replace(path: Path, content: bytes) -> None:
    """An older file stays whole until the new one is."""
    if path.exists() and not path.is_file():  # such as /dev/stdout, which must not be replaced
        path.write_bytes(content)
        return
    target = path.resolve()
    draft = target.with_name(f".{uuid.uuid4().hex}.html")
    try:
        draft.write_bytes(content)
        if target.exists():
            draft.chmod(target.stat().st_mode)
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)
