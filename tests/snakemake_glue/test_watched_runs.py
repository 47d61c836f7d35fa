"""What `vlmcal run` shows of real runs: in a file, on a terminal, and to a reader who has left."""

import json
import os
import pty
import re
import select
import signal
import subprocess
import sys
import termios
from pathlib import Path

import pytest

from mock_slurm import MockSlurm, seen
from synthetic import make_project
from vlmcal.snakemake_glue.flags import OWN_OUTPUT, wants_snakemakes_output
from vlmcal.snakemake_glue.launch import snakemake_settings

RUN = [Path(sys.executable).parent / "vlmcal", "run", "study.yaml"]
PLUGIN = """
import logging, os, signal, sys, time
import vlmcal
from vlmcal.progress import Progress

print("warning: this plug-in is a draft", file=sys.stderr)
logging.getLogger("huggingface_hub").warning("the Hub is slow")

@vlmcal.register.calibrator("draft")
class Draft:
    def fit(self, confidence, correct):
        if not sys.argv[0].endswith("calibrate.py"):  # planning tries it too
            return self
        logging.getLogger("library").warning("about to fit")
        if os.environ["DRAFT"] == "dies":
            os.kill(os.getpid(), signal.SIGKILL)
        progress = Progress("fit", 3000, "steps")
        for _ in range(3000):
            time.sleep(0.1)
            progress.advance()

    def transform(self, confidence):
        return confidence
"""


@pytest.fixture
def project(closed_run, tmp_path):
    return closed_run.copy(tmp_path / "copy")


def with_a_calibrator_that(project, behaviour):
    (project.folder / "draft.py").write_text(PLUGIN)
    project.configure(plugins=["draft.py"], calibration={"methods": ["draft"], "folds": 2})
    project.environment["DRAFT"] = behaviour


def test_a_first_run_is_short_and_ends_with_the_findings_and_the_report(closed_run):
    done = closed_run.first_run
    assert len((done.stderr + done.stdout).splitlines()) <= 60
    assert "with 36 model requests" in done.stderr  # 6 questions of 2 readouts, 3 draws and 1 view
    stages = set(re.findall(r"^([A-Z][a-z ]+): \d+ jobs? done", done.stderr, re.MULTILINE))
    assert {"Reading data", "Asking models", "Calibrating", "Figures", "Report"} <= stages
    found = json.loads((closed_run.results / "report.findings.json").read_text())
    assert {own["answer"] in done.stdout for own in found["findings"]} == {True}
    assert done.stdout.splitlines()[-1] == f"Report: {closed_run.results / 'report.html'}"
    assert done.stderr.endswith("vlmcal errors results/tiny\n")
    whole = Path(re.search("Full output: (.*)", done.stderr)[1]).read_text()
    for words in ("Job stats:", "rule report:", "(100%) done"):
        assert (words in whole, words in done.stderr) == (True, False)


def test_a_killed_job_is_named_with_its_log_and_each_warning_comes_once(project):
    with_a_calibrator_that(project, "dies")
    done = project.vlmcal("run", "study.yaml", "work/calibration/tiny.fits.parquet", "--keep-going")
    assert (done.returncode, done.stdout) == (1, "")
    assert "Reusing 36 model requests from the store" in done.stderr
    assert "  - calibrating: settings changed (" in done.stderr
    warnings = ("is a draft", "the Hub is slow", "about to fit")
    assert [done.stderr.count(words) for words in warnings] == [1, 1, 1]
    job, log, go_on, _ = done.stderr.splitlines()[-4:]
    assert re.match(r"  - calibrate \(model tiny\): .* killed", job)
    assert log == f"    Log: {project.results}/logs/calibrate/tiny.log"
    assert "run the same command again" in go_on


