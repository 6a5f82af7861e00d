"""Commands that say how far a file has drifted: from another file, or from a model's reference."""

from typing import Annotated

from typer import Argument, Exit

from osdre.cli.column_options import with_column_options
from osdre.cli.inputs import current_source
from osdre.cli.options import (
    Alpha,
    Decimal,
    Encoding,
    FailOnDrift,
    Format,
    Html,
    HtmlRows,
    Json,
    Labels,
    MinKl,
    ModelFolder,
    RulesFile,
    Seed,
    TableFile,
)
from osdre.cli.status import DRIFTED
from osdre.cli.terminal import end_quietly_under_head
from osdre.engines.engine import Engine
from osdre.model.bundle import Bundle
from osdre.preparation.comparison import ComparedTables, compare_tables, table_drift
from osdre.rules.files import given_rules
from osdre.schemas.columns import ColumnOptions
from osdre.schemas.drift import ALPHA, MIN_KL
from osdre.schemas.scope import table_name
from osdre.tables.read.files import Dialect
from osdre.tables.read.sources import FileName
from osdre.views.terminal.drift import print_drift


@with_column_options
def compare(
    reference: Annotated[str, Argument(metavar="REFERENCE", help="A file of normal rows.")],
    current: Annotated[str, Argument(metavar="CURRENT", help="A file of rows to judge.")],
    rules: RulesFile = None,
    json: Json = False,
    html: Html = None,
    html_rows: HtmlRows = True,
    fail_on_drift: FailOnDrift = False,
    alpha: Alpha = ALPHA,
    min_kl: MinKl = MIN_KL,
    seed: Seed = 0,
    *,
    columns: ColumnOptions,
    labels: Labels = None,
    encoding: Encoding = "utf-8",
    decimal: Decimal = None,
    format: Format = None,
) -> None:
    """Say how far one file has drifted from another, and in which columns."""
    dialect = Dialect(encoding, decimal, format)
    files = FileName(reference, dialect), FileName(current, dialect)
    late = FileName(labels, dialect) if labels else None
    found = compare_tables(
        *files,
        columns,
        seed=seed,
        alpha=alpha,
        min_kl=min_kl,
        labels=late,
        rules=given_rules(rules),
    )
    if html:
        found.drift.save_html(html, rows=html_rows)
    _answer(found, alpha, json, fail_on_drift)


def drift(
    folder: ModelFolder,
    file: TableFile,
    rules: RulesFile = None,
    json: Json = False,
    html: Html = None,
    html_rows: HtmlRows = True,
    fail_on_drift: FailOnDrift = False,
    alpha: Alpha = ALPHA,
    min_kl: MinKl = MIN_KL,
    labels: Labels = None,
    encoding: Encoding = "utf-8",
    decimal: Decimal = None,
    format: Format = None,
) -> None:
    """Say how far a file has drifted from the model's reference, and in which columns."""
    own, dialect = given_rules(rules), Dialect(encoding, decimal, format)
    engine = Engine(Bundle.load(folder))
    source = current_source(file, labels, engine.manifest, dialect, rules=own)
    found = table_drift(engine, source, alpha, min_kl, own)
    found.drift._with_scope(table=table_name(file), reference=f"the bundle {folder}")
    if html:
        found.drift.save_html(html, rows=html_rows)
    _answer(found, alpha, json, fail_on_drift)


def _answer(found: ComparedTables, alpha: float, json: bool, fail_on_drift: bool) -> None:
    end_quietly_under_head()  # or the libraries would exit with the status that means drift
    if json:
        print(found.drift.model_dump_json(ensure_ascii=True), flush=True)
    else:
        print_drift(found.drift, alpha, found.current, found.manifest)
    if fail_on_drift and found.drift.fails_gate(alpha):
        raise Exit(DRIFTED)
