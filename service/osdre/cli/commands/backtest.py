"""The command that shows when a monitor would have paged."""

from pathlib import Path
from typing import Annotated, Literal

import orjson
from typer import Argument, Exit, Option

from osdre.api import Model, load
from osdre.cli.column_options import with_column_options
from osdre.cli.inputs import current_source
from osdre.cli.options import (
    Decimal,
    Encoding,
    Format,
    Html,
    HtmlRows,
    Labels,
    RulesFile,
)
from osdre.cli.status import DRIFTED
from osdre.cli.terminal import end_quietly_under_head
from osdre.errors import InputError
from osdre.model.bundle import MANIFEST
from osdre.model.versions import reading_versions
from osdre.monitors.first_rows import first_rows, start_from
from osdre.preparation.comparison import labelled
from osdre.preparation.prepare import warn
from osdre.rules.files import given_rules
from osdre.rules.rulebook import reading_schema
from osdre.schemas.columns import ColumnOptions
from osdre.schemas.monitors import MonitorSettings
from osdre.schemas.rules import Rule
from osdre.schemas.scope import table_name
from osdre.tables import as_source
from osdre.tables.messages import quoted
from osdre.tables.read.files import Dialect
from osdre.tables.read.sources import FileName, Source
from osdre.views.terminal.incidents import print_backtest

_DEFAULT = MonitorSettings(model="")


@with_column_options
def backtest(
    first: Annotated[
        str, Argument(metavar="[MODEL]", help="A bundle's folder. Without one, FILE's first rows.")
    ],
    second: Annotated[
        str | None, Argument(metavar="FILE", help="A file, a folder, an address or -.")
    ] = None,
    window_seconds: Annotated[
        float | None, Option(help="Close a window at each multiple of this: 86400 gives days.")
    ] = None,
    window_rows: Annotated[
        int | None, Option(help="Close a window at this many rows. With neither, 1,000.")
    ] = None,
    timezone: Annotated[
        str | None,
        Option(help="An IANA name, whose clock counts. By default the time column's zone, or UTC."),
    ] = None,
    holidays: Annotated[
        str | None, Option(help="A country's code, such as US or DE-BY, or dates with commas.")
    ] = None,
    false_page_days: Annotated[
        float, Option(help="The mean number of days between false incidents, and false alarms.")
    ] = _DEFAULT.false_page_days,
    false_incident_windows: Annotated[
        float | None, Option(help="In its place: the normal windows to one with an incident.")
    ] = None,
    mute: Annotated[
        list[str] | None,
        Option(metavar="JSON", help='Incidents to mark as muted, such as {"column": "temp"}.'),
    ] = None,
    on_bad_rows: Annotated[
        Literal["refuse", "keep"], Option(help="With keep, a bad cell counts as missing.")
    ] = _DEFAULT.on_bad_rows,
    false_alarm_rows: Annotated[
        float | None, Option(help="In place of --false-page-days: the rows to a false alarm.")
    ] = None,
    min_kl: Annotated[float, Option(help="A drifted window has at least this.")] = _DEFAULT.min_kl,
    retain_rows: Annotated[
        int, Option(help="Taken as a monitor takes it. No result depends on it.")
    ] = _DEFAULT.retain_rows,
    retain_days: Annotated[
        float | None, Option(help="Taken as a monitor takes it. A backtest forgets nothing.")
    ] = None,
    late_days: Annotated[
        float, Option(help="Taken as a monitor takes it. Here every row comes in time.")
    ] = _DEFAULT.late_days,
    label_days: Annotated[
        float, Option(help="Taken as a monitor takes it. Here every label comes in time.")
    ] = _DEFAULT.label_days,
    notify: Annotated[
        list[str] | None,
        Option(metavar="NAME", help="Taken as a monitor takes it. A backtest notifies no one."),
    ] = None,
    rules: RulesFile = None,
    plant_faults: Annotated[
        bool,
        Option("--plant-faults", help="Also put faults into the rows, and show which are caught."),
    ] = False,
    *,
    columns: ColumnOptions,
    labels: Labels = None,
    json: Annotated[bool, Option("--json", help="Print the whole result.")] = False,
    html: Html = None,
    html_rows: HtmlRows = True,
    fail_on_incident: Annotated[
        bool, Option("--fail-on-incident", help="Exit with status 1 if one is not muted.")
    ] = False,
    encoding: Encoding = "utf-8",
    decimal: Decimal = None,
    format: Format = None,
) -> None:
    """Run a monitor over a file of the past, with no server, and print its incidents."""
    dialect = Dialect(encoding, decimal, format)
    own = given_rules(rules)
    if second is None:
        model, source, notices = _started(first, columns, dialect, own)
        source = labelled(source, FileName(labels, dialect), model.manifest) if labels else source
    else:
        model = _loaded(first, columns)
        categories = model.manifest.categorical_names
        source = current_source(second, labels, model.manifest, dialect, categories, own)
    result = model.backtest(
        source,
        window_seconds=window_seconds,
        window_rows=window_rows,
        timezone=timezone,
        holidays=None if holidays is None else _holidays(holidays),
        false_page_days=false_page_days,
        false_incident_windows=false_incident_windows,
        mute=[each for text in mute or [] for each in _mutes(text)],
        on_bad_rows=on_bad_rows,
        false_alarm_rows=false_alarm_rows,
        min_kl=min_kl,
        retain_rows=retain_rows,
        retain_days=retain_days,
        late_days=late_days,
        label_days=label_days,
        notify=notify,
        rules=own,
        plant_faults=plant_faults,
    )
    if second is None:
        result._with_scope(table=table_name(first), notices=notices)
    else:
        result._with_scope(table=table_name(second), reference=f"the bundle {first}")
    if html:
        result.save_html(html, rows=html_rows)
    end_quietly_under_head()
    if json:
        print(result.model_dump_json(ensure_ascii=True), flush=True)
    else:
        print_backtest(result, result.timezone if model.manifest.time else None)
    if fail_on_incident and not all(incident.muted for incident in result.incidents):
        raise Exit(DRIFTED)


