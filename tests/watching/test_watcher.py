"""What the user is told of a run's events, on a clock that the test moves."""

import json
from itertools import pairwise
from types import SimpleNamespace

import pytest
from rich.console import Console

from vlmcal.errors import InputError
from vlmcal.progress import Step
from vlmcal.watching.screen import Screen, bars
from vlmcal.watching.stages import State, WatchedJob, stages_of
from vlmcal.watching.watcher import Watcher
from vlmcal.watching.wording import FINDINGS_FILE, findings_lines, outline_lines


def outline_of(*jobs, reused=(), stored=0):
    listed = [
        {"id": number, "rule": rule, "name": f"{rule} {number}", "kind": rule, "why": why}
        for number, (rule, why) in enumerate(jobs)
    ]
    requests = {"to_compute": 0, "stored": stored}
    flags = {"is_cached": False, "has_report": True}
    return {"jobs": listed, "reused": [*reused], "requests": requests, **flags}


@pytest.fixture
def run(tmp_path, capsys):
    """A run of two model jobs, whose output is no terminal."""
    run = SimpleNamespace(now=0, said=lambda: capsys.readouterr().err.splitlines())
    run.logs = [tmp_path / "0.log", tmp_path / "1.log"]
    run.watcher = Watcher(Screen(), lambda: run.now)
    run.watcher.on_watching()
    run.watcher.on_outline(**outline_of(("ask", "new"), ("ask", "new")))
    run.said()
    return run


def test_each_warning_is_shown_once_and_the_rest_of_a_log_is_not(run):
    ours = "warning: two rows clash:\n  - row 1\n  - row 2"
    run.watcher.on_said(ours)
    for job, log in enumerate(run.logs):
        run.watcher.on_started(job, str(log), None, is_local=True)
        log.write_text(
            f"{ours}\nLoading: 0%\rLoading: 100%\nINFO all is well\nask of warning: 0/4 views\n"
            f"note: it is \x1b[2Jslow\nfit.py:7: ConvergenceWarning: no luck\n"
            f"WARNING 12-01 10:00:0{job} little memory\n[transformers] a weight is unused\n"
            f"warning: only of job {job}\n"
        )
        run.watcher.on_finished(job)
    assert run.said() == [
        *ours.splitlines(),
        "note: it is slow",
        "fit.py:7: ConvergenceWarning: no luck",
        "WARNING 12-01 10:00:00 little memory",
        "[transformers] a weight is unused",
        "warning: only of job 0",
        "warning: only of job 1",
        "Asking models: 2 jobs done",
    ]


def test_a_day_on_a_cluster_shows_signs_of_life_from_the_jobs_own_log(run):
    log = run.logs[0]
    log.write_text("warning: of an earlier run\nask: 9/10 views, 0:00:09 spent, 0:00:01 left\n")
    run.watcher.on_started(0, str(log), log.stat().st_mtime_ns, is_local=False)
    for job in (6, 7):
        run.watcher.on_queue(f"SLURM job {job} is PENDING (Priority).")
    assert run.said() == ["SLURM job 6 is PENDING (Priority)."]
    heard = {}
    for run.now in range(0, 24 * 3600, 30):
        if run.now == 3600:
            log.write_text("ask: 1/4 views, 8:00:00 spent, 1 day, 0:00:00 left\n")
        run.watcher.look()
        if lines := run.said():
            (heard[run.now],) = lines
    times = [*heard]
    assert times[:6] == [30, 90, 210, 450, 930, 1830]
    assert {later - time for time, later in pairwise(times[4:])} == {900}
    assert heard[30] == (
        "After 30 s: Asking models: 0 of 2 jobs done, 1 queued. SLURM job 7 is PENDING (Priority)."
    )
    # The first job has a day left from 3,600 s on, and the second should take as long.
    assert heard[4530] == (
        "After 1 h 15 min: Asking models: 0 of 2 jobs done (12% of the work), "
        "about 47 h 44 min left."
    )


