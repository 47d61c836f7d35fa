"""Heads, thresholds and decision metrics against scikit-learn and hand calculations."""

import json

import numpy as np
import polars as pl
import pytest
from scipy.special import expit, logit
from scipy.stats import beta
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import brier_score_loss, log_loss, roc_auc_score
from sklearn.model_selection import StratifiedGroupKFold, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.class_weight import compute_sample_weight

import vlmcal
from specs import sliced, statistic
from vlmcal.analyses.deciding import describe, resampler_of
from vlmcal.analyses.settings import Deciding
from vlmcal.calibration.head import load_head, save_head
from vlmcal.calibration.head_fitting import GRID, fit_head
from vlmcal.calibration.readout import TooFewLabelsError, clipped, fit_platt, lowest_threshold
from vlmcal.calibration.setup import Setup
from vlmcal.errors import InputError
from vlmcal.stats.decisions import Decisions
from vlmcal.study.decisions import Criteria

SETUP = Setup("transformers", "abc", "float32", ["{question}", ""], {"max_side": 640})
BOOTSTRAP = {"resamples": 199, "seed": 0, "unit": "image", "decision_bins": 10}


def features(n, width, signal, share=0.3):
    random = np.random.default_rng(0)
    label = (random.random(n) < share).astype(float)
    hidden = random.normal(size=(n, width)) + signal * label[:, None]
    return hidden * random.uniform(0.1, 50, width) + 7, label, [str(i) for i in range(n)]


def predictions(labels, **arms):
    """A decisive test set of the task `b`, with each arm's logits."""
    usual = {
        "model": "m",
        "task": "b",
        "head": "b",
        "test_set": "decisive",
        "dataset": "d",
        "family": "b",
    }
    return pl.DataFrame(
        usual
        | {
            "arm": arm.replace("_", "-"),
            "item_id": str(n),
            "group": str(n),
            "label": bool(label),
            "logit": float(value),
        }
        for arm, logits in arms.items()
        for n, (label, value) in enumerate(zip(labels, logits, strict=True))
    )


@pytest.mark.parametrize(
    ("n", "width", "signal", "platt"), [(60, 100, 0.1, True), (400, 8, 2, False)]
)
def test_a_head_is_scikit_learns_pipeline(n, width, signal, platt):
    hidden, label, groups = features(n, width, signal)
    folds = StratifiedGroupKFold(5, shuffle=True, random_state=1)
    pipelines = [
        make_pipeline(
            StandardScaler(),
            LogisticRegression(C=c, class_weight="balanced", tol=1e-10, max_iter=5000),
        )
        for c in GRID
    ]
    held_out = [
        cross_val_predict(p, hidden, label, groups=groups, cv=folds, method="decision_function")
        for p in pipelines
    ]
    weights = compute_sample_weight("balanced", label)
    best = np.argmin([log_loss(label, expit(values), sample_weight=weights) for values in held_out])

    fit, queries = fit_head(hidden, label, groups, 1), hidden[:9] + 1
    assert fit.c == GRID[best]
    assert fit.held_out == pytest.approx(held_out[best], abs=1e-3)
    assert (fit.ece > 0.05, fit.head.platt is not None) == (platt, platt)
    expected = pipelines[best].fit(hidden, label).decision_function(queries)
    if platt:
        step = LogisticRegression(C=np.inf, tol=1e-10).fit(held_out[best][:, None], label)
        expected = step.decision_function(expected[:, None])
    assert fit.head.logit(queries) == pytest.approx(expected, abs=1e-2)


def test_copies_of_a_photo_cannot_flatter_a_head():
    hidden, label, groups = features(60, 100, 0, share=0.5)
    fit = fit_head(np.tile(hidden, (3, 1)), np.tile(label, 3), groups * 3, 0)
    assert roc_auc_score(np.tile(label, 3), fit.held_out) < 0.7
    with pytest.raises(TooFewLabelsError, match="there are 1 yes and 1 no"):
        fit_head(hidden, label, [str(value) for value in label], 0)


@pytest.fixture
def stored(tmp_path):
    hidden, label, groups = features(40, 60, 0.3)
    head = fit_head(hidden, label, groups, 0).head
    save_head(head, tmp_path / "head", SETUP, {"model": "a/b"})
    assert load_head(tmp_path / "head", SETUP).logit(hidden).tolist() == head.logit(hidden).tolist()
    return tmp_path / "head"


def test_a_head_refuses_any_other_setup_by_name(stored):
    assert {file.name for file in stored.iterdir()} == {"head.json", "head.safetensors"}
    for name in Setup._fields:
        with pytest.raises(
            InputError, match=f"{name.replace('_', ' ')}: fitted for .*, not 'other'"
        ) as refusal:
            load_head(stored, SETUP._replace(**{name: "other"}))
        assert str(refusal.value).count("fitted for") == 1


