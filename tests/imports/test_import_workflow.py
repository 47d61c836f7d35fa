"""Imports in the whole workflow: its results, their provenance, the seal, and the plan."""

import hashlib
import json
import os

import numpy as np
import polars as pl
import pytest

from deposited import round_trip
from imported import imported_scores, importing, with_dataset, write_rows
from locking import registry
from project import closed_project, invoke, write_table
from report_page import check_report
from small_study import verify, why
from synthetic import plan_of
from vlmcal.errors import InputError
from vlmcal.planning.jobs import describe_job
from vlmcal.planning.plan import Plan
from vlmcal.stages.score import record_as_seen

MODELS = ["Qwen/Qwen2-VL-7B", "llava v1.5", "LLaVA v1.5", "../{x} $(touch made) <b>"]
HEAVY = ("torch", "transformers", "sentence_transformers")


def verdicts(models=MODELS, items=60):
    """The score `noise` tells much of which answers are wrong."""
    random, rows = np.random.default_rng(0), []
    for model in models:
        for item in range(items):
            correct = bool(random.random() < 0.6)
            rows.append(
                {"model": model, "id": item, "split": ("dev", "test")[item % 2], "correct": correct}
                | {"confidence": round(random.uniform(0.7, 1), 3)}
                | {"score_noise": round(random.normal(-2 * correct), 3)}
            )
    return rows


@pytest.fixture(scope="module")
def alone(tmp_path_factory):
    """A finished study, in which any process that imported torch would have left a file."""
    folder, traps = tmp_path_factory.mktemp("alone"), tmp_path_factory.mktemp("traps")
    for name in HEAVY:
        (traps / f"{name}.py").write_text(f"open({str(folder / name)!r}, 'w')\nraise SystemExit(9)")
    study = {
        "judge": {},
        "analyses": ["posthoc"],
        "calibration": {"methods": ["platt", "hac_platt"]},
        "bootstrap": {"resamples": 99},
    }
    project = importing(folder, verdicts(), study=study)
    inherited = filter(None, [str(traps), os.environ.get("PYTHONPATH")])
    project.environment["PYTHONPATH"] = os.pathsep.join(inherited)
    project.run()
    return project


def test_imports_alone_load_no_torch_and_reach_a_report(alone):
    assert not any((alone.folder / name).exists() for name in HEAVY)
    assert "Imported outputs" in (alone.results / "report.html").read_text()
    check_report(alone.results)


def test_a_models_name_stays_text(alone):
    assert alone.scores()["model"].unique(maintain_order=True).to_list() == MODELS
    assert not [file for file in alone.folder.rglob("*") if file.name == "made"]
    assert not [file for file in alone.results.rglob("*") if "llava" in file.name.lower()]
    page = (alone.results / "report.html").read_text()
    assert "made) &lt;b&gt;" in page
    assert "made) <b>" not in page


def test_an_imported_score_feeds_the_calibrator(alone):
    auroc = pl.read_parquet(alone.results / "work/statistics/posthoc.parquet")
    assert auroc.filter(method="hac_platt")["auroc"].min() > 0.8
    assert auroc.filter(method="platt")["auroc"].max() < 0.7


def test_a_result_leads_back_to_the_imported_bytes(alone):
    digest = hashlib.sha256((alone.folder / "out.csv").read_bytes()).hexdigest()
    chain = why(alone.results / "figures/reliability.png")["summary"]
    assert chain["Imported files"] == [f"mine: out.csv, with the SHA-256 {digest}"]
    assert verify(alone.results) == {}


def test_new_bytes_under_an_old_time_stamp_are_noticed(alone, tmp_path):
    project = alone.copy(tmp_path / "copy")
    file = project.folder / "out.csv"
    stat = file.stat()
    file.write_text(file.read_text().replace(",0.9", ",0.8", 1))
    os.utime(file, ns=(stat.st_atime_ns, stat.st_mtime_ns))
    assert "the imported files changed" in verify(project.results)["scores.parquet"]
    found = project.plan()
    reasons = {job["rule"]: job["why"] for job in found["jobs"]}
    assert reasons["import_outputs"] == "the imported files changed for import_outputs"
    assert found["model_loads"] == 0


