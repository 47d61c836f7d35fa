"""The real workflow on a tiny random model, with open and closed questions."""

import json
import shutil

import polars as pl
import pytest

from project import MODEL_RULES, REPOSITORY, Project, command, noise_image, scheduled, write_table
from synthetic import plan_of
from vlmcal.data.questions import questions_of
from vlmcal.strategies.asking import list_asks

ROWS = [
    ["0.png", "Is it {question} or <image>?", "yes"],
    ["0.png", 'What\'s "this" $(x)?', "noise"],
    ["1.png", "Is it dark?", "no"],
    ["2.png", "Is it light?", "yes"],
]


def make(folder, tiny_folder):
    folder.mkdir()
    for number in range(3):
        noise_image(folder / f"{number}.png", number)
    write_table(folder / "items.csv", ROWS)
    project = Project(folder, HF_HUB_OFFLINE="1")
    project.configure(
        name="tiny",
        models={"tiny": {"id": str(tiny_folder), "dtype": "float32"}},
        datasets={"mine": {"format": "table", "path": "items.csv"}},
        strategies=["swap", "sampling"],
        hallucination=[],
        sampling={"n": 3, "max_tokens": 3},
        judge={"kind": "exact"},
        analyses=["overconfidence"],
    )
    return project


@pytest.fixture(scope="module")
def finished(tmp_path_factory, tiny_folder):
    project = make(tmp_path_factory.mktemp("workflow") / "my caf\u00e9", tiny_folder)
    assert f"Report: {project.results / 'report.html'}" in project.run().stdout
    return project


@pytest.fixture
def project(finished, tmp_path):
    """A copy in another place, so every test also shows that moving a project reruns nothing."""
    return Project(shutil.copytree(finished.folder, tmp_path / "moved"), **finished.environment)


def model_jobs(project, *flags):
    return {rule: n for rule, n in project.would_run(*flags).items() if rule in MODEL_RULES}


def test_scores_have_a_row_for_each_item_and_strategy(finished):
    scores = finished.scores()
    assert dict(scores["strategy"].value_counts().rows()) == {"swap": 3, "sampling": 4}
    assert set(scores["question"]) == {row[1] for row in ROWS}
    assert scores.filter(strategy="swap")["p_yes"].is_between(0, 1).all()
    assert "fewer than 5 groups to resample" in finished.table("overconfidence")["note"][0]


def test_model_jobs_record_themselves_and_never_see_an_answer(finished):
    sidecars = {sidecar["rule"]: sidecar for sidecar in finished.model_sidecars().values()}
    assert sidecars["readout"]["requests"] == {"computed": 6, "reused": 0}
    assert sidecars["sample"]["requests"] == {"computed": 4, "reused": 0}
    for sidecar in sidecars.values():
        assert sidecar["revision"].startswith("sha256-")
        assert sidecar["device"] in ("cpu", "cuda", "mps")
        assert min(sidecar["seconds"]["load"], sidecar["seconds"]["work"]) > 0
        assert {"torch", "transformers"} <= sidecar["packages"].keys()
        assert {"code_digest", "git", "host", "slurm_job_id", "format_version"} <= sidecar.keys()
        (questions,) = sidecar["inputs"]["questions"]
        assert "noise" not in json.dumps(
            [sidecar, pl.read_parquet(finished.results / questions).rows()]
        )
    (output,) = (finished.folder / "results/store/readout").glob("*.parquet")
    assert pl.read_parquet(output)["hidden"].list.len().to_list() == [32] * 6


def test_bare_snakemake_runs_the_same_workflow(project):
    flags = ["--snakefile", REPOSITORY / "Snakefile", "--configfile", "study.yaml", "--dry-run"]
    assert scheduled(command("snakemake", *flags, cwd=project.folder)) == {}
    (project.results / "report.html").unlink()
    assert scheduled(command("snakemake", *flags, cwd=project.folder)) == {"report": 1, "all": 1}


def test_a_changed_answer_is_regraded_without_a_model(project):
    before = project.scores().filter(strategy="swap", question="Is it dark?")["correct"].item()
    write_table(project.folder / "items.csv", [*ROWS[:2], ["1.png", "Is it dark?", "yes"], ROWS[3]])
    assert not (MODEL_RULES | {"preprocess", "parse"}) & project.would_run().keys()
    project.run("scores.parquet")
    assert (
        project.scores().filter(strategy="swap", question="Is it dark?")["correct"].item() != before
    )


