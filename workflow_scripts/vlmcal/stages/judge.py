"""Cluster sampled answers and grade every answer."""

from vlmcal.engine.snapshots import model_folder
from vlmcal.judging.grading import judge_answers
from vlmcal.judging.judge import ExactJudge
from vlmcal.judging.judges import model_judge
from vlmcal.stages.job import Job


def run(job: Job) -> None:
    answers, items = job.read("answers", without=("text", "tokens")), job.read("items")
    spec = job.settings["judge"]
    if spec["kind"] == "exact":
        job.write(judge_answers(answers, items, ExactJudge(), job.settings))
        return
    folder = model_folder(spec["id"], spec["revision"], job.site.study_folder)
    judge = model_judge(spec, folder, job.site.store, job.id)
    job.write(judge_answers(answers, items, judge, job.settings))
    job.facts.update(judge.verdicts.facts())
