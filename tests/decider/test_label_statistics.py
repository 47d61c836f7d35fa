"""The random photos are a fair sample, the picks are useful, and the figures are honest."""

import shlex
import shutil

import numpy as np
import pytest
from scipy.stats import binomtest, kstest, norm
from sklearn.metrics import roc_auc_score

from labeller import (
    QUESTION,
    add_photos,
    catch_up,
    give,
    label,
    number_of,
    open_session,
    random_in,
    rows_of,
    truth,
)
from vlmcal.calibration.head import Head
from vlmcal.decider.encoding import Encoder, find_encoder
from vlmcal.decider.labelling import advice
from vlmcal.decider.labelling import session as sessions
from vlmcal.decider.labelling.learner import Learner
from vlmcal.decider.labelling.order import Order
from vlmcal.decider.labelling.picking import pick
from vlmcal.decider.labelling.question import Question
from vlmcal.decider.labelling.session import Labelled
from vlmcal.decider.labelling.standing import HELPS, LEVELLED, UNKNOWN, assess, auroc_interval


@pytest.fixture
def folder(tmp_path):
    add_photos(tmp_path, range(60))
    return tmp_path


@pytest.fixture(scope="module")
def encoder(tiny_encoder):
    return Encoder(find_encoder(str(tiny_encoder)))


def test_the_random_photos_are_fair_although_the_picker_takes_every_yes_that_it_can():
    names, drawn = [f"{number:03}" for number in range(200)], []
    for seed in range(60):
        order, taken = Order(dict(zip(names, names, strict=True)), seed, 0.25), set()
        order.picks = sorted(order.others)
        while len(taken) < 80:
            taken.add(order.next(taken, ()))
        sample = order.sample(taken, ())
        assert 18 <= len(sample) <= 22
        drawn += map(int, sample)
    assert binomtest(sum(number < 40 for number in drawn), len(drawn), 0.2).pvalue > 0.01
    assert kstest((np.array(drawn) + 0.5) / 200, "uniform").pvalue > 0.01


def test_the_random_photos_come_in_no_fixed_rhythm():
    order, shown = Order({str(n): str(n) for n in range(999)}, 0, 0.25), []
    while len(shown) < 200:
        shown.append(order.next({*shown}, ()))
    assert len({*np.diff(np.flatnonzero([*map(order.is_reserved, shown)]))}) > 4


@pytest.mark.parametrize("share", [0, 0.25, 1])
def test_a_folder_that_is_labelled_whole_is_all_random_and_not_before(folder, share):
    session = open_session(folder, share=share)
    shown = label(session, 59)
    assert random_in(folder) == {*filter(session.order.is_reserved, shown)}
    assert len(label(session, 5)) == 1
    assert len(random_in(folder)) == 60


def test_photos_that_vanish_while_labelling_do_not_make_the_rest_a_whole_folder(folder):
    session = open_session(folder)
    kept = label(session, 20) + session.photos_for("tab")
    for file in (folder / "photos").iterdir():
        if file.name not in kept:
            file.unlink()
    assert len(label(session, 99)) == 3
    assert random_in(folder) == {*filter(session.order.is_reserved, kept)}


def test_a_random_photo_that_was_left_unanswered_comes_back_before_later_ones_count(
    folder, monkeypatch
):
    session = open_session(folder, share=1)
    abandoned = session.photos_for("closed")
    later = label(session, 5)
    assert random_in(folder) == set()
    monkeypatch.setattr(sessions, "IDLE_SECONDS", 0)
    last = label(session, 6)
    assert {*abandoned} < {*last}
    assert random_in(folder) == {*later, *last}


def test_moving_photos_draws_no_other_sample(folder):
    before = open_session(folder).order.reserved
    shutil.move(folder / "photos", folder / "inner")
    (folder / "photos").mkdir()
    shutil.move(folder / "inner", folder / "photos/inner")
    assert open_session(folder).order.reserved == [f"inner/{name}" for name in before]


