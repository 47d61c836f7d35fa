"""The figures, verdicts and comparisons of `vlmcal evaluate`, on answers that are written down."""

import numpy as np
import pytest
from scipy.stats import beta, binom, binomtest, bootstrap
from sklearn import metrics

from vlmcal.decider.evaluation.comparing import compare
from vlmcal.decider.evaluation.measures import Answers, Share, estimate
from vlmcal.decider.evaluation.verdicts import judge
from vlmcal.decider.promises import Promise
from vlmcal.stats.bootstrap import Resampler


def answered(truth, p_yes, group=None, threshold=0.8, unfamiliar=()):
    decisions = []
    for row, chance in enumerate(p_yes):
        confidence = max(chance, 1 - chance)
        own = {
            "p_yes": chance,
            "confidence": confidence,
            "decision": ("no", "yes")[int(chance > 0.5)],
        }
        if row in unfamiliar or confidence < threshold:
            own |= {"decision": "abstain", "reason": ("unsure", "unfamiliar")[row in unfamiliar]}
        decisions.append(own)
    group = np.arange(len(truth)) if group is None else np.array(group)
    return Answers.of(decisions, None, np.array(truth, dtype=int), group)


def estimates(answers):
    resampler = Resampler(answers.group, 2000, 0)
    return {name: estimate(own, resampler) for name, own in answers.measures().items()}


def simulated(photos, skill, seed=0):
    truth = np.arange(photos) % 3 == 0
    logit = skill * (2 * truth - 1) + np.random.default_rng(seed).normal(0, 2, photos)
    return truth, 1 / (1 + np.exp(-logit))


def share(hits, photos, group=None):
    group = np.arange(photos) if group is None else group
    return Share((np.arange(photos) < hits) * 1.0, np.ones(photos, dtype=bool), group)


def test_each_share_has_its_own_photos_beneath_it():
    truth = [1, 1, 1, 1, 0, 0, 0, 0, 0, 0]
    p_yes = [0.9, 0.1, 0.6, 0.05, 0.95, 0.85, 0.1, 0.1, 0.15, 0.4]
    answers = answered(truth, p_yes, unfamiliar=[3])
    found = estimates(answers)
    assert {name: (own.count, own.of) for name, own in found.items() if own.of} == {
        "coverage": (7, 10),
        "unfamiliar": (1, 10),
        "accuracy": (4, 7),
        "miss": (1, 4),
        "false_alarm": (2, 6),
    }
    assert answers.confusion() == [[3, 2, 1], [1, 1, 2]]
    assert found["auroc"].value == pytest.approx(metrics.roc_auc_score(truth, p_yes))
    assert found["brier"].value == pytest.approx(metrics.brier_score_loss(truth, p_yes))


def test_intervals_agree_with_scipy_and_copies_do_not_narrow_them():
    truth, p_yes = simulated(300, 1.5)
    found = estimates(answered(truth, p_yes))
    count, of = found["accuracy"].count, found["accuracy"].of
    expected = {"accuracy": beta(count + 0.5, of - count + 0.5).ppf([0.025, 0.975])}
    for name, score in ("auroc", metrics.roc_auc_score), ("brier", metrics.brier_score_loss):
        flags = {"paired": True, "n_resamples": 300, "method": "percentile", "rng": 0}
        expected[name] = bootstrap((truth, p_yes), score, **flags).confidence_interval
    copied = estimates(answered(np.tile(truth, 4), np.tile(p_yes, 4), np.arange(1200) % 300))
    for name, ends in expected.items():
        for own in found[name], copied[name]:
            assert [own.low, own.high] == pytest.approx(list(ends), abs=0.008)


def test_what_the_photos_cannot_show_is_left_empty():
    found = estimates(answered([0] * 8, [0.4, 0.45] * 4))
    assert [found[name].value for name in ("accuracy", "miss", "auroc")] == [None] * 3
    perfect = estimates(answered([0, 1] * 10, [0.1, 0.9] * 10))
    assert (perfect["auroc"].value, perfect["auroc"].low) == (1, None)
    assert perfect["accuracy"].low == pytest.approx(beta(20.5, 0.5).ppf(0.025))


def test_classes_are_scored_as_scikit_learn_does():
    random, names = np.random.default_rng(0), ["a", "b", "c"]
    truth = random.integers(3, size=90)
    chances = np.array([random.dirichlet(1 + 2 * (np.arange(3) == own)) for own in truth])
    given = np.where(chances.max(axis=1) > 0.6, chances.argmax(axis=1), 3)
    decisions = [
        {"probabilities": dict(zip(names, own, strict=True)), "confidence": own.max()}
        | {"decision": [*names, "abstain"][answer]}
        for own, answer in zip(chances, given, strict=True)
    ]
    answers = Answers.of(decisions, names, truth, np.arange(90))
    found, matrix = estimates(answers), metrics.confusion_matrix(truth, given)[:3]
    assert answers.confusion() == matrix.tolist()
    auroc = metrics.roc_auc_score(truth, chances, multi_class="ovr")
    brier = metrics.brier_score_loss(truth, chances, scale_by_half=True)
    assert [found["auroc"].value, found["brier"].value] == pytest.approx([auroc, brier])
    errors = {kind: own.estimate().count for kind, own in answers.errors_on(0).items()}
    assert errors == {"miss": matrix[0, 1:3].sum(), "false_alarm": matrix[1:, 0].sum()}


