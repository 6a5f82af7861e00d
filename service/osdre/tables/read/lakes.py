"""Delta, Hudi and Iceberg tables, whose folders must not be read as plain Parquet.

Only such a table's log says which of its parts are current, and which of their rows are deleted.
"""

import re
from contextlib import suppress
from pathlib import Path, PurePosixPath
from typing import Any

from pyarrow import fs

from osdre.errors import UnreadableError
from osdre.tables.messages import quoted

_LOGS = {"_delta_log": "a Delta", ".hoodie": "a Hudi"}
_ICEBERG = "an Iceberg"
_ICEBERG_METADATA = re.compile(r"(?:^|/)metadata/[^/]*\.metadata\.json(?:\.gz)?$")


def check_outside_lake(name: str, path: str, system: Any = None) -> None:
    """Refuse a folder or a part that lies in such a table. `system` is None for a local path."""
    place = PurePosixPath(path if system else Path(path).resolve().as_posix())
    system = system or fs.LocalFileSystem()
    for folder in (place, *place.parents):
        with suppress(OSError):  # the keys to a prefix need not open what is above it
            if folder.name and (kind := _kind_at(folder, system)):
                is_root = folder == place and kind != _ICEBERG
                raise _refusal(name, "is" if is_root else "is part of", kind)


def check_holds_no_lake(name: str, folder: str, system: Any) -> None:
    """Refuse a folder that has such a table anywhere below it."""
    for entry in system.get_file_info(fs.FileSelector(folder, recursive=True)):
        kinds = [_LOGS[part] for part in entry.path.split("/") if part in _LOGS]
        if kinds or _ICEBERG_METADATA.search(entry.path):
            raise _refusal(name, "holds", kinds[0] if kinds else _ICEBERG)


def _kind_at(folder: PurePosixPath, system: Any) -> str | None:
    """The kind of table that has its root, or for Iceberg its data, in this folder."""
    for log, kind in _LOGS.items():
        if system.get_file_info(str(folder / log)).type == fs.FileType.Directory:
            return kind
    if folder.name == "data":
        metadata = fs.FileSelector(str(folder.parent / "metadata"), allow_not_found=True)
        if any(_ICEBERG_METADATA.search(each.path) for each in system.get_file_info(metadata)):
            return _ICEBERG
    return None


def _refusal(name: str, relation: str, kind: str) -> UnreadableError:
    return UnreadableError(
        f"{quoted(name)} {relation} {kind} table, whose Parquet files may hold outdated or deleted "
        "rows; read the table with Spark or its own library, and give osdre the data frame or an "
        "export of it"
    )