def test_the_random_stream_catches_up_with_added_photos_and_warns_until_then(folder):
    label(open_session(folder), 40)
    earlier = random_in(folder)
    add_photos(folder, range(60, 180))
    session = open_session(folder)
    assert "whole folder" in advice.warnings(session, session.labels(), None)[0]
    label(session, 90)
    assert advice.warnings(session, session.labels(), None) == []
    assert earlier < random_in(folder) == {*session.order.reserved[: len(random_in(folder))]}


def test_the_page_says_when_random_labels_wait_for_another_tab(folder):
    session = open_session(folder, share=0.5)
    assert session.order.reserved[0] in session.photos_for("idle")
    label(session, 50)
    assert "Another tab may hold" in advice.warnings(session, session.labels(), None)[0]
    label(session, 3, page="idle")
    assert advice.warnings(session, session.labels(), None) == []


def test_a_picked_photo_counts_as_random_once_its_copy_is_drawn(folder):
    shutil.copytree(folder / "photos", folder / "photos/again")
    session = open_session(folder)
    label(session, 40)
    drawn = {number_of(row["image"]) for row in rows_of(folder) if row["drawn"] == "random"}
    in_order = [*dict.fromkeys(map(number_of, session.order.reserved))]
    assert len(drawn) >= 9
    assert drawn == {*in_order[: len(drawn)]}


def test_the_labels_of_random_photos_steer_no_pick_and_the_others_do(folder, encoder):
    def shown_when(table, is_flipped):
        session = open_session(folder, table=table)
        learner, shown = Learner(session, lambda: encoder), []
        for _ in range(24):
            catch_up(learner)
            shown.append(name := session.photos_for("tab")[0])
            give(session, name, truth(f"{number_of(name) + is_flipped(session.order, name)}"))
        return shown

    honest = shown_when("a.csv", lambda order, name: False)
    assert shown_when("b.csv", Order.is_reserved) == honest
    assert shown_when("c.csv", lambda order, name: number_of(name) % 4 == 1) != honest


def test_with_no_label_the_picks_are_photos_that_match_the_question():
    features = np.random.default_rng(0).normal(size=(300, 20))
    for column in (0, 1):
        assert features[pick(features, [], [np.eye(20)[column]]), column].mean() > 1
    assert len({*pick(features, [], [None])}) == 12


def test_the_picks_lie_near_the_boundary_and_pass_over_twins():
    random = np.random.default_rng(0)
    place = np.r_[np.repeat([-3, 3], 20), np.tile(np.linspace(-3, 3, 100), 2)]
    noise = random.normal(size=(140, 200))
    features = np.hstack([np.outer(place, np.ones(200)), np.vstack([noise, noise[40:]])])
    chosen = np.array(pick(features, [0] * 20 + [1] * 20, [None]))
    assert np.abs(place[40 + chosen]).mean() < 0.75  # half that of all the candidates
    assert len({*(chosen % 100)}) >= 11


def test_with_classes_the_picks_lie_between_two_of_them():
    corners = np.repeat(np.eye(3), 10, axis=0)
    features = np.vstack([corners, corners, [[0, 0.5, 0.5]]])
    assert pick(features, np.repeat([0, 1, 2], 10), [None] * 3)[0] == 30
    assert pick(np.ones((3, 4)), [-1], [None]) in ([0, 1], [1, 0])


def first_column(features, label, groups, answer):
    """A stand-in for the head, whose logit is the answer's own column whatever the labels."""
    width = features.shape[1]
    head = Head(np.zeros(width), np.ones(width), np.eye(width)[answer], 0)
    return head, head.logit(features)


def assessed(fit, features, answer, is_random=None, classes=0, groups=None):
    is_random = np.ones(len(answer), dtype=bool) if is_random is None else is_random
    groups = [*map(str, range(len(answer)) if groups is None else groups)]
    return assess(fit, features, answer, groups, is_random, classes)


def test_the_quality_is_that_of_the_random_photos_alone_with_copies_counted_once():
    answer, is_random = np.arange(120) % 2, np.arange(120) % 3 == 0
    score = np.where(is_random, np.random.default_rng(0).normal(size=120) - answer, 9 * answer)
    twice = [np.tile(own, 2) for own in (score, answer, is_random, np.arange(120))]
    found = assessed(first_column, twice[0][:, None], twice[1], twice[2], groups=twice[3])
    expected = roc_auc_score(answer[is_random] == 0, score[is_random])
    assert (found.quality.value, found.photos) == (pytest.approx(expected), 40)
    assert assessed(first_column, score[:, None], answer, np.arange(120) < 9) is None


