"""Plug-ins in a study: their results, their provenance, their faults and their lock."""

import json
import os
import sys

import numpy as np
import polars as pl
import pytest

import vlmcal
from deposited import export, members, pack, round_trip
from plugged import METHODS, plugged_project
from project import MODEL_RULES, command, invoke, write_table
from report_page import check_report
from small_study import replace_in, verify, why
from synthetic import plan_of
from vlmcal import registry
from vlmcal.errors import InputError
from vlmcal.planning.jobs import describe_job
from vlmcal.planning.plan import Plan
from vlmcal.provenance.plugins import load_planned


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    project = plugged_project(tmp_path_factory.mktemp("plugged") / "project")
    project.run()
    return project


@pytest.fixture
def project(tmp_path):
    return plugged_project(tmp_path)


def edit(project, old, new):
    replace_in(project.folder / "methods.py", old, new)


def test_plugins_appear_in_tables_and_figures_like_built_ins(finished):
    scores = finished.scores()
    assert set(scores["yeses"]) <= {0, 0.5, 1, 1.5, 2}
    assert scores["yeses"].n_unique() > 1
    assert scores.filter(strategy="first_token")["confidence"].is_between(0.5, 1).all()
    assert set(finished.table("posthoc")["method"]) == {"uncalibrated", "platt", "base_rate"}
    assert finished.table("tally").rows() == [("sampling", 24), ("first_token", 24)]
    errors, ablation = (
        pl.read_csv(finished.results / f"figures/{name}.csv")
        for name in ("calibration_error", "hallucination_ablation")
    )
    assert errors.filter(method="base_rate", strategy="first_token").height == 1
    assert "yeses" in ablation["score"]


def test_a_plugins_finding_is_not_shown_as_a_tested_one(finished):
    page = (finished.results / "report.html").read_text()
    assert "<li>There are 48 rows." in page
    check_report(finished.results, own_names=["base_rate", "first_token"])
    assert '<td class="text">first_token</td>' in page
    assert "vlmcal has not tested them" in page
    assert ("A &lt;b&gt;tally" in page, "<b>tally" in page) == (True, False)


def test_why_names_each_plugin_behind_a_result(finished):
    lines = why(finished.results / "tables/posthoc.csv")["summary"]["Plug-ins"]
    assert {line.split("'")[1] for line in lines} == {
        "lines",
        "coin",
        "first_token",
        "yeses",
        "base_rate",
    }
    assert all(" in methods.py (code " in line for line in lines)


@pytest.mark.parametrize(
    ("old", "new", "stale", "fresh"),
    [
        ("correct.mean()", "correct.mean() / 2", "tables/posthoc.csv", "tables/tally.csv"),
        ("True).len()", "True).len().head(1)", "tables/tally.csv", "tables/posthoc.csv"),
        ('== "yes" for', '== "no" for', "scores.parquet", "tables/replies.csv"),
    ],
)
def test_verify_names_what_an_edited_plugin_has_made_stale(
    finished, tmp_path, old, new, stale, fresh
):
    project = finished.copy(tmp_path / "copy")
    edit(project, old, new)
    faults = verify(project.results)
    assert faults[stale].startswith("stale: the code of the ")
    assert fresh not in faults


def test_an_edited_calibrator_reruns_only_what_follows_it(finished, tmp_path):
    project = finished.copy(tmp_path / "copy")
    edit(project, "correct.mean()", "correct.mean() / 2")
    outputs = {job["output"] for job in project.plan()["jobs"]}
    assert {"work/calibration/coin.calibrated.parquet", "tables/posthoc.csv"} <= outputs
    assert not any(
        word in output for output in outputs for word in ("store", "score", "tally", "ablation")
    )


def test_an_edited_strategy_computes_only_the_requests_that_changed(finished, tmp_path):
    project = finished.copy(tmp_path / "copy")
    edit(project, "math.exp(replies[0].logprobs[0])", "0.5")
    rules = project.would_run().keys()
    assert ("parse" in rules, rules & MODEL_RULES) == (True, set())
    edit(project, "Be brief.", "Be terse.")
    assert project.plan()["requests"] == {"to_compute": 24, "stored": 3 * 24}


def test_a_backends_code_and_settings_are_part_of_each_request(project):
    def outputs():
        return {job.digest for job in plan_of(project).model_jobs}

    first = outputs()
    edit(project, "toss / 2", "toss / 3")
    second = outputs()
    project.configure(models={"coin": {"id": "a coin", "backend": "coin"}})
    assert len(first | second | outputs()) == 3 * len(first)


