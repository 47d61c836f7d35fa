"""`vlmcal doctor --profile slurm`, against a mock SLURM."""

import signal
import subprocess
import sys
from pathlib import Path

import pytest

from mock_hub import DESCRIPTIONS, mock_hub
from mock_nodes import MockNodes
from mock_server import mock_server
from patient import examine
from slurm import wait_for
from synthetic import plan_of
from vlmcal.planning.cluster import read_cluster
from vlmcal.snakemake_glue.wiring import Wiring

SLURM = ["--profile", "slurm", "--latency-wait", "0"]
SITE = "account: lab\ncpu_partition: cpu\ngpu_partition: gpu\ngpu_qos: long\n"


@pytest.fixture
def nodes(tmp_path, monkeypatch):
    nodes = MockNodes(tmp_path / "slurm")
    (tmp_path / "site.yaml").write_text(SITE)
    monkeypatch.setenv("PATH", nodes.path)
    monkeypatch.setenv("VLMCAL_CLUSTER", str(tmp_path / "site.yaml"))
    return nodes


@pytest.fixture
def hosted(project):
    """A study whose trial is quick, since it imports no torch."""
    with mock_server() as server:
        model = {"id": "m", "backend": "openai", "server": {"base_url": server.base_url}}
        project.configure(models={"hosted": model})
        yield project


def cancelled(nodes):
    return nodes.calls("scancel") == [["--name", nodes.jobs[0]["job-name"]]]


def test_each_model_is_tried_on_a_node_with_what_its_jobs_will_ask_for(project, nodes):
    report = examine(project, *SLURM, "--wait", 7)
    assert report.of("fault").keys() == {"driver a GPU node"}  # the mock's node has no GPU
    tried = {"request tiny", "shared folders a CPU node", "shared folders a GPU node", "slurm tiny"}
    assert tried <= report.of("ok").keys()

    plan = plan_of(project, cluster=read_cluster())
    resources = Wiring(plan, cached=False, on_node=False).resources("ask")
    real = {name: own({"digest": plan.loads[0].digest}, 1) for name, own in resources.items()}
    asked = {"--account=lab", "--partition=gpu", "--qos=long", "--gpus=1", "--test-only"}
    asked |= {f"--time={real['runtime']}", f"--mem={real['mem_mb']}"}
    assert asked <= set(nodes.calls("sbatch")[0])
    jobs = [(job["partition"], job.get("gpus"), job["time"]) for job in nodes.jobs]
    assert jobs == [("cpu", None, "7"), ("gpu", "1", "7")]
    assert not any(project.folder.rglob(".doctor-*"))


@pytest.mark.parametrize(
    ("pattern", "complaint", "remedy"),
    [
        ("partition=gpu", "sbatch: error: invalid partition specified: gpu", "'gpu_partition'"),
        ("account=", "Invalid account or account/partition combination specified", "'account'"),
        ("qos=long", "allocation failure: Invalid qos specification", "'gpu_qos'"),
        ("gpus=", "Requested time limit is invalid (missing or exceeds some limit)", "'max_hours'"),
        ("gpus=", "Job violates accounting/QOS policy", "the limits of your QoS"),
        ("gpus=", "Requested node configuration is not available", "sinfo -o"),
    ],
)
def test_what_sbatch_refuses_is_a_fault_and_is_not_submitted(
    project, nodes, pattern, complaint, remedy
):
    nodes.behave(refuse={pattern: complaint}, state="CANCELLED|None")
    report = examine(project, *SLURM)
    fault = report.of("fault")["slurm tiny"]
    assert (complaint in fault, remedy in fault) == (True, True)
    assert "SLURM does not take its job" in report.of("not checked")["request tiny"]
    assert not any("gpus" in job for job in nodes.jobs)


def test_a_retry_that_would_be_refused_is_a_warning(hosted, nodes):
    nodes.behave(refuse={r"--time=\d{3}": "Requested time limit is invalid"})
    report = examine(hosted, *SLURM)
    assert "attempt 2 would ask for" in report.of("warning")["slurm the other jobs"]
    assert (report.of("fault"), "request hosted" in report.of("ok")) == ({}, True)


