"""The whole yes/no workflow after the models, on simulated outputs whose truth is known."""

import json
import os
import re
import shutil

import polars as pl
import pytest

from project import Project
from report_page import INTERVAL, check_report
from simulated import fill_store, make_project, write_items
from specs import MEDICAL, built_in, sliced, statistic
from vlmcal.analyses.deciding import describe_at
from vlmcal.analyses.settings import Deciding
from vlmcal.digests import path_digest
from vlmcal.provenance.code import imported_by

PHOTOS = 400
NOT_YES_NO = ["chance", "conformal", "position_bias", "seeds", "imports", "judge_check"]


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    project = make_project(
        tmp_path_factory.mktemp("decisions"),
        PHOTOS,
        benchmark={
            "comparisons": {
                "P1": ["sharp", "dull"],
                "P2": ["twin", "sharp"],
                "P3": ["dull", "twin"],
            },
            "few_labels": {"sizes": [60, 500], "draws": 2},
            "incumbent": {"model": "dull", "max_size": "4B"},
        },
        heads={
            "tasks": {"dent": {"secondary": {"held": ["extra"]}}, "rust": {}},
            "shared_question": "Both?",
            "chain": {"gate": "rust", "then": "dent"},
            "learning_curve": {"sizes": [6, 40], "draws": 2},
            "baseline": {"model": "rater"},
        },
        analyses=[
            name
            for name in built_in("tables")
            if name not in (*MEDICAL, *NOT_YES_NO, "rivals", "splits", "label_review", "data")
        ],
    )
    fill_store(project)
    project.run()
    return project


def row(project, table, **where):
    (found,) = project.table(table).filter(**where).to_dicts()
    return found


def test_known_effects_get_the_right_verdicts(project):
    def verdicts(name, family, arm):
        rows = project.table("declared").filter(comparison=name, test_family=family, arm=arm)
        return rows["verdict"].to_list()

    assert verdicts("P1", "primary", "raw") == ["A better"] * 3
    assert verdicts("P1", "equal readouts", "single_pass") == ["A better"] * 3
    assert verdicts("P1", "McNemar", "raw") == ["A better"]
    assert verdicts("P3", "primary", "raw") == ["B better"] * 3
    # Boldness costs about as much Brier score as the margin, which 400 items cannot resolve.
    assert verdicts("P2", "primary", "raw") == ["equivalent", "inconclusive", "equivalent"]
    assert verdicts("P2", "shared calibration", "shared") == ["equivalent"] * 3
    sizes = dict(project.table("declared").select("test_family", "tests").unique().rows())
    assert (sizes["primary"], sizes["equal readouts"], sizes["McNemar"]) == (9, 18, 3)


def test_new_time_stamps_rerun_nothing(project, tmp_path):
    copy = project.copy(tmp_path / "copy")
    for file in copy.results.glob("heads/**/*"):
        os.utime(file)
    assert copy.would_run() == {}


def test_an_interval_on_a_few_covered_items_says_so():
    rows = pl.DataFrame({"label": [1, 0] * 20, "logit": [5.0, -5.0, *[0.1] * 38]})
    rows = rows.with_columns(group=pl.row_index().cast(pl.String))
    settings = sliced(Deciding, resamples=99, seed=0)
    assert "only 2 reach 0.9" in describe_at(rows, 0.9, settings)["note"]


def test_calibration_undoes_the_boldness_unless_it_is_clipped(project):
    where = {"family": "dent", "arm": "shared"}
    sharp, twin = (row(project, "calibrators", model=m, **where) for m in ("sharp", "twin"))
    assert sharp["n"] == PHOTOS / 2  # the other family's dev items
    assert sharp["slope"] == pytest.approx(1, abs=0.25)
    assert twin["slope"] == pytest.approx(sharp["slope"] / 3, rel=1e-4)
    clipped = row(project, "calibrators", model="twin", family="dent", arm="shared_clipped")
    assert clipped["slope"] > twin["slope"]
    summary = row(project, "benchmark", model="twin")
    assert summary["shared_ece"] < summary["ece"] - 0.02
    assert summary["auroc_low"] < 0.955 < summary["auroc_high"]  # the normal CDF of 2.4 / sqrt(2)


def test_a_model_that_fails_a_gate_is_named_with_the_remedy(project):
    sharp, dull = (row(project, "gates", model=model) for model in ("sharp", "dull"))
    assert (sharp["passed"], sharp["max_change"], sharp["peak_gb"]) == (True, 0, 2.5)
    assert [sharp[k] for k in ("seconds", "seconds_p95", "one_pass_seconds")] == pytest.approx(
        [1.1, 2, 0.55]
    )
    assert not dull["passed"]
    page = (project.results / "report.html").read_text()
    assert re.search(r"dull failed a gate.*between two runs.*letter_prefix", page)


def test_the_report_answers_in_plain_words(project):
    findings, summary = check_report(project.results)
    assert [own for own in findings if not INTERVAL.search(own)] == []
    assert len(findings) == 7
    assert "sharp is better" in summary["findings"][1]["answer"]


def test_the_usability_bar_and_the_incumbent_rule(project):
    passes = project.table("usability").filter(arm="shared").select("model", "arm_passes")
    assert dict(passes.rows()) == {"sharp": True, "twin": True, "dull": False}
    challengers = project.table("incumbent")
    assert challengers["verdict"].to_list() == ["challenger better"] * 2
    assert challengers["chosen"][0] in ("sharp", "twin")