def test_a_node_loads_the_plugins_of_a_frozen_plan_and_a_job_refuses_changed_ones(project):
    plan = plan_of(project)
    described = describe_job(plan, "score", {})
    registry.load_files([], project.folder)
    assert describe_job(Plan.thawed(plan.frozen().encode()), "score", {}) == described
    edit(project, '== "yes" for', '== "no" for')
    with pytest.raises(InputError, match=r"score 'yeses' in methods\.py changed after this run"):
        load_planned(described["plugins"], project.folder)


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ("import random", "import nothing_known", ["could not be loaded, line 3", "nothing_known"]),
        ("class Lines(", "class Lines((", ["could not be loaded", "SyntaxError"]),
        ('score("yeses")', 'score("vase")', ["score 'vase'", "already in use"]),
        ('score("yeses")', 'score("confidence")', ["score 'confidence'", "already in use"]),
        ('analysis("tally")', 'analysis("replies")', ["analysis 'replies'", "already in use"]),
        ("Yeses(vlmcal.Score)", "Yeses", ["score 'yeses'", "derive from vlmcal.Score"]),
        ("self.settings.weight *", "math.nan *", ["score 'yeses'", "finite number, not nan"]),
        ("self.settings.weight *", "[1] *", ["score 'yeses'", "one finite number"]),
        ("evidence.clean", "evidence.perturbed", ["score 'yeses'", "add 'perturbed' to its"]),
        ("math.exp(replies[0].logprobs[0])", "80", ["strategy 'first_token'", "between 0 and 1"]),
        ("math.exp(replies[0].logprobs[0])", "math.nan", ["strategy 'first_token'", "not nan"]),
        ("replies[0].answer, ", "", ["strategy 'first_token'", "(answer, confidence)"]),
        ("replies[0].answer", "replies[0].text", ["strategy 'first_token'", "'yes', 'no' or None"]),
        ("    needs_logprobs = True", "", ["strategy 'first_token'", "needs_logprobs = True"]),
        ("self.rate)", "self.rate + 1)", ["calibrator 'base_rate'", "between 0 and 1"]),
        ("self.rate)", "np.nan)", ["calibrator 'base_rate'", "NaN"]),
        ("len(confidence)", "3", ["calibrator 'base_rate'", "lengths differ"]),
        ("correct.mean()", "correct.average()", ["calibrator 'base_rate'", "line", "average"]),
        ("True).len()", "True)", ["analysis 'tally'", "DataFrame or a list of dicts"]),
        ("question, answer)", "question, 1)", ["format 'lines'", "'answer' must be text"]),
        ("def generate", "def generates", ["backend 'coin'", "needs a method generate"]),
        ("weight: float", "weights: float", ["score 'yeses'", "Did you mean 'weights'"]),
    ],
)
def test_a_fault_is_named_with_its_file_before_any_model_loads(project, old, new, said):
    edit(project, old, new)
    message = invoke("check", project.file, status=2).output
    assert [words for words in [*said, "methods.py"] if words not in message] == [], message


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ("def finding(self, table)", "def finding(self)", "analysis 'tally'"),
        (
            "def finding(self, table):",
            "def draw(self, table, axes):\n        axes.vline(0)",
            "vline",
        ),
        ("correct.mean()", "correct.mean()\n        exec('')", "code that vlmcal cannot follow"),
    ],
)
def test_check_warns_of_what_may_go_wrong_later(project, old, new, said):
    edit(project, old, new)
    message = invoke("check", project.file).output
    assert [words for words in ("warning", "methods.py", said) if words not in message] == []


def test_a_backend_that_returns_nonsense_stores_nothing(project):
    edit(project, "math.log(0.5 + toss / 2)", "math.nan")
    done = project.vlmcal("run", "study.yaml", "--until", "sample")
    assert (done.returncode > 0, "Traceback" in done.stderr) == (True, False)
    assert "the backend 'coin' in " in done.stderr
    assert not list(project.folder.glob("results/store/records/**/*.jsonl"))


