"""One finding of the report, and the wording that all findings of a difference share."""

from collections.abc import Callable
from typing import Any, NamedTuple

import polars as pl

Row = dict[str, Any]
NO_CLEAR_DIFFERENCE = "no clear difference"
MOST_DETAILS = 12  # of a larger family, the report lists this many and the table the rest


class Finding(NamedTuple):
    headline: str
    details: list[str]
    is_tested: bool = True  # only vlmcal's own findings are shown in bold


def of(count: int, total: int, noun: str) -> str:
    return f"{count} of {total} {noun}{'s' * (total != 1)}"


def tested(
    tests: pl.DataFrame, subject: str, ways: dict[str, str], noun: str, detail: Callable[[Row], str]
) -> Finding:
    """What one family of tests shows. `ways` words the verdicts of a gain and of a harm."""
    counts = {words: tests.filter(verdict=verdict).height for verdict, words in ways.items()}
    said = [f"{words} in {of(n, tests.height, noun)}" for words, n in counts.items() if n]
    if not said:
        said = [f"made {NO_CLEAR_DIFFERENCE} ({tests.height} {noun}{'s' * (tests.height != 1)})"]
    rows = tests.to_dicts()
    if len(rows) > MOST_DETAILS:
        rows.sort(key=lambda row: (row["verdict"] != list(ways)[1], row["verdict"] not in ways))
    details = [f"{detail(row)} {reading(row, ways)}" for row in rows[:MOST_DETAILS]]
    if len(rows) > MOST_DETAILS:
        details.append(f"The table has the other {len(rows) - MOST_DETAILS}.")
    return Finding(f"{subject} {', but '.join(said)}.", details)


def reading(test: Row, ways: dict[str, str]) -> str:
    """A test's difference, its interval, and what may be concluded."""
    if test["verdict"] is None:
        return f"Not tested: {test['note']}."
    words = f"it {ways[test['verdict']]}" if test["verdict"] in ways else NO_CLEAR_DIFFERENCE
    low, high = test["difference_low"], test["difference_high"]
    if test["note"]:
        words += f"; {test['note']}"
    elif test["verdict"] not in ways and (low > 0 or high < 0):
        words += " once the number of tests is allowed for"
    ends = f"95% interval {low:+.3f} to {high:+.3f}"
    return f"The change is {test['difference']:+.3f} ({ends}): {words}."


def change(test: Row, name: str, style: str = ".3f") -> str:
    """Word a test as the change from its second value to its first."""
    if test["a"] is None:
        return f"{name}."
    return f"{name}: from {test['b']:{style}} to {test['a']:{style}}."
