"""The models that a service answers for."""

import logging
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

from osdre.engines.engine import Engine
from osdre.errors import BundleError, NotFoundError, NotReadyError, OsdreError
from osdre.model.bundle import FILES, Bundle
from osdre.model.permissions import how_to_get_access

logger = logging.getLogger("osdre")

_Item = TypeVar("_Item")
_Stamp = list[tuple[int, int, int]]
"""Tells whether a bundle's files have changed, without reading them."""


class Registry:
    """The bundles in one folder, by name. A broken one is reported, and the others serve.

    Readers take no lock: `models` and `broken` are replaced, never changed.
    """

    def __init__(self, folder: Path, open_engine: Callable[[Bundle], Engine] = Engine) -> None:
        self._folder, self.open_engine = folder, open_engine
        try:
            self._bundles()
        except PermissionError as error:
            raise OsdreError(
                f'cannot read the folder "{folder}" ({error.strerror}); {how_to_get_access(folder)}'
            ) from error
        except OSError as error:
            raise NotFoundError(
                f'there is no folder "{folder}"; make a model with `osdre baseline --out '
                f"{folder / 'my-model'}`, or name another folder with --models"
            ) from error
        self._loaded = self._is_lost = False
        self._stamps: dict[str, _Stamp] = {}
        self._missed: set[str] = set()
        self.models: dict[str, Engine] = {}
        self.broken: dict[str, str] = {}
        self.before_change: Callable[[dict[str, Engine]], None] = lambda _: None
        """It is given the models that are about to be served."""

    def load(self) -> None:
        """Open and warm each bundle that is new or has changed. Until then the old one serves."""
        try:
            found, self._is_lost = self._bundles(), False
        except OSError as error:
            if not self._is_lost:
                logger.error("the models that are loaded serve on, without their folder: %s", error)
            self._is_lost = True
            return
        for name, path in found.items():
            if (stamp := _stamp(path)) != self._stamps.get(name):
                self._stamps[name] = stamp
                self._open(name, path)
        # A bundle that is being replaced is absent for a moment, so it has to be missed twice.
        missed = self._stamps.keys() - found.keys()
        for name in missed & self._missed:
            del self._stamps[name]
            self._serve(_without(self.models, name))
            self.broken = _without(self.broken, name)
            logger.info('model "%s" has left the folder', name, extra={"fields": {"model": name}})
        self._missed, self._loaded = missed, True

    @property
    def vacancy(self) -> Path:
        """A folder in which a first model would be served."""
        return self._folder.resolve() / ("" if self._is_bundle() else "my-model")

    def check_ready(self) -> None:
        self._check_loaded()
        if self.broken and not self.models:
            raise NotReadyError("every bundle is broken; GET /v1/models says why")

    def __getitem__(self, name: str) -> Engine:
        if engine := self.models.get(name):
            return engine
        self._check_loaded()
        if why := self.broken.get(name):
            raise BundleError(f'model "{name}" is not served: {why}')
        raise NotFoundError(
            f'there is no model "{name}"; GET /v1/models lists those that there are',
            code="unknown_model",
        )

    def _open(self, name: str, path: Path) -> None:
        about = {"fields": {"model": name}}
        try:
            bundle, engine = Bundle.load(path), self.models.get(name)
            if engine is None or engine.bundle.version != bundle.version:
                engine = self.open_engine(bundle)
                engine.warm_up()
                logger.info('model "%s" is ready, at version %s', name, bundle.version, extra=about)
            self._serve(dict(sorted({**self.models, name: engine}.items())))
            self.broken = _without(self.broken, name)
        except Exception as error:  # whatever is wrong with one bundle stays with it
            why = str(error) if isinstance(error, OsdreError) else repr(error)
            self.broken = {**self.broken, name: why}
            fate = "keeps its last good version" if name in self.models else "is not served"
            logger.error('model "%s" %s: %s', name, fate, why, extra=about)

    def _serve(self, models: dict[str, Engine]) -> None:
        if models != self.models:
            self.before_change(models)
            self.models = models

    def _check_loaded(self) -> None:
        if not self._loaded:
            raise NotReadyError("the models are still loading; try again in a moment")

    def _is_bundle(self) -> bool:
        return any((self._folder / name).is_file() for name in FILES)

    def _bundles(self) -> dict[str, Path]:
        if self._is_bundle():
            return {self._folder.resolve().name: self._folder}
        return {
            path.name: path
            for path in sorted(self._folder.iterdir())
            if path.is_dir() and not path.name.startswith(".") and path.name != "lost+found"
        }


def _stamp(folder: Path) -> _Stamp:
    stamp = []
    for name in FILES:
        with suppress(OSError):
            file = (folder / name).stat()
            stamp.append((file.st_ino, file.st_size, file.st_ctime_ns))
    return stamp


def _without(items: dict[str, _Item], name: str) -> dict[str, _Item]:
    return {key: item for key, item in items.items() if key != name}
