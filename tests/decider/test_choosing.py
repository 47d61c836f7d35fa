"""The choice among candidates, and figures that allow for it, on simulated readings."""

import numpy as np
import pytest
from scipy.special import expit, softmax
from scipy.stats import beta
from sklearn.metrics import brier_score_loss, confusion_matrix, roc_auc_score

from chosen import chosen, nearest_mean, options_for, trial_of
from vlmcal.decider.candidates import ENCODER, HEAD, JOIN, READOUT, Candidates, Examples
from vlmcal.decider.certifying import NO_SKILL, certify
from vlmcal.decider.choosing import cheapest_good, cross_validate
from vlmcal.decider.readings import Readings
from vlmcal.decider.scorers import score
from vlmcal.errors import InputError

CLASSES = ["early", "late | old", "dead"]


def simulated(n, readout=0.0, hidden=0.0, encoder=0.0, seed=0):
    """Each part of the readings is higher for a yes by so much."""
    random = np.random.default_rng(seed)
    label = (random.random(n) < 0.4).astype(float)
    return Readings(
        5 * (random.normal(size=n) + readout * label),
        random.normal(size=(n, 30)) + hidden * label[:, None],
        random.normal(size=(n, 10)) + encoder * label[:, None],
    ), label


def of_classes(n, gaps, shares=(0.5, 0.35, 0.15), seed=0):
    random = np.random.default_rng(seed)
    label = random.choice(3, n, p=shares)
    features = random.normal(size=(n, 3)) + np.diag(gaps)[label]
    return Readings(hidden=features, features=features), label.astype(float)


@pytest.mark.parametrize(
    ("signal", "methods", "method"),
    [
        ((2, 0.1, 0), [READOUT, HEAD], READOUT),
        ((0.5, 0.6, 0), [READOUT, HEAD], HEAD),
        ((2, 0, 0.1), [ENCODER, READOUT, JOIN], READOUT),
        ((0.3, 0, 0.7), [ENCODER, READOUT, JOIN], ENCODER),
        ((2, 0, 0.65), [ENCODER, READOUT, JOIN], JOIN),
        ((0, 0.4, 0.65), [ENCODER, HEAD, JOIN], JOIN),
    ],
)
def test_it_keeps_the_right_candidate_and_says_what_new_photos_bring(signal, methods, method):
    readings, label = simulated(5400, *signal)
    kept = chosen(readings.take(slice(400)), label[:400], methods)
    assert kept.found["method"] == method
    logit = score(kept.scorer, readings.take(slice(400, None)))
    decided = expit(abs(logit)) >= 0.8
    (promised,) = (row for row in kept.found["cross_validated"] if row["threshold"] == 0.8)
    assert promised["coverage"] == pytest.approx(decided.mean(), abs=0.07)
    accuracy = ((logit > 0) == label[400:])[decided].mean()
    assert promised["accuracy_low"] < accuracy < promised["accuracy_high"]


def test_a_dearer_candidate_must_be_clearly_better_and_copies_add_no_evidence():
    label = np.arange(40) % 2.0
    encoder = 2 * (2 * label - 1) + np.random.default_rng(0).normal(size=40)
    head = np.where(np.arange(40) < 3, 9 * (2 * label - 1), encoder)

    def choice(repeats, groups):
        logits = {ENCODER: np.tile(encoder, repeats), HEAD: np.tile(head, repeats)}
        return cheapest_good(logits, Examples(Readings(), np.tile(label, repeats), groups, groups))

    assert choice(1, np.arange(40)) == ENCODER
    assert choice(20, np.arange(800)) == HEAD
    assert choice(20, np.arange(800) % 40) == ENCODER


def test_the_figures_do_not_gain_from_the_choice():
    """Both candidates are noise. The better of the two looks better than the choice can be."""
    gains = []
    for seed in range(40):
        readings, label = simulated(60, seed=seed)
        names = [*map(str, range(60))]
        candidates = Candidates([ENCODER, READOUT], 0, nearest_mean)
        crossed, whole = cross_validate(Examples(readings, label, names, names), candidates)
        best = min(brier_score_loss(label, expit(own)) for own in crossed.values())
        gains.append(brier_score_loss(label, expit(whole)) - best)
    assert np.mean(gains) > 3 * np.std(gains) / np.sqrt(len(gains))


def test_no_photos_label_reaches_its_own_figure(monkeypatch):
    readings, label = simulated(100, 1.2, 0, 0.3)
    names, fold = [*map(str, range(100))], np.arange(100) % 5
    monkeypatch.setattr("vlmcal.decider.choosing.assign_folds", lambda *_: fold)
    candidates = Candidates([ENCODER, READOUT, JOIN], 0, nearest_mean)
    before, after = (
        cross_validate(Examples(readings, own, names, names), candidates)[1]
        for own in (label, np.where(fold == 0, 1 - label, label))
    )
    assert [*(before == after)] == [*(fold == 0)]


