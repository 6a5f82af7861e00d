"""Faults of a store that do not pass by themselves, though it may still be read."""

from pathlib import Path

from sqlalchemy import exc

_CAUSES = {
    **dict.fromkeys(["SQLITE_READONLY", "25006"], "read-only"),
    **dict.fromkeys(["SQLITE_FULL", "SQLITE_IOERR_WRITE", "SQLITE_IOERR_SHMSIZE", "53100"], "full"),
}
"""By SQLite's result codes and PostgreSQL's SQLSTATEs."""


def fault_of(error: exc.SQLAlchemyError) -> str | None:
    cause = getattr(error, "orig", None)
    code = getattr(cause, "sqlite_errorname", None) or getattr(cause, "sqlstate", None) or ""
    return next((words for start, words in _CAUSES.items() if code.startswith(start)), None)


class StoreFile:
    """A SQLite file. SQLite goes on writing to one that has been deleted."""

    def __init__(self, path: str) -> None:
        self._path = Path(path)
        self._inode = self._path.stat().st_ino

    @property
    def is_gone(self) -> bool:
        try:
            return self._path.stat().st_ino != self._inode
        except FileNotFoundError:
            return True