def test_results_copied_without_snakemakes_metadata_are_not_trusted(project):
    shutil.rmtree(project.results / ".snakemake")
    rules = project.would_run().keys()
    assert {"label", "parse", "judge", "report"} <= rules
    assert not MODEL_RULES & rules


def test_a_study_of_readouts_asks_nothing_about_open_questions(finished):
    overrides = {"strategies": ["swap"], "hallucination": ["vase"], "judge": {"kind": "nli"}}
    plan = plan_of(finished, overrides)
    questions = questions_of(plan.items["mine"], 1)
    assert {ask.kind for j in plan.model_jobs for ask in list_asks(questions, j.settings)} == {
        "closed"
    }
    assert (plan.models.judge, plan.models.embedder) == (None, None)


def test_an_added_question_is_all_that_is_computed(project):
    old_jobs, old_scores = project.model_sidecars(), project.scores()
    write_table(project.folder / "items.csv", [["1.png", "What colour?", "grey"], *ROWS])
    project.run("scores.parquet")
    (new,) = [job for name, job in project.model_sidecars().items() if name not in old_jobs]
    assert (new["rule"], new["requests"]) == ("sample", {"computed": 1, "reused": 4})
    assert project.scores().filter(pl.col("question") != "What colour?").equals(old_scores)


def test_another_folder_and_other_shards_reuse_the_store(project, tmp_path):
    project.environment["VLMCAL_STORE"] = str(project.folder / "results" / "store")
    assert model_jobs(project, "--results", tmp_path / "elsewhere") == {}
    old_jobs, old_scores = project.model_sidecars(), project.scores()
    project.run("scores.parquet", "--config", "shards=7")
    new = [job for name, job in project.model_sidecars().items() if name not in old_jobs]
    assert len(new) > 2
    assert {(job["requests"]["computed"], job["seconds"]["load"]) for job in new} == {(0, 0)}
    assert project.scores().equals(old_scores)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda p: p.configure(samplng={}), "Did you mean 'sampling'"),
        (lambda p: (p.folder / "2.png").unlink(), "2.png: no such image file, named at"),
        (lambda p: p.configure(models={"m": {"id": "nobody/nothing"}}), "models.m: model 'nobody/"),
        (lambda p: p.configure(models={"m": {"id": "./gone"}}), "neither a folder"),
    ],
)
def test_bad_input_ends_in_one_message_before_any_job(tmp_path, tiny_folder, change, message):
    project = make(tmp_path / "bad", tiny_folder)
    change(project)
    done = project.vlmcal("run", "study.yaml")
    assert (done.returncode, done.stderr.count(message)) == (2, 1)
    assert "study.yaml" in done.stderr
    assert "Snakemake" not in done.stderr
    assert "Traceback" not in done.stdout + done.stderr
    assert not list(project.folder.glob("results/*/logs"))


def test_check_counts_without_a_model(finished):
    done = finished.vlmcal("check", "study.yaml", "--json")
    assert json.loads(done.stdout) == {"datasets": {"mine": {"images": 3, "closed": 3, "open": 1}}}
    assert finished.vlmcal("check", "absent.yaml").returncode == 2


def test_one_models_failure_does_not_stop_the_other(project, tiny_folder):
    broken = shutil.copytree(tiny_folder, project.folder / "broken")
    (broken / "model.safetensors").write_text("not weights")
    models = {"broken": {"id": "broken"}, "tiny": project.study["models"]["tiny"]}
    project.configure(models=models, strategies=["logit"])
    done = project.vlmcal("run", "study.yaml", "--cores", "1")
    assert done.returncode == 1
    assert set(pl.read_parquet(project.results / "work/answers/tiny/mine.parquet")["role"]) == {
        "logit"
    }
    assert not (project.results / "work/answers/broken/mine.parquet").exists()


def test_a_study_that_is_renamed_by_a_flag_reports_its_own_folder(project):
    shutil.move(project.results, project.results.with_name("other"))
    assert (
        f"{project.results.with_name('other')}/report.html"
        in project.run("--config", "name=other").stdout
    )
