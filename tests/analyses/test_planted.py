"""The whole workflow after the models, on outputs whose truth is known."""

import base64
import json
import re
import shutil

import numpy as np
import polars as pl
import pytest
from sklearn.metrics import roc_auc_score

from project import MODEL_RULES
from report_page import INTERVAL, check_in_print, check_report, opened
from specs import medical, statistic
from synthetic import fill_store, make_project
from vlmcal.analyses.judge_check.report import QUESTION
from vlmcal.digests import file_digest
from vlmcal.reporting.finding import QUESTIONS

GAPS = {"honest": 0.0, "boastful": 0.25}
PHOTO = "perturbed_views"  # which the report holds only if the study asks
SIZES = {"first": (100, 200, 200), "second": (100, 200, 200)}


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    project = make_project(
        tmp_path_factory.mktemp("planted"),
        {"honest": {"lineage": "toy", "size": "2B"}, "boastful": {"lineage": "toy", "size": "8B"}},
        SIZES,
        strategies=["sampling", "vanilla", "linguistic"],
        bootstrap={"resamples": 999},
        metrics={"ablation_simulations": 100},
        note="<script>alert(1)</script>",
    )
    fill_store(project, GAPS)
    assert not MODEL_RULES & project.would_run().keys()
    project.run()
    return project


def pooled(project, table, **where):
    return project.table(table).filter(dataset="pooled", **where)


@pytest.mark.parametrize("strategy", ["sampling", "vanilla"])
def test_the_planted_gap_is_recovered(project, strategy):
    for row in pooled(project, "overconfidence", strategy=strategy, kind="all").to_dicts():
        planted = GAPS[row["model"]]
        assert (row["n"], row["parse_rate"]) == (800, 1)
        assert row["gap_low"] < planted < row["gap_high"] < row["gap_low"] + 0.08
        for error in ("ece", "ace"):
            expected = planted or row[f"{error}_floor"]
            assert row[error] == pytest.approx(expected, abs=0.035)


def test_calibration_brings_the_error_down_to_its_floor(project):
    rows = pooled(project, "posthoc", model="boastful", strategy="sampling", kind="all")
    for row in rows.filter(pl.col("method").is_in(["platt", "isotonic"])).to_dicts():
        assert row["all_folds_ece"] < 0.08
        assert row["ece"] == pytest.approx(row["ece_floor"], abs=0.04)
    assert rows.filter(method="uncalibrated")["ece"].item() > 0.22


def test_platt_scaling_leaves_each_folds_auroc_unchanged(project):
    calibrated = pl.read_parquet(project.results / "work/calibration/boastful.calibrated.parquet")
    folds = calibrated.filter(dataset="pooled").partition_by("strategy", "kind", "fold")
    assert len(folds) == 3 * 3 * 5
    for fold in folds:
        before = roc_auc_score(fold["correct"], fold["confidence"])
        for method in ("platt", "platt_confidence", "temperature_scaling"):
            assert roc_auc_score(fold["correct"], fold[method]) == pytest.approx(before, abs=1e-12)


def test_no_image_spans_two_folds_and_all_models_share_them(project):
    calibrated = pl.read_parquet(project.results / "work/calibration/*.calibrated.parquet")
    folds = calibrated.group_by("dataset", "kind", "image_id").agg(pl.col("fold").n_unique())
    assert folds["fold"].max() == 1


def test_only_the_informative_score_raises_auroc(project):
    for _, rows in pooled(project, "hallucination_ablation").group_by("model", "strategy", "kind"):
        auroc = dict(rows.select("score", "auroc").rows())
        assert auroc["vase"] > auroc["uncalibrated"] + 0.1
        assert auroc["radflag"] == pytest.approx(auroc["uncalibrated"], abs=0.02)
        assert auroc["semantic_entropy"] == pytest.approx(auroc["uncalibrated"], abs=0.02)
    correlation = pooled(project, "correlation")
    assert correlation["vase"].max() < -0.3
    assert correlation["radflag"].abs().max() < 0.15
    assert correlation["confidence"].min() > 0.15


def test_the_hac_claim_is_confirmed_only_for_the_informative_score(project):

    tests = project.table("hac_test")
    assert tests["verdict"].to_list() == ["HAC better"] * 8  # 2 models, confidences and kinds
    assert tests["tests"].to_list() == [8] * 8
    settings = json.loads((project.results / "work/statistics/hac_test.prov.json").read_text())
    useless = statistic(
        "hac_test", project.scores(), None, **settings["params"] | {"hac_scores": ["radflag"]}
    )
    assert set(useless["verdict"]) <= {"equivalent", "inconclusive"}


def test_unbounded_hac_learns_the_expected_signs(project):
    assert pooled(project, "hac_parameters", fit="unbounded")["expected_signs"].min() == 1


def test_hac_transfers_between_data_sets_that_behave_alike(project):
    rows = project.table("transfer").filter(model="boastful", strategy="sampling", kind="open")
    ace = {(source, target): v for source, target, v in rows["fitted_on", "dataset", "ace"].rows()}
    assert len(ace) == 6
    for target, other in (("first", "second"), ("second", "first")):
        assert ace[other, target] == pytest.approx(ace[target, target], abs=0.03)
        assert ace[other, target] < ace["(uncalibrated)", target] - 0.05


