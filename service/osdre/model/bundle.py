"""A model as a folder, which is written whole or not at all."""

import hashlib
import io
import json
import os
import shutil
import tempfile
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property, partial
from pathlib import Path
from typing import Any, Self

import numpy as np

from osdre.arrays import Arrays, Floats
from osdre.errors import BundleError
from osdre.model.manifest import FORMAT_VERSION, Manifest
from osdre.model.permissions import FILE_MODE, FOLDER_MODE, copy_access, how_to_get_access
from osdre.model.reference_rows import ReferenceRows
from osdre.tables.convert.categories import seen_label
from osdre.tables.messages import without_secrets

MANIFEST, GRAPH, ARRAYS = FILES = ("manifest.json", "model.onnx", "arrays.npz")
LEFT_OUT = "reference/left_out_outlier_score"


@dataclass(frozen=True, repr=False)
class Bundle:
    """A model's files in memory. Their content has been checked against `version`."""

    manifest: Manifest = field(compare=False)
    version: str
    files: Mapping[str, bytes] = field(compare=False)
    old_keys: Mapping[str, str] = field(compare=False)
    """For each array that an old format stores under another key, that key."""

    @classmethod
    def build(cls, manifest: Manifest, graph: bytes, arrays: Arrays) -> Self:
        """A baseline's `graph` is empty."""
        packed = io.BytesIO()
        np.savez_compressed(packed, allow_pickle=False, **arrays)
        files = {GRAPH: graph, ARRAYS: packed.getvalue()}
        fields = manifest.model_dump(mode="json")
        fields = {"version": _content_hash(fields, files), **fields}
        text = json.dumps(fields, indent=2, ensure_ascii=False, allow_nan=False) + "\n"
        return cls.read({MANIFEST: text.encode(), **files}.__getitem__)

    @classmethod
    def read(cls, content_of: Callable[[str], bytes]) -> Self:
        """The manifest comes first: its format and its kind say which other files there are."""
        files = {MANIFEST: content_of(MANIFEST)}
        try:
            fields = dict(json.loads(files[MANIFEST]))
            if fields["format_version"] > FORMAT_VERSION:
                raise BundleError(
                    f"the bundle has format {fields['format_version']}, and this osdre reads up "
                    f"to {FORMAT_VERSION}; upgrade osdre"
                )
            version = fields.pop("version")
            manifest, old_keys = _upgraded(Manifest.model_validate(fields))
        except (KeyError, TypeError, ValueError) as error:
            raise BundleError(
                f"{MANIFEST} is not an osdre manifest; copy the bundle again, or train it again"
            ) from error
        others = (GRAPH, ARRAYS) if manifest.has_network else (ARRAYS,)
        files |= {name: content_of(name) for name in others}
        if version != _content_hash(fields, files):
            raise BundleError(
                "the bundle's files do not match its version, so one was changed or cut short; "
                "copy the bundle again, or train it again"
            )
        return cls(manifest, version, files, old_keys)

    @classmethod
    def load(cls, folder: str | os.PathLike[str]) -> Self:
        def content_of(name: str) -> bytes:
            try:
                return Path(folder, name).read_bytes()
            except OSError as error:
                remedy = "a bundle is the folder that `osdre baseline` or `osdre train` writes"
                if isinstance(error, PermissionError):
                    remedy = how_to_get_access(Path(folder, name))
                shown = without_secrets(os.fspath(folder))  # it may be a table's address
                raise BundleError(
                    f'cannot read {name} of the bundle "{Path(shown).name}" ({error.strerror}); '
                    f"{remedy}"
                ) from error if shown == os.fspath(folder) else None

        return cls.read(content_of)

    @property
    def graph(self) -> bytes:
        return self.files[GRAPH]

    @cached_property
    def arrays(self) -> Arrays:
        return dict(self._archive())

    def reference_rows(self) -> ReferenceRows:
        """It unpacks no other array."""
        archive = self._archive()
        return ReferenceRows.read(
            lambda key: archive.get(self.old_keys.get(key, key)), self.manifest.texts
        )

    @cached_property
    def graph_has_outlier_score(self) -> bool:
        """In formats 1 and 2 it has none, and −log_density takes that place."""
        return LEFT_OUT in self._archive()

    def left_out_scores(self) -> Floats | None:
        """The outlier scores of its reference's rows, if they were new. Format 1 has none."""
        archive = self._archive()
        log_density = archive.get("reference/left_out_log_density")
        return archive.get(LEFT_OUT) if log_density is None else -log_density

    def save(self, folder: str | os.PathLike[str]) -> None:
        """Write the model to `folder`. A bundle already there is replaced only on success.

        A new bundle can be read by its owner and group. One that replaces another can be read by
        those who could read that one.
        """
        check_destination(folder)
        target = Path(folder).resolve()
        try:
            target.parent.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(prefix=".", dir=target.parent) as scratch:
                self._swap_in(target, new=Path(scratch, "new"), old=Path(scratch, "old"))
        except OSError as error:
            raise BundleError(f'cannot write "{folder}": {error.strerror or error}') from error

    def _archive(self) -> Mapping[str, Any]:
        archive: Mapping[str, Any] = np.load(io.BytesIO(self.files[ARRAYS]), allow_pickle=False)
        return archive

    def _swap_in(self, target: Path, new: Path, old: Path) -> None:
        new.mkdir(FOLDER_MODE)
        for name, content in self.files.items():
            with open(new / name, "wb", opener=partial(os.open, mode=FILE_MODE)) as file:
                # A baseline has no graph for a trained model's to take after.
                if replaced := next(filter(Path.exists, [target / name, target / ARRAYS]), None):
                    copy_access(replaced, new / name)
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
        if target.exists():  # keep whatever else the user has put there
            shutil.copytree(
                target, new, symlinks=True, ignore=_own_files(target), dirs_exist_ok=True
            )
            copy_access(target, new)
        try:
            if target.exists():
                target.rename(old)
            new.rename(target)
        finally:
            if old.exists() and not target.exists():
                old.rename(target)


