"""Which engine serves each monitor."""

from osdre.engines.engine import Engine
from osdre.engines.registry import Registry
from osdre.errors import NotFoundError
from osdre.monitors.store import catalogue
from osdre.monitors.store.repository import Repository
from osdre.tables.messages import quoted


class Engines:
    """The engines of one process's monitors. Those of one version share one, served or not."""

    def __init__(self, models: Registry) -> None:
        self._models = models
        self.latest: dict[str, Engine] = {}
        """For each monitor, that which was last used. Another replica may have moved it since."""

    def choose(
        self, name: str, model: str, version: str | None, repository: Repository | None
    ) -> Engine:
        """The served model, unless the monitor is to stay on its own copy, or its own baseline."""
        own = repository if repository and repository.state.settings.model == model else None
        if own and version == own.state.version:
            return self.of(name, own)
        try:
            served = self._models[model]
        except NotFoundError:
            if own is None or version is not None:
                raise
            return self.of(name, own)
        if version not in (None, served.bundle.version):
            raise NotFoundError(
                f"model {quoted(model)} is at version {served.bundle.version}, not "
                f"{quoted(version)}; ask for that one, or for none",
                code="unknown_version",
            )
        if own and version is None and served.bundle.version in own.state.replaced_versions:
            return self.of(name, own)
        return served

    def of(self, name: str, repository: Repository) -> Engine:
        version, engine = repository.state.version, self.latest.get(name)
        if engine is None or engine.bundle.version != version:
            loaded = [*self._models.models.values(), *self.latest.values()]
            engine = next((other for other in loaded if other.bundle.version == version), None)
            engine = engine or self._models.open_engine(
                catalogue.read_bundle(repository.connection, version)
            )
            self.latest[name] = engine
        return engine
