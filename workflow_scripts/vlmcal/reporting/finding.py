"""One finding of the report, and the wording that all findings of a difference share."""

from collections.abc import Callable, Iterable
from itertools import islice
from statistics import median
from typing import Any, NamedTuple

import polars as pl

from vlmcal.reporting.terms import KINDS, title

Row = dict[str, Any]
NO_CLEAR_DIFFERENCE = "no clear difference"
TOO_LITTLE = ", but the evidence was too little for any verdict"  # where every test is in doubt
UNCLEAR = ("inconclusive", "no clear gap")  # verdicts
MOST_DETAILS = 12  # a larger family is summed up, and its tests are left to the table
MOST_NAMES, MOST_NOTES = 8, 3
MOST_STRATEGIES = 2  # that one answer tells of in full
CLAIM = "^(model|model_[ab]|smaller|larger|method|metric|verdict)$"  # the columns that make one
# What the first screen answers, in its order. An analysis may add a question of its own.
QUESTIONS = ANY_GOOD, WHICH_MODEL, HOW_FAR, WHICH_METHOD, ABSTAINING = (
    "Better than guessing?",
    "Which model?",
    "Can confidence be believed?",
    "Which method helps?",
    "Does abstaining help?",
)


class Finding(NamedTuple):
    """What one statistic shows. With a `question`, it also answers that on the first screen."""

    headline: str
    details: list[str]
    is_tested: bool = True  # only vlmcal's own findings are shown in bold
    question: str | None = None
    answer: str | None = None  # in plain words, with an interval. By default it is the headline
    limits: tuple[str, ...] = ()  # sentences for "What the data cannot tell"


def of(count: int, total: int, noun: str) -> str:
    return f"{count} of {total} {noun}{'s' * (total != 1)}"


def questions(kind: str) -> str:
    """The words for the questions of one kind."""
    if kind == "unknown":
        return "questions of unknown kind"
    return f"{KINDS.get(kind, kind)} questions"


def listed(names: Iterable[str], most: int = MOST_NAMES) -> str:
    """Names as "a, b and c". Of too many, the first are named and the rest counted."""
    *first, last = names = list(names)
    if len(names) > most:
        first, last = names[: most - 1], f"{len(names) - most + 1} more"
    return f"{', '.join(first)} and {last}" if first else last


def span(values: Iterable[float], style: str) -> str:
    """The least and the greatest value, or one alone where the two are written alike."""
    ordered = sorted(values)
    return " to ".join(dict.fromkeys(format(end, style) for end in (ordered[0], ordered[-1])))


def in_points(row: Row, name: str) -> str:
    """A difference of two shares, with its interval."""
    value, low, high = (100 * row[name + end] for end in ("", "_low", "_high"))
    ends = f"95% interval {low:+z.1f} to {high:+z.1f}"
    return f"{value:+z.1f} points, {ends}{_unconfirmed(row, name)}"


def with_interval(test: Row) -> str:
    low, high = test["difference_low"], test["difference_high"]
    ends = f"95% interval {low:+z.3f} to {high:+z.3f}"
    return f"{test['difference']:+z.3f}, {ends}{_unconfirmed(test, 'difference')}"


def _unconfirmed(test: Row, name: str) -> str:
    """An interval must not pass for a verdict that was not given."""
    if test["verdict"] == "inconclusive" and test["note"]:
        return f"; {title(test['note'], 'note').partition(';')[0]}"
    if test["verdict"] not in UNCLEAR or test[f"{name}_low"] <= 0 <= test[f"{name}_high"]:
        return ""
    return "; not clear once the number of tests is allowed for"


def strongest(tests: pl.DataFrame, verdicts: Iterable[str]) -> Row | None:
    """The largest difference with one of these verdicts, or else the largest with an interval."""
    is_clear = pl.col("verdict").is_in(list(verdicts))
    ranked = tests.drop_nulls(["verdict", "difference_low"])
    ranked = ranked.sort(is_clear, pl.col("difference").abs(), maintain_order=True)
    return ranked.row(-1, named=True) if ranked.height else None


def tested(
    tests: pl.DataFrame,
    subject: str,
    ways: dict[str, str],
    noun: str,
    detail: Callable[[Row], str],
    question: str | None = None,  # noqa: PT028, as this is no test
) -> Finding:
    """What one family of tests shows. `ways` words the verdicts of a gain and of a harm."""

    def in_full(row: Row) -> str:
        return f"{detail(row)} {reading(row, ways)}"

    is_short = tests.height <= MOST_DETAILS
    details = list(map(in_full, tests.to_dicts())) if is_short else _summary(tests, ways, in_full)
    answer = headline = f"{subject} {counted(tests, ways, noun)}."
    if example := strongest(tests, ways):
        largest = "Largest change: " if tests.height > 1 else ""
        answer += f" {largest}{detail(example).removesuffix('.')} ({with_interval(example)})."
    return Finding(headline, details, question=question, answer=answer)


