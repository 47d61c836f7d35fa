"""A decider's promises fail no more often than delta allows, and none of them is empty."""

import json
from dataclasses import replace

import numpy as np
import pytest
from fastapi.testclient import TestClient
from scipy.special import logit
from scipy.stats import binom, norm

from chosen import chosen, options_for, trial_of
from project import invoke
from tinted import photo
from vlmcal import Decider, certified_miss_threshold
from vlmcal.decider import certifying
from vlmcal.decider.candidates import READOUT
from vlmcal.decider.certifying import BEYOND_LIMITS, NO_SKILL
from vlmcal.decider.promises import Cuts, Promise
from vlmcal.decider.readings import Readings
from vlmcal.decider.request_guard import Limits
from vlmcal.decider.server import make_app

RUNS, DELTA = 400, 0.1
MOST_FAILURES = binom.ppf(0.999, RUNS, DELTA)


class World:
    """A score is normal, and `gap` higher for a yes. Its logit is calibrated."""

    def __init__(self, share, gap):
        self.share, self.gap, self.random = share, gap, np.random.default_rng(0)

    def photos(self, count):
        label = (self.random.random(count) < self.share).astype(float)
        score = self.random.normal(size=count) + self.gap * label
        return trial_of(label, self.gap * (score - self.gap / 2) + logit(self.share))

    def errors(self, cuts):
        """The true shares of misses and of false alarms."""
        low, high = (logit(cuts) - logit(self.share)) / self.gap + self.gap / 2
        return norm.cdf(low - self.gap), norm.sf(high)


def card_of(label, readout, options, groups=None):
    kept = chosen(Readings(readout), label, [READOUT], options, groups)
    return kept.found, kept.card


def certify(trial, options, share):
    return certifying.certify(trial, options, np.array([1 - share, share]))


def test_the_miss_threshold_is_an_order_statistic_of_the_yeses():
    p_yes = np.arange(1, 101) / 101
    # 0.95 ** 45 is 0.0994, and 0.95 ** 44 is 0.1047. Noes count for nothing.
    assert certified_miss_threshold(p_yes, p_yes > 55.5 / 101, 0.05, 0.1) == 56 / 101
    assert certified_miss_threshold(p_yes, p_yes > 56.5 / 101, 0.05, 0.1) is None
    assert certified_miss_threshold(p_yes, [0] * 100, 0.05, 0.1) is None
    # Of Binomial(100, 0.05), at most 1 has the chance 0.037, and at most 2 has 0.118.
    assert certified_miss_threshold(p_yes[::-1], [1] * 100, 0.05, 0.1) == 2 / 101


@pytest.mark.parametrize(
    ("given", "message"),
    [
        (([95], [1], 0.05, 0.1), "percentages"),
        (([0.5], [2], 0.05, 0.1), "labels"),
        (([0.5], [1, 0], 0.05, 0.1), "lengths differ"),
        (([0.5], [1], 5, 0.1), "max_miss must lie"),
        (([0.5], [1], 0.05, 0), "delta must lie"),
    ],
)
def test_bad_input_is_named(given, message):
    with pytest.raises(ValueError, match=message):
        certified_miss_threshold(*given)


@pytest.mark.parametrize("share", [0.02, 0.1, 0.5])
@pytest.mark.parametrize(
    "limits",
    [{"max_miss": 0.05}, {"max_false_alarm": 0.05}, {"max_miss": 0.05, "max_false_alarm": 0.05}],
    ids=["misses", "alarms", "both"],
)
def test_limits_hold_and_are_nearly_spent(share, limits):
    world, options = World(share, 1.5), options_for(**limits)
    found = (certify(world.photos(round(200 / share)), options, share) for _ in range(RUNS))
    errors = np.array([world.errors(Cuts(**own["cuts"])) for own in found])
    promised = errors[:, ["max_miss" in limits, "max_false_alarm" in limits]]
    assert 0 < (promised > 0.05).any(axis=1).sum() <= MOST_FAILURES
    assert (promised.mean(axis=0) > 0.02).all()


@pytest.mark.parametrize("limit", ["max_miss", "max_false_alarm"])
def test_a_limit_holds_with_the_guard_in_place_and_spends_what_that_saves(limit):
    """The guard takes half of all photos, so twice the share of the others may be wrong."""
    world, options, errors = World(0.5, 1), options_for(**{limit: 0.05}), []
    for _ in range(RUNS):
        photos = replace(world.photos(400), familiar=world.random.random(400) < 0.5)
        cuts = Cuts(**certify(photos, options, 0.5)["cuts"])
        errors.append(world.errors(cuts)[limit != "max_miss"] / 2)
    assert 0 < (np.array(errors) > 0.05).sum() <= MOST_FAILURES
    assert np.mean(errors) > 0.025


