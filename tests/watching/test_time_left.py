"""A stage's time left rests on something that was timed, and says so when it leaves work out."""

import re

import pytest

from project import REPOSITORY
from vlmcal import progress
from vlmcal.progress import WATCHED, Progress, Step
from vlmcal.snakemake_glue.flags import CACHED_RULES, MODEL_RULES
from vlmcal.watching.stages import STAGES, State, WatchedJob, stage_of, stages_of
from vlmcal.watching.wording import duration, stage_status


def stage_with(rule, *jobs):
    """Each job is a kind, a size, and perhaps the seconds that earlier runs foretell."""
    (stage,) = stages_of([WatchedJob(n, rule, "job", *own) for n, own in enumerate(jobs)]).values()
    return stage


def test_there_is_no_estimate_until_a_job_has_been_timed():
    stage = stage_with("table", *[("table", 1)] * 6)
    assert stage_status(stage, 0) == "waiting"
    for job in stage.jobs[:2]:
        stage.move(job, State.RUNNING, 0)
    assert stage_status(stage, 7) == "7 s so far"
    stage.move(stage.jobs[0], State.DONE, 10)
    stage.move(stage.jobs[1], State.DONE, 10)
    stage.move(stage.jobs[2], State.RUNNING, 10)
    # 6 s of the running job and three times 10 s, two at a time.
    assert stage_status(stage, 14) == "about 18 s left"


def test_a_model_job_is_timed_from_inside_and_tells_nothing_of_another_model():
    stage = stage_with("ask", ("small", 100), ("small", 300), ("large", 100))
    first = stage.jobs[0]
    stage.move(first, State.RUNNING, 0)
    first.step = Step(0, 10, "views", None)
    assert stage.left(20) is None
    first.step, first.step_time = Step(5, 10, "views", 30), 50
    # 25 s of this job, and 80 s for each hundred requests of the same model.
    assert stage_status(stage, 55) == "at least 4 min 25 s left"
    assert stage.share_done() == 50 / 500


def test_an_earlier_runs_timing_serves_until_it_is_overtaken():
    stage = stage_with("report", ("report", 1, 12))
    stage.move(stage.jobs[0], State.RUNNING, 100)
    assert stage_status(stage, 104) == "about 8 s left"
    assert stage_status(stage, 115) == "15 s so far"


def test_a_wait_in_the_queue_is_neither_foretold_nor_counted_as_work():
    stage = stage_with("statistics", ("statistics", 1), ("statistics", 1))
    for job in stage.jobs:
        stage.move(job, State.QUEUED, 0)
    assert stage_status(stage, 500) == "2 queued"
    stage.move(stage.jobs[0], State.RUNNING, 1000)
    stage.move(stage.jobs[0], State.DONE, 1020)
    assert stage_status(stage, 2000) == "at least 20 s left, 1 queued"


def test_a_round_of_the_judge_is_not_taken_for_the_whole():
    stage = stage_with("judge", ("judge", 1))
    stage.move(stage.jobs[0], State.RUNNING, 0)
    stage.jobs[0].step = Step(9, 10, "pairs of this round", 5)
    assert (stage_status(stage, 0), stage.share_done()) == ("at least 5 s left", 0)


@pytest.mark.parametrize(
    ("seconds", "words"),
    [(0.2, "1 s"), (59.7, "1 min 0 s"), (754, "12 min"), (90000, "25 h 0 min")],
)
def test_durations(seconds, words):
    assert duration(seconds) == words


@pytest.mark.parametrize(("pace", "left"), [(20, 60), (100_000, 300_000)])
def test_a_jobs_progress_lines_are_read_back(monkeypatch, capsys, pace, left):
    monkeypatch.setenv(WATCHED, "1")
    with monkeypatch.context() as patch:
        patch.setattr(progress.time, "monotonic", iter([0, pace]).__next__)
        Progress("sample of a: 1/2 b, shard 1", 4, "views").advance()
    lines = capsys.readouterr().err.splitlines()
    assert [*map(Step.read, lines)] == [Step(0, 4, "views", None), Step(1, 4, "views", left)]


def test_every_rule_has_a_stage_in_plain_words():
    text = "".join(file.read_text() for file in REPOSITORY.glob("rules/*.smk"))
    rules = {*re.findall(r"^rule (\w+):", text, re.MULTILINE), *CACHED_RULES, *MODEL_RULES}
    assert [rule for rule in rules if stage_of(rule) not in STAGES] == []