def test_a_study_gets_the_analyses_that_its_columns_allow_and_is_told_of_the_rest(tmp_path):
    plain = [{k: v for k, v in row.items() if k != "score_noise"} for row in verdicts("ab", 4)]
    results = plan_of(importing(tmp_path, plain)).results
    assert {"overconfidence", "posthoc", "comparison", "imports"} <= {*results.analyses}
    assert results.skipped["hac"] == "a hallucination score"
    assert results.skipped["cost"] == "a model that the study runs itself"

    rows = [row | {"score_b": 1, "strategy": s} for row in verdicts("ab", 4) for s in ("x", "y")]
    sizes = {"a": {"size": "7B", "lineage": "l"}, "b": {"size": 13, "lineage": "l"}}
    plan = plan_of(importing(tmp_path, rows, models=sizes))
    assert {"hac", "hallucination_ablation", "prompting", "scaling"} <= {*plan.results.analyses}
    assert (plan.sizes, plan.hac_scores) == ({"a": 7, "b": 13}, ["noise"])


def test_a_node_reads_the_same_jobs_from_the_saved_plan_without_the_file(tmp_path):
    plan = plan_of(importing(tmp_path, verdicts(items=4), columns={"id": "id"}))
    (tmp_path / "out.csv").unlink()
    thawed = Plan.thawed(plan.frozen().encode())
    jobs = {"import_outputs": {"name": "mine"}, "calibrate_imports": {}, "score": {}, "report": {}}
    for rule, wildcards in jobs.items():
        assert describe_job(thawed, rule, wildcards) == describe_job(plan, rule, wildcards)


def test_the_doctor_reads_the_import_and_tries_no_model(tmp_path):
    project = importing(tmp_path, verdicts("ab", 4), study={"judge": {}})
    said = invoke("doctor", project.file, "--results", tmp_path / "results").stdout
    assert "8 answers can be read" in " ".join(said.split())
    (tmp_path / "out.csv").unlink()
    said = invoke("doctor", project.file, "--results", tmp_path / "results", status=1).stdout
    assert "no file at" in " ".join(said.split())


@pytest.mark.parametrize("is_joined", [False, True])
def test_a_seal_withholds_the_verdicts_of_the_test_split(tmp_path, is_joined):
    rows = [
        {
            "model": "m",
            "id": item,
            "split": split,
            "confidence": 0.5,
            "correct": 1,
            "reference": own,
        }
        for item, split, own in [("q1", "dev", "yes"), ("q3", "test", "B")]
    ]
    project = importing(tmp_path, rows, study=with_dataset(tmp_path) if is_joined else {})
    registry(project).lock()
    sealed = imported_scores(project)
    assert sealed.select("correct", "reference").rows() == [(True, None), (None, None)]
    registry(project).unseal()
    assert imported_scores(project)["correct"].to_list() == [True, True]
    assert plan_of(project).protocol.standing("overconfidence") == "pre-registered"


def test_the_lock_holds_an_imports_bytes_but_not_its_place_or_its_labels(tmp_path):
    project = importing(tmp_path, verdicts("a", 4), models={"a": {"label": "One"}})
    registry(project).lock()
    (tmp_path / "out.csv").rename(tmp_path / "moved.csv")
    importing(tmp_path, path="moved.csv", models={"a": {"label": "Two"}})
    assert plan_of(project).protocol.unrecorded == []
    write_rows(tmp_path / "moved.csv", verdicts("a", 3))
    with pytest.raises(InputError, match=r"outputs\.mine\.a\.imported"):
        plan_of(project)


def test_imported_test_items_that_were_scored_cannot_be_sealed(tmp_path):
    project = importing(tmp_path, verdicts("a", 4))
    plan = plan_of(project)
    record_as_seen(imported_scores(project), plan.folder, plan.site)
    with pytest.raises(InputError, match="scored 2 of the 2 test items"):
        registry(project).lock()


def test_an_imported_model_is_compared_with_a_local_one_on_their_shared_items(
    tmp_path, tiny_folder
):
    project = closed_project(tmp_path, tiny_folder, strategies=["swap"], analyses=["comparison"])
    items = [[f"q{n}", f"{n % 6}.png", f"Is it {n}?", ("yes", "no")[n % 2]] for n in range(8)]
    write_table(tmp_path / "items.csv", items, ("id", "image", "question", "answer"))
    text = "Answer: yes\nConfidence: 90%"
    write_rows(tmp_path / "big.csv", [{"id": f"q{n}", "reply": text} for n in range(7)])
    project.configure(imports={"mine": {"path": "big.csv", "model": "org/big", "strategy": "swap"}})
    project.run()
    scores = project.scores()
    assert scores["model"].to_list() == ["tiny"] * 8 + ["org/big"] * 7
    assert scores.select("item_id", "group").n_unique() == 8
    accuracy = project.table("comparison").filter(metric="accuracy").row(0, named=True)
    assert accuracy["n"] == 7
    assert json.dumps(accuracy).count("org/big") == 1
    assert verify(project.results) == {}


def test_a_deposit_of_imports_rebuilds(alone, tmp_path):
    assert list(round_trip(alone, tmp_path)["copied"]) == ["imported outputs and their grades"]
