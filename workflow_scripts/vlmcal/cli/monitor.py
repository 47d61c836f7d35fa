"""`vlmcal monitor`, which imports what it needs when it runs."""

import json
import time
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from vlmcal.cli.decider_options import option
from vlmcal.errors import exit_on_input_error


def monitor(
    folder: Annotated[Path, typer.Argument(metavar="FOLDER", help="That of 'vlmcal serve --log'.")],
    since: Annotated[
        str | None, option("DATE", "Leave out earlier decisions, as after mending a camera.")
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
) -> None:
    """Show how a served decider is doing. Exit 1 if one of its promises is broken."""
    from vlmcal.decider.monitoring.measures import BROKEN
    from vlmcal.decider.monitoring.report import report_on
    from vlmcal.decider.monitoring.terminal import lines_of

    with exit_on_input_error():
        report = report_on(folder, time.time(), since)
    print(json.dumps(asdict(report), indent=2) if as_json else "\n".join(lines_of(report)))
    raise typer.Exit(int(report.status == BROKEN))
