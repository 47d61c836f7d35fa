"""A small real study through a real SLURM. Run with `make test-cluster`."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from batches import batches, stored_keys
from project import REPOSITORY, Project, write_table
from slurm import RefusedError, one_machine_slurm, wait_for
from tiny_model import SMOLVLM
from vlmcal.data.formats.scikit_image import ScikitImage

PHOTOS = ["chelsea.png", "coffee.png", "astronaut.png", "rocket.jpg"]
# The fake GPUs are so small that SmolVLM-256M needs both.
SITE = """
account: lab
cpu_partition: cpu
gpu_partition: gpu
gpu_account: gpu-lab
gres: gpu:a100-80gb
gpu_sbatch_flags: [--nice=7]
gpu_memory_gb: 4
gpus_per_node: 2
cpus: 1
"""
PROMPTLY = ["--slurm-init-seconds-before-status-checks", "1"]


def make(folder):
    folder.mkdir()
    for photo in PHOTOS:
        shutil.copy(ScikitImage().image_folder(None) / photo, folder)
    rows = [(p, "Is this a cat?", "yes" if p == PHOTOS[0] else "no") for p in PHOTOS]
    write_table(folder / "items.csv", rows)
    shutil.copy(REPOSITORY / "examples/confident_errors.py", folder)
    (folder / "site.yaml").write_text(SITE)
    project = Project(folder, VLMCAL_CLUSTER=str(folder / "site.yaml"), HF_HUB_OFFLINE="1")
    project.configure(
        name="small",
        models={"smol": {"id": SMOLVLM, "dtype": "float32", "batch_size": 1}},
        datasets={"photos": {"path": "items.csv"}},
        strategies=["sampling"],
        sampling={"n": 5, "max_tokens": 4},
        hallucination=[],
        plugins=["confident_errors.py"],  # whose statistic runs on a node
        analyses=["overconfidence", "confident_errors"],
    )
    return project


def test_the_test_cluster_leaves_an_existing_configuration_alone(tmp_path):
    (tmp_path / "slurm.conf").write_text("theirs")
    with pytest.raises(RefusedError, match="SLURM is configured here"), one_machine_slurm(tmp_path):
        pass
    assert {file.name: file.read_text() for file in tmp_path.iterdir()} == {"slurm.conf": "theirs"}


@pytest.mark.cluster
def test_a_study_survives_a_cancelled_job_and_a_killed_run_and_equals_a_local_one(tmp_path, hub):
    hub(SMOLVLM)
    remote, local = make(tmp_path / "on the $cluster"), make(tmp_path / "local")
    store = remote.folder / "results/store"
    vlmcal = [Path(sys.executable).parent / "vlmcal", "run", "study.yaml", "--profile", "slurm"]
    there = {"cwd": remote.folder, "env": os.environ | remote.environment}
    with one_machine_slurm() as slurm:

        def model_jobs():
            return [job for job in slurm.jobs() if job["Comment"].startswith("rule_ask")]

        command = [*slurm.prefix, *vlmcal, *PROMPTLY]
        with subprocess.Popen(command, **there) as run:
            try:
                wait_for(lambda: batches(store) or run.poll() is not None, 600)
                slurm("scancel", model_jobs()[0]["JobId"])
                wait_for(lambda: len(model_jobs()) == 2, 120)
            finally:
                run.kill()
        again = subprocess.run(command, **there, capture_output=True, text=True, timeout=900)
        assert again.returncode == 0, again.stderr
        assert "ran on the CPU, in jobs that asked for a GPU" in again.stderr  # which is fake
        jobs, (cancelled, left, last) = slurm.jobs(), model_jobs()
    assert not Path("/etc/slurm/slurm.conf").exists()

    def asked(job):
        keys = "Account Partition TresPerNode Nice NumTasks MinMemoryNode TimeLimit"
        return [job.get(key) for key in keys.split()]

    assert [job["JobState"] for job in (cancelled, left, last)] == [*["CANCELLED"] * 2, "COMPLETED"]
    assert re.search(rf"left in the queue: [\d, ]*\b{left['JobId']}\b", again.stderr)
    on_gpus = ["gpu-lab", "gpu", "gres:gpu:a100-80gb:2", "7", "1"]
    assert asked(cancelled) == [*on_gpus, "6000M", "00:11:00"]
    assert asked(left) == [*on_gpus, "8000M", "00:21:00"]
    others = [job for job in jobs if not job["Comment"].startswith("rule_ask")]
    assert {job["Comment"].split("_")[1] for job in others} == {"preprocess", "judge", "statistics"}
    assert {tuple(asked(j)) for j in others} == {
        ("lab", "cpu", None, "0", "1", "5000M", "01:01:00")
    }

    (model_job,) = remote.model_sidecars().values()
    ledger = (json.loads(file.read_text()) for file in remote.results.glob("provenance/*.json"))
    starts = [job["slurm_job_id"] for job in ledger if job["rule"] == "sample"]
    assert [starts.count(job["JobId"]) for job in (cancelled, last)] == [1, 1]  # on two GPUs
    assert min(model_job["requests"].values()) > 0
    assert list(stored_keys(store).values()) == [1] * len(PHOTOS)
    found = json.loads(remote.vlmcal("why", remote.results / "report.html", "--json").stdout)
    for job in (cancelled, last):
        assert f"{job['JobId']} (sample)" in found["summary"]["SLURM jobs"][0]
    assert remote.vlmcal("verify", remote.results).returncode == 0
    assert remote.would_run() == {}

    tables = [f"tables/{file.name}" for file in sorted(remote.results.glob("tables/*.csv"))]
    local.run(*tables, "--cores", "1")
    assert remote.scores().equals(local.scores())
    assert len(tables) > 1
    for table in tables:
        assert (remote.results / table).read_text() == (local.results / table).read_text()
    local.environment["VLMCAL_STORE"] = str(store)
    assert "ask" not in local.would_run("--results", tmp_path / "elsewhere")
