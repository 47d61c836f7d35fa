"""A sweep of a tiny model's seeds and prompts, from its study file to its report."""

import html
from collections import Counter

import polars as pl
import pytest

from deposited import round_trip
from project import closed_project
from small_study import verify

ODD = "_b | $x$ <i>&amp; ~50%~ -- \u0416"
TERSE = "Briefly: {question}"


@pytest.fixture(scope="module")
def swept(tmp_path_factory, tiny_folder):
    """The last entry runs the checkpoint in another way, and so has a load of its own."""
    tiny = {"id": str(tiny_folder), "dtype": "float32"}
    models = {
        "first": tiny | {"label": "Ours"},
        "second": tiny | {"label": ODD, "seed": 1},
        "terse": tiny | {"prompts": {"sampling": TERSE}},
        "slow": tiny | {"seed": 2, "batch_size": 1},
    }
    project = closed_project(
        tmp_path_factory.mktemp("sweep") / "project",
        tiny_folder,
        models=models,
        hallucination=["semantic_entropy"],
        hallucination_scoring={"clean_draws": 2},
        analyses=["seeds"],
    )
    forecast = project.plan()
    project.run("--cores", "2", "--set-threads", "ask=1")
    return project, forecast


def test_equal_requests_are_forecast_and_computed_once(swept):
    project, forecast = swept
    computed = Counter()
    for record in project.model_sidecars().values():
        computed[record["params"]["label"]] += record["requests"]["computed"]
    # Each of six questions has two readouts, a greedy reply and two sets of draws.
    assert computed == {"of first": 30, "of second": 12, "of terse": 18, "of slow": 12}
    assert forecast["requests"] == {"to_compute": 72, "stored": 0}
    assert (forecast["shared_requests"], forecast["model_loads"]) == (4 * 30 - 72, 2)
    assert len(list(project.results.glob("logs/ask/*.log"))) == 2
    assert verify(project.results) == {}


def test_data_files_keep_keys_and_what_is_shown_has_labels_as_text(swept):
    project, _ = swept
    assert set(project.scores()["model"]) == {"first", "second", "terse", "slow"}
    assert set(project.table("replies")["model"]) == set(project.study["models"])
    assert set(pl.read_csv(project.results / "figures/seeds.csv")["model"]) == {"first", "second"}
    markdown, latex, page = (
        (project.results / name).read_text()
        for name in ("tables/replies.md", "tables/replies.tex", "report.html")
    )
    assert "| \\_b \\| \\$x\\$ \\<i>\\&amp; \\~50%\\~ -- \u0416 |" in markdown
    assert r"\_b \textbar{} \$x\$ \textless{}i\textgreater{}\&amp; " in latex
    assert ("-{}- \u0416" in latex, "XeLaTeX" in latex) == (True, True)
    assert f'<td class="text">{html.escape(ODD)}</td>' in page
    assert "<i>" not in page


def test_the_report_and_the_provenance_tell_the_entries_apart(swept):
    project, _ = swept
    page = (project.results / "report.html").read_text()
    for said in ("4 entries of 1 checkpoint", "the 2 seeds of Ours", "with seed 1", TERSE):
        assert said in page
    assert f"sampling: &#39;{TERSE}&#39;" in page
    assert "<dd>Seed: 1</dd>" in page


def test_its_deposit_rebuilds(swept, tmp_path):
    assert "tables/seeds.csv" in round_trip(swept[0], tmp_path)["equal"]


def test_a_new_entry_reruns_none_of_the_others_work(swept):
    project = swept[0]
    before = project.file.read_text()
    models = project.study["models"]
    try:
        project.configure(models={"new": models["second"] | {"seed": 3, "label": "New"}} | models)
        forecast = project.plan()
    finally:
        project.file.write_text(before)
    assert forecast["requests"] == {"to_compute": 12, "stored": 6}
    parsed = [job["output"] for job in forecast["jobs"] if job["rule"] == "parse"]
    assert parsed == ["work/answers/new/mine.parquet"]
