"""From paired resamples to verdicts. Every claim of a difference passes through here.

The four verdicts are those of Section 4 of the yes/no paper.
"""

import numpy as np
import polars as pl

from vlmcal.analyses.analysis import Resampling
from vlmcal.analyses.cells import Row
from vlmcal.analyses.settings import WithMargins
from vlmcal.stats.arrays import Floats
from vlmcal.stats.bootstrap import FEWEST_GROUPS, Resampler, interval, p_value, unbiased
from vlmcal.stats.significance import holm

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
        "doubt": doubt,
    }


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


def judge_family(family: list[Row], settings: Resampling, better: tuple[str, str]) -> None:
    """Add Holm's p and a verdict to each row. A test in doubt, or not run, counts as p = 1.

    Only settings that have margins can find two values equivalent.
    """
    if not family:
        return
    resamples = settings.resamples
    raw = [1.0 if row.get("doubt") else row.get("p", 1.0) for row in family]
    for row, adjusted in zip(family, holm(raw), strict=True):
        row["tests"] = len(family)
        if "p" not in row:
            continue
        row |= {"p_holm": adjusted, "verdict": _verdict(row, adjusted, settings, better)}
        if row.get("doubt"):
            row["note"] = f"no verdict is drawn where {row['doubt']}"
        elif "difference_low" in row and 2 * len(family) / (resamples + 1) > ALPHA:
            row["note"] = (
                f"{resamples} resamples can never reject in a family of {len(family)} tests; "
                f"use at least {round(2 * len(family) / ALPHA)}"
            )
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
