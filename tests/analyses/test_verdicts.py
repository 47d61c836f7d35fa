import pytest

from specs import sliced
from vlmcal.analyses.comparison import ComparisonSettings
from vlmcal.analyses.verdicts import judge_family


def judged(metric="auroc", low=0.03, high=0.05, p=0.001, others=0, resamples=10_000, parse_rate=1):
    row = {"metric": metric, "difference_low": low, "difference_high": high, "p": p}
    row |= {"n": 100, "parse_rate": parse_rate}
    judge_family(
        [row, *({} for _ in range(others))],
        sliced(ComparisonSettings, resamples=resamples),
        ("A better", "B better"),
    )
    return row


@pytest.mark.parametrize(
    ("test", "verdict"),
    [
        ({}, "A better"),
        ({"metric": "brier"}, "B better"),
        ({"metric": "ece", "low": -0.05, "high": -0.03}, "A better"),
        ({"p": 0.02, "others": 2}, "inconclusive"),
        ({"low": -0.015, "high": 0.015, "p": 0.9}, "equivalent"),
        ({"metric": "aurc", "low": -0.015, "high": 0.015, "p": 0.9}, "inconclusive"),
    ],
)
def test_the_four_verdicts(test, verdict):
    assert judged(**test)["verdict"] == verdict


def test_a_family_too_large_to_reject_says_so():
    assert "use at least 240" in judged(others=5, resamples=200)["note"]
    assert "note" not in judged(others=5, resamples=240)


def test_a_verdict_on_a_handful_of_answers_says_so():
    assert "fewer than 30 answers" in judged(parse_rate=0.09)["note"]
