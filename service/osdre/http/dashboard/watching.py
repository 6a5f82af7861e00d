"""What a monitor watches, beyond its settings: its rules, texts, source and baseline."""

import shlex

from osdre.checks.rules import RuleCheck, RuleState
from osdre.model.manifest import Manifest
from osdre.monitors.service import Monitors
from osdre.monitors.sourced import last_reading
from osdre.monitors.state import State
from osdre.monitors.store.repository import Repository
from osdre.schemas.monitors import MonitorSettings
from osdre.snapshots.brief import Json


def watching(monitors: Monitors, name: str) -> Json:
    """All of it is of the present, whichever stretch of history the page shows."""

    def read(repository: Repository) -> Json:
        state, model = repository.state, monitors.setup(name, repository).model
        return {
            "rule_incidents": _rule_incidents(state),
            "texts": list(model.texts) if model else [],
            "model_version": model and model.model_version,
            "baseline_time": model and model.settings.get("start_time"),
            "reading": last_reading(repository),
            "backtest": _backtest_command(state.settings, model),
        }

    return monitors.read(name, read)


def _rule_incidents(state: State) -> list[int | None]:
    """For each rule in force, the id of its open incident."""
    known = RuleState.model_validate_json(state.checks.get(RuleCheck.name, "{}")).incidents
    ids = {known[each.id].rule: each.id for each in state.alerts.open if each.id in known}
    return [ids.get(rule.key) for rule in state.settings.rules]


def _backtest_command(settings: MonitorSettings, model: Manifest | None) -> str:
    """The command that plants faults in a file, which it cuts into the same windows."""
    options = {
        "--time": model.time if model and settings.model is None else None,
        "--window-rows": settings.window_rows,
        "--window-seconds": settings.window_seconds and f"{settings.window_seconds:.12g}",
        "--timezone": None if settings.timezone == "UTC" else settings.timezone,
    }
    words = ["osdre", "backtest", *(["BUNDLE"] if settings.model else []), "FILE"]
    words += [f"{option}={value}" for option, value in options.items() if value]
    return shlex.join([*words, "--plant-faults", "--html=missed.html"])
