"""The setting `mute`."""

from collections.abc import Iterable

from osdre.engines.engine import Engine
from osdre.errors import InputError
from osdre.monitors.state import State
from osdre.schemas.incidents import MAX_MUTES, Mute
from osdre.schemas.rules import Rule
from osdre.tables import Schema
from osdre.tables.messages import listed, quoted


def with_mute(mutes: Iterable[Mute], new: Mute, now: float) -> list[Mute]:
    """It takes the place of one with the same fields. Those that have run out go."""
    others = (mute for mute in mutes if not mute.has_fields_of(new))
    if len(kept := [mute for mute in (*others, new) if mute.ends > now]) > MAX_MUTES:
        raise InputError(f"a monitor has at most {MAX_MUTES} mutes; lift one", code="bad_parameter")
    return kept


def mutable_columns(
    schema: Schema | None, state: State | None, rules: Iterable[Rule] = ()
) -> list[str]:
    """The columns that a mute may name: the baseline's, and those of the monitor's rules."""
    names = [*schema.groups, *filter(None, [schema.time])] if schema else []
    for rule in [*rules, *(state.settings.rules if state else [])]:
        names.extend(rule.names)
    return list(dict.fromkeys(names))


def check_mutes(
    mutes: Iterable[Mute], engine: Engine, state: State | None = None, rules: Iterable[Rule] = ()
) -> None:
    """A mute that is misspelt would mute nothing. Those that a monitor has already may stay.

    It may name a column of the monitor's rules, or of the `rules` that it is about to have.
    """
    columns = mutable_columns(engine.manifest, state, rules)
    old = state.settings.mute if state else []
    states = [*state.alerts.open, *state.alerts.settled] if state else []
    others = [each.incident.column for each in states]  # such as one that only batches have
    others += [engine.manifest.id, engine.manifest.label, *(state.added_columns if state else [])]
    known = engine.segments.names
    broken = [each.incident.segment for each in states]  # which a later model may lack
    broken += [value for each in states for value in each.incident.slice]
    for mute in (each for each in mutes if not any(map(each.has_fields_of, old))):
        if mute.column not in (None, *columns, *others):
            raise InputError(
                f"mute names the column {quoted(mute.column or '')}, which the model lacks; "
                f"choose from {listed(columns)}",
                code="bad_parameter",
                column=mute.column,
            )
        if mute.segment and mute.segment not in (*known, *broken):
            choices = listed([f"{each.column}={each.value}" for each in known])
            raise InputError(
                f"mute names the segment {quoted(mute.segment.value)} of "
                f"{quoted(mute.segment.column)}, which the model lacks; "
                + (f"choose from {choices}" if known else "make the model with --by"),
                code="bad_parameter",
                column=mute.segment.column,
            )
