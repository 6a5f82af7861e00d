"""The `osdre` command."""

import io
import logging
import sys
from importlib.metadata import version
from typing import Annotated

import typer
from threadpoolctl import threadpool_limits

from osdre.cli.commands import (
    changepoints,
    demo,
    mi,
    query,
    rebase,
    replay,
    sample,
    serve,
    train,
    weights,
)
from osdre.cli.terminal import Notices
from osdre.errors import OsdreError

BAD_INPUT = 2

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
for command in (
    train.train,
    serve.serve,
    query.score,
    query.drift,
    changepoints.changepoints,
    replay.replay,
    rebase.rebase,
    weights.weights,
    mi.mi,
    sample.sample,
    demo.demo,
):
    app.command()(command)


def _print_version(asked: bool) -> None:
    if asked:
        print(f"osdre {version('osdre')}")
        raise typer.Exit


@app.callback()
def _options(
    _: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    """Density ratios and calibrated drift for production tables."""


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):  # users' text may not fit the locale's encoding
        sys.stdout.reconfigure(errors="backslashreplace")
    # Our matrices are too small to gain from threads, and their number would change the rounding.
    threadpool_limits(1, user_api="blas")
    logger = logging.getLogger("osdre")
    logger.addHandler(Notices())
    logger.setLevel(logging.INFO)
    try:
        app(prog_name="osdre")
    except (OsdreError, OSError) as error:  # the second, from a full disk under the output
        logger.error("error: %s", error)
        sys.exit(BAD_INPUT)
