"""Snakemake's cache between folders, and the four things to which its key is blind."""

import json
import re
import shutil

import pytest

from project import MODEL_RULES, REPOSITORY, closed_project, reinstall
from vlmcal.snakemake_glue.flags import CACHED_RULES


@pytest.fixture(scope="module")
def first(tmp_path_factory, tiny_folder):
    """Two models and two data sets that differ in name alone."""
    folder = tmp_path_factory.mktemp("cache")
    project = closed_project(
        folder / "first",
        tiny_folder,
        models={name: {"id": str(tiny_folder), "dtype": "float32"} for name in ("a", "b")},
        datasets={name: {"path": "items.csv"} for name in ("x", "y")},
        strategies=["swap"],
        calibration={"methods": ["platt"], "folds": 2},
    )
    project.environment["VLMCAL_STORE"] = str(folder / "store")
    project.run("--cache")
    return project


@pytest.fixture
def second(first, tmp_path):
    project = first.copy(tmp_path / "second")
    shutil.rmtree(project.folder / "results")
    return project


def hits(project):
    said = project.run("--cache", "--dry-run").stdout
    found = re.findall(r"Output file ([^\s,]+).* will be (obtained from|written to)", said)
    return {file: verb == "obtained from" for file, verb in found}


def test_a_second_folder_computes_nothing_and_can_be_audited(first, second):
    assert not MODEL_RULES & second.would_run().keys()
    second.run("--cache")
    for sidecar in second.results.rglob("*.prov.json"):
        made_first = first.results / sidecar.relative_to(second.results)
        assert json.loads(sidecar.read_text())["id"] == json.loads(made_first.read_text())["id"]
    assert second.vlmcal("verify", second.results).returncode == 0
    (second.results / "origin.json").unlink()  # and with it the way to the store
    found = json.loads(second.vlmcal("why", second.results / "report.html", "--json").stdout)
    assert (found["lost"], len(found["summary"]["Models"])) == ([], 1)


def test_no_result_shares_bytes_with_the_store_and_copying_them_reruns_nothing(first):
    files = [file for file in first.results.rglob("*") if ".snakemake" not in file.parts]
    assert [f for f in files if f.is_symlink() or (f.is_file() and f.stat().st_nlink > 1)] == []
    assert first.would_run("--cache") == {}


def test_jobs_that_differ_only_in_their_wildcards_do_not_share_an_entry(first):
    counts = first.scores().group_by("model", "dataset").len().sort("model", "dataset").rows()
    assert counts == [(model, dataset, 6) for model in "ab" for dataset in "xy"]


@pytest.mark.parametrize(
    ("file", "edit", "missed"),
    [
        ("judging/grading.py", lambda source: source + "changed = 1\n", "work/judged.parquet"),
        (
            "../../rules/scores.smk",
            lambda source: source.replace(
                "model=MODELS, dataset=DATASETS", "dataset=DATASETS, model=MODELS"
            ),
            "work/judged.parquet",
        ),
        (
            "../../rules/scores.smk",
            lambda source: source.replace("{dataset}.items.parquet", "{dataset}.review.parquet"),
            "work/judged.parquet",
        ),
    ],
    ids=["code", "order of inputs", "which output of an upstream job"],
)
def test_what_snakemakes_key_ignores_still_misses(second, tmp_path, file, edit, missed):
    reinstall(second, tmp_path / "installed", file, edit)
    found = hits(second)
    assert (found["work/answers/a/x.parquet"], found[missed]) == (True, False)


def test_every_rule_is_cached_or_keeps_its_work_in_the_store(first):
    listed = set(re.findall(r"^(\w+)", first.run("--list-rules").stdout, re.MULTILINE))
    assert listed - {*CACHED_RULES, *MODEL_RULES} == {"all", "preprocess", "ask"}
    rules = "".join(file.read_text() for file in REPOSITORY.glob("rules/*.smk"))
    cacheable = len(listed & {*CACHED_RULES} - {"judge_import"})  # it shares import_outputs' text
    assert rules.count("cache: wiring.cached") == rules.count("inputs=wiring.inputs") == cacheable