def test_the_accuracy_over_classes_stands_beside_that_of_the_commonest():
    answer = np.array([0, 0, 1, 2] * 5)
    found = assessed(first_column, np.eye(3)[np.r_[answer[:16], [1, 1, 0, 0]]], answer, classes=3)
    assert (found.quality.value, found.baseline) == (0.8, 0.5)
    assert "80% of photos right (95% interval 59% to 93%, on 20" in advice.quality(
        found, Question("?", ("a", "b", "c"))
    )


@pytest.mark.parametrize(("yeses", "noes", "true"), [(5, 5, 0.8), (5, 95, 0.9), (30, 45, 0.97)])
def test_the_interval_of_auroc_covers_the_truth(yeses, noes, true):
    random, shift = np.random.default_rng(0), 2**0.5 * norm.ppf(true)
    seen = (random.normal(shift, size=(400, yeses, 1)) > random.normal(size=(400, 1, noes))).mean(
        axis=(1, 2)
    )
    low, high = np.array([auroc_interval(own, yeses, noes) for own in seen]).T
    assert ((low <= true) & (true <= high)).mean() >= 0.94
    assert (high - low).mean() < 4.5 * seen.std() + 0.1


@pytest.mark.parametrize(
    ("photos", "early_noise", "trend"), [(400, 3, HELPS), (400, 0, LEVELLED), (40, 0, UNKNOWN)]
)
def test_a_plateau_is_claimed_only_on_enough_photos(photos, early_noise, trend):
    def fit(features, label, groups, answer):
        head = Head(np.zeros(2), np.ones(2), np.array([1, early_noise * (len(label) < photos)]), 0)
        return head, head.logit(features)

    answer = np.arange(photos) % 2
    features = np.random.default_rng(0).normal(size=(photos, 2)) - np.outer(answer, [9, 0])
    words = {HELPS: "Yes", LEVELLED: "Little", UNKNOWN: "Not clear"}[trend]
    assert advice.trend(assessed(fit, features, answer)).startswith(words)


def test_the_learner_finds_the_tint_and_no_skill_in_labels_that_are_noise(folder, encoder):
    def standing(table, answer):
        session = open_session(folder, table=table)
        learner = Learner(session, lambda: encoder)
        label(session, 8, answer)
        catch_up(learner)
        assert learner.standing is None
        label(session, 60, answer)
        catch_up(learner)
        return learner.standing.quality

    assert standing("a.csv", truth).low > 0.8
    coins = np.random.default_rng(0)
    assert standing("b.csv", lambda _: str(coins.choice(["yes", "no"]))).low < 0.5


def test_the_labels_that_a_guarantee_takes():
    """0.9 ** 22 and 0.95 ** 45 are the first powers under 0.1, and 22 / 0.3 rounds up to 74."""
    labels = [Labelled("", "yes", True)] * 7 + [Labelled("", "no", True)] * 13
    labels += [Labelled("", "yes", False)] * 60 + [Labelled("", "can't tell", True)]
    said = advice.guarantee(labels, Question("?"), 0.25, 5000)
    for part in ("7 yes, 13 no", "--holdout 1)", "about 22 random", "takes 45", "180 labels away"):
        assert part in said
    assert "run out first" in advice.guarantee(labels, Question("?"), 0.25, 100)
    whole = [own._replace(is_random=True) for own in labels]
    assert "--holdout 0.3) takes about 74" in advice.guarantee(whole, Question("?"), 0.25, 0)


def test_the_command_is_quoted_for_a_shell(folder):
    session = open_session(folder, f"{QUESTION} Isn't it $(red)?", ["a", "b"], table="a b.csv")
    assert shlex.split(advice.fit_command(session, "my encoder"))[2:] == [
        *(str(folder / "a b.csv"), "--question", f"{QUESTION} Isn't it $(red)?", "--classes"),
        *("--encoder", "my encoder"),
    ]
