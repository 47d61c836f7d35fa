"""The commands. Each imports what it needs when it runs, so that `--help` is instant."""

from pathlib import Path
from typing import Annotated

import typer

from vlmcal.errors import exit_on_input_error

app = typer.Typer(
    help="Measure and correct the overconfidence of vision-language models.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
StudyFile = Annotated[Path, typer.Argument(metavar="STUDY", help="The study file (YAML).")]


@app.command(context_settings={"allow_extra_args": True, "ignore_unknown_options": True})
def run(
    context: typer.Context,
    study: StudyFile,
    results: Annotated[
        Path, typer.Option(metavar="DIR", help="The study's results go to DIR/<name>/.")
    ] = Path("results"),
) -> None:
    """Run a study's workflow. Other flags, such as --dry-run or --cores 4, go to Snakemake."""
    from vlmcal.cli.run import run_study

    with exit_on_input_error():
        raise typer.Exit(run_study(study, results, context.args))


@app.command()
def check(
    study: StudyFile,
    as_json: Annotated[bool, typer.Option("--json", help="Print the counts as JSON.")] = False,
) -> None:
    """Validate a study and its data, with no model and no network."""
    from vlmcal.cli.check import check_study

    with exit_on_input_error():
        check_study(study, as_json=as_json)
