"""A small real study through a real SLURM. Run with `make test-cluster`."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from project import REPOSITORY, Project, write_table
from slurm import RefusedError, one_machine_slurm, wait_for
from tiny_model import SMOLVLM
from vlmcal.data.formats.scikit_image import ScikitImage

PHOTOS = ["chelsea.png", "coffee.png", "astronaut.png", "rocket.jpg"]
# The fake GPUs are so small that SmolVLM-256M needs both.
SITE = "{cpu_partition: cpu, gpu_partition: gpu, gpu_memory_gb: 4, gpus_per_node: 2, cpus: 1}"
WITHOUT_ACCOUNTING = [
    *["--slurm-no-account", "--slurm-status-command", "squeue"],
    *["--slurm-init-seconds-before-status-checks", "1", "--seconds-between-status-checks", "1"],
]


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
def test_a_study_on_slurm_survives_a_cancelled_job_and_equals_a_local_run(tmp_path, hub):
    hub(SMOLVLM)
    remote, local = make(tmp_path / "on the cluster"), make(tmp_path / "local")
    vlmcal = [Path(sys.executable).parent / "vlmcal", "run", "study.yaml", "--profile", "slurm"]
    with one_machine_slurm() as slurm:
        command = [*slurm.prefix, *vlmcal, *WITHOUT_ACCOUNTING]
        with subprocess.Popen(
            command, cwd=remote.folder, env=os.environ | remote.environment
        ) as run:
            try:
                records = "results/store/records/*/*/*/[!.]*.json"
                wait_for(lambda: any(remote.folder.glob(records)) or run.poll() is not None, 600)
                (running,) = (
                    job for job in slurm.jobs() if job["Comment"].startswith("rule_sample")
                )
                slurm("scancel", running["JobId"])
                assert run.wait(900) == 0
            finally:
                run.terminate()
        jobs = slurm.jobs()
    assert not Path("/etc/slurm/slurm.conf").exists()

    def asked(job):
        return [
            job.get(k)
            for k in ("Partition", "TresPerJob", "NumTasks", "MinMemoryNode", "TimeLimit")
        ]

    cancelled, retried = (job for job in jobs if job["Comment"].startswith("rule_sample"))
    assert (cancelled["JobState"], retried["JobState"]) == ("CANCELLED", "COMPLETED")
    assert asked(cancelled) == ["gpu", "gres:gpu:2", "1", "6000M", "00:11:00"]
    assert asked(retried) == ["gpu", "gres:gpu:2", "1", "8000M", "00:21:00"]
    others = [job for job in jobs if job not in (cancelled, retried)]
    assert {job["Comment"].split("_")[1] for job in others} == {"preprocess", "judge", "statistics"}
    assert {tuple(asked(job)) for job in others} == {("cpu", None, "1", "5000M", "01:01:00")}

    (model_job,) = remote.model_sidecars().values()
    ledger = (json.loads(file.read_text()) for file in remote.results.glob("provenance/*.json"))
    starts = sorted(job["slurm_job_id"] for job in ledger if job["rule"] == "sample")
    assert starts == sorted([cancelled["JobId"], retried["JobId"]])  # once each, on two GPUs
    assert min(model_job["requests"].values()) > 0
    assert sum(model_job["requests"].values()) == len(PHOTOS)
    found = json.loads(remote.vlmcal("why", remote.results / "report.html", "--json").stdout)
    for job in (cancelled, retried):
        assert f"{job['JobId']} (sample)" in found["summary"]["SLURM jobs"][0]
    assert remote.vlmcal("verify", remote.results).returncode == 0
    assert remote.would_run() == {}

    local.run("scores.parquet", "--cores", "1")
    assert remote.scores().equals(local.scores())
    local.environment["VLMCAL_STORE"] = str(remote.folder / "results/store")
    assert "sample" not in local.would_run("--results", tmp_path / "elsewhere")
