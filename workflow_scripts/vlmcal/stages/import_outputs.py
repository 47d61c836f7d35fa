"""Read one import, and score its outputs."""

from typing import TYPE_CHECKING, Any, Self

import polars as pl

from vlmcal.errors import InputError
from vlmcal.imports.items import own_items
from vlmcal.imports.reading import read_files
from vlmcal.imports.runs import sort_into_runs
from vlmcal.imports.scoring import score_runs
from vlmcal.judging.judge import ExactJudge
from vlmcal.judging.judges import model_judge
from vlmcal.models.snapshots import model_folder
from vlmcal.models.spec import JudgeSpec
from vlmcal.protocol.labels import seal
from vlmcal.stages.job import Job
from vlmcal.stages.running import main
from vlmcal.study.imports import Outputs
from vlmcal.study.slices import Slice, taken

if TYPE_CHECKING:
    from vlmcal.planning.plan import Plan


class Settings(Slice):
    outputs: Outputs
    files: dict[str, str]  # the digest of each, by its name
    judge: JudgeSpec | None  # None matches exactly
    clustering: str = taken(lambda plan: plan.study.judge.clustering)
    sealed: bool = taken(lambda plan: plan.protocol.sealed)

    @classmethod
    def of(cls, plan: "Plan", **wildcards: Any) -> Self:
        name = wildcards["name"]
        summary = plan.imports[name]
        return super().of(
            plan,
            outputs=plan.study.imports[name].outputs,
            files=summary.files,
            judge=plan.models.judge if summary.needs_judge else None,
        )


def run(job: Job, settings: Settings) -> None:
    name, read = job.wildcards["name"], read_files(settings.outputs, job.site.data_roots)
    if read.digests != settings.files:
        raise InputError(f"the files of imports.{name} changed after this run began. Run it again.")
    if job.inputs["items"]:
        items, alone = job.read("items"), job.read("items").clear()
    else:
        items = own_items(name, read.outputs, settings.outputs.answers)[0]
        items = items.with_columns(dataset=pl.lit(name), label_source=pl.lit("import"))
        items = alone = seal(items) if settings.sealed else items
    spec, judge = settings.judge, None
    if spec:
        folder = model_folder(spec.id, spec.revision, job.site.study_folder)
        judge = model_judge(spec, folder, job.site.store, job.id)
    kept = set(items["item_id"])
    runs = sort_into_runs([output for output in read.outputs if output.item_id in kept])[0]
    transitive = settings.clustering == "transitive"
    scored = score_runs(runs, items, judge or ExactJudge(), transitive=transitive)
    job.write(scored.scores, ".scores.parquet")
    job.write(scored.answers, ".answers.parquet")
    job.write(alone, ".items.parquet")
    job.facts.update(judge.verdicts.facts() if judge else {})


if __name__ == "__main__":
    main(run, Settings)
