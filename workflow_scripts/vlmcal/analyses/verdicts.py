"""From paired resamples to verdicts. Every claim of a difference passes through here.

The four verdicts are those of Section 4 of the yes/no paper.
"""

import numpy as np
import polars as pl

from vlmcal.analyses.analysis import Resampling
from vlmcal.analyses.cells import Row
from vlmcal.analyses.settings import WithMargins
from vlmcal.stats.arrays import Floats
from vlmcal.stats.bootstrap import (
    FEWEST_GROUPS,
    Resampler,
    interval,
    is_rare,
    p_value,
    tail_p_value,
    unbiased,
)
from vlmcal.stats.significance import binomial_p_value, holm, jeffreys_interval

ALPHA = 0.05
FEW_ANSWERS = 30  # below this, an interval is rough
FEWEST_FOR_A_VERDICT = 15  # effective groups
LEAST_READ = 0.5  # of a model's replies. With less, a result describes the parser's leavings
HIGHER_IS_BETTER = ("accuracy", "auroc")
INCONCLUSIVE = "inconclusive"
LOWER_OR_HIGHER = ("lower", "higher")  # the verdicts on a change in an error
HEAD_VERDICTS = ("head better", "head worse")
GAIN_OR_HARM = dict(zip(HEAD_VERDICTS, ("raised AUROC", "lowered AUROC"), strict=True))
COLLAPSED = "the interval has no width"
NO_VERDICT = "no verdict is drawn where"
FEWEST_FOR_TAILS = 1000  # resamples. With fewer, an interval's ends are too rough to go beyond
EXTRAPOLATED = "a p too small for the resamples to count is extrapolated from its interval"
TEST_NUMBERS = [
    *["a", "b", "difference", "difference_low", "difference_high"],
    *["groups", "read_share", "p", "p_holm", "tests"],
]


def summarise(
    resampler: Resampler,
    seen: tuple[float, float],
    differences: Floats,
    support: float,
    biases: tuple[float, float] | None = None,
    read_share: float = 1,
) -> Row:
    """The test of the first value less the second, with any `doubt` that bars a verdict.

    `support` is the effective groups that the metric rests on. `biases` are the most by which noise
    has raised each value, for an ECE or ACE.
    """
    (a, b), groups = seen, resampler.support()
    doubt = doubt_of(differences, groups, support, read_share)
    if doubt == COLLAPSED and abs(a - b) < 1e-12 and 0 < a < 1:
        doubt = None  # neither is perfect, and yet no resample parts them: they are the same
    differences = resampler.widened(differences, support)
    if biases and np.ptp(differences) > 1e-12:
        differences = unbiased(differences, a - b, *biases)
    low, high = interval(differences).clip(-1, 1)
    return {"a": a, "b": b, "difference": a - b, "difference_low": low, "difference_high": high} | {
        "groups": groups,
        "read_share": read_share,
        "p": p_value(differences),
        "p_tail": tail_p_value(differences, a - b, support),
        "doubt": doubt,
    }


def shortfall(
    draws: Floats, accuracy: float, expected: float, rows: float, groups: float
) -> tuple[float, float, Row]:
    """The interval and p-values of an expected accuracy less that of `rows` effective rows."""
    low, high = interval(draws).clip(-1, 1)
    tests = {"p": p_value(draws), "p_tail": tail_p_value(draws, expected - accuracy, groups)}
    if is_rare(accuracy, rows):  # resamples cannot show an outcome that the data lacks
        least, most = jeffreys_interval(accuracy, rows)
        low, high = min(low, expected - most), max(high, expected - least)
        exact = binomial_p_value(accuracy, rows, expected)
        tests = {name: max(p, exact) for name, p in tests.items()}
    return low, high, tests


