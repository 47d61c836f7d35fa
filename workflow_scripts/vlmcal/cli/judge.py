"""`vlmcal judge`, whose commands import what they need when they run."""

from pathlib import Path
from typing import Annotated

import typer

from vlmcal.errors import exit_on_input_error

judge = typer.Typer(
    help="Check the judge of open answers, and override its verdicts.", no_args_is_help=True
)
StudyFile = Annotated[Path, typer.Argument(metavar="STUDY", help="The study file (YAML).")]
Results = Annotated[
    Path, typer.Option(metavar="DIR", help="The study's results are in DIR/<name>/.")
]


@judge.command()
def sample(
    study: StudyFile,
    size: Annotated[
        int | None,
        typer.Option(metavar="N", min=1, help="Verdicts in the whole sample. At first 200."),
    ] = None,
    results: Results = Path("results"),
) -> None:
    """Draw a random sample of verdicts into a blind sheet, or add what the sample lacks."""
    from vlmcal.cli.judge_sheets import JudgeSheets

    with exit_on_input_error():
        JudgeSheets(study, results).sample(size)


@judge.command()
def override(
    study: StudyFile,
    verdict: Annotated[str, typer.Argument(metavar="ID", help="As the error browser shows it.")],
    grade: Annotated[str, typer.Argument(metavar="GRADE", help="The answer is right, or wrong.")],
    note: Annotated[str, typer.Option(metavar="TEXT", help="Why. It is kept in the sheet.")] = "",
    results: Results = Path("results"),
) -> None:
    """Replace one verdict of the judge, for every model that gave the same answer."""
    from vlmcal.cli.judge_sheets import JudgeSheets

    with exit_on_input_error():
        JudgeSheets(study, results).override(verdict, grade, note)