def test_the_lock_covers_a_plugins_code_and_settings_but_not_its_files_name(project):
    project.configure(
        datasets={
            "mine": {"format": "lines", "path": "items.txt", "split": {"dev": 0.5, "test": 0.5}}
        }
    )
    results = ["--results", project.folder / "results"]

    def changes():
        status = json.loads(invoke("protocol", "status", project.file, "--json", *results).stdout)
        return [change.partition(":")[0] for change in status["unrecorded"]]

    invoke("protocol", "lock", project.file, *results)
    (project.folder / "moved.py").write_text(METHODS + "# A remark.\n")
    project.configure(plugins=["moved.py"])
    assert changes() == []
    replace_in(project.folder / "moved.py", "correct.mean()", "0.5")
    project.configure(settings={"yeses": {"weight": 2}}, prompts={"first_token": "{question}"})
    assert changes() == [
        "plugins.calibrator.base_rate.code",
        "plugins.score.yeses.settings",
        "prompts.first_token",
    ]
    with pytest.raises(InputError, match="differs from"):
        plan_of(project)

    replace_in(
        project.folder / "moved.py",
        "0.5\n        return self",
        "correct.mean()\n        return self",
    )
    project.configure(settings={"yeses": {"weight": 0.5}}, prompts={})
    invoke("protocol", "unseal", project.file, *results)
    replace_in(project.folder / "moved.py", "True).len()", "True).len().head(1)")
    standing = plan_of(project).protocol.standing
    assert (standing("tally"), standing("posthoc")) == ("exploratory", "pre-registered")


def test_an_installed_plugin_is_found_by_name_and_changes_no_default(tmp_path):
    (tmp_path / "lab-1.0.dist-info").mkdir()
    (tmp_path / "lab-1.0.dist-info/METADATA").write_text("Name: lab\nVersion: 1.0\n")
    (tmp_path / "lab-1.0.dist-info/entry_points.txt").write_text(
        "[vlmcal.plugins]\nlab = lab_methods"
    )
    (tmp_path / "lab_methods.py").write_text(METHODS)
    project = plugged_project(tmp_path / "study", plugins=[], calibration={}, analyses=None)
    project.environment["PYTHONPATH"] = os.pathsep.join([str(tmp_path), *sys.path])
    project.run("scores.parquet")
    assert "the score 'yeses' in lab_methods of lab 1.0" in str(
        why(project.results / "scores.parquet")
    )
    code = (
        "from pathlib import Path; from vlmcal.study.loading import load_study; "
        "study = load_study(Path('study.yaml')); "
        "print('base_rate' in study.calibrators, 'tally' in study.usual_analyses)"
    )
    assert (
        command("python", "-c", code, cwd=project.folder, **project.environment).stdout
        == "False False\n"
    )


def test_a_registered_calibrator_serves_the_calibrate_command(project):
    random, out = np.random.default_rng(0), project.folder / "out"
    confidence, correct = random.random(80), (random.random(80) < 0.7).astype(int)
    write_table(
        project.folder / "scores.csv",
        zip(confidence, correct, strict=True),
        ("confidence", "correct"),
    )
    flags = ["--out", out, "--plugin", project.folder / "methods.py", "--method", "base_rate"]
    invoke("calibrate", project.folder / "scores.csv", *flags)
    assert "base_rate" in json.loads((out / "metrics.json").read_text())
    loaded = vlmcal.CalibrationPipeline.load(out / "calibrator.json")
    assert loaded.transform([0.1, 0.9]) == pytest.approx([correct.mean()] * 2)

    edit(project, "correct.mean()", "correct.mean() / 2")
    registry.load_files(["methods.py"], project.folder)
    with pytest.raises(ValueError, match="no longer gives the results"):
        vlmcal.CalibrationPipeline.load(out / "calibrator.json")


def test_a_deposits_plugins_run_only_with_consent(finished, tmp_path):
    assert "tables/tally.csv" in round_trip(finished, tmp_path, "--trust-plugins")["equal"]
    files = members(tmp_path / "deposit.zip")
    assert files["study/plugins/1/methods.py"].decode() == METHODS
    files["study/plugins/1/methods.py"] += f"open({str(tmp_path / 'ran')!r}, 'w')".encode()
    marked = pack(tmp_path / "marked.zip", files, resum=True)
    said = invoke("rebuild", marked, "--out", tmp_path / "out", status=2).stderr
    assert "study/plugins/1/methods.py" in said
    assert "--trust-plugins" in said
    assert not (tmp_path / "ran").exists()
    assert not (tmp_path / "out").exists()


def test_a_plugin_that_holds_a_private_value_is_not_deposited(finished, tmp_path):
    project = finished.copy(tmp_path / "copy")
    edit(project, "import math", "import math  # as in /mnt/lab/notes.txt")
    said = export(project.results, tmp_path / "no.zip", status=2).stderr
    assert "methods.py: the absolute path '/mnt/lab/notes.txt'" in said
    assert not (tmp_path / "no.zip").exists()
