"""The paths that a reader knows of, such as `order.total`."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache

from osdre.tables.messages import encodable
from osdre.tables.names import fold
from osdre.tables.schema import Schema

LENGTH = "length"
"""The last part of the name of a list's length."""
N_KEYS = "n_keys"
"""The last part of the name of a map's number of keys."""


def parents_of(name: str) -> list[str]:
    """`a` and `a.b`, of `a.b.c`."""
    return [name[:i] for i, letter in enumerate(name) if letter == "."] if "." in name else []


def path_of(parent: str, key: object) -> str:
    return f"{parent}.{encodable(str(key))}"


def is_within(name: str, parents: Sequence[str]) -> bool:
    """Whether a column is one of some others, or a field of one."""
    return not set(map(fold, parents)).isdisjoint(map(fold, [name, *parents_of(name)]))


def with_fields(names: Iterable[str], header: Sequence[str], but: Sequence[str] = ()) -> list[str]:
    """Names, in which that of an object or a list is replaced by those of its columns.

    Those that are within `but` are passed over. A name that is a column stands for just that.
    """
    found, columns = [], set(map(fold, header))
    for name in names:
        fields = [] if fold(name) in columns else [x for x in header if is_within(x, [name])]
        found += [x for x in fields if not is_within(x, but)] if fields else [name]
    return found


@dataclass(frozen=True)
class Paths:
    """The columns that are to be found in a table, whether it has them flat or nested."""

    needed: tuple[str, ...] = ()
    """Where records lack one of these, it is missing."""
    optional: tuple[str, ...] = ()
    left_out: tuple[str, ...] = ()
    """Within these, only the fields that are named themselves are looked at."""
    untyped: tuple[str, ...] = ()
    """Those needed columns that the reference had no value in."""

    @staticmethod
    def of(schema: Schema) -> "Paths":
        roles = tuple(schema.in_roles)
        # A schema that is only for reading has the columns of rules too, marked as left out.
        left_out = set(schema.left_out)
        if not (needed := tuple(x for x in schema.groups if x not in left_out)):
            return Paths()
        columns = schema.columns
        untyped = tuple(x.name for x in columns if x.kind == "categorical" and not x.categories)
        return _shared(Paths(needed, roles, schema.left_out, untyped))

    @cached_property
    def known(self) -> dict[str, str]:
        """Each name, by its folded form."""
        return {fold(name): name for name in (*self.left_out, *self.optional, *self.needed)}

    @cached_property
    def below(self) -> dict[str, list[str]]:
        """The names within each object or list, by its folded name."""
        found: dict[str, list[str]] = {}
        for name in self.known.values():
            for parent in parents_of(name):
                found.setdefault(fold(parent), []).append(name)
        return found

    @cached_property
    def closed(self) -> set[str]:
        """The folded names of what is left out."""
        return set(map(fold, self.left_out))

    def has_any(self, keys: Iterable[str]) -> bool:
        """Whether some key of a record is a needed column, or holds one."""
        return any(fold(key) in self._roots for key in keys)

    def known_keys(self, parent: str, keys: Iterable[str]) -> list[str]:
        """Those of an object's keys that are known, or hold something that is."""
        if not self.is_parent(parent):
            return []
        return [key for key in keys if self.knows(f"{parent}.{key}")]

    @cached_property
    def _roots(self) -> set[str]:
        return {fold(each) for name in self.needed for each in (name, *parents_of(name))}

    def is_parent(self, name: str) -> bool:
        return bool(self.below) and fold(name) in self.below

    def knows(self, name: str) -> bool:
        return (folded := fold(name)) in self.known or folded in self.below


@lru_cache(maxsize=256)
def _shared(paths: Paths) -> Paths:
    """The first of some equal ones, so that a model's are worked out once and not for each body."""
    return paths
