"""What jobs ask SLURM for, and a device that runs out of memory."""

import polars as pl
import pytest
import torch

from project import Project
from specs import judge_of
from synthetic import fill_store, make_project, parsed, plan_of
from vlmcal.engine.limit import BatchLimit
from vlmcal.errors import InputError
from vlmcal.judging.grading import Grading, judge_answers
from vlmcal.judging.nli import NliJudge
from vlmcal.judging.verdicts import Verdicts
from vlmcal.planning.cluster import Cluster, read_cluster
from vlmcal.planning.jobs import describe_job
from vlmcal.planning.plan import Plan
from vlmcal.provenance import sidecar
from vlmcal.snakemake_glue.wiring import Wiring

SITE = Cluster(account="lab", cpu_partition="cpu", gpu_partition="gpu")
SIZES = {"small": "2B", "middle": "32B", "large": "38B"}


@pytest.fixture
def project(tmp_path):
    models = {name: {"size": size} for name, size in SIZES.items()}
    return make_project(
        tmp_path, models, {"mine": (5, 5, 5)}, strategies=["sampling"], hallucination=[]
    )


def asked(plan, rule, attempt=1, model=None):
    digest = next((job.digest for job in plan.model_jobs if job.model == model), None)
    resources = Wiring(plan, cached=False, on_node=False).resources(rule)
    found = {name: value({"digest": digest}, attempt) for name, value in resources.items()}
    return {name: value for name, value in found.items() if value is not None}


def test_a_model_job_asks_by_size_and_for_more_on_a_retry(project):
    plan = plan_of(project, cluster=SITE)
    small, middle, large = (asked(plan, "sample", model=model) for model in SIZES)
    assert [job["gpu"] for job in (small, middle, large)] == [1, 1, 2]
    assert small == {
        "slurm_account": "lab",
        "slurm_partition": "gpu",
        "cpus_per_task": 4,
        "mem_mb": 9000,
        "runtime": 12,
        "gpu": 1,
        "nodes": 1,
    }
    assert (large["mem_mb"], large["nodes"], large["runtime"]) == (81_000, 1, 32)
    again = asked(plan, "sample", 2, "middle")
    assert again["gpu"] == 2
    assert (again["mem_mb"] > middle["mem_mb"], again["runtime"] > middle["runtime"]) == (
        True,
        True,
    )
    assert asked(plan, "sample", 9, "large") == large | {
        "gpu": 4,
        "mem_mb": 240_000,
        "runtime": 1440,
    }
    assert {model.dtype for model in plan.models.vision.values()} == {"bfloat16"}


def test_precision_is_the_sites_and_a_publishers_code_gets_one_gpu(project, monkeypatch):
    monkeypatch.setattr("vlmcal.models.hardware._cuda_capability", lambda: 7.0)
    assert plan_of(project, cluster=SITE).models.vision["small"].dtype == "bfloat16"
    plan = plan_of(
        project, {"models": {"middle": {"release": "clef"}}}, Cluster(gpu_dtype="float16")
    )
    assert (plan.models.vision["small"].dtype, asked(plan, "sample", 3, "middle")["gpu"]) == (
        "float16",
        1,
    )


def test_cpu_work_holds_no_gpu(project):
    plan = plan_of(project, {"models": {"small": {"device": "cpu"}}}, SITE)
    for job in (
        asked(plan, "sample", model="small"),
        *(asked(plan, r) for r in ("judge", "cluster")),
    ):
        assert ("gpu" in job, job["slurm_partition"]) == (False, "cpu")
    assert asked(plan_of(project), "sample", model="small") == {}


def test_requests_that_are_all_stored_take_no_gpu(closed_run):
    for views, needs_gpu in ((1, False), (2, True)):
        changed = ["shards=3", f"perturbation={{views: {views}}}"]
        jobs = closed_run.plan("--profile", "slurm", "--config", *changed)["jobs"]
        assert {"gpu" in job["resources"] for job in jobs if "model" in job} == {needs_gpu}


