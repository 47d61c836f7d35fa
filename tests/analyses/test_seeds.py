"""The spread between seeds, beside the sampling interval."""

import numpy as np
import polars as pl
import pytest
from scipy.stats import bootstrap, chi2
from sklearn.metrics import roc_auc_score

from specs import statistic
from vlmcal.analyses.analysis import FigureSettings
from vlmcal.analyses.seeds import NO_DRAWS, SAME_DRAWS, figure, report

N = 200
SEEDS = {"a": 42, "b": 1, "c": 2}


def answers(model, right, strategy="sampling", confidence=None, groups=N):
    """The first `right` of N items are right."""
    number = np.arange(N)
    if confidence is None:
        confidence = np.where(number % 4 == 0, 0.5, np.where(number < 120, 0.9, 0.7))
    return pl.DataFrame(
        {"item_id": number.astype(str), "image_id": [f"{n % groups:03}" for n in number]}
    ).with_columns(
        model=pl.lit(model),
        dataset=pl.lit("d"),
        strategy=pl.lit(strategy),
        kind=pl.lit("closed"),
        wording=pl.lit("original"),
        group="image_id",
        answer=pl.lit("yes"),
        correct=pl.Series(number < right),
        confidence=pl.Series(confidence, dtype=pl.Float64),
        read_share=1.0,
    )


def analysed(*frames, sweeps=(SEEDS,)):
    runs = statistic("seed_runs", pl.concat(frames), sweeps=list(sweeps), resamples=2000)
    return runs, statistic("seeds", runs)


def row(frame, metric, strategy="sampling"):
    (found,) = frame.filter(metric=metric, strategy=strategy).to_dicts()
    return found


@pytest.fixture(scope="module")
def three():
    drawn = [answers(model, right) for model, right in zip(SEEDS, (100, 104, 108), strict=True)]
    read = [answers(model, 150, "swap") for model in SEEDS]
    return drawn, *analysed(*drawn, *read, answers("no seed of it", 10))


def test_the_spread_is_that_of_a_hand_calculation(three):
    drawn, runs, spread = three
    found = row(spread, "accuracy")
    assert [found[key] for key in ("seeds", "first_model", "seeds_used")] == ["42, 1, 2", "a", 3]
    assert [found[key] for key in ("least", "mean", "most", "sd")] == pytest.approx(
        [0.5, 0.52, 0.54, 0.02]
    )
    ends = 0.02 * np.sqrt(2 / chi2.ppf([0.975, 0.025], 2))
    assert [found["sd_low"], found["sd_high"]] == pytest.approx(ends)
    aurocs = [roc_auc_score(own["correct"], own["confidence"]) for own in drawn]
    assert row(spread, "auroc")["sd"] == pytest.approx(np.std(aurocs, ddof=1))
    # Of seed a's answers, 25 of 50 at 0.5, 75 of 90 at 0.9 and 0 of 60 at 0.7 are right.
    assert row(runs.filter(model="a"), "ece")["value"] == pytest.approx((0 + 6 + 42) / N)
    assert row(spread, "confidence")["mean"] == pytest.approx((25 + 81 + 42) / N)


def test_the_sampling_interval_is_one_runs_and_resamples_groups(three):
    drawn, _, spread = three
    found = row(spread, "accuracy")
    theirs = bootstrap([drawn[1]["correct"].to_numpy()], np.mean, method="percentile", rng=0)
    assert [found["interval_low"], found["interval_high"]] == pytest.approx(
        theirs.confidence_interval, abs=0.01
    )
    copied = (pl.concat([own, own.with_columns(pl.col("item_id") + "'")]) for own in drawn)
    again = row(analysed(*copied)[1], "accuracy")
    assert again["interval_low"] == pytest.approx(found["interval_low"], abs=0.005)


def test_the_finding_says_how_little_three_seeds_show(three):
    finding = report.finding(three[2])
    assert "the 3 seeds of a differed by 4.0 points of accuracy" in finding.headline
    assert not finding.is_tested
    said = " ".join(finding.details)
    assert "sd 0.020, which may be 0.010 to 0.126" in said
    assert "outside their range up to 50% of the time" in said
    assert said.endswith("the same for every seed: option-swap.")


def test_a_strategy_that_draws_nothing_has_no_spread_to_show(three):
    _, runs, spread = three
    assert (row(spread, "ece", "swap")["sd"], row(spread, "ece", "swap")["note"]) == (
        None,
        NO_DRAWS,
    )
    settings = FigureSettings(models=list(SEEDS))
    assert set(figure.select(runs, settings)["strategy"]) == {"sampling"}
    only = figure.draw(figure.select(runs.filter(strategy="swap"), settings), settings)
    assert only.axes[0].get_title(loc="left") == "swap, which draws nothing"
    assert "The seeds say nothing here" in report.finding(spread.filter(strategy="swap")).headline


def test_seeds_that_happen_to_agree_promise_nothing_of_a_further_one():
    found = row(analysed(*(answers(model, 100) for model in SEEDS))[1], "accuracy")
    assert (found["sd"], found["sd_high"]) == (0, None)
    assert found["note"] == f"{SAME_DRAWS}; these seeds agree, which a further one need not"


def test_a_seed_without_a_value_is_counted_and_the_rest_still_shown():
    unread, perfect = answers("b", 0, confidence=[None] * N), answers("c", N, groups=3)
    runs, spread = analysed(answers("a", 100, groups=3), unread, perfect)
    assert spread["seeds_used"].to_list() == [3, 2, 2, 1]
    assert row(spread, "auroc")["sd"] is None
    assert "only 1 of 3 seeds have a value" in row(spread, "auroc")["note"]
    assert row(spread, "ece")["interval_low"] is None
    assert len(report.table(spread).cells()) == len(report.finding(spread).details) - 1 == 4
    assert len(figure.draw(runs, FigureSettings(models=list(SEEDS))).axes) == 4
