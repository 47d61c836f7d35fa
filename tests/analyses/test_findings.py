"""The report claims no difference where there is none, and finds one that was planted."""

from collections import Counter

import numpy as np
import polars as pl
import pytest
from scipy.stats import binom

from correlated import SETTINGS, answers, copied, decisions, draw_groups, uniforms
from specs import sliced, statistic
from vlmcal.analyses.calibrating import Calibrating, calibrate
from vlmcal.analyses.conclusions import findings
from vlmcal.analyses.deciding import column, frame_of
from vlmcal.analyses.few_shots import _placements, _test_gain
from vlmcal.analyses.settings import Deciding
from vlmcal.analyses.verdicts import TEST_NUMBERS
from vlmcal.study.decisions import Criteria

ALL = SETTINGS | {
    "sizes": {"a": 1, "b": 2},
    "lineages": {"a": "toy", "b": "toy"},
    "comparisons": {"P1": ["a", "b"]},
    "equal_readouts": None,
    "criteria": Criteria().model_dump(),
    "near_ceiling": [],
}


def two(random, group, first=None, second=None, key="model"):
    looks = {"a": first or {}, "b": second or {}}
    return pl.concat(answers(random, group, **look, **{key: name}) for name, look in looks.items())


def flat(rows):
    """Outcomes that owe nothing to the confidence."""
    return rows.with_columns(confidence=1 - pl.col("vase"))


def shifted(rows, by, **where):
    return rows.with_columns(pl.col("confidence") + pl.when(**where).then(by).otherwise(0))


def posthoc(rows):
    return statistic("posthoc_test", calibrate(rows, None, sliced(Calibrating, **ALL))[0], **ALL)


def readers(random, group, key, strengths):
    """Arms that see the same labels, each as clearly as its strength."""
    rows = decisions(random, group)
    return pl.concat(
        rows.with_columns(
            logit=strength * (column(rows, "label") - 0.5) + 4 * uniforms(random, group) - 2,
            **{key: pl.lit(name)},
        )
        for name, strength in strengths.items()
    )


def shared(random, group, boldness=1.0, shrunk=1.0):
    """With both at 1 the arms are calibrated alike, but the second hardly varies."""
    rows = decisions(random, group)
    raw = rows.with_columns(pl.col("logit") * boldness, arm=pl.lit("raw"))
    logit = pl.col("logit") * shrunk if (boldness, shrunk) != (1, 1) else pl.lit(0.001)
    arms = pl.concat([raw, rows.with_columns(logit=logit, arm=pl.lit("shared"))])
    return statistic("shared_test", arms, **ALL)


def heads(random, group, strength):
    rows = readers(random, group, "arm", {"H-task": strength, "R1": 1})
    task = pl.lit("t")
    return statistic(
        "head_criteria", rows.with_columns(task=task, head=task, test_set=pl.lit("decisive")), **ALL
    )


def few(random, group, strength):
    head, platt = readers(random, group, "arm", {"head": strength, "platt": 1}).partition_by("arm")
    placements = [_placements(column(own, "label"), column(own, "logit")) for own in (head, platt)]
    row = _test_gain(head, np.array(placements), sliced(Deciding, **ALL))
    row |= {"model": "m", "family": "f", "labels": 50, "n": head.height}
    row |= {"head_auroc": row["a"], "platt_auroc": row["b"]}
    numbers = ["labels", "head_auroc", "platt_auroc", *TEST_NUMBERS]
    return statistic("few_labels", frame_of([row], ["model", "family", "doubt"], numbers), **ALL)


def pairs(random, group, strength):
    rows = readers(random, group, "model", {"a": strength, "b": 1})
    return statistic("declared", rows.with_columns(arm=pl.lit("raw")), **ALL)


def null_study(random, group):
    """No difference is real. Where errors are compared, the noise floors are far apart."""
    floors = ({"spread": 0}, {"spread": 0.8})
    return {
        "overconfidence": statistic("overconfidence", two(random, group), **ALL),
        "posthoc_test": posthoc(two(random, group, {"spread": 0}, {"spread": 0.3})),
        "abstention_test": statistic("abstention_test", flat(two(random, group)), **ALL),
        "comparison": statistic("comparison", two(random, group), **ALL),
        "scaling_test": statistic("scaling_test", two(random, group, *floors), **ALL),
        "prompting_test": statistic(
            "prompting_test", two(random, group, *floors, "strategy"), **ALL
        ),
        "hac_test": statistic(
            "hac_test",
            flat(answers(random, group)).with_columns(vase=uniforms(random, group)),
            None,
            **ALL,
        ),
        "shared_test": shared(random, group),
        "declared": pairs(random, group, 1),
        "few_labels": few(random, group, 1),
        "head_criteria": heads(random, group, 1),
    }


def false_claims(groups, studies):
    random, claims = np.random.default_rng(groups), Counter()
    for _ in range(studies):
        statistics = null_study(random, draw_groups(random, groups))
        found = findings(statistics, by_item=False)
        assert found.keys() == statistics.keys()
        claims.update({name: "no clear" not in own.headline for name, own in found.items()})
    return claims


@pytest.mark.parametrize(("groups", "studies"), [(30, 100), (120, 40)])
def test_no_family_claims_a_difference_more_often_than_its_level_allows(groups, studies):
    claims = false_claims(groups, studies)
    most = binom.ppf(0.998, studies, 0.05)
    assert {name: count for name, count in claims.items() if count > most} == {}
    assert claims.total() <= 0.05 * studies * len(claims)


