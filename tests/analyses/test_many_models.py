"""With 26 models, findings stay short and true, and every figure names its models legibly."""

import pickle
import runpy
from functools import cache
from itertools import product

import numpy as np
import polars as pl
import pytest
from scipy.stats import binom

from correlated import draw_groups
from many_models import as_choices, computed, drawn, faults, names, rows_of, texts
from vlmcal.analyses import catalogue
from vlmcal.analyses.conclusions import cautions, findings
from vlmcal.locations import WORKFLOW

METHODS = {"platt": {}, "isotonic": {}}


@cache
def planted():
    """Two models lead in accuracy by far, and ten others overstate their confidence by 0.25."""
    random = np.random.default_rng(0)
    group = draw_groups(random, 250)
    models = [
        rows_of(random, group, f"m{n}", mean=0.8 if n < 2 else 0.4, spread=0.3) for n in range(26)
    ]
    boast = pl.col("confidence") + 0.25
    return pl.concat([*models[:16], *(own.with_columns(boast) for own in models[16:])])


def finding(name, frame):
    return findings({name: frame}, by_item=False)[name]


def test_325_pairs_give_a_sentence_for_each_metric_and_no_false_verdict():
    tests = computed("comparison", planted(), resamples=1000)
    assert tests.height == 325 * 6
    decided = tests.filter(pl.col("verdict").str.ends_with("better"))
    a, b = (pl.col(f"model_{side}").str.slice(1).cast(int) for side in "ab")
    assert decided.filter((a < 2) == (b < 2), (a < 16) == (b < 16)).is_empty()
    assert decided.filter(metric="accuracy").height == 2 * 24
    details = finding("comparison", tests).details
    assert len(details) == 6
    assert details[0].startswith("In accuracy, 2 of 26 models cannot be told from the best")
    assert ": m0 and m1 (m0 has " in details[0]
    assert ["extrapolated" in caution for caution in cautions({"comparison": tests})] == [True]


def studies_with_a_false_verdict(models, groups, studies):
    random, found = np.random.default_rng(groups), 0
    for _ in range(studies):
        group = draw_groups(random, groups)
        alike = pl.concat(rows_of(random, group, f"m{number}") for number in range(models))
        found += (
            computed("comparison", alike, resamples=1000)["verdict"].str.ends_with("better").any()
        )
    return found


def test_extrapolated_p_values_keep_the_level_of_their_family():
    assert studies_with_a_false_verdict(5, 40, 40) <= binom.ppf(0.998, 40, 0.05)


def test_the_gaps_of_26_models_are_summed_up():
    gaps = computed("overconfidence", planted(), resamples=1000)
    said = finding("overconfidence", gaps)
    assert said.headline.endswith("overconfidence is clear in 10 of 26 models.")
    assert len(said.details) == 2
    assert f"median of {100 * np.median(gaps['gap'][16:]):.1f}" in said.details[0]


@pytest.mark.parametrize("name", ["overconfidence", "chance", "abstention_test"])
def test_a_finding_says_when_its_resamples_are_too_few_for_26_tests(name):
    tests = computed(name, as_choices(planted()), resamples=200)
    assert "use at least 1040" in " ".join(finding(name, tests).details)


def test_each_calibrator_is_told_by_how_many_it_helps():
    study = {"resamples": 1000, "methods": METHODS}
    said = finding("calibrator_test", computed("calibrator_test", planted(), **study))
    assert "lowered the ECE in 10 of 26 models" in said.headline
    assert said.details[0].startswith("Platt scaling lowered the ECE in 10 of 26 models")
    assert len(finding("posthoc_test", computed("posthoc_test", planted(), **study)).details) <= 6


@cache
def small_scores(count):
    random = np.random.default_rng(count)
    group, kinds = draw_groups(random, 12), ["choice", "unknown", "open"]
    return pl.concat(
        rows_of(random, group, model, kind=kinds[number % 3 if count <= 8 else 0])
        for number, model in enumerate(names(count))
    )


def made_up(models, keys, values):
    rows = pl.DataFrame(list(product(models, *keys.values())), ["model", *keys], orient="row")
    ends = {"": 0.5, "_low": 0.4, "_high": 0.6}
    return rows.with_columns(**{name + end: at for name in values for end, at in ends.items()})


OF_SCORES = [
    *["confidence_vs_accuracy", "risk_coverage", "reliability", "calibration_error"],
    *["prompting_ace", "sample_size"],
]
OF_MADE_UP_TABLES = {
    "usability": ({"arm": ["raw"], "family": ["f", "g"]}, ["coverage", "accuracy"]),
    "few_labels": ({"labels": [50], "family": ["f", "g"]}, ["gain"]),
    "learning_curve": (
        {"task": ["t"], "labels": [25, 50]},
        ["head_auroc", "full_head_auroc", "full_platt_auroc"],
    ),
    "signal_cost": (
        {"strategy": ["s"], "kind": ["choice"], "score": ["x", "y"], "n": [9]},
        ["difference", "seconds"],
    ),
}


@pytest.mark.parametrize("count", [1, 8, 26])
@pytest.mark.parametrize("name", [*OF_SCORES, *OF_MADE_UP_TABLES])
def test_every_model_is_named_in_full_and_no_text_collides(name, count):
    models = names(count)
    if name in OF_SCORES:
        frame = computed(catalogue.find("figures", name).part.sources[0], small_scores(count))
    else:
        frame = made_up(models, *OF_MADE_UP_TABLES[name])
    figure = drawn(name, frame, models, plugins=[])
    assert faults(figure) == []
    shown = "".join("".join(text.split()) for text, _ in texts(figure))
    assert [model for model in models if "".join(model.split()) not in shown] == []
    assert all(len(legend.texts) < 13 for legend in figure.legends)


def test_the_published_pickles_become_the_table_that_the_study_reads(tmp_path):
    folder = tmp_path / "output" / "Model-7B"
    folder.mkdir(parents=True)
    row = {"id": 2_000_241, "answer": "B", "logits": np.array([1, 2, 3, 4, 5, 6, 319.0])}
    (folder / "mmbench.pkl").write_bytes(pickle.dumps([row]))
    script = runpy.run_path(WORKFLOW / "studies" / "convert_mmbench_logits.py")
    script["convert"](tmp_path, tmp_path / "data" / "logits.parquet")
    table = pl.read_parquet(tmp_path / "data" / "logits.parquet")
    assert table["model", "id", "group", "reference", "logit_A", "logit_F"].rows() == [
        ("Model-7B", "2000241", "241", "B", 1, 6)
    ]


def test_the_yes_no_findings_do_not_list_26_models():
    models = made_up(names(26), {"split": ["test"]}, ["auroc"])
    assert len(finding("benchmark", models).details) == 2
    heads = made_up(names(26), {"task": ["t"], "criterion": ["gain over calibration"]}, [])
    heads = heads.with_columns(
        passed=pl.int_range(26) < 3,
        verdict=pl.lit("inconclusive"),
        difference=0.0,
        difference_low=None,
        note=None,
    )
    assert finding("head_criteria", heads).details[-1].endswith("passed in 3 of 26 heads.")
