"""Cluster sampled answers and grade every answer."""

from vlmcal.judging.grading import Grading, judge_answers
from vlmcal.judging.judge import ExactJudge
from vlmcal.judging.judges import model_judge
from vlmcal.models.snapshots import model_folder
from vlmcal.models.spec import JudgeSpec
from vlmcal.stages.job import Job
from vlmcal.stages.running import main
from vlmcal.study.slices import taken


class Settings(Grading):
    judge: JudgeSpec | None = taken(lambda plan: plan.models.judge)  # None matches exactly


def run(job: Job, settings: Settings) -> None:
    answers, items = job.read("answers", without=("text", "tokens")), job.read("items")
    spec = settings.judge
    if spec is None:
        job.write(judge_answers(answers, items, ExactJudge(), settings))
        return
    folder = model_folder(spec.id, spec.revision, job.site.study_folder)
    judge = model_judge(spec, folder, job.site.store, job.id)
    job.write(judge_answers(answers, items, judge, settings))
    job.facts.update(judge.verdicts.facts())


if __name__ == "__main__":
    main(run, Settings)
