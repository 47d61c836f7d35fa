"""Load one model's stored heads, and put the test sets through every arm."""

from typing import TYPE_CHECKING, Any, Self

from vlmcal import registry
from vlmcal.analyses.heads import PredictionSettings
from vlmcal.registry import Chosen, Registered
from vlmcal.stages.job import Job
from vlmcal.stages.running import main
from vlmcal.strategies.replies import read_replies
from vlmcal.study.slices import present

if TYPE_CHECKING:
    from vlmcal.planning.plan import Plan


class Settings(PredictionSettings):
    baseline: Chosen  # the strategy by which the baseline model states its confidence

    @classmethod
    def of(cls, plan: "Plan", **wildcards: Any) -> Self:
        baseline = present(plan.study.heads).baseline
        chosen = plan.study.chosen(registry.strategy, [baseline.strategy] if baseline else [])
        return super().of(plan, setup=plan.setup_of(wildcards["model"]), baseline=chosen)

    def extensions(self) -> list[Registered]:
        return list(map(registry.strategy.entry, self.baseline))


def run(job: Job, settings: Settings) -> None:
    from vlmcal.analyses.head_fits.training import read_fits
    from vlmcal.analyses.heads.predictions import predict

    model, (folder,) = job.wildcards["model"], job.inputs["heads"]
    scores = job.scan("scores").filter(model=model).collect()
    stated = (
        read_replies(job.read("baseline"), settings.baseline) if job.inputs["baseline"] else None
    )
    predictions = predict(scores, job.read("features"), stated, folder, settings)
    job.write(predictions, ".predictions.parquet")
    job.write(read_fits(folder, model), ".fits.parquet")


if __name__ == "__main__":
    main(run, Settings)