@pytest.mark.parametrize("photos", [1, 20, 58, 59, 200])
def test_a_verdict_is_that_of_the_exact_binomial_test(photos):
    for errors in range(min(photos, 25) + 1):
        below, above = (
            binomtest(errors, photos, 0.05, side).pvalue for side in ("less", "greater")
        )
        if abs(above - 0.05) < 1e-9:
            continue
        expected = "holds" if below < 0.05 else "broken" if above < 0.05 else "not enough photos"
        limit = judge(Promise("t", "miss", 0.05), share(errors, photos))
        target = judge(Promise("t", "accuracy", 0.95), share(photos - errors, photos))
        assert (limit.verdict, target.verdict) == (expected, expected)


def test_it_says_how_many_more_photos_would_tell():
    promise = Promise("t", "miss", 0.05)
    # 0.95 ** 59 is the first power under 0.05. The 20 yeses are a fifth of the photos.
    one_in_five = Share(np.zeros(100), np.arange(100) < 20, np.arange(100))
    assert judge(promise, one_in_five).more_photos == (59 - 20) * 5
    assert judge(promise, share(0, 100, np.arange(100) // 10)).more_photos == (59 - 10) * 10
    total = 50 + judge(promise, share(4, 50)).more_photos
    assert binom.sf(0.08 * 200 - 1, 200, 0.05) < 0.05 < binom.sf(0.08 * 175 - 1, 175, 0.05)
    assert 175 < total <= 200
    assert judge(promise, share(5, 100)).more_photos is None
    none = judge(promise, Share(np.zeros(5), np.zeros(5, dtype=bool), np.arange(5)))
    assert (none.verdict, none.observed) == ("not enough photos", None)


@pytest.mark.parametrize("groups", [8, 80])
def test_a_few_bad_days_do_not_bring_a_false_verdict(groups):
    """Whole days go wrong, one in twenty, so the limit is just met and a verdict is false."""
    random, verdicts = np.random.default_rng(groups), []
    for _ in range(400):
        group = np.repeat(np.arange(groups), random.integers(5, 40, groups))
        wrong = (random.random(groups) < 0.05)[group] * 1.0
        own = Share(wrong, np.ones(len(group), dtype=bool), group)
        verdicts.append(judge(Promise("t", "miss", 0.05), own).verdict)
    assert max(verdicts.count("holds"), verdicts.count("broken")) <= 0.05 * 400


def compared(**deciders):
    found = compare({name: {"t": own} for name, own in deciders.items()})
    return {(own.first, own.second, own.measure): own for own in found}


def test_only_a_real_difference_is_claimed():
    (truth, good), alike, poor = simulated(400, 2), simulated(400, 2, 1)[1], simulated(400, 0.5)[1]
    found = compared(a=answered(truth, good), b=answered(truth, alike), c=answered(truth, poor))
    assert {own.verdict for key, own in found.items() if key[1] == "b"} == {"no clear difference"}
    auroc, brier = found["a", "c", "auroc"], found["a", "c", "brier"]
    assert (auroc.verdict, brier.verdict) == ("higher", "lower")
    scores = [metrics.roc_auc_score(truth, own) for own in (good, poor)]
    assert auroc.difference == pytest.approx(scores[0] - scores[1])
    losses = (good - truth) ** 2 - (poor - truth) ** 2
    ends = losses.mean() + np.array([-1.96, 1.96]) * losses.std() / 20
    assert [brier.low, brier.high] == pytest.approx(ends, abs=0.002)
    assert brier.p_holm == pytest.approx(18 * 2 / 2001)  # the least of 18 tests


def test_a_few_errors_or_a_few_groups_make_no_clear_difference():
    truth = np.arange(200) % 2
    right = np.where(truth, 0.9, 0.1)
    five_misses = np.where(np.arange(200) < 10, 0.1, right)
    misses = compared(a=answered(truth, right), b=answered(truth, five_misses))["a", "b", "miss"]
    assert (misses.difference, misses.verdict) == (-0.05, "no clear difference")
    assert misses.p_holm >= binomtest(0, 5).pvalue
    shy, bold = (
        np.where(np.arange(200) < 8, right, 0.5),
        np.where(np.arange(200) < 170, right, 1 - right),
    )
    accuracy = compared(a=answered(truth, shy), b=answered(truth, bold))["a", "b", "accuracy"]
    assert (accuracy.difference, accuracy.verdict) == (pytest.approx(0.15), "no clear difference")
    for groups in 3, 10:
        days = np.arange(200) * groups // 200
        found = compared(a=answered(truth, right, days), b=answered(truth, 1 - right, days))
        assert {own.verdict for own in found.values()} == {"no clear difference"}
    opposite = compared(a=answered(truth, right), b=answered(truth, 1 - right))
    assert opposite["a", "b", "accuracy"].verdict == "higher"
