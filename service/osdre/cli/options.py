"""Arguments and options that several commands take."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from osdre.errors import InputError


def _is_no_table(report: Path | None) -> Path | None:
    """So that a slip of the hand replaces no data with a report."""
    if report and report.is_file() and report.suffix.lower() not in (".html", ".htm"):
        raise InputError(f'--html would replace "{report}"; give a name that ends in .html')
    return report


ModelFolder = Annotated[Path, Argument(metavar="MODEL", help="A bundle's folder.")]
TableFile = Annotated[
    str,
    Argument(metavar="FILE", help="A file, a folder, a lake table, an address in a bucket, or -."),
]
Format = Annotated[
    str | None,
    Option(metavar="ENDING", help="For a file whose name has none, such as parquet or csv.gz."),
]
Encoding = Annotated[str, Option(help="The encoding of a text file, such as cp1252 or utf-16.")]
Decimal = Annotated[
    Literal[".", ","] | None,
    Option(help="The decimal mark of a text file, where its numbers leave it in doubt."),
]
Time = Annotated[
    str | None, Option(metavar="COL", help="The column that orders the rows. Implies --ordered.")
]
Ordered = Annotated[
    bool | None,
    Option(
        "--ordered/--no-ordered",
        help="Whether neighbouring rows may depend on each other. By default the rows decide.",
    ),
]
Url = Annotated[str, Option(metavar="URL", help="The service, such as http://localhost:8000.")]
Json = Annotated[bool, Option("--json", help="Print what the matching route returns.")]
Categorical = Annotated[
    list[str] | None, Option(metavar="COL", help="Read a column as categories.")
]
Numeric = Annotated[list[str] | None, Option(metavar="COL", help="Read a column as numbers.")]
Ignore = Annotated[list[str] | None, Option(metavar="COL", help="Leave a column out.")]
Seed = Annotated[int, Option(min=0, help="The same seed gives the same result.")]

Reference = Annotated[
    str, Option(metavar="FILE|URL", help="Rows of normal traffic: a file, or a monitor's address.")
]
Out = Annotated[Path, Option(metavar="DIR", help="The bundle's folder, and so its name.")]
SinceChange = Annotated[
    bool, Option("--since-change", help="Of a monitor's rows, those since its last alarm's change.")
]

FailOnDrift = Annotated[
    bool,
    Option(
        "--fail-on-drift",
        help="Exit with status 1 if the file or a segment has drifted, if a rule is broken, or if "
        "the labels show that the watched model is clearly worse.",
    ),
]
RulesFile = Annotated[
    str | None,
    Option(
        metavar="FILE",
        help="A YAML list of rules, or a data contract. FILE#TABLE names one of its tables.",
    ),
]
Html = Annotated[
    Path | None,
    Option(metavar="FILE", help="Also write a report, for a browser.", callback=_is_no_table),
]
HtmlRows = Annotated[
    bool, Option(help="Whether that report has example rows, and values that few rows have.")
]
Alpha = Annotated[float, Option(help="Drift needs a p-value below this.")]
MinKl = Annotated[float, Option(help="Drift needs at least this KL, in nats.")]
Labels = Annotated[str | None, Option(metavar="FILE", help="A table of ids and their labels.")]
