"""Cluster sampled answers and grade every answer."""

from vlmcal.engine.snapshots import model_folder
from vlmcal.judging.grading import judge_answers
from vlmcal.judging.judge import ExactJudge
from vlmcal.judging.llm import LlmJudge
from vlmcal.judging.nli import NliJudge
from vlmcal.stages.job import Job


def run(job: Job) -> None:
    answers, items = job.read("answers", without=("text", "tokens")), job.read("items")
    spec = job.settings["judge"]
    if spec["kind"] == "exact":
        job.write(judge_answers(answers, items, ExactJudge(), job.settings))
        return
    folder = model_folder(spec["id"], spec["revision"], job.site.study_folder)
    judge = (LlmJudge if spec["kind"] == "llm" else NliJudge)(spec, folder, job.site.store)
    job.write(judge_answers(answers, items, judge, job.settings))
    job.facts.update(judge.verdicts.facts())
