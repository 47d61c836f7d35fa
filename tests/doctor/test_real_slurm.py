"""The doctor against a real SLURM. Run with `make test-cluster`."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from slurm import RefusedError, one_machine_slurm, wait_for

SITE = "account: lab\ncpu_partition: cpu\ngpu_partition: gpu\ncpus: 1\n"


@pytest.fixture
def slurm():
    try:
        with one_machine_slurm() as running:
            yield running
    except RefusedError as error:
        pytest.skip(str(error))


@pytest.mark.cluster
def test_refusals_answers_and_a_full_queue(project, slurm):
    def doctor(site, *flags):
        (project.folder / "site.yaml").write_text(site)
        command = [Path(sys.executable).with_name("vlmcal"), "doctor", "study.yaml", "--json"]
        done = subprocess.run(
            [*slurm.prefix, *command, "--profile", "slurm", *flags],
            cwd=project.folder,
            env=os.environ | {"VLMCAL_CLUSTER": str(project.folder / "site.yaml")},
            capture_output=True,
            text=True,
        )
        assert done.stdout, done.stderr
        checks = json.loads(done.stdout)["checks"]
        return {(c["status"], c["check"], c["subject"]): c["text"] for c in checks}

    found = doctor(SITE.replace(": cpu", ": cpuu") + "gpu_model: h100\n")
    assert "'cpu_partition'" in found["fault", "slurm", "the other jobs"]
    assert "--gpus=h100:1" in found["fault", "slurm", "tiny"]
    assert slurm.jobs() == []

    found = doctor(SITE + "gres: gpu:a100-80gb\n")
    assert [key for key in found if key[0] == "fault"] == [("fault", "driver", "a GPU node")]
    assert {("ok", "request", "tiny"), ("ok", "shared folders", "a GPU node")} <= found.keys()
    assert [job["JobState"] for job in slurm.jobs()] == ["COMPLETED"] * 2

    other = slurm("sbatch", "--parsable", "--exclusive", "--output=/dev/null", "--wrap=sleep 900")
    wait_for(lambda: slurm.jobs()[-1]["JobState"] == "RUNNING")
    found = doctor(SITE, "--wait", "0.05")
    assert "was PENDING" in found["not checked", "request", "tiny"]
    assert slurm("squeue", "--noheader", "--format=%i") == other
