"""What the main process and a worker tell each other."""

from dataclasses import dataclass
from enum import Enum, auto

from osdre.http.origins import Origins
from osdre.http.workers.network import Network


@dataclass(frozen=True)
class Settings:
    """What is the same for all workers. It comes first, with the worker's place on the board."""

    workers: int
    key: bytes
    origins: Origins
    max_queue: int
    place: int = 0


@dataclass(frozen=True)
class Model:
    """A model that workers are to score."""

    place: int
    """Of its counts, on the board."""
    network: Network | None
    """None if the worker has had this version."""


@dataclass(frozen=True)
class Models:
    """All the models that have a network, by name. A worker answers with `Loaded`."""

    edition: int
    by_name: dict[str, Model]


@dataclass(frozen=True)
class Loaded:
    """A worker is ready to score an edition of the models."""

    edition: int


class Order(Enum):
    """What a worker is to do with its connections."""

    GIVE_BACK = auto()
    """Each of them, as soon as it is owed no answer."""
    STOP = auto()
    """The same, and then exit. A worker sends this to ask for it."""


Message = Settings | Models | Loaded | Order | bytes
"""Bytes come with a connection, and are what has been read from it and not answered."""
