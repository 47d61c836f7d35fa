"""Models whose items, data sets, strategies or scores differ, as imported ones do."""

import numpy as np
import polars as pl
import pytest

from correlated import draw_groups
from many_models import computed, rows_of
from specs import statistic
from vlmcal.analyses import catalogue
from vlmcal.analyses.conclusions import cautions, findings
from vlmcal.analyses.data.report import size_in_words
from vlmcal.analyses.scope import lead


@pytest.fixture
def rows():
    random = np.random.default_rng(0)
    group = draw_groups(random, 60)

    def make(model, **labels):
        made = rows_of(random, group, model, **{"kind": "unknown"} | labels)
        return made.with_columns(image_id=pl.lit(None, pl.String))

    return make


def said(name, frame):
    finding = findings({name: frame}, by_item=False)[name]
    return " ".join([finding.headline, *finding.details])


def without_confidence(frame):
    return frame.with_columns(
        confidence=pl.lit(None, pl.Float64), read_share=0.0, status=pl.lit("no_confidence")
    )


def test_a_pair_is_tested_on_its_shared_items_in_whatever_order(rows):
    a, b = rows("a"), rows("b")
    tests = computed("comparison", pl.concat([a[:200], b[50:].reverse()]))
    alone = computed("comparison", pl.concat([a[50:200], b[50:200]]))
    assert tests.drop("unshared").equals(alone.drop("unshared"))
    accuracy = tests.row(0, named=True)
    assert (accuracy["n"], accuracy["unshared"]) == (150, 50 + b.height - 200)
    assert accuracy["a"] == pytest.approx(a["correct"][50:200].mean())
    assert accuracy["b"] == pytest.approx(b["correct"][50:200].mean())
    assert "only the 150 that they share" in said("comparison", tests)
    table = catalogue.find("tables", "comparison").call(tests, values={})
    assert "Left out" in [column.header for column in table.columns]


def test_one_id_in_two_data_sets_is_two_items(rows):
    tests = computed("comparison", pl.concat([rows("a", dataset="x"), rows("b", dataset="y")]))
    assert set(tests.select("n", "verdict", "note").rows()) == {
        (0, None, "the two have no item in common")
    }
    assert "no item in common: a with b" in said("comparison", tests)


def test_a_pair_has_the_same_test_beside_other_models_as_alone(rows):
    gappy = rows("c").with_columns(confidence=pl.when(pl.col("vase") > 0.1).then("confidence"))
    models = {"a": rows("a"), "b": rows("b"), "c": gappy, "d": rows("d")[:99]}
    together = computed("comparison", pl.concat(models.values()))
    for (a, b), own in together.group_by("model_a", "model_b"):
        alone = computed("comparison", pl.concat([models[a], models[b]]))
        assert own.select("^(n|a|b|difference.*|p)$").equals(
            alone.select("^(n|a|b|difference.*|p)$")
        )


def test_a_model_with_fewer_data_sets_or_kinds_is_neither_dropped_nor_called_pooled(rows):
    wide = [rows("wide", dataset="x"), rows("wide", dataset="y", kind="open")]
    scores = pl.concat([*wide, rows("narrow", dataset="y", kind="open")])
    expected = [("wide", "pooled", "all"), ("narrow", "y", "open")]
    for name in ("overconfidence", "posthoc_test", "abstention_test"):
        assert lead(computed(name, scores)).select("model", "dataset", "kind").rows() == expected
    assert set(computed("hac_test", scores)["model"]) == {"wide", "narrow"}
    assert computed("comparison", scores)["dataset", "kind", "n"].row(0) == (
        "y",
        "open",
        len(wide[1]),
    )
    (caution,) = cautions({"overconfidence": computed("overconfidence", scores)})
    assert f"{2 * len(wide[1])} (wide) and {len(wide[1])} (narrow)" in caution


def test_only_models_with_different_items_get_that_caution(rows):
    a, b = rows("a"), rows("b")
    same, other = (pl.concat([a[:100], own]) for own in (b[:100].reverse(), b[1:101]))
    assert not cautions({"overconfidence": computed("overconfidence", same)})
    assert cautions({"overconfidence": computed("overconfidence", other)})


def test_a_step_in_size_says_when_its_models_have_different_items(rows):
    scores = pl.concat([rows("a")[:200], rows("b")[:150]])
    study = {"sizes": {"a": 1, "b": 2}, "lineages": {"a": "toy", "b": "toy"}}
    assert "200 for the smaller, and 150" in computed("scaling", scores, **study)["note"].item()
    tests = computed("scaling_test", scores, **study)
    assert "on the 150 items that both answered" in said("scaling_test", tests)


