"""What the first screen says, and the words that it uses."""

import json

import numpy as np
import polars as pl
import pytest
from scipy.stats import binom, binomtest

from correlated import answers, draw_groups
from many_models import computed, rows_of
from vlmcal import registry
from vlmcal.analyses import catalogue
from vlmcal.analyses.conclusions import findings
from vlmcal.analyses.scope import lead
from vlmcal.locations import WORKFLOW
from vlmcal.reporting import origin, terms
from vlmcal.reporting.glossary import Glossary
from vlmcal.reporting.summary import Notice, Summary


@pytest.fixture
def random():
    return np.random.default_rng(3)


def finding(name, frame):
    return findings({name: frame}, by_item=False)[name]


def yes_no(random, group, label, correct, **labels):
    rows = answers(random, group, kind="closed", **labels)
    reference = pl.lit(None, pl.String)
    return rows.with_columns(label=label, correct=correct, reference=reference, status=pl.lit("ok"))


def test_two_random_models_are_said_not_to_beat_always_answering_no(random):
    group, label = np.arange(200), np.arange(200) % 10 < 3
    rows = [yes_no(random, group, label, random.random(200) < 0.5, model=name) for name in "ab"]
    tests = computed("constant_answer", pl.concat(rows), resamples=499)
    assert tests["always", "b", "verdict"].rows() == [("no", 0.7, "model worse")] * 2
    assert tests["a"].to_list() == [own["correct"].mean() for own in rows]
    said = finding("constant_answer", tests).answer
    assert "neither model clearly beats always answering \u201cno\u201d" in said
    assert "no reason to rely on any of them" in said


def test_a_lead_over_a_constant_answer_needs_the_exact_test_too(random):
    group, label = np.arange(100), np.arange(100) < 20
    few, many = (~label | (np.arange(100) < count) for count in (4, 15))
    rows = [yes_no(random, group, label, own, model=n) for n, own in (("a", few), ("b", many))]
    tests = computed("constant_answer", pl.concat(rows), resamples=999)
    assert tests["verdict"].to_list() == ["inconclusive", "model better"]
    assert tests["p"][0] == pytest.approx(binomtest(4, 4).pvalue)
    assert "1 of 2 models clearly beats" in finding("constant_answer", tests).headline


def test_a_coin_on_even_labels_gets_a_verdict_no_more_often_than_chance_allows(random):
    verdicts = []
    for _ in range(150):
        label, says_yes = random.random((2, 120)) < 0.5
        rows = yes_no(random, np.arange(120), label, label == says_yes)
        verdicts.append(computed("constant_answer", rows, resamples=199)["verdict"].item())
    assert 150 - verdicts.count("inconclusive") <= binom.ppf(0.99, 150, 0.05)


def test_each_strategy_may_show_the_gap_of_another_model(random):
    group = draw_groups(random, 150)
    rows = [
        answers(random, group, model=model, strategy=strategy, mean=0.4).with_columns(
            pl.col("confidence") + (0.25 if model == bold else 0)
        )
        for strategy, bold in (("sampling", "a"), ("vanilla", "b"), ("top_k", "a"))
        for model in "ab"
    ]
    said = finding("overconfidence", computed("overconfidence", pl.concat(rows), resamples=499))
    assert "stated confidence, overconfidence is clear in 1 of 2 models. b claims" in said.answer
    assert said.answer.endswith("There are clear results with top-guess confidence too.")


def test_a_gap_under_another_strategy_reaches_the_first_screen(random):
    group = draw_groups(random, 200)
    bold = answers(random, group, strategy="top_k", mean=0.4).with_columns(
        pl.col("confidence") + 0.2
    )
    gaps = computed("overconfidence", pl.concat([answers(random, group), bold]), resamples=499)
    said, row = finding("overconfidence", gaps), gaps.row(1, named=True)
    assert "no clear difference" in said.headline
    assert "With top-guess confidence, overconfidence is clear in 1 of 1" in said.answer
    assert f"{100 * row['gap_low']:+.1f} to {100 * row['gap_high']:+.1f}" in said.answer
    assert "Each of the 2 strategies is tested on its own" in said.limits[0]


@pytest.mark.parametrize(
    ("sampling", "swap", "expected"),
    [
        ([0.9, 0.9], [1.0, 1.0], "sampling"),
        ([0.1, 0.2], [0.3, 0.4], "swap"),
        ([0.6, 0.6, 0.1, 0.1, 0.1], [1.0, 1.0], "swap"),
    ],
)
def test_a_strategy_that_was_mostly_unread_leads_only_for_want_of_a_better(
    sampling, swap, expected
):
    rows = [
        {"model": str(n), "dataset": "d", "kind": "open", "strategy": name, "read_share": share}
        for name, shares in (("swap", swap), ("sampling", sampling))
        for n, share in enumerate(shares)
    ]
    assert set(lead(pl.DataFrame(rows))["strategy"]) == {expected}


