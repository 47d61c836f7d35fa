"""Tell which answers in a study's table mean yes or no, and name those that are in doubt."""

import re
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from vlmcal.data.answers import kind_of, normalise
from vlmcal.data.cells import FOREIGN_PAIRS, is_foreign, yes_or_no
from vlmcal.errors import InputError, bullets
from vlmcal.progress import say

FEWEST_FOR_A_PATTERN = 4
_ASKS_OPENLY = re.compile(r"\W*(?:\w+ )?(how|what|which|where|when|who|why|count)\b", re.IGNORECASE)
_ASKS_YES_OR_NO = re.compile(
    r"\W*(is|are|was|were|do|does|did|has|have|can|could|will|would|should)\b(?!.* or )",
    re.IGNORECASE,
)
# Such as #N/A, #DIV/0! and #NAME?, in any language, but not #1 or the colour #ABCDEF.
_FORMULA_ERROR = re.compile(r"#(?:\S+[!?]|N[./]?[ADV]|N/B|NB|Н/Д)|Err:\d+")  # noqa: RUF001


class Answered(NamedTuple):
    place: str
    question: str
    cell: str


def read_answers(rows: Sequence[Answered]) -> list[str]:
    """Each cell as "yes" or "no" where it means that, and otherwise as it is written."""
    written = {normalise(row.cell) for row in rows} - {""}
    only_labels = all(map(yes_or_no, written))
    # "Sand" is Danish for true, so a foreign word counts only beside its opposite, or all alone.
    paired = {w for pair in FOREIGN_PAIRS if {*pair} <= written or {*pair} > written for w in pair}
    answers = [_answer(row, only_labels, paired) for row in rows]
    _warn_of_strays(rows, answers)
    return answers


def _answer(row: Answered, only_labels: bool, paired: set[str]) -> str:
    """A 1 is a yes after "Is there...?", and a count after "How many...?"."""
    label, word = yes_or_no(row.cell), normalise(row.cell)
    if label is None or word in ("yes", "no", "true", "false"):
        return label or row.cell
    if is_foreign(word) and word not in paired:
        return row.cell
    if _ASKS_YES_OR_NO.match(row.question):
        return label
    if _ASKS_OPENLY.match(row.question):
        return re.sub(r"[.,]00?$", "", row.cell)  # but 1,000 may be a thousand
    if only_labels or is_foreign(word):
        return label
    raise InputError(
        f"{row.place}: the answer {row.cell!r} could mean {label}, or itself. Write '{label}', or "
        "the answer in words."
    )


def _warn_of_strays(rows: Sequence[Answered], answers: list[str]) -> None:
    """Name the rows that become open questions, although they look meant as closed ones."""
    kinds = {answer: kind_of(answer) for answer in set(answers)}
    mostly_closed = 2 * sum(kinds[answer] == "closed" for answer in answers) > len(answers)
    two_words = len(kinds) == 2 and len(answers) >= FEWEST_FOR_A_PATTERN
    by_question: dict[str, set[str]] = defaultdict(set)
    for row, answer in zip(rows, answers, strict=True):
        by_question[row.question].add(kinds[answer])

    def is_stray(row: Answered) -> bool:
        if _FORMULA_ERROR.fullmatch(row.cell) or "closed" in by_question[row.question]:
            return True
        if _ASKS_OPENLY.match(row.question) or " or " in row.question:
            return False
        asks_closed = bool(_ASKS_YES_OR_NO.match(row.question))
        return asks_closed or mostly_closed or two_words or is_foreign(normalise(row.cell))

    strays = [
        f"{row.place}: {row.cell[:40]!r}"
        for row, answer in zip(rows, answers, strict=True)
        if answer and kinds[answer] == "open" and is_stray(row)
    ]
    if strays:
        say(
            "warning: these answers are neither yes nor no, so their questions count as open. If "
            f"they are not, write yes or no, or remove the rows:{bullets(strays)}"
        )