def test_models_that_share_no_strategy_are_still_compared_and_named(rows):
    scores = pl.concat(
        [rows("a"), rows("b"), rows("theirs", strategy="imported", mean=0.9, spread=0.1)]
    )
    tests = computed("comparison", scores, resamples=999)
    across = tests.filter(model_b="theirs", metric="accuracy")
    assert set(across["strategy", "verdict", "tests"].rows()) == {
        ("sampling against imported", "B better", 12)
    }
    assert "In accuracy, theirs is the best: it beats all 2 others" in said("comparison", tests)
    gaps = said("overconfidence", computed("overconfidence", scores))
    assert "for lack of the strategy sampling: theirs" in gaps
    assert "theirs" in computed("hac_test", scores)["model"]


def test_models_without_any_confidence_get_their_accuracy_and_its_test(rows):
    good, poor = (
        without_confidence(rows(name, mean=mean)) for name, mean in [("a", 0.7), ("b", 0.3)]
    )
    for scores in (pl.concat([good, poor]), pl.concat([good, rows("b", mean=0.3)])):
        gaps = computed("overconfidence", scores)
        assert gaps["accuracy"][0] == pytest.approx(good["correct"].mean())
        assert gaps["accuracy_low"][0] < 0.7 < gaps["accuracy_high"][0]
        assert f"a was right on {good['correct'].mean():.0%}" in said("overconfidence", gaps)
        tests = computed("comparison", scores, resamples=499)
        assert tests.drop_nulls("verdict")["metric", "verdict"].rows() == [("accuracy", "A better")]


def test_replies_that_could_not_be_read_lose_no_comparison(rows):
    unread = without_confidence(rows("b")).with_columns(status=pl.lit("no_answer"), correct=False)
    tests = computed("comparison", pl.concat([rows("a"), unread]), resamples=499)
    assert tests["verdict"].drop_nulls().to_list() == ["inconclusive"]


@pytest.mark.parametrize(
    ("name", "where"),
    [
        ("hac_test", {}),
        ("correlation", {}),
        ("hac_parameters", {}),
        ("hallucination_ablation", {"score": "vase"}),
        ("transfer", {"fitted_on": "x"}),
        ("posthoc", {"method": "hac_platt"}),
    ],
)
def test_a_model_without_a_score_gets_a_note_and_the_others_their_results(rows, name, where):
    a, b = (pl.concat(rows(model, dataset=own) for own in "xy") for model in "ab")
    scores, methods = (
        pl.concat([a, b.with_columns(vase=None)], how="vertical_relaxed"),
        {"hac_platt": {}},
    )
    found = computed(name, scores, methods=methods).filter(True, **where)
    assert set(found.filter(model="b")["note"]) == {"these answers have no vase score"}
    alone, of_family = computed(name, a, methods=methods).filter(True, **where), "^(tests|p_holm)$"
    assert found.filter(model="a").drop(of_family, "note").equals(alone.drop(of_family, "note"))


def test_items_without_images_are_counted_by_their_groups(rows):
    items = pl.concat([rows("m", kind="choice")[:3], rows("m")[:2]]).with_columns(
        group=pl.Series(list("gghhh"))
    )
    counts = statistic("datasets", items, failed={}, skipped={})
    words = "2 groups, 3 multiple-choice and 2 imported questions"
    assert size_in_words(counts.row(0, named=True)) == words
    assert "only 2 groups" in cautions({"datasets": counts})[0]


def test_a_column_of_the_transfer_figure_averages_the_same_models_in_every_row(rows):
    scores = pl.concat([rows("a", dataset="x"), rows("a", dataset="y"), rows("b", dataset="x")])
    found = catalogue.find("figures", "transfer_ece")
    table = found.load().select(
        computed("transfer", scores), found.read_settings({"metric": "ece"})
    )
    assert table["models"].to_list() == [1] * 6


def test_a_pooled_mean_counts_the_models_that_have_one_data_set(rows):
    parts = [rows("both", dataset="one"), rows("both", dataset="two"), rows("lone", dataset="one")]
    gaps = computed("overconfidence", pl.concat(parts))
    sizes = dict.fromkeys(["both", "lone"])
    means = statistic("prompting", gaps, sizes=sizes).filter("is_mean", dataset="pooled")
    each = pl.concat(parts[:2])["correct"].mean(), parts[2]["correct"].mean()
    assert means["accuracy"].item() == pytest.approx(np.mean(each))
    assert "different items" in means["note"].item()


@pytest.mark.parametrize("name", ["overconfidence", "comparison"])
def test_a_headline_says_when_no_verdict_was_possible(rows, name):
    both = pl.concat([rows("a"), rows("b")])
    few = both.filter(pl.col("group").is_in(both["group"].unique().sort()[:6].implode()))
    assert "too little for any verdict" in said(name, computed(name, few))
    assert "too little" not in said(name, computed(name, both))
