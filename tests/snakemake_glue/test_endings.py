"""A run that fails says why, and one that is killed leaves nothing to run twice."""

import os
import platform
import shutil
import signal
import subprocess
import sys
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import pytest
from snakemake.settings.types import DeploymentMethod, DeploymentSettings

from mock_slurm import MockSlurm, seen
from project import REPOSITORY, invoke
from slurm import wait_for
from synthetic import make_project
from vlmcal.errors import InputError
from vlmcal.snakemake_glue import left_jobs
from vlmcal.snakemake_glue.failures import error_in
from vlmcal.snakemake_glue.launch import uses_conda
from vlmcal.snakemake_glue.run_lock import occupy
from vlmcal.snakemake_glue.slurm_queue import RunQueue

PROMPTLY = ["--slurm-init-seconds-before-status-checks", "1"]
TRACEBACK = """Traceback (most recent call last):
  File "a.py", line 1, in <module>
    import torch
ImportError: libcuda.so.1: cannot open shared object file
srun: error: node7: task 0: Exited with exit code 1
"""


def make(folder, datasets=("mine",)):
    """The model's files are stand-ins, so it cannot be loaded."""
    sizes = dict.fromkeys(datasets, (2, 2, 0))
    return make_project(folder, {"hollow": {}}, sizes, strategies=["sampling"], hallucination=[])


def summary(done):
    assert done.returncode == 1, done.stderr
    return done.stderr.rpartition("\nvlmcal: ")[2].splitlines()


def test_a_local_run_ends_with_the_failed_job_its_error_and_its_log(tmp_path):
    heading, job, log, go_on, whole = summary(make(tmp_path).vlmcal("run", "study.yaml"))
    assert "run the same command again" in go_on
    assert "Error in rule ask" in Path(whole.removeprefix("Full output: ")).read_text()
    assert heading == "1 job failed. Finished work is kept."
    name, _, cause = job.partition(": ")
    assert name == "  - ask (hollow)"
    assert cause in Path(log.removeprefix("    Log: ")).read_text().splitlines()[-1]


def test_a_run_on_slurm_does_too_under_bare_snakemake_and_a_copy_of_the_profile(tmp_path):
    refusal = "sbatch: error: Batch job submission failed: Invalid qos specification"
    script = {
        "a_0": [[seen("OUT_OF_MEMORY")]],
        "b_0": [[seen("FAILED", log=TRACEBACK)]],
        "c_0": [[seen(refusal=refusal)]],
    }
    project, slurm = make(tmp_path, "abc"), MockSlurm(tmp_path / "bin", script)
    (tmp_path / "theirs").mkdir()
    (tmp_path / "theirs/config.yaml").write_text("{executor: slurm, jobs: 100, retries: 1}")
    (tmp_path / "site.yaml").write_text("{account: 007, qos: 010, sbatch_flags: '--wckey={a}$b'}")
    command = [Path(sys.executable).parent / "snakemake", "--snakefile", REPOSITORY / "Snakefile"]
    command += ["scores.parquet", "--profile", "theirs", "--configfile", "study.yaml", *PROMPTLY]
    environment = os.environ | slurm.environment | {"VLMCAL_CLUSTER": "site.yaml"}
    done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)

    heading, a, a_log, b, b_log, c = summary(done)
    first, last = slurm.attempts("a_0")
    assert heading.startswith("3 jobs failed")
    assert a.startswith(f"  - preprocess (dataset a, shard 0): SLURM job {last['id']} ended as OUT")
    assert a_log.endswith(f"/{last['id']}.log")
    assert b.endswith("shard 0): ImportError: libcuda.so.1: cannot open shared object file")
    assert Path(b_log.removeprefix("    Log: ")).read_text() == TRACEBACK
    assert refusal in c
    assert {"007", "--qos=010", "--wckey={a}$b"} <= {*first["words"]}
    assert not (project.results / left_jobs.NOTE).exists()


def heed_the_terminal():
    """Under nohup, or in a script's background, a process inherits that these are ignored."""
    for number in (signal.SIGHUP, signal.SIGINT):
        signal.signal(number, signal.SIG_DFL)