def _started(
    file: str, columns: ColumnOptions, dialect: Dialect, rules: list[Rule]
) -> tuple[Model, Source, list[str]]:
    """A baseline of a file's first rows, that file, and what was decided for the user."""
    if (Path(file) / MANIFEST).is_file():
        raise InputError(f"{quoted(file)} is a model; give a file of rows after it")
    source = as_source(FileName(file, dialect), reading_versions(columns.model_version))
    baseline, notices = start_from(first := first_rows(source, columns), columns)
    notices = [f"the baseline is made of the first {len(first):,} rows", *notices]
    warn([*notices, *baseline.manifest.diagnostics.warnings])
    schema = reading_schema(baseline.manifest, rules)
    if schema is not baseline.manifest and Path(file).is_file():  # a pipe cannot be read anew
        source = as_source(FileName(file, dialect), schema)
    return Model(baseline.manifest, baseline.version, baseline.files, {}), source, notices


def _loaded(folder: str, columns: ColumnOptions) -> Model:
    if columns != ColumnOptions():
        raise InputError(
            "a model has its columns already; leave out either MODEL or the options that name "
            "columns"
        )
    return load(folder)


def _holidays(text: str) -> str | list[str]:
    """A country's code, or else dates, which begin with a digit and have commas between them."""
    entries = [each.strip() for each in text.split(",") if each.strip()]
    return entries if any(each[0].isdigit() for each in entries) else text.strip()


def _mutes(text: str) -> list[object]:
    try:
        found = orjson.loads(text)
    except orjson.JSONDecodeError as error:
        example = '{"column": "temp", "kind": "values"}'
        raise InputError(f"--mute {quoted(text)} is not JSON; write it as {example}") from error
    return found if isinstance(found, list) else [found]
