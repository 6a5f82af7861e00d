"""A trained model as a folder, which is written whole or not at all."""

import hashlib
import io
import json
import os
import shutil
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np

from osdre.arrays import Arrays
from osdre.errors import BundleError
from osdre.model.manifest import FORMAT_VERSION, Manifest

MANIFEST, GRAPH, ARRAYS = FILES = ("manifest.json", "model.onnx", "arrays.npz")


@dataclass(frozen=True, repr=False)
class Bundle:
    """A model's files in memory. Their content has been checked against `version`."""

    manifest: Manifest
    version: str
    files: Mapping[str, bytes]

    @classmethod
    def build(cls, manifest: Manifest, graph: bytes, arrays: Arrays) -> Self:
        packed = io.BytesIO()
        np.savez_compressed(packed, allow_pickle=False, **arrays)
        files = {GRAPH: graph, ARRAYS: packed.getvalue()}
        fields = manifest.model_dump(mode="json")
        fields = {"version": _content_hash(fields, files), **fields}
        text = json.dumps(fields, indent=2, ensure_ascii=False, allow_nan=False) + "\n"
        return cls.parse({MANIFEST: text.encode(), **files})

    @classmethod
    def parse(cls, files: Mapping[str, bytes]) -> Self:
        try:
            fields = dict(json.loads(files[MANIFEST]))
            if fields["format_version"] > FORMAT_VERSION:
                raise BundleError(
                    f"the bundle has format {fields['format_version']}, and this osdre reads up "
                    f"to {FORMAT_VERSION}; upgrade osdre"
                )
            version = fields.pop("version")
            manifest = Manifest.model_validate(fields)
        except (KeyError, TypeError, ValueError) as error:
            raise BundleError(
                f"{MANIFEST} is not an osdre manifest; copy the bundle again, or train it again"
            ) from error
        if version != _content_hash(fields, files):
            raise BundleError(
                "the bundle's files do not match its version, so one was changed or cut short; "
                "copy the bundle again, or train it again"
            )
        return cls(manifest, version, files)

    @classmethod
    def load(cls, folder: str | os.PathLike[str]) -> Self:
        files = {}
        for name in FILES:
            try:
                files[name] = Path(folder, name).read_bytes()
            except OSError as error:
                raise BundleError(
                    f'cannot read {name} of the bundle "{Path(folder).name}" ({error.strerror}); '
                    "a bundle is the folder that `osdre train --out` writes"
                ) from error
        return cls.parse(files)

    @property
    def graph(self) -> bytes:
        return self.files[GRAPH]

    @cached_property
    def arrays(self) -> Arrays:
        return dict(np.load(io.BytesIO(self.files[ARRAYS]), allow_pickle=False))

    def save(self, folder: str | os.PathLike[str]) -> None:
        """Write the model to `folder`. A bundle already there is replaced only on success."""
        check_destination(folder)
        target = Path(folder).resolve()
        try:
            target.parent.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(prefix=".", dir=target.parent) as scratch:
                self._swap_in(target, new=Path(scratch, "new"), old=Path(scratch, "old"))
        except OSError as error:
            raise BundleError(f'cannot write "{folder}": {error.strerror or error}') from error

    def _swap_in(self, target: Path, new: Path, old: Path) -> None:
        if target.exists():  # keep whatever else the user has put there
            shutil.copytree(target, new, symlinks=True, ignore=_own_files(target))
        new.mkdir(exist_ok=True)
        for name, content in self.files.items():
            with (new / name).open("wb") as file:
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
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


def _own_files(bundle: Path) -> Any:
    return lambda directory, _: FILES if Path(directory) == bundle else ()


def _content_hash(fields: Mapping[str, Any], files: Mapping[str, bytes]) -> str:
    # The manifest counts by its meaning, so that a checkout with other line ends is the same.
    parts = json.dumps(fields, sort_keys=True).encode(), files[GRAPH], files[ARRAYS]
    digests = b"".join(hashlib.sha256(part).digest() for part in parts)
    return hashlib.sha256(digests).hexdigest()[:16]