def test_a_few_labels_help_only_where_the_hidden_state_knows_more(project):
    dent, rust = (
        row(project, "few_labels", model="sharp", family=f, labels=60) for f in ("dent", "rust")
    )
    assert (dent["gain_low"] > 0.02, dent["share_positive"], dent["draws"]) == (True, 1, 2)
    assert rust["gain"] < 0.005
    lacking = row(project, "few_labels", model="sharp", family="dent", labels=500)
    assert (lacking["gain"], lacking["note"]) == (None, "only 200 labelled items to draw from")


def test_paraphrases_flip_the_planted_share(project):
    found = row(project, "paraphrase", model="sharp", family="dent")
    assert found["flips"] == 0.25
    assert found["difference_high"] < 0


def test_heads_pass_only_where_they_gain(project):
    criteria = project.table("head_criteria").filter(model="sharp")
    assert {
        (task, name): passed
        for task, name, passed in criteria["task", "criterion", "passed"].rows()
    } == {
        ("dent", "gain over calibration"): True,
        ("rust", "gain over calibration"): False,
        ("dent", "usable coverage"): True,
        ("rust", "usable coverage"): row(
            project, "heads", model="sharp", task="rust", arm="H-task"
        )["coverage@0.9"]
        >= 0.6,
        ("dent", "shared pass"): True,
        ("rust", "shared pass"): True,
    }
    curve = pl.read_csv(project.results / "figures/accuracy_vs_coverage.csv")
    end = curve.filter(model="sharp", task="dent", arm="R1", coverage=1)["accuracy"].item()
    assert end == pytest.approx(
        row(project, "heads", model="sharp", task="dent", arm="R1")["accuracy"]
    )
    assert (
        "needs 5 photos"
        in row(project, "learning_curve", model="sharp", task="dent", labels=6)["note"]
    )


def test_a_secondary_set_is_kept_apart_and_meets_the_baseline(project):
    assert row(project, "heads", model="sharp", task="dent", arm="R0")["n"] == 160
    baseline = row(project, "head_secondary", model="sharp", arm="baseline")
    assert [baseline[k] for k in ("n", "accuracy", "coverage@0.9", "coverage@0.95")] == [
        40,
        0.8,
        1,
        0,
    ]
    assert row(project, "head_differences", model="sharp", arm_b="baseline")["difference_low"] > 0


def test_the_probe_finds_the_planted_source(project):
    assert project.table("source_probe")["auroc"].min() > 0.99


def test_stricter_chaining_answers_less(project):
    rules = project.table("chaining").filter(model="sharp", photos="dent test set")
    alone = row(project, "heads", model="sharp", task="dent", arm="H-shared")["coverage@0.9"]
    assert rules["coverage"][0] == pytest.approx(alone)
    assert rules["coverage"][0] > rules["coverage"][1] > rules["coverage"][2] > 0


def test_flipping_every_test_label_changes_no_fit(project, tmp_path):
    flipped = Project(shutil.copytree(project.folder, tmp_path / "flipped"))
    write_items(flipped.folder, PHOTOS, flip_test=True)
    flipped.run("tables/calibrators.csv", "tables/operating_point.csv", "tables/head_fits.csv")
    assert (
        flipped.scores()
        .filter(split="test")["label"]
        .equals(~project.scores().filter(split="test")["label"])
    )
    for name in ("calibrators", "head_fits"):
        assert flipped.table(name).equals(project.table(name))
    before, after = (p.table("operating_point").filter(model="sharp") for p in (project, flipped))
    assert before["threshold"].count() == 2
    assert before["threshold"].equals(after["threshold"])
    assert before["accuracy"].to_list() == pytest.approx((1 - after["accuracy"]).to_list())
    assert path_digest(flipped.results / "heads/sharp") == path_digest(
        project.results / "heads/sharp"
    )


def test_separate_code_derives_the_same_numbers_and_notices_others(project, tmp_path):
    assert imported_by(["vlmcal.provenance.recompute"]) == {
        "vlmcal.provenance",
        "vlmcal.provenance.recompute",
    }
    done = project.vlmcal("verify", project.results, "--recompute")
    assert done.returncode == 0, done.stdout + done.stderr
    assert int(re.search(r"(\d+) numbers", done.stdout)[1]) > 250

    wrong = Project(shutil.copytree(project.folder, tmp_path / "wrong"))
    (wrong.results / "tables/heads.csv").unlink()
    table = wrong.table("declared").with_columns(pl.col("difference") + 1e-6)
    table.write_csv(wrong.results / "tables/declared.csv")
    done = wrong.vlmcal("verify", wrong.results, "--recompute")
    assert done.returncode == 1
    assert "declared, P1, auroc" in done.stdout


def test_published_numbers_stand_only_beside_the_papers_models(project):
    assert project.table("published_decisions").is_empty()
    settings = json.loads(
        (project.results / "work/statistics/published_decisions.prov.json").read_text()
    )["params"]
    frames = [
        pl.read_parquet(project.results / f"work/statistics/{n}.parquet")
        for n in settings["sources"]
    ]
    frames[-1] = frames[-1].with_columns(pl.col("task").replace("dent", "damage"))
    settings["ids"] |= {
        "sharp": "Qwen/Qwen3-VL-2B-Instruct",
        "twin": "Cloudflare/clef-flash",
    }
    rows = statistic("published_decisions", *frames, **settings)
    assert dict(rows["table"].value_counts().rows()) == {1: 12, 2: 3, 5: 32}
    assert rows.filter(table=2, metric="aurc")["published", "published_verdict"].row(0) == (
        0.028,
        "B better",
    )
    head = rows.filter(table=5, arm="H-task", metric="auroc").row(0, named=True)
    assert (head["published"], head["ours"]) == (
        0.962,
        row(project, "heads", model="sharp", task="dent", arm="H-task")["auroc"],
    )