def test_a_killed_runs_jobs_go_on_until_the_next_run_cancels_them(tmp_path):
    make(tmp_path)
    slurm = MockSlurm(tmp_path / "bin", {"other": [[seen("RUNNING")]]})
    command = [Path(sys.executable).parent / "vlmcal", "run", "study.yaml", "--profile", "slurm"]
    signals = [signal.SIGKILL, signal.SIGTERM, signal.SIGHUP, signal.SIGINT]
    for number, sent in enumerate(signals, start=1001):
        with subprocess.Popen(
            [*command, "scores.parquet", *PROMPTLY],
            cwd=tmp_path,
            env=os.environ | slurm.environment,
            stderr=subprocess.PIPE,
            text=True,
            start_new_session=True,
            preexec_fn=heed_the_terminal,
        ) as run:
            try:
                wait_for(partial(slurm.has_shown, str(number)), 200)
                # A terminal signals the whole group.
                (os.killpg if sent in (signal.SIGHUP, signal.SIGINT) else os.kill)(run.pid, sent)
                said = run.communicate(timeout=60)[1]  # which waits for Snakemake too
            finally:
                run.kill()
        assert run.returncode != 0
        assert ("Stopped. Finished work" in said) == (sent in (signal.SIGTERM, signal.SIGINT))
        assert ("Its SLURM jobs go on" in said) == (sent == signal.SIGTERM)
        assert (f"an earlier run left in the queue: {number - 1}." in said) == (number > 1001)
        assert slurm.state["jobs"][str(number)]["cancelled"] == (sent == signal.SIGINT)
    in_turn = [f"{verb} {job}" for job in range(1001, 1005) for verb in ("sbatch", "scancel")]
    assert slurm.state["events"] == in_turn


def test_a_copy_of_the_results_leaves_the_originals_jobs_alone(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))  # which has none of SLURM's commands
    left_jobs.note(tmp_path / "original", RunQueue("name"))
    left_jobs.cancel(shutil.copytree(tmp_path / "original", tmp_path / "copy"))
    assert not (tmp_path / "copy" / left_jobs.NOTE).exists()
    with pytest.raises(InputError, match="Run again on a host where 'squeue' works"):
        left_jobs.cancel(tmp_path / "original")


def test_a_lock_from_another_host_is_never_taken_for_stale(tmp_path):
    for host in ("login2", platform.node()):
        lock = tmp_path / host / ".snakemake/locks/0.output.lock"
        lock.parent.mkdir(parents=True)
        lock.touch()
        (tmp_path / host / ".snakemake/occupant").write_text(host)
    for _ in range(2):
        with pytest.raises(InputError, match=r"a run on login2 .* --unlock"):
            occupy(tmp_path / "login2")
    occupy(tmp_path / platform.node())
    assert [lock.parts[-4] for lock in tmp_path.glob("*/.snakemake/locks/*")] == ["login2"]


@pytest.mark.parametrize(
    ("log", "cause"),
    [
        ("m: 1/9\nvlmcal: bad:\n  - one\n  - two\nmore\n", "bad:\n      - one\n      - two"),
        (f"{TRACEBACK}\n{TRACEBACK.replace('Import', 'OS')}", "OSError: libcuda.so.1: cannot"),
        ("/var/spool/slurm_script: 4: python: not found\n", "/var/spool/slurm_script: 4: python"),
        ("m: 1/9\nsrun: error: node7: task 0: Killed\n", "None"),
    ],
)
def test_the_error_of_a_log(log, cause):
    assert str(error_in(log)).startswith(cause)


@pytest.mark.parametrize("name", ["run", "plan"])
def test_windows_is_sent_to_wsl(tmp_path, monkeypatch, name):
    project = make(tmp_path)
    monkeypatch.setitem(sys.modules, "fcntl", None)
    assert "inside WSL" in invoke(name, project.file, status=2).output


def test_conda_is_recognised_as_an_enum_and_as_a_string():
    assert uses_conda(DeploymentSettings(deployment_method={DeploymentMethod.CONDA}))
    assert not uses_conda(DeploymentSettings())
    assert uses_conda(SimpleNamespace(deployment_methods={"conda"}))
    assert not uses_conda(SimpleNamespace(deployment_methods={"container"}))