def test_a_damaged_or_newer_head_is_refused(stored):
    card = json.loads((stored / "head.json").read_text())
    for change, message in [
        ({"format_version": 2}, "newer"),
        ({"weights_sha256": "0"}, "another head"),
        ({"setup": 1}, "no readable"),
    ]:
        (stored / "head.json").write_text(json.dumps(card | change))
        with pytest.raises(InputError, match=message):
            load_head(stored, SETUP)


def test_saturated_items_keep_their_order_unless_clipped():
    logits, label = np.array([-60.0, -50, -45, 40, 50, 60]), np.array([0.0, 1, 0, 0, 1, 1])
    assert Decisions(label, fit_platt(logits, label)(logits)).observed("auroc") == pytest.approx(
        7 / 9
    )
    assert Decisions(label, clipped(logits)).observed("auroc") == pytest.approx(6 / 9)
    assert "separates" in fit_platt(logits, (logits > 0).astype(float)).warning


def test_weighted_metrics_equal_those_of_repeated_rows():
    random = np.random.default_rng(0)
    label, image = random.integers(2, size=90).astype(float), np.arange(90) // 3
    logits, weights = (2 * label - 1 + random.normal(size=90)).round(1), random.integers(4, size=30)
    rows = np.repeat(np.arange(90), weights[image])
    y, p = label[rows], expit(logits[rows])
    correct, confidence = (p >= 0.5) == y, expit(np.abs(logits[rows]))
    expected = {
        "auroc": roc_auc_score(y, p),
        "brier": brier_score_loss(y, p),
        "aurc": vlmcal.aurc(correct, confidence),
        "ece": vlmcal.ece(correct, confidence, 10),
        "accuracy": correct.mean(),
        "coverage@0.8": (confidence >= 0.8).mean(),
        "accuracy@0.8": correct[confidence >= 0.8].mean(),
    }
    side = Decisions(label, logits, image)
    assert {
        name: side.metric(name, weights[None] * 1.0, 10)[0] for name in expected
    } == pytest.approx(expected)


def test_the_papers_resamples_keep_each_familys_labels():
    rows = predictions([1, 0, 0, 0] * 5, R0=range(20)).with_columns(
        family=pl.Series(["a"] * 8 + ["b"] * 12)
    )
    resampler = resampler_of(rows, sliced(Deciding, **BOOTSTRAP | {"unit": "item"}))
    weights = resampler.draw(lambda weights: weights[:, resampler.group])
    assert set(weights[:, [0, 4]].sum(axis=1)) == {2}
    assert set(weights[:, 8:].sum(axis=1)) == {12}
    assert weights[:, 0].max() == 2


def test_an_undefined_metric_is_null_with_its_reason():
    found = describe(
        predictions([1] * 6, R0=[1] * 6),
        ["auroc", "accuracy", "accuracy@0.9"],
        sliced(Deciding, **BOOTSTRAP),
    )
    assert (found["accuracy"], found["accuracy_low"]) == pytest.approx(
        (1, beta(6.5, 0.5).ppf(0.025))
    )
    assert found["note"] == "no AUROC: every label is the same; no item reaches 0.9"


def test_the_lowest_threshold_may_lie_below_a_dip():
    confidence = np.array([0.99, 0.95, 0.9, 0.8, 0.7, 0.6, 0.6])
    assert lowest_threshold(np.array([1.0, 0, 1, 1, 1, 1, 0]), confidence, 0.8) == 0.7
    assert lowest_threshold(np.zeros(7), confidence, 0.8) is None


def test_reweighting_by_hand():
    rows = predictions([1, 1, 0, 0], R1=logit([0.95, 0.95, 0.95, 0.4]))
    (row,) = statistic("prevalence", rows, prevalence=0.1, thresholds=[0.9]).to_dicts()
    assert (row["coverage"], row["accuracy"]) == pytest.approx((0.1 + 0.45, 0.1 / 0.55))


def test_both_chaining_rules_by_hand():
    second = predictions([1, 1, 0, 0], H_shared=[5, 5, 5, 0.1])
    gate = second.with_columns(head=pl.lit("a"), logit=pl.Series([5.0, 0.1, -5, 5]))
    settings = {"chain": {"gate": "a", "then": "b"}, "threshold": 0.9}
    rows = statistic("chaining", pl.concat([second, gate]), **settings).filter(photos="b test set")
    assert rows["runs", "coverage", "accuracy", "yes_answered"].rows() == [
        (1, 0.75, 2 / 3, 1),
        (0.75, 0.5, 1, 1),
        (0.5, 0.25, 1, 0.5),
    ]


def test_the_ceiling_counts_only_where_it_was_declared():
    label = np.arange(40) % 2
    perfect = 10 * label - 5
    rows = predictions(label, R1=perfect, H_task=perfect, H_shared=perfect / 10)
    for near_ceiling in ([], ["b"]):
        settings = BOOTSTRAP | {"criteria": Criteria().model_dump(), "near_ceiling": near_ceiling}
        assert dict(statistic("head_criteria", rows, **settings)["criterion", "passed"].rows()) == {
            "gain over calibration": bool(near_ceiling),
            "usable coverage": True,
            "shared pass": False,  # it ranks as well, but never reaches the threshold
        }
