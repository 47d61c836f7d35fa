"""Every way in which a SLURM job can end or stall, through Snakemake and a mock of SLURM."""

import os
import subprocess
import sys

import pytest

from mock_slurm import TIMED_OUT, MockSlurm, seen
from vlmcal.errors import InputError
from vlmcal.planning.cluster import Cluster
from vlmcal.snakemake_glue.executor import use_for_slurm

SNAKEFILE = """
from vlmcal.planning.cluster import Cluster
from vlmcal.snakemake_glue.executor import use_for_slurm

if workflow.is_main_process:
    use_for_slurm(Cluster(**{site}))

rule all:
    input: expand("{{name}}.out", name={names})

rule job:
    output: "{{name}}.out"
    shell: "pwd > {{output}}"
"""
IMPATIENT = {"max_stuck_minutes": 0.1, "max_queue_hours": 0.003}
RUNS, SUCCEEDS = seen("RUNNING", "RUNNING"), seen("COMPLETED", "COMPLETED", succeeds=True)
ENDINGS = [
    *["CANCELLED", "PREEMPTED", "NODE_FAIL", "TIMEOUT", "OUT_OF_MEMORY", "FAILED", "BOOT_FAIL"],
    *["DEADLINE", "REVOKED"],
]
NEVER_STARTING = [
    *["SPECIAL_EXIT|job requeued in held state", "REQUEUE_HOLD", "RESV_DEL_HOLD"],
    *["PENDING|launch failed requeued held", "PENDING|JobHoldMaxRequeue", "PENDING|InvalidQOS"],
    *["PENDING|DependencyNeverSatisfied", "PENDING|PartitionTimeLimit", "PENDING|BadConstraints"],
    *["PENDING|QOSMaxWallDurationPerJobLimit", "PENDING|AssocMaxGRESPerJob", "PENDING|QOSMinGRES"],
    *["PENDING|InvalidAccount", "PENDING|job requeued in held state"],
]
PASSING = [
    *["PENDING|Priority", "PENDING|QOSMaxJobsPerUserLimit", "PENDING|JobHeldUser", "CONFIGURING"],
    *["PENDING|InvalidAccount|(null)", "PENDING|PartitionTimeLimit|lab|short,long", "SUSPENDED"],
    *["STOPPED", "RESIZING", "SIGNALING", "STAGE_OUT", "COMPLETING", "REQUEUE_FED", "REQUEUED"],
]
IN_ACCOUNTING = ["CANCELLED by 1000", "CANCELLED+", "OUT_OF_ME+", *ENDINGS[1:]]


def named(kind, rows):
    return {f"{kind}{number}": row for number, row in enumerate(rows)}


# Each of these is a job's first attempt. The second succeeds.
NOTICED_AT_ONCE = {
    name: [RUNS, seen(row)] for name, row in named("listed", ENDINGS + NEVER_STARTING).items()
}
FORGOTTEN = {name: [RUNS, seen(None, row)] for name, row in named("gone", IN_ACCOUNTING).items()}
NOTICED_LATER = {
    "vanished": [RUNS, seen()],
    "runaway": [RUNS, seen(None, "RUNNING")],
    "unkillable": [seen("COMPLETING")],
    "unheard-of": [seen("HIBERNATING")],
    "requeued-late": [RUNS, seen("PREEMPTED"), seen("PENDING|BeginTime"), RUNS],
    "taken-unawares": [seen("PENDING|Priority", refusal=TIMED_OUT)],
}
SUCCEEDING = {name: [seen(row), SUCCEEDS] for name, row in named("passing", PASSING).items()} | {
    "requeued": [RUNS, seen("PENDING|BeginTime", "PREEMPTED"), RUNS, SUCCEEDS],
    "forgotten": [RUNS, seen(succeeds=True)],
    "lagging": [RUNS, seen(None, "RUNNING", succeeds=True)],
}
GIVEN_UP = {
    "held": [seen("PENDING|JobHeldAdmin")],
    "drained": [seen("PENDING|ReqNodeNotAvail, UnavailableNodes:gpu[1-4]")],
    "suspended": [seen("SUSPENDED")],
}


