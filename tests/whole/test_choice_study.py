"""A study of choices and yes/no items through the whole workflow, offline and with a tiny model."""

import json

import polars as pl
import pytest

from deposited import round_trip
from project import closed_project
from report_page import check_report
from specs import sliced
from vlmcal.analyses.readouts import in_both_orders, native
from vlmcal.analyses.settings import Readouts
from vlmcal.planning.making import make_plan
from vlmcal.study.loading import load_study

LISTS = [["cat", "dog", "bird"], ["dog", "cat", "bird"], ["1", "2"]]


@pytest.fixture(scope="module")
def project(tmp_path_factory, tiny_folder):
    """Each image has one question four times: with three lists of options, and with none."""
    project = closed_project(
        tmp_path_factory.mktemp("choices"),
        tiny_folder,
        datasets={"mine": {"path": "items.jsonl"}},
        strategies=["logit", "swap", "sampling", "vanilla"],
        hallucination=["radflag", "mean_nll"],
        hallucination_scoring={"clean_draws": 2},
        verbalized={"max_tokens": 3},
        analyses=["conformal", "position_bias"],
    )
    own = [{"options": options, "answer": "B"} for options in LISTS]
    rows = [
        {"id": f"{n}-{number}", "image": f"{n}.png", "question": "Which?"}
        | {"split": "dev" if n < 4 else "test"}
        | item
        for n in range(6)
        for number, item in enumerate([*own, {"answer": ("yes", "no")[n % 2]}])
    ]
    (project.folder / "items.jsonl").write_text("\n".join(map(json.dumps, rows)))
    project.planned = project.plan()
    project.run()
    return project


def test_each_item_has_its_own_row_under_each_strategy(project):
    scores = project.scores()
    assert scores.height == scores.select("item_id", "strategy").n_unique() == 6 * 4 * 4
    assert scores.select("radflag", "mean_nll").null_count().row(0) == (0, 0)
    read = scores.filter(pl.col("strategy").is_in(["logit", "swap"]), kind="choice")
    assert read["option_probabilities"].n_unique() == read.height == 6 * 3 * 2
    for row in read.iter_rows(named=True):
        options, chances = LISTS[int(row["item_id"][-1])], row["option_probabilities"]
        assert (row["options"], len(chances), row["reference"]) == (options, len(options), "B")
        assert row["answer"] == "ABC"[chances.index(row["confidence"])]
        assert row["correct"] == (row["answer"] == "B")


def test_the_report_shows_no_internal_name(project):
    check_report(project.results)


def test_no_judge_or_embedder_is_sought(project):
    models = make_plan(load_study(project.file), project.file, project.results).models
    assert (models.judge, models.embedder) == (None, None)


def test_the_plan_counts_the_requests_that_are_then_computed(project):
    # For each image: 8 rotations, 3 yes/no passes, and 5 requests for text on each of 4 items.
    computed = sum(own["requests"]["computed"] for own in project.model_sidecars().values())
    assert computed == project.planned["requests"]["to_compute"] == 6 * (8 + 3 + 5 * 4)


def test_the_yes_no_analyses_are_given_no_choice(project):
    scores, settings = project.scores(), sliced(Readouts, readouts={"tiny": "swap"})
    for rows in (native(scores, settings), in_both_orders(scores)):
        assert rows["kind"].to_list() == ["closed"] * 6


def test_conformal_sets_and_position_bias_are_reported(project):
    sets, bias = project.table("conformal"), project.table("position_bias")
    assert sets.select("strategy", "method", "fitted_on", "n").rows() == [
        (strategy, method, "dev", 6) for strategy in ("logit", "swap") for method in ("LAC", "APS")
    ]
    rotations = project.scores()["rotation_answers"].drop_nulls()
    assert bias["changed"].item() == pytest.approx((rotations.list.n_unique() > 1).mean())


def test_its_deposit_rebuilds(project, tmp_path):
    assert "tables/conformal.csv" in round_trip(project, tmp_path)["equal"]