def doubt_of(
    draws: Floats | None, groups: float, support: float, read_share: float = 1
) -> str | None:
    """Why a test supports no verdict, whatever its p-value. None if nothing is wrong."""
    if read_share < LEAST_READ:
        return "most replies could not be read"
    if groups < FEWEST_FOR_A_VERDICT - 1e-9:
        return f"the answers come from fewer than {FEWEST_FOR_A_VERDICT} independent groups"
    if support < FEWEST_GROUPS:
        return f"fewer than {FEWEST_GROUPS} groups have the rarer outcome"
    if draws is not None and np.ptp(interval(draws)) < 1e-9:
        return COLLAPSED
    return None


def correct_family(family: list[Row], resamples: int) -> None:
    """Add Holm's p to each test, and a `limit` if the resamples are too few for such a family.

    A test in doubt, or not run, counts as p = 1. Where counting resamples could never reject, a
    test takes its `p_tail` instead.
    """
    resampled = [row for row in family if "p_tail" in row or "difference_low" in row]
    for row in resampled if 2 * len(family) / (resamples + 1) > ALPHA else ():
        if resamples < FEWEST_FOR_TAILS or "p_tail" not in row:
            row["limit"] = (
                f"{resamples} resamples can never reject in a family of {len(family)} tests; "
                f"use at least {round(2 * len(family) / ALPHA)}"
            )
        elif row["p_tail"] < row["p"]:
            row |= {"p": row["p_tail"], "limit": EXTRAPOLATED}
    raw = [1.0 if row.get("doubt") else row.get("p", 1.0) for row in family]
    for row, adjusted in zip(family, holm(raw), strict=True):
        row |= {"tests": len(family)} | ({"p_holm": adjusted} if "p" in row else {})


def judge_family(family: list[Row], settings: Resampling, better: tuple[str, str]) -> None:
    """Add Holm's p and a verdict to each row.

    Only settings that have margins can find two values equivalent.
    """
    if not family:
        return
    correct_family(family, settings.resamples)
    for row in family:
        if "p" not in row:
            continue
        row["verdict"] = _verdict(row, row["p_holm"], settings, better)
        if row.get("doubt"):
            row["note"] = f"{NO_VERDICT} {row['doubt']}"
        elif "limit" in row:
            row["note"] = row["limit"]
        elif row["n"] * row.get("parse_rate", 1) < FEW_ANSWERS and row["metric"] != "accuracy":
            row["note"] = f"a verdict rests on fewer than {FEW_ANSWERS} answers, and is weak"


def judge_each(rows: list[Row], key: str, settings: Resampling, better: tuple[str, str]) -> None:
    """Judge as one family the rows that share a value of `key`."""
    for value in {row[key] for row in rows}:
        judge_family([row for row in rows if row[key] == value], settings, better)


def notes_on_verdicts(tests: pl.DataFrame, table: str) -> list[str]:
    """A caution for each note that stands beside a verdict."""
    notes = tests.drop_nulls("verdict")["note"].drop_nulls().unique().sort()
    return [f"In the {table} table, {note}." for note in notes]


def too_few_resamples(tests: pl.DataFrame) -> list[str]:
    """A sentence for a finding whose family could not have given any verdict."""
    notes = tests["note"].str.extract(r"(\d+ resamples can never [^;]*; [^;]*)").drop_nulls()
    return [f"{note}, in 'bootstrap.resamples'." for note in notes.unique().sort()]


def _verdict(row: Row, p_holm: float, settings: Resampling, better: tuple[str, str]) -> str:
    if row.get("doubt"):
        return INCONCLUSIVE
    resampled = "difference_low" in row  # an exact test has no interval
    low, high = (row[f"difference_{end}" if resampled else "difference"] for end in ("low", "high"))
    if p_holm <= ALPHA and (low > 0 or high < 0):
        return better[0] if (low > 0) == (row["metric"] in HIGHER_IS_BETTER) else better[1]
    margins = settings.margins.model_dump() if isinstance(settings, WithMargins) else {}
    margin = margins.get(row["metric"]) if resampled else None
    return "equivalent" if margin and -margin <= low and high <= margin else INCONCLUSIVE
