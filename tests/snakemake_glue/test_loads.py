"""Model jobs share one load of their model, and one encoding of each view."""

import os
import shutil
from collections import Counter
from contextlib import chdir
from unittest import mock

import polars as pl
import pytest
from polars.testing import assert_frame_equal
from transformers.models.idefics3.modeling_idefics3 import Idefics3VisionTransformer

import replay
from project import closed_project, closed_rows, write_table
from vlmcal.engine import shard
from vlmcal.engine.backends.transformers.runner import TransformersRunner
from vlmcal.names import SHARING_RULES
from vlmcal.provenance import sidecar
from vlmcal.snakemake_glue.flags import MODEL_RULES, singled_out
from vlmcal.snakemake_glue.launch import snakemake_settings
from vlmcal.snakemake_glue.wiring import Wiring
from vlmcal.stages import ask


@pytest.fixture(scope="module")
def prepared(tmp_path_factory, tiny_folder):
    """Two data sets about the same six photos, with three questions in common."""
    project = closed_project(
        tmp_path_factory.mktemp("loads") / "project",
        tiny_folder,
        models={"tiny": {"id": str(tiny_folder), "dtype": "float32"}},
        datasets={"mine": {"path": "items.csv"}, "other": {"path": "other.csv"}},
        strategies=["swap", "sampling", "vanilla"],
        hallucination=["vase"],
        perturbation={"views": 1},
        sampling={"n": 3, "max_tokens": 3, "top_k": 8},
        verbalized={"max_tokens": 4},
    )
    write_table(project.folder / "other.csv", closed_rows(9)[3:])
    project.run("--until", "preprocess")
    return project


def run_loads(project, monkeypatch, *, together):
    """Gives the plan, and how often a model was opened and a view encoded."""
    counts, plan = Counter(), replay.start(project.file)
    opened, encoded = shard.open_runner, Idefics3VisionTransformer.forward

    def opening(*given):
        counts["loads"] += 1
        return opened(*given)

    def encoding(self, pixel_values, **named):
        counts["views"] += len(pixel_values)
        return encoded(self, pixel_values, **named)

    with chdir(plan.folder), mock.patch.dict(os.environ), monkeypatch.context() as patch:
        patch.setattr(shard, "open_runner", opening)
        patch.setattr(Idefics3VisionTransformer, "forward", encoding)
        patch.setattr(TransformersRunner, "check", lambda *_: None)
        plan.site.export()
        wiring = Wiring(plan, cached=False, on_node=False)
        for own in plan.loads if together else plan.model_jobs:
            ask.main(wiring.shared_jobs(own))
    return plan, counts


def records_of(plan):
    return [sidecar.beside(plan.stored_output(job))[1] for job in plan.model_jobs]


def test_one_load_gives_the_outputs_of_eight_and_encodes_each_view_once(
    prepared, tmp_path, monkeypatch
):
    one, shared = run_loads(prepared.copy(tmp_path / "a"), monkeypatch, together=True)
    eight, apart = run_loads(prepared.copy(tmp_path / "b"), monkeypatch, together=False)
    assert shared == {"loads": 1, "views": 6 * 2}
    assert apart == {"loads": 8, "views": 6 * 4 + 3 * 4}
    for job in one.model_jobs:
        joint, alone = (pl.read_parquet(p.stored_output(job)).drop("seconds") for p in (one, eight))
        assert_frame_equal(joint, alone, abs_tol=1e-4)

    records = records_of(one)
    assert [r["requests"] for r in records] == [r["requests"] for r in records_of(eight)]
    assert [r["rule"] for r in records] == [job.rule for job in one.model_jobs]
    assert [r["reused_from"] for r in records] == [[]] * 4 + [[r["id"]] for r in records[:4]]


def test_entries_of_one_checkpoint_share_its_load_and_each_views_encoding(
    prepared, tmp_path, monkeypatch
):
    project = prepared.copy(tmp_path / "a")
    tiny = project.study["models"]["tiny"]
    terse = tiny | {"prompts": {"vanilla": "Briefly: {question}"}}
    project.configure(
        models={"tiny": tiny, "seeded": tiny | {"seed": 1}, "terse": terse},
        datasets={"mine": {"path": "items.csv"}},
        verbalized={"max_tokens": 4, "force_confidence": False},
    )
    plan, counts = run_loads(project, monkeypatch, together=True)
    assert counts == {"loads": 1, "views": 6 * 2}
    computed = {record["id"]: record["requests"]["computed"] for record in records_of(plan)}
    # A question has 7 requests. A seed adds its 3 sets of draws, and a prompt its 1 reply.
    assert sum(computed.values()) == 6 * (7 + 3 + 1)


def test_a_load_makes_only_the_outputs_that_the_store_lacks(prepared, tmp_path, monkeypatch):
    project = prepared.copy(tmp_path / "a")
    first, _ = run_loads(project, monkeypatch, together=True)
    project.configure(perturbation={"views": 2})
    second, counts = run_loads(project, monkeypatch, together=True)
    (load,) = second.loads
    assert [job.rule for job in second.jobs_of(load.digest)] == ["perturb"] * 2
    assert counts == {"loads": 1, "views": 6}
    shutil.rmtree(first.site.store / "sample")
    assert run_loads(project, monkeypatch, together=True)[1] == {}


@pytest.mark.parametrize(
    ("flags", "alone"),
    [
        ([], set()),
        (["report.html", "--forcerun", "sample"], set()),
        (["--until", "parse"], set()),
        (["--until", *SHARING_RULES], set()),
        (["--until", "sample", "readout"], {"sample", "readout"}),
        (["--omit-from", "perturb"], {"perturb"}),
        (["--allowed-rules", "verbalize"], {"verbalize"}),
        (["--set-threads", "sample=1"], {"sample"}),
        (["--set-resources", "perturb:runtime=600"], {"perturb"}),
        (["--groups", "readout=quick"], {"readout"}),
        (["work/answers/tiny/mine.parquet"], set(MODEL_RULES)),
        (["/shared/store/sample/0a.parquet"], set(MODEL_RULES)),
    ],
)
def test_a_rule_that_a_flag_names_does_its_own_work(flags, alone):
    assert singled_out(snakemake_settings(flags)) == alone


def test_a_rule_as_a_target_computes_its_own_requests_and_no_others(prepared, tmp_path):
    project = prepared.copy(tmp_path / "a")
    project.configure(datasets={"mine": {"path": "items.csv"}})
    project.run("--until", "readout")
    assert [record["rule"] for record in project.model_sidecars().values()] == ["readout"]
    jobs = project.plan("--omit-from", "perturb")["jobs"]
    (load,) = (job for job in jobs if job["rule"] == "ask")
    assert [output.split("/")[-2] for output in load["outputs"]] == ["sample", "verbalize"]
    assert all(job["requests"]["stored"] == 0 for job in jobs if "model" in job)


def test_a_receipt_that_a_killed_run_left_hides_no_work(closed_run, tmp_path):
    project = closed_run.copy(tmp_path / "a")
    (output,) = project.folder.glob("results/store/sample/*.parquet")
    output.unlink()
    (load,) = replay.start(project.file).loads
    (receipt := project.results / ".snakemake/asked" / load.digest).parent.mkdir(exist_ok=True)
    receipt.touch()
    done = project.run("--until", *MODEL_RULES)
    assert (output.exists(), receipt.exists()) == (True, False)
    assert "not present when the DAG was created" not in done.stderr