def test_a_failure_is_told_at_once_if_the_run_goes_on(run):
    for job, log in enumerate(run.logs):
        run.watcher.on_started(job, str(log), None, is_local=True)
    run.watcher.on_failed(0, "ask (a): no luck", is_retried=False)
    run.watcher.on_failed(1, "ask (b): too slow", is_retried=True)
    assert run.said() == [
        "Failed: ask (a): no luck",
        "Failed, and is tried again: ask (b): too slow",
    ]


def test_a_cause_that_no_log_could_hold_is_taken_from_the_whole_output(run):
    run.watcher.on_said("\nvlmcal: 2 jobs failed:\n  - a: bad input\n  - b: its log names no error")
    run.watcher.explain_failure("rule a:\nvlmcal: bad input\nrule b:\nvlmcal: the disk is full\n")
    said = "\n".join(run.said())
    assert (said.count("the disk is full"), said.count("bad input")) == (1, 1)


def test_a_failure_that_nothing_explains_shows_snakemakes_last_lines(run):
    run.watcher.explain_failure("".join(f"line {number}\n" for number in range(100)))
    assert run.said()[2:] == [f"    line {number}" for number in range(80, 100)]


def test_the_outline_says_what_is_reused_and_why_the_rest_runs():
    outline = outline_of(
        ("table", "follows another job"),
        ("statistics", "resamples, bins changed for statistics"),
        ("ingest", "the data changed for ingest"),
        ("figure", "the code of figure changed"),
        ("report", "the code of report changed"),
        ("calibrate", "the code of the calibrator 'beta' changed"),
        reused=["parse", "preprocess", "parse"],
        stored=1200,
    )
    assert "\n".join(outline_lines(outline)).splitlines() == [
        "Reusing 1,200 model requests from the store, and the results of 3 jobs "
        "(preparing images, reading replies).",
        "Running 6 jobs:",
        "  - reading data: the data changed",
        "  - calibrating: the code of the calibrator 'beta' changed",
        "  - statistics: settings changed (resamples, bins)",
        "  - figures, report: the code changed",
        "  - tables: an earlier stage runs again",
    ]


@pytest.mark.parametrize("width", [40, 64, 80, 200])
def test_the_bars_fit_the_terminal_and_keep_their_time_left(width):
    job = WatchedJob(0, "ask", "ask ([red]m)", "m")
    stages = stages_of([job, WatchedJob(1, "report", "report", "report")])
    stages["Asking models"].move(job, State.RUNNING, 0)
    job.step = Step(1, 2, "views", 40)
    console = Console(width=width, color_system=None)
    with console.capture() as drawn:
        console.print(bars(stages.values(), 0, width))
    asking, inside, report = (line.rstrip() for line in drawn.get().splitlines())
    assert (asking[:13], "━" in asking, asking[-15:]) == ("Asking models", True, "about 40 s left")
    assert inside.startswith("  ask ([red]m): 1/2 views")
    assert (report[:6], "━" in report, report[-7:]) == ("Report", False, "waiting")


def test_findings_follow_their_warnings_and_a_newer_file_is_refused(tmp_path):
    findings = [{"question": "Which?", "answer": "This."}, {"question": None, "answer": "So."}]
    found = {"format_version": 1, "warnings": ["Sealed."], "findings": findings, "limits": ["Few."]}
    (tmp_path / FINDINGS_FILE).write_text(json.dumps(found))
    assert findings_lines(tmp_path) == [
        *["Before you read on", "  - Sealed.", "Findings", "  - Which? This.", "  - So."],
        *["What the data cannot tell", "  - Few."],
    ]
    for text, words in [(json.dumps(found | {"format_version": 2}), "newer"), ("{", "damaged")]:
        (tmp_path / FINDINGS_FILE).write_text(text)
        with pytest.raises(InputError, match=words):
            findings_lines(tmp_path)