def headline(name, frame):
    return findings({name: frame}, by_item=False)[name].headline


@pytest.fixture
def random():
    return np.random.default_rng(1)


@pytest.fixture
def group(random):
    return draw_groups(random, 300)


def test_a_planted_gap_is_found_and_so_is_its_mending(random, group):
    rows = shifted(two(random, group, {"mean": 0.4}, {"mean": 0.4}), 0.25, model="b")
    assert headline("overconfidence", statistic("overconfidence", rows, **ALL)).endswith(
        "overconfidence is clear in 1 of 2 models."
    )
    assert "lowered the ECE in 1 of 2 models" in headline("posthoc_test", posthoc(rows))
    assert "found a difference" in headline("comparison", statistic("comparison", rows, **ALL))
    assert "raised the ACE in 1 of 1 step" in headline(
        "scaling_test", statistic("scaling_test", rows, **ALL)
    )
    by_strategy = rows.with_columns(strategy="model", model=pl.lit("m"))
    assert "The strategy a had the lowest ACE in 1 of 1" in headline(
        "prompting_test", statistic("prompting_test", by_strategy, **ALL)
    )


def test_a_harm_is_reported_as_one(random, group):
    rows = two(random, group)
    backwards = pl.when(model="b").then(1 - pl.col("confidence")).otherwise("confidence")
    tests = statistic("abstention_test", rows.with_columns(confidence=backwards), **ALL)
    assert headline("abstention_test", tests).endswith(
        "lowered the error rate in 1 of 2 models, but raised the error rate in 1 of 2 models."
    )
    timid = statistic("overconfidence", shifted(rows, -0.2, model="b"), **ALL)
    assert "underconfidence is clear in 1 of 2" in headline("overconfidence", timid)
    assert "raised the ECE" in headline("shared_test", shared(random, group, shrunk=6))
    assert "lowered AUROC" in headline("head_criteria", heads(random, group, 0))
    assert "lowered AUROC" in headline("few_labels", few(random, group, 0))


def test_planted_differences_in_decisions_are_found(random, group):
    assert "lowered the ECE" in headline("shared_test", shared(random, group, boldness=6))
    assert "3 of 3 primary tests" in headline("declared", pairs(random, group, 2.5))
    assert "raised AUROC" in headline("few_labels", few(random, group, 2))
    finding = findings({"head_criteria": heads(random, group, 2)}, by_item=False)["head_criteria"]
    assert "raised AUROC" in finding.headline
    assert any("rules on point estimates" in detail for detail in finding.details)


@pytest.mark.parametrize(
    ("photos", "copies", "changes", "cause"),
    [
        (12, 1, {"confidence": 0.1, "correct": False}, "fewer than 15 independent groups"),
        (12, 20, {"confidence": 0.99}, "fewer than 15 independent groups"),
        (200, 1, {"confidence": 0.1, "correct": False}, "the interval has no width"),
        (200, 1, {"confidence": 0.99, "read_share": 0.3}, "most replies could not be read"),
        (25, 1, {"confidence": pl.col("vase") / 20 + 0.08, "correct": False}, "no clear gap"),
    ],
)
def test_thin_evidence_supports_no_finding(random, photos, copies, changes, cause):
    rows = copied(answers(random, np.arange(photos)), copies).with_columns(**changes)
    finding = findings({"overconfidence": statistic("overconfidence", rows, **ALL)}, by_item=False)
    assert "no clear difference" in finding["overconfidence"].headline
    assert cause in finding["overconfidence"].details[0]


def test_one_huge_group_beside_many_small_ones_is_few_groups(random):
    rows = answers(random, np.r_[np.zeros(200, int), np.arange(1, 40)])
    found = statistic("overconfidence", rows.with_columns(confidence=1.0), **ALL)
    assert found["verdict"].item() == "no clear gap"


def test_the_findings_lead_with_a_strategy_that_could_be_read(random, group):
    unread = answers(random, group).with_columns(read_share=0.2)
    rows = pl.concat([unread, answers(random, group, strategy="swap")])
    assert headline("overconfidence", statistic("overconfidence", rows, **ALL)).startswith(
        "With option-swap"
    )


def test_two_perfect_models_on_a_few_photos_are_not_called_equivalent(random):
    rows = readers(random, np.arange(30), "model", {"a": 50, "b": 60})
    tests = statistic("declared", rows.with_columns(arm=pl.lit("raw")), **ALL)
    assert tests.filter(test_family="primary", metric="auroc")["verdict"].item() == "inconclusive"


def test_readouts_of_low_mass_win_and_lose_no_comparison(random, group):
    rows = readers(random, group, "model", {"a": 3, "b": 0})
    rows = rows.with_columns(arm=pl.lit("raw"), read_share=(pl.col("model") == "a").cast(float))
    tests = statistic("declared", rows, **ALL).drop_nulls("verdict")
    assert tests["verdict"].to_list() == ["inconclusive"] * 4
    assert "could not be read" in tests["note"][0]


def test_findings_on_resampled_items_say_so(random, group):
    found = findings({"declared": pairs(random, group, 2)}, by_item=True)
    assert "resample items and not groups" in found["declared"].details[-1]