def test_a_terminal_shows_the_time_left_inside_a_job_and_ctrl_c_stops_it(project):
    with_a_calibrator_that(project, "takes long")
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, (30, 90))
    shown = b""

    def read_until(pattern):
        nonlocal shown
        while not re.search(pattern, shown.decode(errors="replace")):
            assert select.select([ours], [], [], 200)[0], shown
            shown += os.read(ours, 65536)

    with subprocess.Popen(
        [*RUN, "work/calibration/tiny.fits.parquet"],
        cwd=project.folder,
        env=os.environ | project.environment | {"TERM": "xterm", "COLUMNS": "90"},
        stdin=theirs,
        stdout=theirs,
        stderr=theirs,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as run:
        os.close(theirs)
        try:
            read_until(r"Calibrating .*━.* 0/1 about \d+ min.*\n.*: [1-9]\d*/3,000 steps")
        finally:
            os.killpg(run.pid, signal.SIGINT)
        read_until("Stopped. Finished work is kept(.|\n)*Full output")
    os.close(ours)
    assert (run.returncode, b"Traceback" in shown) == (1, False)
    assert shown.rfind(b"\x1b[?25h") > shown.rfind(b"\x1b[?25l")  # the cursor is shown


def test_a_reader_who_has_left_changes_nothing(project):
    (project.results / "report.html").unlink()
    reading, writing = os.pipe()
    os.close(reading)
    environment = os.environ | project.environment
    done = subprocess.run(
        RUN, cwd=project.folder, env=environment, stdout=writing, stderr=writing, timeout=600
    )
    os.close(writing)
    assert (done.returncode, (project.results / "report.html").exists()) == (0, True)


def test_a_run_for_one_file_shows_no_findings_that_it_has_not_checked(project):
    done = project.run("scores.parquet", "--config", "bootstrap={resamples: 50}")
    assert "may be out of date" in done.stderr
    assert done.stdout.splitlines() == [f"Report (unchanged): {project.results / 'report.html'}"]


def test_verbose_is_snakemakes_own_output(project):
    said = project.run("--verbose").stderr
    assert ("Building DAG of jobs" in said, "Planning the run" in said) == (True, False)


def test_a_failure_under_slurm_is_told_as_it_happens_and_again_at_the_end(tmp_path):
    keys = {"strategies": ["sampling"], "hallucination": []}
    project = make_project(tmp_path, {"hollow": {}}, {"mine": (2, 2, 0)}, **keys)
    attempts = [[seen("PENDING|JobHeldUser"), seen("OUT_OF_MEMORY")], [seen("TIMEOUT")]]
    slurm = MockSlurm(tmp_path / "bin", {"other": attempts})
    project.environment |= slurm.environment
    flags = ["--profile", "slurm", "--slurm-init-seconds-before-status-checks", "1"]
    done = project.vlmcal("run", "study.yaml", "work/images/mine/shard-0", *flags, "--retries", "1")
    assert done.returncode == 1
    assert "SLURM job 1001 is PENDING (JobHeldUser)" in done.stderr
    assert re.search(r"tried again: preprocess .*1001 ended as OUT_OF_MEMORY", done.stderr)
    job, log, go_on, _ = done.stderr.splitlines()[-4:]
    assert "SLURM job 1002 ended as TIMEOUT" in job
    assert (log.endswith("/1002.log"), "run the same command again" in go_on) == (True, True)
    assert "Error in rule" not in done.stderr


@pytest.mark.parametrize(
    ("flags", "is_own"),
    [
        *(
            (own, True)
            for own in ("-n", "-kn", "--dag", "-S", "--list-rules", "-q", "-p", "--lint")
        ),
        ("--report out.html", True),
        ("--report out.html --report-after-run", False),
        ("--cores 1 --keep-going --forceall --until parse", False),
    ],
)
def test_flags_that_print_get_snakemakes_own_output(flags, is_own):
    settings = snakemake_settings(flags.split())
    assert wants_snakemakes_output(settings) == is_own
    assert set(OWN_OUTPUT) - vars(settings).keys() == set()