def test_an_unread_strategy_is_among_what_the_data_cannot_tell(random):
    group = draw_groups(random, 50)
    rows = [
        answers(random, group).with_columns(read_share=0.2),
        answers(random, group, strategy="x"),
    ]
    limit = finding("overconfidence", computed("overconfidence", pl.concat(rows))).limits[0]
    assert limit.endswith("sampling confidence of m, as most replies could not be read.")


def test_the_ece_of_a_finding_is_that_of_its_table_and_fold_means_say_why_they_differ(random):
    rows = rows_of(random, draw_groups(random, 60), "m")
    tests, means = computed("posthoc_test", rows), computed("posthoc", rows)
    said, fitted = finding("posthoc_test", tests), means.row(1, named=True)
    (cells,) = catalogue.find("tables", "posthoc_test").call(tests, values={}).cells()
    assert f"to {fitted['all_folds_ece']:.3f}" in said.answer
    assert any(cell.startswith(f"{fitted['all_folds_ece']:.3f}") for cell in cells)
    assert fitted["ece"] > fitted["all_folds_ece"] + 0.005
    caption = catalogue.find("tables", "posthoc_ece").call(means, values={"metric": "ece"}).caption
    assert "a fold is small" in said.details[-1]
    assert said.details[-1] in caption


def test_the_best_model_is_named_with_its_lead_whichever_side_of_the_table_it_is_on(random):
    group = draw_groups(random, 150)
    rows = [answers(random, group, model=name, mean=m) for name, m in (("a", 0.35), ("b", 0.65))]
    tests = computed("comparison", pl.concat(rows), resamples=499)
    row = tests.row(0, named=True)
    assert finding("comparison", tests).answer.startswith(
        f"For right answers, b is the best: it beats the other model (b has {row['b']:.1%} and a "
        f"{row['a']:.1%}: {-100 * row['difference']:+.1f} points, 95% interval "
        f"{-100 * row['difference_high']:+.1f} to {-100 * row['difference_low']:+.1f})"
    )
    too_few = finding("comparison", computed("comparison", pl.concat(rows), resamples=99))
    assert "99 resamples can never reject" in too_few.answer
    assert "too few resamples" in too_few.limits[0]


def test_the_saved_summary_has_the_warnings_the_answers_and_the_limits(random):
    gaps = computed("overconfidence", answers(random, draw_groups(random, 50)))
    said = finding("overconfidence", gaps)
    saved = json.loads(Summary.of({"gaps": said}, [Notice("Sealed", "Wait.")], ["d"]).to_json())
    assert (saved["format_version"], saved["warnings"]) == (1, ["Sealed. Wait."])
    assert saved["findings"] == [{"question": "Can confidence be believed?", "answer": said.answer}]
    assert saved["limits"][-1].endswith("unlike that of d.")


def test_every_built_in_method_has_words_and_a_users_name_stays():
    assert {own.name for own in registry.calibrator.built_ins()} == set(terms.CALIBRATORS)
    assert {own.name for own in registry.score.built_ins()} == set(terms.SCORES)
    assert set(terms.STRATEGIES) <= set(registry.strategy.names())
    published = pl.read_csv(WORKFLOW / "studies/published/decisions.csv")["metric"]
    assert [name for name in published if "_" in terms.title(name, "metric")] == []
    assert terms.title("top_k against my_own") == "top-guess against my_own"
    assert terms.title("no mean_nll in top_k.csv", "note") == "no mean surprise in top_k.csv"
    frame = pl.DataFrame({"model": "top_k", "strategy": ["top_k", "vanilla", "stated"]})
    assert terms.worded(frame).rows() == [("top_k", s) for s in ("top-guess", "vanilla", "stated")]


def test_a_term_is_explained_once_in_the_order_of_its_use():
    glossary = Glossary()
    assert [term.name for term in glossary.new_in("HAC in a PLACE", ["the ECE"])] == ["HAC", "ECE"]
    assert [term.name for term in glossary.new_in("ECE and ACE")] == ["ACE"]


@pytest.mark.parametrize(
    ("path", "shown"),
    [
        ("/home/ann lee/data/items.csv", "items.csv"),
        (r"C:\Users\ann\model", "model"),
        ("~ann/model/", "model"),
        ("org/model", "org/model"),
    ],
)
def test_only_the_end_of_an_absolute_path_is_shown(path, shown):
    assert origin.without_folders(path) == shown


def test_a_sentence_loses_its_folders_and_keeps_its_other_slashes():
    said = origin.without_paths("id: '/home/ann/m' -> org/m/x, yes/no, 1 / 2, https://a.b/c/d")
    assert said == "id: 'm' -> org/m/x, yes/no, 1 / 2, https://a.b/c/d"


def test_open_questions_have_no_constant_answer_and_a_few_groups_no_verdict(random):
    rows = yes_no(random, np.arange(3), np.array([True, False, False]), np.ones(3, bool))
    none = computed("constant_answer", rows.with_columns(kind=pl.lit("open")))
    assert findings({"constant_answer": none}, by_item=False) == {}
    assert catalogue.find("tables", "constant_answer").call(none, values={}).cells() == []
    said = finding("constant_answer", computed("constant_answer", rows)).answer
    assert "m does not clearly beat" in said
    assert "not tested" in said
