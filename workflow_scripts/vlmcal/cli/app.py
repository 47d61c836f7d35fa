"""The commands. Each imports what it needs when it runs, so that `--help` is instant."""

from pathlib import Path
from typing import Annotated

import typer

from vlmcal.cli.decide import decide
from vlmcal.cli.errors import errors
from vlmcal.cli.evaluate import evaluate
from vlmcal.cli.export import export
from vlmcal.cli.fit import fit
from vlmcal.cli.judge import judge
from vlmcal.cli.label import label
from vlmcal.cli.monitor import monitor
from vlmcal.cli.rebuild import rebuild
from vlmcal.cli.serve import serve
from vlmcal.errors import exit_on_input_error

app = typer.Typer(
    help="Measure and correct the overconfidence of vision-language models.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
protocol = typer.Typer(
    help="Pre-register a study, and keep its test split sealed.", no_args_is_help=True
)
app.add_typer(protocol, name="protocol")
app.add_typer(judge, name="judge")
StudyFile = Annotated[Path, typer.Argument(metavar="STUDY", help="The study file (YAML).")]
Results = Annotated[
    Path, typer.Option(metavar="DIR", help="The study's results are in DIR/<name>/.")
]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
RESULTS = Path("results")
WITH_SNAKEMAKE_FLAGS = {"allow_extra_args": True, "ignore_unknown_options": True}


@app.command()
def init(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="Where to write it.")] = Path(),
    study: Annotated[
        str | None, typer.Option(metavar="NAME", help="Copy a paper's study, such as medical.")
    ] = None,
) -> None:
    """Write a commented study with a sample table."""
    from vlmcal.cli.init import init_study

    with exit_on_input_error():
        init_study(folder, study)


@app.command(context_settings=WITH_SNAKEMAKE_FLAGS)
def run(
    context: typer.Context,
    study: StudyFile,
    results: Results = RESULTS,
) -> None:
    """Run a study's workflow. Other flags, such as --profile slurm or -n, go to Snakemake."""
    from vlmcal.cli.run import run_study

    with exit_on_input_error():
        raise typer.Exit(run_study(study, results, context.args))


@app.command()
def check(
    study: StudyFile,
    as_json: AsJson = False,
) -> None:
    """Validate a study and its data, with no model and no network."""
    from vlmcal.cli.check import check_study

    with exit_on_input_error():
        check_study(study, as_json=as_json)


@app.command(context_settings=WITH_SNAKEMAKE_FLAGS)
def plan(
    context: typer.Context, study: StudyFile, results: Results = RESULTS, as_json: AsJson = False
) -> None:
    """Show what a run with these flags would do and why, with requests and device hours."""
    from vlmcal.cli.plan import plan_study

    with exit_on_input_error():
        raise typer.Exit(plan_study(study, results, context.args, as_json=as_json))


@app.command()
def setup(backend: Annotated[str, typer.Argument(metavar="BACKEND", help="Such as vllm.")]) -> None:
    """Create the environment of a backend that needs its own."""
    from vlmcal import registry

    with exit_on_input_error():
        print(f"The environment is ready in {registry.backend[backend].set_up()}.")


@app.command()
def why(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="A result, or a copy of one.")],
    results: Annotated[
        Path, typer.Option(metavar="DIR", help="The results that a copy was taken from.")
    ] = RESULTS,
    as_json: AsJson = False,
) -> None:
    """Show the chain from a result back to its data, models, settings and code."""
    from vlmcal.cli.why import explain

    with exit_on_input_error():
        explain(file, results, as_json=as_json)


@app.command(context_settings=WITH_SNAKEMAKE_FLAGS)
def doctor(
    context: typer.Context,
    study: StudyFile,
    results: Results = RESULTS,
    download: Annotated[
        bool, typer.Option("--download", help="First fetch the data and weights, as a run would.")
    ] = False,
    wait: Annotated[
        float, typer.Option(metavar="MINUTES", min=0.01, max=1440, help="For the models to answer.")
    ] = 20,
    as_json: AsJson = False,
) -> None:
    """Find what would stop a run with these flags, such as --profile slurm. Exit 1 on a fault."""
    from vlmcal.cli.doctor import examine_study

    with exit_on_input_error():
        raise typer.Exit(
            examine_study(
                study, results, context.args, minutes=wait, download=download, as_json=as_json
            )
        )


@app.command()
def verify(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A study's results/<name>.")],
    recompute: Annotated[
        bool, typer.Option("--recompute", help="Derive the yes/no numbers again by separate code.")
    ] = False,
    study: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Where the study file is, if it has moved.")
    ] = None,
) -> None:
    """Name every result that is edited, missing, stale or unchecked. Exit status 1 if any is."""
    from vlmcal.cli.verify import verify_results

    with exit_on_input_error():
        raise typer.Exit(verify_results(folder, recompute=recompute, study=study))


@app.command()
def calibrate(
    table: Annotated[Path, typer.Argument(metavar="TABLE", help="With confidence and correct.")],
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder to write.")],
    method: Annotated[
        str | None, typer.Option(metavar="NAME", help="The one to save. By default the best.")
    ] = None,
    bins: Annotated[int, typer.Option(metavar="N", min=1, max=1000, help="Of ECE and ACE.")] = 15,
    seed: Annotated[int, typer.Option(metavar="N", min=0, help="Of the folds.")] = 42,
    plugin: Annotated[
        list[Path] | None,
        typer.Option(metavar="FILE", help="Run this file, and compare its calibrators too."),
    ] = None,
) -> None:
    """Compare the calibrators on scores from any model, and save the best."""
    from vlmcal.cli.calibrate import calibrate_table

    with exit_on_input_error():
        calibrate_table(table, out, method, bins, seed, plugin or [])


for command in (errors, export, rebuild, label, fit, decide, evaluate, serve, monitor):
    app.command()(command)


@protocol.command()
def lock(study: StudyFile, results: Results = RESULTS) -> None:
    """Fix the models, items, comparisons and criteria, and seal the test split."""
    from vlmcal.cli.protocol import ProtocolCommands

    with exit_on_input_error():
        ProtocolCommands(study, results).lock()


@protocol.command()
def amend(
    study: StudyFile,
    reason: Annotated[str, typer.Option(metavar="TEXT", help="Why. The report shows it.")],
    results: Results = RESULTS,
) -> None:
    """Record how the study has changed since it was locked."""
    from vlmcal.cli.protocol import ProtocolCommands

    with exit_on_input_error():
        ProtocolCommands(study, results).amend(reason)


@protocol.command()
def unseal(study: StudyFile, results: Results = RESULTS) -> None:
    """Let the next run score the test split. This cannot be undone."""
    from vlmcal.cli.protocol import ProtocolCommands

    with exit_on_input_error():
        ProtocolCommands(study, results).unseal()


@protocol.command()
def status(study: StudyFile, results: Results = RESULTS, as_json: AsJson = False) -> None:
    """Show the lock's history, and how the study differs from it."""
    from vlmcal.cli.protocol import ProtocolCommands

    with exit_on_input_error():
        ProtocolCommands(study, results).status(as_json=as_json)
