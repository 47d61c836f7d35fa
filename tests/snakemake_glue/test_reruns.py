"""Each row of the table of reruns in docs/cluster.md, on the real workflow and a tiny model."""

import os
import shutil
from collections import Counter

import pytest

from project import MODEL_RULES, closed_rows, noise_image, reinstall, write_table

PER_QUESTION = {"readout": 2, "sample": 3, "perturb": 1}  # requests
SHOWN = {"statistics", "table", "figure", "report"}
SCORED = {"judge", "score", "calibrate"} | SHOWN


@pytest.fixture
def project(closed_run, tmp_path):
    """A copy in another place, so every test also shows that moving a project reruns nothing."""
    return closed_run.copy(tmp_path / "moved")


def requests(plan):
    found = Counter()
    for job in plan["jobs"]:
        found[job["rule"]] += job.get("requests", {}).get("to_compute", 0)
    return dict(+found)


def rules(plan):
    return {job["rule"] for job in plan["jobs"]}


def appending(text):
    return lambda source: source + text


def test_touching_every_file_and_reinstalling_rerun_nothing(project, tmp_path):
    for file in sorted(project.folder.rglob("*"), reverse=True):
        os.utime(file)
    reinstall(project, tmp_path / "installed")
    done = project.run()
    assert "Nothing to be done" in done.stderr
    assert "Report (unchanged)" in done.stdout


@pytest.mark.parametrize(
    ("file", "edit", "expected"),
    [
        (
            "strategies/parsers/answers.py",
            lambda s: s.replace('"""', '"""Reworded. ', 1) + "# Hm.\n",
            set(),
        ),
        ("engine/sampler.py", appending("refactored = 1\n"), set()),
        ("calibration/calibrators/platt.py", appending("changed = 1\n"), {"calibrate"} | SHOWN),
        ("calibration/calibrators/isotonic.py", appending("changed = 1\n"), set()),  # never used
        ("strategies/parsers/stated.py", appending("changed = 1\n"), set()),  # never used
        ("strategies/replies.py", appending("changed = 1\n"), {"parse", "cluster"} | SCORED),
        ("scores/traced.py", appending("changed = 1\n"), set()),
        ("judging/grading.py", appending("changed = 1\n"), SCORED),
    ],
)
def test_a_change_of_code_reruns_only_its_users(project, tmp_path, file, edit, expected):
    reinstall(project, tmp_path / "installed", file, edit)
    assert project.would_run().keys() - {"all"} == expected


def test_one_figures_code_reruns_that_figure_and_the_report(project, tmp_path):
    reinstall(
        project, tmp_path / "new", "analyses/overconfidence/risk_figure.py", appending("a = 1\n")
    )
    assert [(job["output"], job["why"]) for job in project.plan()["jobs"]] == [
        ("figures/risk_coverage.png", "the code of figure changed"),
        ("report.html", "the code of report changed"),
    ]


def test_the_number_of_resamples_reruns_statistics_and_what_follows(project):
    plan = project.plan("--config", "bootstrap={resamples: 50}")
    assert rules(plan) == SHOWN
    assert "resamples changed for statistics" in {job["why"] for job in plan["jobs"]}


def test_the_judge_and_a_reference_answer_need_no_vision_model(project):
    assert rules(project.plan("--config", "judge={clustering: transitive}")) == SCORED
    write_table(
        project.folder / "items.csv", [["0.png", "Is it number 0?", "no"], *closed_rows()[1:]]
    )
    assert rules(project.plan()) == {"label"} | SCORED


@pytest.mark.parametrize(
    ("setting", "expected"),
    [
        ("perturbation={preset: vase}", {"perturb": 6}),
        ("perturbation={views: 3}", {"perturb": 12}),
        ("strategies=[swap, sampling, logit, vanilla]", {"readout": 6, "verbalize": 6}),
        ("sampling={temperature: 0.9}", {"sample": 12, "perturb": 6}),  # not the greedy answers
        ("sampling={n: 4}", {"sample": 6}),
        ("seed=1", {"sample": 12, "perturb": 6}),
        ("prompts={swap: '{question} {options}'}", {"readout": 12}),
        ("models={tiny: {dtype: bfloat16}}", {"readout": 12, "sample": 18, "perturb": 6}),
        ("images={max_side: 20}", {"readout": 12, "sample": 18, "perturb": 6}),
        ("models={tiny: {batch_size: 8}}", {}),
    ],
)
def test_a_setting_computes_the_requests_that_it_affects(closed_run, setting, expected):
    plan = closed_run.plan("--config", setting)
    assert requests(plan) == expected
    assert rules(plan) & MODEL_RULES == expected.keys()


def test_a_new_model_or_revision_computes_its_own_requests(project, tiny_folder):
    tuned = shutil.copytree(tiny_folder, project.folder / "tuned")
    (tuned / "config.json").write_text((tuned / "config.json").read_text() + "\n")
    everything = {rule: 6 * count for rule, count in PER_QUESTION.items()}
    assert requests(project.plan("--config", "models={tiny: {id: tuned}}")) == everything
    added = project.plan("--config", "models={second: {id: tuned, dtype: float32}}")
    assert requests(added) == everything
    assert {job["model"] for job in added["jobs"] if "model" in job} == {"second"}
    assert (added["device_hours"], added["untimed_requests"]) == (0, 36)


def test_an_added_question_and_new_bytes_under_an_old_time_stamp_cost_their_requests(project):
    write_table(project.folder / "items.csv", closed_rows(7))
    assert requests(project.plan()) == PER_QUESTION
    noise_image(project.folder / "1.png", 99)
    os.utime(project.folder / "1.png", (1, 1))
    plan, before = project.plan(), project.model_sidecars()
    assert requests(plan) == {rule: 2 * count for rule, count in PER_QUESTION.items()}
    (load,) = {job["seconds"]["load"] for job in before.values()}  # which they shared
    seconds = load + sum(job["seconds"]["work"] / 3 for job in before.values())
    assert plan["device_hours"] == pytest.approx(seconds / 3600)

    project.run("--until", "parse")
    new = [job for name, job in project.model_sidecars().items() if name not in before]
    assert {job["rule"]: job["requests"]["computed"] for job in new} == requests(plan)
    assert {i for job in new for i in job["reused_from"]} == {job["id"] for job in before.values()}


def test_an_automatic_precision_is_the_one_whose_work_the_store_holds(closed_run):
    assert (
        closed_run.plan("--config", "models={tiny: {dtype: auto}}", "--profile", "slurm")["jobs"]
        == []
    )