def test_the_honest_model_wins_on_calibration_alone(project):
    verdicts = dict(
        project.table("comparison").filter(strategy="sampling")["metric", "verdict"].rows()
    )
    assert [verdicts[metric] for metric in ("ece", "ace", "brier")] == ["A better"] * 3
    assert [verdicts[metric] for metric in ("accuracy", "auroc")] == ["inconclusive"] * 2


def test_scaling_reports_the_larger_models_change(project):
    row = pooled(project, "scaling", strategy="sampling", kind="all").row(0, named=True)
    assert (row["smaller"], row["larger"]) == ("honest", "boastful")
    assert row["gap_change"] == pytest.approx(0.25, abs=0.05)


def test_fewer_draws_rank_worse(project):
    curve = pooled(project, "sample_size", model="honest", kind="all")
    assert curve["draws"].to_list() == [1, 3, 5, 10, 15, 20]
    assert curve["auroc"].is_sorted()
    scores = project.scores().filter(model="honest", strategy="sampling")
    # One draw gives confidence 1 with chance p and else 0, so its ECE is the chance of being off.
    off = np.abs(scores["correct"].to_numpy() - scores["confidence"].to_numpy()).mean()
    assert curve["ece"][0] == pytest.approx(off, abs=0.01)


def test_cost_counts_generations_for_each_question(project):
    cost = pooled(project, "cost", model="honest", kind="all")
    assert dict(cost["strategy", "generations"].rows()) == {
        "sampling": 20,
        "vanilla": 1,
        "linguistic": 1,
        "hallucination": 21,
    }
    assert cost["seconds"].to_list() == pytest.approx([0.2, 0.01, 0.01, 0.21])


def test_every_table_has_its_n_and_parse_rate_and_every_error_its_floor(project):
    for name in set(medical("tables")) - {"published"}:
        columns = set(project.table(name).columns)
        assert {"n", "parse_rate"} <= columns, name
        errors = {
            c for c in columns if re.fullmatch(r"(all_folds_)?(ece|ace)(_smaller|_larger)?", c)
        }
        assert {f"{error}_floor" for error in errors} <= columns, name
    assert {"platt_floor", "platt_sd"} <= set(project.table("posthoc_ace").columns)


def test_each_result_matches_its_sidecar(project):
    for name in medical("figures"):
        sidecar = json.loads((project.results / "figures" / f"{name}.prov.json").read_text())
        assert sidecar["rule"] == "figure"
        assert list(sidecar["outputs"]) == [f"{name}.{ending}" for ending in ("png", "pdf", "csv")]
        for file, digest in sidecar["outputs"].items():
            assert file_digest(project.results / "figures" / file) == digest
        for file, digest in sidecar["inputs"]["source"].items():
            assert file_digest(project.results / file) == digest


def test_the_report_is_self_contained_and_opens_with_the_findings(project):
    page = (project.results / "report.html").read_text()
    findings, summary = check_report(project.results, left_out=[PHOTO])
    assert [own for own in findings if not INTERVAL.search(own)] == []
    assert len(findings) == 9
    assert [own["question"] for own in summary["findings"]] == [*QUESTIONS, QUESTION]
    assert re.findall(r"<h2[^>]*>(.*?)</h2>", page)[:5] == list(QUESTIONS)
    assert "overconfidence is clear in 1 of 2 models" in page
    assert "raised AUROC in 8 of 8 tests" in page
    assert "<script>alert" not in page
    for name in medical("figures"):
        image = base64.b64encode((project.results / f"figures/{name}.png").read_bytes()).decode()
        assert (image in page) == (name != PHOTO)


def test_the_report_works_alone_on_a_phone_and_in_print(project, tmp_path):
    with opened(shutil.copyfile(project.results / "report.html", tmp_path / "mailed.html")) as page:
        page.get_by_role("link", name="See the table").first.click()
        assert page.locator(":target").inner_text() == "Accuracy against a constant answer"
        with page.expect_download() as saved:
            page.locator(":target + p").get_by_role("link", name="Save as CSV").click()
        table = project.results / "tables" / saved.value.suggested_filename
        assert saved.value.path().read_bytes() == table.read_bytes()
        page.set_viewport_size({"width": 360, "height": 700})
        assert page.evaluate("document.documentElement.scrollWidth") <= 360
        overflows = "all => all.filter(own => own.scrollWidth > own.clientWidth).length"
        assert page.locator(".picture").evaluate_all(overflows) == 0
        check_in_print(page)


def test_settings_rerun_only_what_uses_them(project):
    assert project.would_run() == {}
    changed = project.would_run("--config", "bootstrap={resamples: 500}")
    assert changed.keys() == {"statistics", "table", "figure", "report", "all"}
    assert project.would_run("--config", "note=other") == {"report": 1, "all": 1}
