"""Who asks for a schema, so that a message offers only the remedies that its reader has."""

from dataclasses import dataclass

from osdre.tables.messages import quoted


@dataclass(frozen=True)
class Caller:
    """A command's options, and its words for what it does. The defaults are those of training."""

    options: tuple[str, ...] = ("ignore", "categorical", "numeric", "text", "time", "by")
    table: str = "the reference"
    purpose: str = "model"
    """What is done with the columns, as a verb."""
    has_later_rows: bool = True
    """Whether other tables will be compared with this one."""
    reads_text: bool = True
    """Whether sentences are read as text, and not left out."""
    instead_of_ignore: str = "remove the column"
    instead_of_type: str = "by giving a model that reads it"
    """How to keep a column, for a caller with no option that gives its type."""

    def option(self, option: str) -> str:
        """One that the command lacks can only have come as an argument in Python."""
        return f"--{option}" if option in self.options else option

    def to_drop(self, name: str) -> str:
        has_option = "ignore" in self.options
        return f"pass --ignore {quoted(name)}" if has_option else self.instead_of_ignore

    def to_keep(self, name: str, kind: str) -> str:
        how = f"with --{kind} {quoted(name)}" if kind in self.options else self.instead_of_type
        return f"keep it {how}"

    def to_correct(self, name: str) -> str:
        """What to do about text among numbers."""
        ways = [f"--{o} {quoted(name)}" for o in ("categorical", "ignore") if o in self.options]
        ways = [f"pass {' or '.join(ways)}"] if ways else []
        if "ignore" not in self.options:
            ways.append(self.instead_of_ignore)
        return f"correct it, or {' or '.join(ways)}"


TRAINING = Caller()