def test_the_judge_takes_a_gpu_only_for_verdicts_that_the_store_lacks(project):
    (project.folder / "large/config.json").write_text('{"id2label": {"0": "entailment"}}')
    project.configure(judge={"kind": "nli", "id": "large"})
    plan, gaps = plan_of(project, cluster=SITE), dict.fromkeys(SIZES, 0)
    assert "gpu" in asked(plan, "judge")
    fill_store(project, gaps)
    project.run(*plan.frames("items"))
    answers = [parsed(plan, model, "mine", gaps) for model in SIZES]
    for frame, file in zip(answers, plan.frames("answers"), strict=True):
        frame.write_parquet(plan.folder / file, mkdir=True)
    assert "gpu" in asked(plan, "judge")

    verdicts = Verdicts(
        plan.models.judge, plan.site.store, lambda: lambda texts: [1] * len(texts), None
    )
    items = pl.read_parquet(plan.folder / plan.frames("items")[0])
    judge_answers(pl.concat(answers), items, NliJudge(verdicts), Grading.of(plan))
    assert "gpu" not in asked(plan, "judge")


def test_a_model_that_fits_no_node_and_a_bad_cluster_file_are_refused(project, monkeypatch):
    site = project.folder / "site.yaml"
    site.write_text("gpu_memory_gb: 16\naccount: 007")
    done = Project(project.folder, VLMCAL_CLUSTER=str(site)).vlmcal(
        "plan", "study.yaml", "--profile=slurm"
    )
    assert (done.returncode, "models.middle needs about 74 GB" in done.stderr) == (2, True)
    assert read_cluster() == Cluster()
    monkeypatch.setenv("VLMCAL_CLUSTER", str(site))
    assert read_cluster().account == "007"
    site.write_text("gpu_partiton: a")
    with pytest.raises(InputError, match="Did you mean 'gpu_partition'"):
        read_cluster()


def test_a_node_reads_the_plan_that_was_submitted(project):
    plan = plan_of(project, {"models": {"small": {"sampling": {"top_k": 3}}}}, SITE)
    thawed = Plan.thawed(plan.frozen().encode())
    assert thawed.model_dump() == plan.model_dump()
    assert thawed.study.sampling_of("small") == plan.study.sampling_of("small")
    assert describe_job(thawed, "report", {}) == describe_job(plan, "report", {})


def test_running_out_of_memory_halves_the_batch_down_to_one(tmp_path):
    def scorer(fitting):
        def score(batch):
            sizes.append(len(batch))
            if len(batch) > fitting:
                raise torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 2.00 GiB")
            return [int(text) - 4.5 for (text,) in batch]

        return lambda: score

    judge, texts = (
        judge_of(batch_size=8),
        [(str(n),) for n in range(9)],
    )
    sizes = []
    assert Verdicts(judge, tmp_path / "a", scorer(3), None).on(texts) == [False] * 5 + [True] * 4
    assert sizes == [8, 4, 2, 2, 2, 2, 1]
    with pytest.raises(InputError, match="out of memory with a batch of one"):
        Verdicts(judge, tmp_path / "b", scorer(0), None).on(texts)
    with pytest.raises(RuntimeError, match="shapes"), BatchLimit(8).halving(8):
        raise RuntimeError("shapes differ")


@pytest.mark.parametrize(
    ("wanted", "used", "is_told"),
    [("auto", "cpu", True), ("auto", "cuda", False), ("cpu", "cpu", False)],
)
def test_a_run_ends_by_naming_a_model_that_left_its_gpu_unused(
    tmp_path, closed_run, capsys, wanted, used, is_told
):
    project = make_project(tmp_path, {"m": {"device": wanted}}, {"mine": (5, 5, 5)})
    plan = plan_of(project, cluster=SITE)
    wiring, record = (
        Wiring(plan, cached=False, on_node=False),
        closed_run.model_sidecars().popitem(),
    )
    beside = plan.stored_output(plan.model_jobs[0]).with_suffix(sidecar.SUFFIX)
    sidecar.write(beside, record[1] | {"device": used})
    wiring.tell_of_unused_gpus()
    assert ("m ran on the CPU" in capsys.readouterr().err) == is_told