def check_destination(folder: str | os.PathLike[str]) -> None:
    """Refuse to put a bundle in place of something that is not one."""
    path = Path(folder)
    is_bundle = sum((path / name).is_file() for name in FILES) > 1
    if path.is_file() or (path.is_dir() and not is_bundle and any(path.iterdir())):
        raise BundleError(
            f'"{folder}" exists and is not a bundle; name a new folder, such as models/my-model'
        )


def _upgraded(manifest: Manifest) -> tuple[Manifest, dict[str, str]]:
    """A manifest in the present format's terms, and the keys under which its arrays are stored.

    All that is known of old formats is here. Their files, and so their versions, do not change.
    """
    if manifest.format_version > 1:
        return manifest, {}

    # Format 1 kept no-break spaces and the like in categories. Two that differ only so stay apart.
    columns = []
    for column in manifest.columns:
        categories, taken = list(column.categories), set(column.categories)
        for code, written in enumerate(column.categories):
            if (seen := seen_label(written)) and seen not in taken:
                categories[code] = seen
                taken.add(seen)
        columns.append(column.model_copy(update={"categories": tuple(categories)}))
    # It was read by a release to which every ten-digit time was an epoch.
    unit = "seconds" if manifest.time else None
    # Its other arrays under `drift/` and `detector/` are a fitted calibration, which is not read.
    old_keys = {
        "reference/values": "drift/values",
        "reference/seen": "drift/seen",
        "reference/outcomes": "outcomes",
    }
    return manifest.model_copy(update={"columns": tuple(columns), "time_unit": unit}), old_keys


def _own_files(bundle: Path) -> Any:
    return lambda directory, _: FILES if Path(directory) == bundle else ()


def _content_hash(fields: Mapping[str, Any], files: Mapping[str, bytes]) -> str:
    # The manifest counts by its meaning, so that a checkout with other line ends is the same.
    parts = json.dumps(fields, sort_keys=True).encode(), files.get(GRAPH, b""), files[ARRAYS]
    digests = b"".join(hashlib.sha256(part).digest() for part in parts)
    return hashlib.sha256(digests).hexdigest()[:16]
