import numpy as np
import pytest
from scipy.optimize import brentq

from vlmcal import accuracy_bounds
from vlmcal.stats.sequential import Alarm, Detector, earlier_share, highest_share, lowest_share


def chance_of_ever_failing(chances, delta):
    """Exactly, by following the distribution of the count through the runs that have not failed."""
    alive = np.ones(1)
    for total, chance in enumerate(chances, 1):
        alive = np.convolve(alive, [1 - chance, chance])
        count, average = np.arange(total + 1), np.mean(chances[:total])
        alive *= lowest_share(count, total, delta) <= average
        alive *= highest_share(count, total, delta) >= average
    return 1 - alive.sum()


@pytest.mark.parametrize(
    "chances",
    [[0.5] * 300, [0.96] * 300, [0.99] * 150 + [0.5] * 150, np.linspace(0.05, 0.95, 300)],
    ids=["even", "high", "drop", "drift"],
)
def test_the_bounds_hold_the_average_so_far_at_every_look(chances):
    assert 0.001 < chance_of_ever_failing(chances, 0.1) < 0.1


def test_the_bounds_follow_a_drop_and_are_not_intersected():
    low, high = accuracy_bounds([1] * 1000 + [0] * 1000, 0.1)
    assert low[999] > 0.99
    assert 0.45 < low[-1] < 0.5 < high[-1] < 0.55


@pytest.mark.parametrize(("right", "total"), [(3, 3), (19, 20), (384, 400), (40_000, 100_000)])
def test_the_low_bound_is_where_the_mean_of_the_bets_reaches_two_over_delta(right, total):
    def excess(share):
        bets = 2.0 ** np.arange(-7, 3)
        logs = bets * right - total * np.log(1 - share + share * np.exp(bets))
        return np.logaddexp.reduce(logs) - np.log(10 * 2 / 0.1)

    low, high = accuracy_bounds(np.arange(total) < right, 0.1)
    assert low.shape == high.shape == (total,)
    assert low[-1] == pytest.approx(brentq(excess, 0, 1), abs=1e-8)
    mirrored, _ = accuracy_bounds(np.arange(total) >= right, 0.1)
    assert high[-1] == pytest.approx(1 - mirrored[-1])


def test_an_accuracy_of_96_shows_90_within_400_audits():
    runs = np.random.default_rng(0).random((200, 400)) < 0.96
    lows = np.array([accuracy_bounds(run, 0.1)[0] for run in runs])
    assert (lows[:, -1] >= 0.9).mean() > 0.8


@pytest.mark.parametrize("delta", [1e-300, 0.01, 0.999])
@pytest.mark.parametrize("correct", [[True], [0] * 500, [1] * 500, [0, 1] * 250])
def test_the_bounds_lie_around_the_mean_and_between_0_and_1(correct, delta):
    low, high = accuracy_bounds(correct, delta)
    mean = np.cumsum(correct) / np.arange(1, len(correct) + 1)
    assert ((low >= 0) & (low <= mean) & (mean <= high) & (high <= 1)).all()


@pytest.mark.parametrize(
    ("correct", "delta", "message"),
    [
        ([], 0.1, "correct is empty"),
        ([1, 0.5], 0.1, "position 1 holds 0.5"),
        ([1, None], 0.1, "missing value"),
        ([[1, 0]], 0.1, "flat list"),
        (["yes"], 0.1, "list of numbers"),
        *[([1], bad, "delta must lie strictly") for bad in (0, 1, 10, float("nan"), "0.1", None)],
    ],
)
def test_bad_input_is_named(correct, delta, message):
    with pytest.raises(ValueError, match=message):
        accuracy_bounds(correct, delta)


def test_the_detector_follows_the_shiryaev_roberts_recursion():
    events = np.random.default_rng(1).random(3000) < np.repeat([0.04, 0.3], [2500, 500])
    odds, sums, place = np.array([2.0, 8.0]), np.zeros(2), -1
    while sums.mean() < 1e5:
        place += 1
        risen = 0.1 * odds / (0.9 + 0.1 * odds)
        sums = (1 + sums) * (risen / 0.1 if events[place] else (1 - risen) / 0.9)
    (alarm,) = Detector((2, 8), 1e5).alarms(events, 0.1)
    assert (alarm.raised, alarm.cleared) == (place, None)
    assert abs(alarm.began - 2500) < 30


def test_false_alarms_are_as_rare_as_stated_and_not_much_rarer():
    runs = np.random.default_rng(2).random((300, 3000)) < 0.1
    waits = [Detector((2, 8), 200).alarms(run, 0.1)[0].raised + 1 for run in runs]
    assert 200 < np.mean(waits) < 500


def test_an_alarm_clears_only_on_evidence_and_can_be_raised_again():
    detector = Detector((2, 8), 1e5)
    # Each error multiplies one of the two sums by 8 / 1.7: the seventh takes their mean to 62,000.
    burst = [False] * 100 + [True] * 20
    assert detector.alarms(np.array(burst + [False] * 20), 0.1, 0.1) == [Alarm(100, 107, None)]
    first, second = detector.alarms(np.array(burst + [False] * 200 + burst), 0.1, 0.1)
    assert 150 < first.cleared < 200
    assert second == Alarm(420, 427, None)


@pytest.mark.parametrize("length", [0, 1, 2, 50, 51, 1000])
def test_the_baseline_sees_only_earlier_events(length):
    events = np.random.default_rng(3).random(1200) < 0.05
    changed = np.concatenate([events[:length], ~events[length:]])
    assert len(earlier_share(events[:length])) == length
    assert (earlier_share(events)[: length + 1] == earlier_share(changed)[: length + 1]).all()
    assert 0.05 < earlier_share(events)[-1] < 0.09
