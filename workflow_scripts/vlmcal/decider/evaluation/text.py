"""An evaluation in plain words and tables, for a terminal."""

import unicodedata
from itertools import groupby

from vlmcal.calibration.certification import answers_needed
from vlmcal.decider.evaluation.comparing import HIGHER, NO_CLEAR_DIFFERENCE, Comparison
from vlmcal.decider.evaluation.measures import Estimate
from vlmcal.decider.evaluation.new_photos import LeftOut
from vlmcal.decider.evaluation.scoring import Evaluation, Score, TaskScore
from vlmcal.decider.evaluation.verdicts import BROKEN, HOLDS, LEVEL, Verdict
from vlmcal.decider.photos import ANSWER

MOST_LEFT_OUT, MOST_ERRORS = 10, 5  # that are named
NAMES = {
    "coverage": "Coverage",
    "unfamiliar": "Unfamiliar",
    "accuracy": "Accuracy",
    "miss": "Misses",
    "false_alarm": "False alarms",
    "auroc": "AUROC",
    "brier": "Brier score",
}
NO_SHARES = ("auroc", "brier")
# For each kind of promise: its words, and the photos that bear on it.
PROMISES = {
    "accuracy": ("at least {} of its decisions are right", "decided photos"),
    "miss": ("at most {} of the true yeses get a no", "true yeses"),
    "false_alarm": ("at most {} of the true noes get a yes", "true noes"),
}


def describe(evaluation: Evaluation) -> str:
    lines = [f"Scored on {_photos(evaluation.photos)}.", *_left_out(evaluation.left_out)]
    lines += [f"WARNING: {warning}" for warning in evaluation.warnings]
    for score in evaluation.deciders:
        lines += ["", f"# {score.folder} ({score.id}): {score.question}", *_decider(score)]
    if evaluation.comparisons:
        lines += _comparisons(evaluation.comparisons)
    return "\n".join(map(printable, lines))


def printable(text: str) -> str:
    """A file's name may hold bytes that are no text, or characters that steer a terminal."""
    return "".join(ascii(c)[1:-1] if unicodedata.category(c) in ("Cc", "Cs") else c for c in text)


def _photos(count: int) -> str:
    return f"{count:,} photo{'s' * (count != 1)}"


def _left_out(left_out: list[LeftOut]) -> list[str]:
    fitted, lines = [own for own in left_out if own.decider], []
    if picked := len(left_out) - len(fitted):
        lines.append(
            f"Left out {_photos(picked)} that a decider deferred or picked, as no fair sample."
        )
    if fitted:
        lines.append(f"Left out {_photos(len(fitted))} known from fitting:")
        lines += [
            f"  - {own.name}: {own.decider} was fitted on {own.cause}"
            for own in fitted[:MOST_LEFT_OUT]
        ]
    if len(fitted) > MOST_LEFT_OUT:
        lines.append(f"  - and {len(fitted) - MOST_LEFT_OUT} more, which --json and --out name")
    return lines


def _decider(score: Score) -> list[str]:
    lines = []
    for name, task in score.tasks.items():
        lines += ["", *([] if name == ANSWER else [f"## {name}", ""]), *_task(task)]
    if chain := score.chain:
        lines += [
            "",
            f"The figures above are for each task alone. In use, '{chain.then}' is skipped where "
            f"'{chain.gate}' is a confident no:",
            *_table(
                [
                    ["Skipped", *_cells(chain.skipped)],
                    ["True yeses skipped", *_cells(chain.yeses_skipped)],
                ]
            ),
        ]
    return lines


def _task(task: TaskScore) -> list[str]:
    commoner = task.commoner
    rows = [
        [NAMES[name], *_cells(own, name), _number(commoner.measures[name], name)]
        for name, own in task.measures.items()
    ]
    header = ["", "Value", "95% interval", "Photos", f"Always '{commoner.answer}'"]
    lines = _table([header, *rows])
    if commoner.accuracy_on_decided is not None:
        lines.append(
            "On just the photos that it decided, always giving their commonest answer is right on "
            f"{commoner.accuracy_on_decided:.1%}."
        )
    if task.groups < task.photos:
        lines.append(
            f"The intervals allow for these {task.photos} photos being {task.groups} groups."
        )
    if any(own.low is None for own in task.measures.values()):
        lines.append(
            "A dash stands where these photos are too few, or too alike, to give a figure."
        )
    if task.classes:
        matrix = [[a, *map(str, row)] for a, row in zip(task.answers, task.confusion, strict=True)]
        errors = [
            [name, *(cell for kind in own.values() for cell in _cells(kind)[:2])]
            for name, own in task.classes.items()
        ]
        lines += ["", *_table([["True \\ given", *task.answers, "(deferred)"], *matrix]), ""]
        lines += _table([["", "Misses", "95% interval", "False alarms", "95% interval"], *errors])
    lines += ["", *([*map(_promise, task.promises)] or ["It has no certified promise to check."])]
    if task.errors:
        lines += ["", f"Its most confident errors, of {len(task.errors)}:"]
        lines += [
            f"  - {own.name}: '{own.decision}' at {own.confidence:.1%}, labelled '{own.truth}'"
            for own in task.errors[:MOST_ERRORS]
        ]
    return lines