def test_models_that_are_not_here_share_a_job_and_one_too_large_is_named(project, nodes, tmp_path):
    sizes = {"a": "2B", "b": "8B", "c": "38B", "giant": "400B"}
    project.configure(models={name: {"id": "lab/m", "size": size} for name, size in sizes.items()})
    nodes.behave(state="CANCELLED|None")
    with mock_hub(tmp_path / "cache") as hub:
        hub.models["lab/m"] = DESCRIPTIONS | {"model.safetensors": b""}
        (tmp_path / "site.yaml").write_text(SITE + "max_memory_gb: 30\n")
        report = examine(project, *SLURM)
    faults = report.of("fault")
    assert faults.keys() == {"memory giant"}
    doubts = [text for name, text in report.of("warning").items() if name.startswith("memory")]
    assert doubts
    assert all("may have only 30 of main memory" in text for text in doubts)
    assert "needs about 884 GB of GPU memory, and can have 4 x 80" in faults["memory giant"]
    assert [job.get("gpus") for job in nodes.jobs] == [None, "1", "2", "4"]


def test_a_node_with_a_store_of_its_own_under_the_same_name(hosted, nodes):
    nodes.behave(before=f"mv '{hosted.folder}'/results/store/.doctor-* '{hosted.folder}'")
    (fault,) = examine(hosted, *SLURM).of("fault").items()
    assert (fault[0], "does not see the store" in fault[1]) == ("shared folders a CPU node", True)


@pytest.mark.parametrize(
    ("behaviour", "status", "words"),
    [
        ({"state": "FAILED|NonZeroExitCode"}, "fault", "a file system that the nodes share"),
        ({"before": "echo 'python: not found'; exit 127"}, "fault", "'python: not found'"),
        ({"state": "PENDING|PartitionTimeLimit"}, "fault", "will never start"),
        ({"refuse": {"--parsable": "QOSMaxSubmitJobPerUserLimit"}}, "fault", "refused its job"),
        ({"state": "PREEMPTED|None"}, "not checked", "ended as PREEMPTED"),
        ({"state": "PENDING|Priority"}, "not checked", "job 101 was PENDING (Priority)"),
        ({"state": "RUNNING|None", "silent": ["squeue"]}, "not checked", "not known to squeue"),
    ],
)
def test_a_job_that_brings_no_answer_passes_nothing(hosted, nodes, behaviour, status, words):
    nodes.behave(**behaviour)
    report = examine(hosted, *SLURM, "--wait", 0.02)
    assert words in report.of(status)["shared folders a CPU node"]
    assert "request hosted" in report.of("not checked")
    assert cancelled(nodes)


def test_a_slurm_that_does_not_answer(hosted, nodes):
    nodes.behave(silent=["sbatch"])
    report = examine(hosted, *SLURM)
    assert {"slurm hosted", "request hosted"} <= report.of("not checked").keys()
    assert len(nodes.calls("sbatch")) == 1

    nodes.behave(state="PENDING|Priority", silent=["scancel"])
    fault = examine(hosted, *SLURM, "--wait", 0.01).of("fault")["slurm the doctor's jobs"]
    assert f"scancel --name {nodes.jobs[0]['job-name']}" in fault


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupted_doctor_cancels_its_jobs(hosted, nodes, number):
    nodes.behave(state="PENDING|Resources")
    command = [Path(sys.executable).with_name("vlmcal"), "doctor", hosted.file, *SLURM]
    with subprocess.Popen(
        command,
        cwd=hosted.folder,
        stdout=subprocess.PIPE,
        text=True,
        # A shell's background job, such as this test may be, ignores SIGINT.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as doctor:
        wait_for(lambda: nodes.calls("squeue") or doctor.poll() is not None, 300)
        doctor.send_signal(number)
        printed = doctor.communicate()[0]
    assert (doctor.returncode, cancelled(nodes)) == (130, True)
    assert "not checked request, hosted: the doctor was interrupted." in printed
    assert "could not be made" in printed.splitlines()[-1]