def start(folder, slurm, names, *flags, site=IMPATIENT):
    folder.mkdir(exist_ok=True)
    (folder / "Snakefile").write_text(SNAKEFILE.format(site=site, names=[*names]))
    command = [sys.executable, "-m", "snakemake", "--executor", "slurm", "--jobs", "100"]
    command += ["--keep-going", "--retries", "2", "--latency-wait", "1", "--scheduler", "greedy"]
    command += ["--slurm-init-seconds-before-status-checks", "1", *flags]
    with (folder / "said").open("w") as said:
        environment = os.environ | slurm.environment
        return subprocess.Popen(command, cwd=folder, env=environment, stdout=said, stderr=said)


def finish(run):
    try:
        return run.wait(300)
    finally:
        run.kill()


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    """A run with accounting and one without, side by side, since they mostly wait."""
    first = NOTICED_AT_ONCE | FORGOTTEN | NOTICED_LATER | SUCCEEDING | GIVEN_UP
    script = {name: [checks, [SUCCEEDS]] for name, checks in first.items()}
    script["always"] = [[seen("TIMEOUT", "TIMEOUT")]]
    started = {}
    for accounting in (True, False):
        folder = tmp_path_factory.mktemp("states")
        slurm = MockSlurm(folder / "bin", script, accounting=accounting, outages=[1])
        started[accounting] = (folder, slurm, start(folder, slurm, script))
    assert [finish(run) for *_, run in started.values()] == [1, 1]
    return started


@pytest.fixture(params=[True, False], ids=["accounting", "no accounting"])
def run(request, runs):
    return runs[request.param][:2]


def test_a_job_that_ends_badly_is_cancelled_and_then_submitted_again(run):
    folder, slurm = run
    events = slurm.state["events"]
    for name in NOTICED_AT_ONCE | FORGOTTEN | NOTICED_LATER:
        first, second = slurm.attempts(name)
        assert (folder / f"{name}.out").exists(), name
        assert (first["cancelled"], second["cancelled"]) == (True, False), name
        if name != "taken-unawares":  # which only the next check can find
            assert events.index(f"scancel {first['id']}") < events.index(f"sbatch {second['id']}")


def test_it_is_noticed_at_the_next_check(runs):
    for accounting, (folder, slurm, _) in runs.items():
        for name in NOTICED_AT_ONCE | (FORGOTTEN if accounting else {}):
            assert slurm.attempts(name)[0]["cancelled_at"] == 1, name
        assert ("ended as CANCELLED by 1000" in (folder / "said").read_text()) == accounting


def test_a_job_that_goes_on_or_has_succeeded_is_left_alone(run):
    folder, slurm = run
    for name in SUCCEEDING:
        assert [job["cancelled"] for job in slurm.attempts(name)] == [False], name
        assert (folder / f"{name}.out").exists(), name


def test_retries_end_and_none_gets_round_a_hold(run):
    folder, slurm = run
    assert len(slurm.attempts("always")) == 3
    for name in GIVEN_UP:
        assert [job["cancelled"] for job in slurm.attempts(name)] == [True], name
    assert "PENDING (JobHeldAdmin) for more than 'max_stuck" in (folder / "said").read_text()


def test_a_controller_that_stays_silent_ends_the_run_and_no_job_is_doubled(tmp_path):
    script = {"other": [[seen("RUNNING", "NODE_FAIL")]]}
    slurm = MockSlurm(tmp_path / "bin", script, outages=range(1000))
    flags = ["--slurm-status-command", "squeue"]
    assert finish(start(tmp_path, slurm, "a", *flags, site={"max_stuck_minutes": 0.01})) == 1
    assert "SLURM has not answered" in (tmp_path / "said").read_text()
    assert slurm.state["events"] == ["sbatch 1001"]
    assert (tmp_path / ".snakemake/slurm_run.json").exists()


def test_a_folders_name_reaches_the_job_as_it_is(tmp_path):
    slurm = MockSlurm(tmp_path / "bin", {"other": [[seen(runs=True)]]}, accounting=False)
    folder = tmp_path / '$HOME `echo a` "$(echo b)" 5% é'
    assert finish(start(folder, slurm, "a")) == 0, (folder / "said").read_text()
    assert (folder / "a.out").read_text() == f"{folder}\n"


@pytest.mark.parametrize("name", ["a\\b", "50%j", "it's $5", "two\nlines"])
def test_a_name_that_would_not_is_refused(tmp_path, name):
    with pytest.raises(InputError, match="would not reach a SLURM job"):
        use_for_slurm(Cluster(), tmp_path / name)