def test_a_target_and_limits_hold_together():
    world, options = World(0.3, 3), options_for(0.95, max_miss=0.08, max_false_alarm=0.02)
    failures = certified = 0
    for _ in range(RUNS):
        found = certify(world.photos(800), options, world.share)
        threshold = found["certified_threshold"]
        cuts = Cuts(1 - threshold, threshold) if threshold else Cuts(**found["cuts"])
        misses, alarms = world.errors(cuts)
        not_yes, not_no = world.errors(cuts[::-1])
        wrong = world.share * misses + (1 - world.share) * alarms
        right = world.share * (1 - not_yes) + (1 - world.share) * (1 - not_no)
        inaccurate = bool(threshold) and right / (right + wrong) < 0.95
        failures += bool(inaccurate or misses > 0.08 or alarms > 0.02)
        certified += bool(threshold)
    assert (failures <= MOST_FAILURES, certified > RUNS / 2) == (True, True)


def test_a_target_gives_way_to_a_limit_that_it_would_break():
    found = certify(World(0.3, 3).photos(100), options_for(0.8, max_miss=0.01), 0.3)
    assert (found["certified_threshold"], found["refusal"]) == (None, BEYOND_LIMITS)
    assert found["cuts"] == {"no_below": 0, "yes_above": 0.9}


@pytest.mark.parametrize("rarer", ["yes", "no"])
def test_a_model_that_knows_nothing_gets_no_certificate(rarer):
    label = ((np.arange(2000) % 40 == 0) == (rarer == "yes")).astype(float)
    found, card = card_of(label, np.random.default_rng(0).normal(size=2000), options_for(0.9))
    assert (found["certified_threshold"], found["refusal"]) == (None, NO_SKILL)
    assert f"It said {rarer} to 0 of the" in card
    assert "--max-miss" in card
    assert "always giving the commoner answer is right on 97." in card


def test_a_model_that_finds_the_rare_answer_keeps_its_certificate():
    world = World(0.025, 4)
    found = (certify(world.photos(600), options_for(0.9), 0.025) for _ in range(50))
    assert sum(own["certified_threshold"] is not None for own in found) >= 48


def test_misses_and_false_alarms_leave_out_abstentions():
    label, p_yes = np.array([1.0, 1, 1, 0, 0]), np.array([0.05, 0.4, 0.95, 0.85, 0.1])
    rows = trial_of(label, logit(p_yes)).expectations([0.5, 0.9])
    keys = ("decided", "misses", "yes", "false_alarms", "no", "commoner")
    assert [[row[key] for key in keys] for row in rows] == [
        [5, 2, 3, 1, 2, 0.6],
        [3, 1, 3, 0, 2, 0.6],
    ]


def test_room_in_a_limit_is_not_spent_against_the_evidence():
    label = np.arange(200) % 2.0
    apart = trial_of(label, logit(np.where(label, 0.97, 0.03)))
    for limits, cuts in [
        ({"max_miss": 0.05}, (0.5, 0.9)),
        ({"max_false_alarm": 0.05}, (0.1, 0.5)),
        ({"max_miss": 0.05, "max_false_alarm": 0.05}, (0.5, 0.5)),
    ]:
        assert Cuts(**certify(apart, options_for(**limits), 0.5)["cuts"]) == cuts


def test_copies_of_a_photo_count_once_and_the_card_says_how_many_more_would_do():
    photos, options = World(0.1, 2).photos(400), options_for(max_miss=0.05)
    found, card = card_of(photos.label, photos.logit, options)
    have = found["held_out_counts"][1]
    assert f"there are {have}. That is {45 - have} more, so label about" in card
    assert "Until then it never says no." in card
    copies = [str(number) for number in range(400)] * 10
    copied, _ = card_of(np.tile(photos.label, 10), np.tile(photos.logit, 10), options, copies)
    assert (copied["held_out_counts"][1], copied["cuts"]["no_below"]) == (have, 0)


def test_a_decider_answers_by_its_two_thresholds(tinted, tiny_folder, tmp_path, monkeypatch):
    flags = ["--question", "Is it <b>red</b>?", "--model", tiny_folder, "--dtype", "float32"]
    flags += [
        "--no-guard",
        "--max-miss",
        "30%",
        "--max-false-alarm",
        "0.01",
        "--out",
        tmp_path / "out",
    ]
    said = invoke("fit", tinted / "labels.csv", *flags).stdout
    assert "with probability 0.95, at most 30% of the photos whose true answer is yes" in said
    assert "1% takes 299 held-out photos whose answer is no" in said
    assert json.loads((tmp_path / "out/decider.json").read_text())["format_version"] == 2
    decider = Decider.load(tmp_path / "out")
    assert decider.promises == [Promise("answer", "miss", 0.3)]
    assert [decider.decide(photo(n)).decision for n in (500, 501)] == ["no", "abstain"]
    assert decider.decide(photo(501), 0.6).decision == "yes"
    client = TestClient(make_app(decider, Limits(None, 10**6, 1)), base_url="http://127.0.0.1")
    assert client.get("/v1/decider").json()["cuts"]["answer"]["yes_above"] == 1

    decider.cuts["answer"] = Cuts(0.01, 0.2)
    monkeypatch.setattr("vlmcal.decider.decider.score", lambda _, readings: readings.logit)
    for p_yes, expected in [
        (0.005, ("no", 0.995, 0.99)),
        (0.1, ("abstain", 0.9, 0.99)),
        (0.3, ("yes", 0.3, 0.2)),
    ]:
        found = decider.judge(Readings(logit([p_yes]), np.zeros((1, 1))), None)
        assert (found.decision, found.confidence, found.threshold) == pytest.approx(expected)
