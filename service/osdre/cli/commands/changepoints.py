"""The command that finds where a file's rows changed."""

from pathlib import Path
from typing import Annotated

from typer import Option

from osdre.changepoints.find import find_changepoints
from osdre.changepoints.sequence import Options
from osdre.cli.options import (
    Categorical,
    Decimal,
    Encoding,
    Format,
    Html,
    Ignore,
    Json,
    Numeric,
    Ordered,
    TableFile,
    Time,
)
from osdre.cli.terminal import end_quietly_under_head
from osdre.model.bundle import Bundle
from osdre.schemas.scope import table_name
from osdre.tables import read_file
from osdre.views.terminal.changepoints import print_changepoints


def changepoints(
    file: TableFile,
    model: Annotated[
        Path | None,
        Option(
            "--model", metavar="MODEL", help="A bundle's folder, whose columns and order are used."
        ),
    ] = None,
    time: Time = None,
    ordered: Ordered = None,
    ignore: Ignore = None,
    categorical: Categorical = None,
    numeric: Numeric = None,
    json: Json = False,
    html: Html = None,
    encoding: Encoding = "utf-8",
    decimal: Decimal = None,
    format: Format = None,
) -> None:
    """Find the rows at which a file's distribution changed, and the columns that moved."""
    end_quietly_under_head()
    schema = None if model is None else Bundle.load(model).manifest
    options = Options(time, ordered, ignore or (), categorical or (), numeric or ())
    table = read_file(
        file, schema and options.applied(schema), encoding=encoding, decimal=decimal, format=format
    )
    result = find_changepoints(table, schema, **vars(options), for_report=bool(html))
    if html:
        result._with_scope(table=table_name(file)).save_html(html)
    if json:
        print(result.model_dump_json(ensure_ascii=True), flush=True)
    else:
        print_changepoints(result)