def test_held_out_photos_certify_and_fit_nothing():
    (readings, label), options = simulated(900, 3), options_for(0.9)
    groups = [str(number // 2) for number in range(900)]
    kept = chosen(readings, label, [READOUT], options, groups)
    fitting, held_out = (np.array(groups)[side] for side in kept.sides)
    assert (len({*held_out}), {*held_out} & {*fitting}) == (len(held_out), set())
    flipped = chosen(
        readings, np.where(kept.sides[1], 1 - label, label), [READOUT], options, groups
    )
    assert (kept.scorer, flipped.found["certified_threshold"]) == (flipped.scorer, None)
    assert 0.5 <= kept.found["certified_threshold"] < 0.9


@pytest.mark.parametrize("method", [READOUT, HEAD, ENCODER])
def test_a_few_separable_labels_do_not_make_it_certain(method):
    readings, label = simulated(40, 20, 20, 20)
    scorer = chosen(readings, label, [method]).scorer
    assert 0.9 < np.median(expit(abs(score(scorer, readings)))) < 0.97


def test_a_readout_that_points_the_wrong_way_brings_a_warning():
    assert "WARNING: the slope is negative" in chosen(*simulated(40, -2), [READOUT]).card


def test_a_head_that_finds_nothing_gives_the_share_of_yeses():
    fits = (chosen(*(own := simulated(40, seed=seed)), [ENCODER]) for seed in range(20))
    kept = next(fit for fit in fits if fit.found["warning"])
    assert "WARNING: the head found nothing" in kept.card
    assert expit(score(kept.scorer, own[0])) == pytest.approx(own[1].mean(), abs=0.01)


def test_picked_photos_are_fitted_on_and_counted_in_no_figure():
    readings, label = simulated(600, 2)
    fair = np.arange(600) < 300
    kept = chosen(readings, label, [READOUT], options_for(holdout=0.3), fair=fair)
    (fitting, held_out), row = kept.sides, kept.found["cross_validated"][0]
    assert (fitting[~fair].all(), held_out[~fair].any()) == (True, False)
    assert row["yes"] + row["no"] + held_out.sum() == 300
    assert "300 were deferred or picked" in kept.card
    all_held = chosen(readings, label, [READOUT], options_for(0.8, holdout=1), fair=fair).found
    assert (all_held["held_out_photos"], all_held["cross_validated"]) == (300, [])
    assert all_held["certified_threshold"] is not None
    blind = chosen(readings, label, [READOUT], fair=np.zeros(600, dtype=bool))
    assert "nothing shows how good it is" in blind.card
    assert "AUROC" not in blind.card


def test_groups_that_give_the_answer_away_do_not_flatter_it():
    random, day = np.random.default_rng(0), np.arange(400) // 20
    features = random.normal(size=(20, 200))[day] + 0.1 * random.normal(size=(400, 200))
    days, copies = [f"day {own}" for own in day], [*map(str, range(400))]
    kept = chosen(Readings(features=features), day % 2.0, [ENCODER], None, days, copies)
    assert kept.found["ungrouped"]["auroc"] > 0.99
    assert kept.found["scores"]["auroc"] < 0.75
    assert "The photos lie in 20 groups" in kept.card
    with pytest.raises(InputError, match=r"too few groups.*2 yes and 18 no"):
        chosen(Readings(features=features), (day < 2) * 1.0, [ENCODER], None, days, copies)


def test_one_error_does_not_make_a_few_days_look_like_many_photos():
    day, logit = np.arange(300) // 20, np.full(300, 3.0)
    none, one = (
        trial_of(1.0 * (np.arange(300) >= errors), logit, day).expectations([0.9])[0]
        for errors in (0, 1)
    )
    assert one["accuracy_low"] < none["accuracy_low"] == pytest.approx(beta(15.5, 0.5).ppf(0.025))


def test_the_figures_of_classes_are_scikit_learns():
    readings, label = of_classes(200, (2, 2, 2))
    chances = softmax(readings.features, axis=1)
    trial = trial_of(label, readings.features)
    assert trial.scores() == pytest.approx(
        {
            "auroc": roc_auc_score(label, chances, multi_class="ovr"),
            "brier": brier_score_loss(label, chances, scale_by_half=True),
            "accuracy": (chances.argmax(axis=1) == label).mean(),
        }
    )
    given = np.where(chances.max(axis=1) >= 0.7, chances.argmax(axis=1), 3)
    assert trial.confusion(trial.answers_at(0.7)) == confusion_matrix(label, given)[:3].tolist()


@pytest.mark.parametrize("method", [ENCODER, HEAD])
def test_the_probabilities_of_classes_are_calibrated(method):
    readings, label = of_classes(10_500, (1.5, 1.5, 1.5))
    kept = chosen(readings.take(slice(500)), label[:500], [method], classes=CLASSES)
    chances = softmax(score(kept.scorer, readings.take(slice(500, None))), axis=1)
    true = softmax(1.5 * readings.features[500:] + np.log([0.5, 0.35, 0.15]), axis=1)
    assert np.abs(chances - true).mean() < 0.05
    assert "| late \\| old |" in kept.card


def test_a_target_for_classes_fails_no_more_often_than_delta_allows():
    def trial(count, seed):
        readings, label = of_classes(count, (2, 2, 2), seed=seed)
        return trial_of(label, 2 * readings.features)

    world, shares, options = trial(50_000, 0), np.array([0.5, 0.35, 0.15]), options_for(0.93)
    found = [certify(trial(400, n), options, shares)["certified_threshold"] for n in range(1, 201)]
    given = [world.answers_at(threshold) for threshold in found if threshold]
    accuracies = np.array([(own == world.label)[own >= 0].mean() for own in given])
    assert len(accuracies) > 140
    assert 0 < (accuracies < 0.93).sum() <= 30  # of 200 at 0.1, more has a chance under 1%


def test_a_class_that_is_never_found_voids_the_certificate():
    readings, label = of_classes(2000, (6, 6, 0), shares=(0.5, 0.47, 0.03))
    readings.features[label == 2, 0] += 6
    kept = chosen(readings, label, [ENCODER], options_for(0.9), classes=CLASSES)
    assert (kept.found["certified_threshold"], kept.found["refusal"]) == (None, NO_SKILL)
    assert "It said 'dead' to 0 of the" in kept.card
