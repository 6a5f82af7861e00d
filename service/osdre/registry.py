"""The models that a service answers for."""

import logging
from pathlib import Path

from osdre.engine import Engine
from osdre.errors import BundleError, NotFoundError, NotReadyError, OsdreError
from osdre.model.bundle import FILES, Bundle

logger = logging.getLogger("osdre")


class Registry:
    """The bundles in one folder, by name. A broken one is reported, and the others serve."""

    def __init__(self, folder: Path) -> None:
        if not folder.is_dir():
            raise NotFoundError(
                f'there is no folder "{folder}"; train a model with `osdre train --out '
                f"{folder / 'my-model'}`, or name another folder with --models"
            )
        self._folder = folder
        self._loaded = False
        self.models: dict[str, Engine] = {}
        self.broken: dict[str, str] = {}

    def load(self) -> None:
        """Open and warm every bundle."""
        models, broken = {}, {}
        for name, path in self._bundles().items():
            try:
                model = Engine(Bundle.load(path))
                model.warm_up()
                models[name] = model
                logger.info('model "%s" is ready, at version %s', name, model.bundle.version)
            except Exception as error:  # whatever is wrong with one bundle stays with it
                broken[name] = str(error) if isinstance(error, OsdreError) else repr(error)
                logger.error('model "%s" is not served: %s', name, broken[name])
        self.models, self.broken, self._loaded = models, broken, True

    def check_ready(self) -> None:
        self._check_loaded()
        if self.broken and not self.models:
            raise NotReadyError("every bundle is broken; GET /v1/models says why")

    def __getitem__(self, name: str) -> Engine:
        if name in self.models:
            return self.models[name]
        self._check_loaded()
        if name in self.broken:
            raise BundleError(f'model "{name}" is not served: {self.broken[name]}')
        raise NotFoundError(
            f'there is no model "{name}"; GET /v1/models lists those that there are',
            code="unknown_model",
        )

    def _check_loaded(self) -> None:
        if not self._loaded:
            raise NotReadyError("the models are still loading; try again in a moment")

    def _bundles(self) -> dict[str, Path]:
        if any((self._folder / name).is_file() for name in FILES):
            return {self._folder.resolve().name: self._folder}
        return {
            path.name: path
            for path in sorted(self._folder.iterdir())
            if path.is_dir() and not path.name.startswith(".")
        }
