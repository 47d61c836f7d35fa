import numpy as np
import pytest
from scipy.special import expit
from sklearn.linear_model import Ridge
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import LeaveOneGroupOut, cross_val_predict

from vlmcal.decider.encoding import EncoderSpec
from vlmcal.decider.encoding import head as heads


def fit(features, label, groups=None, prior=None):
    groups = range(len(label)) if groups is None else groups
    return heads.fit_ridge_head(features, label, [*map(str, groups)], prior)


def photos(count, columns, signal, seed=0):
    """Only the first column tells the label. The columns have unequal scales and means."""
    random = np.random.default_rng(seed)
    label = (np.arange(count) % 3 == 0).astype(float)
    features = random.normal(size=(count, columns))
    features[:, 0] += signal * label
    return features * np.geomspace(0.01, 100, columns) + 5, label


@pytest.mark.parametrize(("count", "columns"), [(40, 90), (90, 6)])
def test_weights_and_held_out_logits_are_those_of_refitted_ridges(monkeypatch, count, columns):
    monkeypatch.setattr(heads, "PENALTIES", (2.0,))
    features, label = photos(count, columns, signal=4)
    features[:, 1:20] += 3 * label[:, None] * features[:, 1:20].std(axis=0)
    groups = np.r_[[0] * 20, [1] * 3, 2 : count - 21]  # one large, one small, and single photos
    scaled = (features - features.mean(axis=0)) / features.std(axis=0) / np.sqrt(columns)

    head, held_out = fit(features, label, groups)

    whole = Ridge(2.0).fit(scaled, label).predict(scaled)
    refitted = cross_val_predict(Ridge(2.0), scaled, label, groups=groups, cv=LeaveOneGroupOut())
    line = np.polyfit(whole, head.logit(features), 1)
    assert line[0] > 1
    assert head.logit(features) == pytest.approx(np.polyval(line, whole))
    assert held_out == pytest.approx(np.polyval(line, refitted))


def test_copies_in_one_group_do_not_pass_for_skill():
    features, label = (np.repeat(own, 3, axis=0) for own in photos(60, 200, signal=0))

    assert roc_auc_score(label, fit(features, label)[1]) > 0.95
    assert roc_auc_score(label, fit(features, label, np.arange(180) // 3)[1]) < 0.65


def test_probabilities_match_the_share_of_yes_among_new_photos():
    (features, label), (new, truth) = photos(600, 30, 2), photos(6000, 30, 2, seed=1)

    chance = expit(fit(features, label)[0].logit(new))

    for low, high in [(0, 0.1), (0.1, 0.5), (0.5, 0.9), (0.9, 1)]:
        inside = (low <= chance) & (chance < high)
        assert chance[inside].mean() == pytest.approx(truth[inside].mean(), abs=0.05)


@pytest.mark.parametrize("seed", range(5))
def test_features_that_tell_nothing_give_about_the_share_of_yes(seed):
    (features, label), (new, _) = photos(300, 50, 0, seed), photos(300, 50, 0, seed + 10)

    chance = expit(fit(features, label)[0].logit(new))

    assert np.abs(chance - 1 / 3).mean() < 0.08


def test_a_faint_direction_among_loud_ones_gets_a_weaker_penalty(monkeypatch):
    random, label = np.random.default_rng(0), np.arange(400) % 2.0
    features = random.normal(size=(400, 1)) + 0.03 * random.normal(size=(400, 40))
    features[:, 0] += 0.15 * label

    chosen = roc_auc_score(label, fit(features, label)[1])
    monkeypatch.setattr(heads, "PENALTIES", heads.PENALTIES[:1])

    assert chosen > roc_auc_score(label, fit(features, label)[1]) + 0.03


def test_the_text_side_helps_few_labels_and_many_overrule_it():
    new, truth = photos(2000, 100, 2, seed=1)

    def auroc(count, prior):
        return roc_auc_score(truth, fit(*photos(count, 100, 2), prior=prior)[0].logit(new))

    right = np.eye(100)[0]
    assert auroc(12, right) > auroc(12, None) + 0.1
    assert auroc(600, -right) > auroc(600, None) - 0.02


def test_held_out_logits_with_a_prior_are_those_of_heads_that_lack_the_group(monkeypatch):
    monkeypatch.setattr(heads, "PENALTIES", (2.0,))
    features, label = photos(30, 50, 3)
    prior = np.random.default_rng(1).normal(size=50)
    scaled = (features - features.mean(axis=0)) / features.std(axis=0) / np.sqrt(50)
    text = (features @ prior - (features @ prior).mean()) / (features @ prior).std()
    columns, start = np.c_[scaled, 0.15 * text], 0.15 * text
    rest, groups = (label - label.mean()) / label.std() - start, np.arange(30) // 2

    head, held_out = fit(features, label, groups, prior)

    whole = start + Ridge(2.0).fit(columns, rest).predict(columns)
    refitted = cross_val_predict(Ridge(2.0), columns, rest, groups=groups, cv=LeaveOneGroupOut())
    line = np.polyfit(whole, head.logit(features), 1)
    assert head.logit(features) == pytest.approx(np.polyval(line, whole))
    assert held_out == pytest.approx(np.polyval(line, start + refitted))


@pytest.mark.parametrize(
    ("yeses", "groups"),
    [(0, range(20)), (1, range(20)), (2, range(20)), (5, np.arange(20) // 5), (5, [0] * 20)],
)
def test_too_few_yeses_or_groups_give_a_head_that_is_sure_of_no_yes(yeses, groups):
    features, label = photos(20, 30, 0)[0], (np.arange(20) < yeses).astype(float)

    head, held_out = fit(features, label, groups)

    assert (head.logit(features)[yeses:] < 0).all()
    assert (held_out < 0).all()


def test_a_column_that_differs_only_by_rounding_cannot_decide():
    features, label = photos(60, 10, 3)
    features[:, 5] = 0.1 + 1e-9 * label
    moved = features + 1e-4 * np.eye(10)[5]

    head, _ = fit(features, label)

    assert head.logit(moved) == pytest.approx(head.logit(features), abs=1e-6)


def test_the_encoders_head_does_not_read_the_summary():
    (features, label), prior = photos(30, 12, 3), np.eye(12)[0]
    spec, groups = EncoderSpec("any", "any", "siglip", summary_width=3), [*map(str, range(30))]

    head, _ = heads.fit_encoder_head(spec, features, label, groups, prior)

    without, _ = fit(features[:, :9], label, prior=prior[:9])
    assert head.logit(features) == pytest.approx(without.logit(features[:, :9]))


def test_identical_photos_get_the_share_of_yes():
    head, _ = fit(np.ones((10, 4)), np.arange(10) < 3, prior=np.ones(4))

    assert expit(head.logit(np.ones((1, 4)))) == pytest.approx((3 + 1) / (10 + 2))
