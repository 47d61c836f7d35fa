"""List each answer that went to the judge, beside what the user has said of its verdict."""

import polars as pl

from vlmcal.imports.outputs import VERDICTS
from vlmcal.judging.corrections import (
    ANSWER,
    Graded,
    looked_up,
    overridden_rows,
    verdicts_of,
    with_places,
)
from vlmcal.protocol.corrections import Corrections
from vlmcal.stages.job import Job
from vlmcal.stages.running import main
from vlmcal.study.slices import Slice, taken

COLUMNS = [*ANSWER, "question", "kind", "answer", "correct"]


class Settings(Slice):
    # While it is empty its name decides nothing, and so the study file may be renamed.
    folder: str | None = taken(
        lambda plan: plan.corrections.folder if plan.corrections.files else None
    )
    overrides: str | None = taken(lambda plan: plan.corrections.overrides)  # their digest
    graded: list[Graded] = taken(
        lambda plan: [
            (name, run.model, run.strategy)
            for name, summary in plan.imports.items()
            for run in summary.runs
            if run.shape == VERDICTS
        ]
    )
    checks: str | None = taken(lambda plan: plan.corrections.checks)  # their digest
    draw: tuple[int, float] | None = taken(
        lambda plan: next(((own.seed, own.threshold) for own in plan.corrections.draws[::-1]), None)
    )
    grader: str = taken(lambda plan: plan.grader)


def run(job: Job, settings: Settings) -> None:
    folder = settings.folder
    corrections = Corrections.read(job.site.study_folder, folder) if folder else Corrections()
    corrections.refuse_a_change(overrides=settings.overrides, checks=settings.checks)
    rows, items = job.scan("graded").filter(kind="open").collect(), job.read("items")
    if "all_draws_answer" not in rows.columns:
        rows = rows.with_columns(all_draws_answer=pl.lit(None, pl.String))
    # An import has no such column, because its one vote is over all its draws.
    rows = rows.select(*COLUMNS, pl.coalesce("all_draws_answer", "answer"))
    overridden = overridden_rows(rows, items, settings.graded, corrections.overrides)
    job.write(overridden, ".overridden.parquet")
    verdicts = verdicts_of(rows, items, settings.graded)
    verdicts, unused = beside_corrections(verdicts, corrections, settings.draw)
    job.write(verdicts.with_columns(grader=pl.lit(settings.grader)), ".verdicts.parquet")
    job.write(unused, ".unused.parquet")
    job.facts["corrections"] = [
        f"{folder}/{name}, with the SHA-256 {own}" for name, own in corrections.files.items()
    ]


def beside_corrections(
    verdicts: pl.DataFrame, corrections: Corrections, draw: tuple[int, float] | None
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The verdicts with the user's answers, and the answers that apply to none.

    The draw alone says what is in the sample, so a row that was added to a sheet is not in it, and
    one that was deleted still is.
    """
    seed, threshold = draw or (0, 0.0)
    verdicts = with_places(verdicts, seed).with_columns(drawn=pl.col("place") < threshold)
    unclear = [key for key, own in corrections.checks.items() if own is None]
    verdicts = verdicts.select(
        *ANSWER,
        *["verdict_id", "question", "answer", "references", "drawn"],
        accepted="correct",
        override=looked_up(corrections.overrides),
        checked=pl.when("drawn").then(looked_up(corrections.checks)),
        unclear=pl.col("drawn") & pl.col("verdict_id").is_in(unclear),
    ).sort(ANSWER)
    known, drawn = (set(own["verdict_id"]) for own in (verdicts, verdicts.filter("drawn")))
    unused = [(key, "override") for key in sorted(corrections.overrides.keys() - known)]
    unused += [(key, "check") for key in sorted(corrections.checks.keys() - drawn)]
    schema = dict.fromkeys(["verdict_id", "use"], pl.String)
    return verdicts, pl.DataFrame(unused, schema=schema, orient="row")


if __name__ == "__main__":
    main(run, Settings)
