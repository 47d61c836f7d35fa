"""From paired bootstrap differences to verdicts, as in Section 4 of the yes/no paper."""

from typing import Any

from vlmcal.analyses.cells import Row
from vlmcal.stats.arrays import Floats
from vlmcal.stats.bootstrap import interval, p_value
from vlmcal.stats.significance import holm

ALPHA = 0.05
FEW_ANSWERS = 30  # below this, a percentile interval is far too narrow
HIGHER_IS_BETTER = ("accuracy", "auroc")
TEST_NUMBERS = ["a", "b", "difference", "difference_low", "difference_high", "p", "p_holm", "tests"]


def summarise(a: float, b: float, differences: Floats) -> Row:
    low, high = interval(differences)
    ends = {"difference_low": low, "difference_high": high}
    return {"a": a, "b": b, "difference": a - b, "p": p_value(differences)} | ends


def judge_family(family: list[Row], settings: dict[str, Any], better: tuple[str, str]) -> None:
    """Add Holm's p and a verdict to each row. A test that could not be run counts as p = 1."""
    if not family:
        return
    resamples = settings["resamples"]
    powerless = 2 * len(family) / (resamples + 1) > ALPHA
    for row, adjusted in zip(family, holm([row.get("p", 1.0) for row in family]), strict=True):
        row["tests"] = len(family)
        if "p" in row:
            row |= {
                "p_holm": adjusted,
                "verdict": _verdict(row, adjusted, settings["margins"], better),
            }
            if row["n"] * row.get("parse_rate", 1) < FEW_ANSWERS and row["metric"] != "accuracy":
                row["note"] = f"a verdict rests on fewer than {FEW_ANSWERS} answers, and is weak"
            if powerless:
                row["note"] = (
                    f"{resamples} resamples can never reject in a family of {len(family)} tests; "
                    f"use at least {round(2 * len(family) / ALPHA)}"
                )


def _verdict(row: Row, p_holm: float, margins: dict[str, float], better: tuple[str, str]) -> str:
    low, high = row["difference_low"], row["difference_high"]
    if p_holm <= ALPHA and (low > 0 or high < 0):
        return better[0] if (low > 0) == (row["metric"] in HIGHER_IS_BETTER) else better[1]
    margin = margins.get(row["metric"])
    return "equivalent" if margin and -margin <= low and high <= margin else "inconclusive"