def _promise(found: Verdict) -> str:
    words, bearing = PROMISES[found.kind]
    verdict = found.verdict.upper() if found.verdict == BROKEN else found.verdict
    said = f"Promise that {words.format(f'{100 * found.promised:g}%')}: {verdict}. "
    if found.observed is None:
        good = found.promised if found.kind == "accuracy" else 1 - found.promised
        return (
            said + f"There are no {bearing}, and it takes at least {answers_needed(good, LEVEL)}."
        )
    is_grouped = found.independent < 0.9 * found.photos
    said += f"It is {found.observed:.1%} of {found.photos} {bearing}"
    said += f", which count as {found.independent:.0f} independent ones" if is_grouped else ""
    is_within = found.observed >= found.promised
    is_within = is_within if found.kind == "accuracy" else found.observed <= found.promised
    if found.verdict in (HOLDS, BROKEN):
        is_above = (found.verdict == HOLDS) == (found.kind == "accuracy")
        bound = f"least {found.low:.1%}" if is_above else f"most {found.high:.1%}"
        return f"{said}, and so at {bound} with {1 - LEVEL:.0%} confidence."
    if found.more_photos is None:
        return f"{said}. That is too near the promise to foresee how many photos would tell."
    return (
        f"{said}. If that stays, about {_photos(found.more_photos)} more"
        f"{', from new groups,' * is_grouped} would show that it "
        f"{'holds' if is_within else 'is broken'}."
    )


def _comparisons(comparisons: list[Comparison]) -> list[str]:
    lines = []
    for (first, second, task), tests in groupby(comparisons, lambda c: (c.first, c.second, c.task)):
        rows = [["", "Difference", "95% interval", "p (Holm)", "Higher"]]
        for own in tests:
            higher = first if own.verdict == HIGHER else second
            ends = [_number(end, own.measure, "+") for end in (own.low, own.high)]
            rows.append(
                [
                    NAMES[own.measure],
                    _number(own.difference, own.measure, "+"),
                    "-" if own.low is None else " to ".join(ends),
                    "-" if own.p_holm is None or own.doubt else f"{own.p_holm:.3f}",
                    own.verdict if own.verdict == NO_CLEAR_DIFFERENCE else higher,
                ]
            )
        title = f"# {first} minus {second}{'' if task == ANSWER else f', on {task}'}"
        lines += ["", title, "", *_table(rows)]
    doubts = dict.fromkeys(own.doubt for own in comparisons if own.doubt)
    return [
        *lines,
        "",
        *(f"No test is made where {doubt}." for doubt in doubts),
        "Accuracy and errors are at each decider's own thresholds, so read them with the coverage. "
        "A lower Brier score is better.",
    ]


def _number(value: float | None, measure: str, sign: str = "") -> str:
    if value is None:
        return "-"
    return format(value, sign + (".3f" if measure in NO_SHARES else ".1%"))


def _cells(own: Estimate, measure: str = "") -> list[str]:
    ends = (
        "-" if own.low is None else f"{_number(own.low, measure)} to {_number(own.high, measure)}"
    )
    return [_number(own.value, measure), ends, "" if own.of is None else f"{own.count} of {own.of}"]


def _table(rows: list[list[str]]) -> list[str]:
    """The first column is flush left, and the others flush right."""
    widths = [max(map(_width, column)) for column in zip(*rows, strict=True)]
    lines = []
    for row in rows:
        gaps = [" " * (width - _width(cell)) for cell, width in zip(row, widths, strict=True)]
        rest = (gap + cell for gap, cell in zip(gaps[1:], row[1:], strict=True))
        lines.append("  ".join([row[0] + gaps[0], *rest]))
    return lines


def _width(text: str) -> int:
    """In a terminal's columns, of which an ideograph takes two and an accent none."""
    letters = (c for c in text if unicodedata.category(c) not in ("Mn", "Cf"))
    return sum(1 + (unicodedata.east_asian_width(c) in "WF") for c in letters)