def across_strategies(
    families: list[pl.DataFrame], clear: Iterable[str], word: Callable[[pl.DataFrame], Finding]
) -> Finding:
    """The finding of the first strategy, and what each other one shows with a `clear` verdict.

    The answer tells of another strategy in full where that has a verdict which the first lacks.
    """
    (first, *others), is_clear = families, pl.col("verdict").is_in(list(clear))

    def verdicts(rows: pl.DataFrame) -> set[tuple[str, ...]]:
        return set(rows.filter(is_clear).select(CLAIM).rows())

    finding, told = word(first), verdicts(first)
    details, answer, rest = list(finding.details), [finding.answer or finding.headline], []
    for rows in others:
        if found := verdicts(rows):
            other = word(rows)
            details.append(other.answer or other.headline)
            if found - told and len(answer) < MOST_STRATEGIES:
                answer.append(details[-1])
                told |= found
            else:
                rest.append(title(rows["strategy"][0]))
    if rest:
        answer.append(f"There are clear results with {listed(rest, 4)} confidence too.")
    return finding._replace(details=details, answer=" ".join(answer))


def counted(tests: pl.DataFrame, ways: dict[str, str], noun: str) -> str:
    """How many of the tests show a gain, and how many a harm."""
    counts = {words: tests.filter(verdict=verdict).height for verdict, words in ways.items()}
    said = [f"{words} in {of(n, tests.height, noun)}" for words, n in counts.items() if n]
    plural = "s" * (tests.height != 1)
    return ", but ".join(said) or f"made {NO_CLEAR_DIFFERENCE} ({tests.height} {noun}{plural})"


def _summary(tests: pl.DataFrame, ways: dict[str, str], in_full: Callable[[Row], str]) -> list[str]:
    """The size of the gains and of the harms, each with its largest case, and then the rest."""
    details = []
    for verdict, words in ways.items():
        own = tests.filter(verdict=verdict).sort(pl.col("difference").abs())
        sizes = own["difference"].abs().to_list()
        if len(sizes) > 1:
            details.append(
                f"Where it {words}, it did so by {sizes[0]:.3f} to {sizes[-1]:.3f}, with a median "
                f"of {median(sizes):.3f}. The largest is {in_full(own.row(-1, named=True))}"
            )
        elif sizes:
            details.append(in_full(own.row(0, named=True)))
    if not details and (example := strongest(tests, ways)):
        details.append(f"The largest change is {in_full(example)}")
    if unclear := tests.filter(~pl.col("verdict").is_in(list(ways))).height:
        details.append(f"In {unclear} there is {NO_CLEAR_DIFFERENCE}.")
    if "unshared" in tests.columns and (partial := tests.filter(pl.col("unshared") > 0)).height:
        details.append(f"In {partial.height}, {on_shared_items(partial)}.")
    notes = tests.drop_nulls("note").group_by("note", maintain_order=True)
    for (note,), own in islice(notes, MOST_NOTES):
        untested = "" if own["verdict"].count() else ", which were not tested"
        details.append(f"In {own.height}{untested}: {title(str(note), 'note')}.")
    return [*details, f"The table has all {tests.height}."]


def on_shared_items(tests: pl.DataFrame) -> str:
    """Say how many items these tests rest on, each of which left some out."""
    count = span(tests["n"], "d")
    return f"the two sides answered different items, and only the {count} that they share count"


def reading(test: Row, ways: dict[str, str]) -> str:
    """A test's difference, its interval, and what may be concluded."""
    if test["verdict"] is None:
        return f"Not tested: {title(test['note'], 'note')}."
    words = f"it {ways[test['verdict']]}" if test["verdict"] in ways else NO_CLEAR_DIFFERENCE
    low, high = test["difference_low"], test["difference_high"]
    if test["note"]:
        words += f"; {test['note']}"
    elif test["verdict"] not in ways and (low > 0 or high < 0):
        words += " once the number of tests is allowed for"
    ends = f"95% interval {low:+.3f} to {high:+.3f}"
    if test.get("unshared"):
        ends += f", on the {test['n']} items that both answered"
    return f"The change is {test['difference']:+.3f} ({ends}): {words}."


def change(test: Row, name: str, style: str = ".3f") -> str:
    """Word a test as the change from its second value to its first."""
    if test["a"] is None:
        return f"{name}."
    return f"{name}: from {test['b']:{style}} to {test['a']:{style}}."
