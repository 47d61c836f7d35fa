"""Compare deciders in pairs, on the same photos and the same resamples of their groups."""

from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np

from vlmcal.analyses.verdicts import ALPHA, COLLAPSED, correct_family, summarise
from vlmcal.decider.evaluation.measures import RESAMPLES, SEED, Answers, Measure, Share
from vlmcal.stats.bootstrap import Resampler, UndefinedError, is_rare
from vlmcal.stats.groups import effective_rows
from vlmcal.stats.significance import binomial_p_value, mcnemar

HIGHER, LOWER, NO_CLEAR_DIFFERENCE = "higher", "lower", "no clear difference"
NOT_COMPARED = ("unfamiliar",)  # the coverage holds it, and each test weakens the others


@dataclass(frozen=True)
class Comparison:
    first: str
    second: str
    task: str
    measure: str
    difference: float | None  # the first's less the second's
    low: float | None
    high: float | None
    p_holm: float | None
    verdict: str  # on the first
    doubt: str | None  # why no difference could have been clear


def compare(answers: dict[str, dict[str, Answers]]) -> list[Comparison]:
    """`answers` is by decider and task. All the tests are one family for Holm's correction."""
    tests = {}
    for first, second in combinations(answers, 2):
        for task, own in answers[first].items():
            resampler, others = Resampler(own.group, RESAMPLES, SEED), answers[second][task]
            theirs = others.measures()
            for name, ours in own.measures().items():
                if name not in NOT_COMPARED:
                    tests[first, second, task, name] = _test(ours, theirs[name], resampler)
    if tests:
        correct_family(list(tests.values()), RESAMPLES)
    return [_judged(key, test) for key, test in tests.items()]


def _test(first: Measure, second: Measure, resampler: Resampler) -> dict[str, Any]:
    a, b = (float(own(resampler.once)[0]) for own in (first, second))
    if np.isnan(a - b):
        return {"doubt": "a decider has no such figure on these photos"}
    try:
        differences = resampler.draw(lambda weights: first(weights) - second(weights))
    except UndefinedError as error:
        return {"difference": a - b, "doubt": f"there are {error}"}
    test = summarise(resampler, (a, b), differences, min(first.support, second.support))
    if isinstance(first, Share) and isinstance(second, Share):
        exact = _exact_p_value(first, second, a, b)
        test |= {name: max(test[name], exact) for name in ("p", "p_tail")}
    if np.ptp(differences) < 1e-12:  # agreeing on every photo so far is no certainty
        test |= {"difference_low": None, "difference_high": None}
        test["doubt"] = test["doubt"] if test["doubt"] != COLLAPSED else None
    return test


def _exact_p_value(first: Share, second: Share, a: float, b: float) -> float:
    """Resamples cannot show an outcome that the photos lack, so they overrate a few errors."""
    if np.array_equal(among := first.among, second.among):
        return mcnemar(first.values[among], second.values[among], first.group[among].tolist())
    found = [0.0]
    for own, share, other in (first, a, b), (second, b, a):
        rows = effective_rows(own.values[own.among], own.group[own.among])
        if is_rare(share, rows):
            found.append(binomial_p_value(share, rows, other))
    return max(found)


def _judged(key: tuple[str, str, str, str], test: dict[str, Any]) -> Comparison:
    names = ("difference", "difference_low", "difference_high", "p_holm")
    difference, low, high, p = (None if test.get(n) is None else float(test[n]) for n in names)
    verdict = NO_CLEAR_DIFFERENCE
    if difference and p is not None and p <= ALPHA and (low is None or low * (high or 0) > 0):
        verdict = HIGHER if difference > 0 else LOWER
    return Comparison(*key, difference, low, high, p, verdict, test["doubt"])
