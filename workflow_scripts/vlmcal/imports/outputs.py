"""From a table's cells to outputs, each of which is one model's answer to one item."""

import math
import re
from collections import defaultdict
from dataclasses import dataclass, field, replace
from itertools import takewhile
from string import ascii_lowercase

from vlmcal.data.assignment import OTHER_SPLIT_NAMES, SPLITS
from vlmcal.data.cells import as_number, listed, yes_or_no
from vlmcal.data.options import option_columns, options_of
from vlmcal.data.tables import Listed, Row
from vlmcal.errors import InputError, bullets
from vlmcal.imports.files import Table
from vlmcal.names import CHOICE_COLUMNS, COLUMNS_IN_USE

VERDICTS, LOGITS, REPLIES = "confidences", "logits", "replies"  # the three shapes
SCORE = "score_"
MOST_NAME_LETTERS = 200
_MISSING = {"", "nan", "na", "n/a", "#n/a", "<na>", "null", "none"}
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029]")
_WHOLE_FLOAT = re.compile(r"(?<=\d)\.0$")  # how pandas writes whole numbers in a column with gaps


@dataclass(slots=True)
class Output:
    file: str
    place: str  # where a person would find it
    shape: str
    model: str
    item_id: str
    strategy: str | None
    # What the row says of its item.
    group: str | None
    family: str | None
    split: str | None
    question: str | None
    options: tuple[str, ...]
    references: tuple[str, ...]
    # What the model made of it.
    reply: str = ""
    answer: str | None = None
    confidence: float | None = None
    correct: bool | None = None
    logits: tuple[float, ...] = ()
    scores: dict[str, float] = field(default_factory=dict)


class Problems:
    """Gathers faulty rows by their cause, so that one message names them all."""

    def __init__(self) -> None:
        self._rows: dict[str, list[str]] = defaultdict(list)

    def add(self, cause: str, row: str) -> None:
        self._rows[cause].append(row)

    def described(self) -> list[str]:
        return [f"{cause}:{bullets(rows, 10)}" for cause, rows in self._rows.items()]

    def refuse(self) -> None:
        if self._rows:
            raise InputError("\n".join(self.described()))


def read_outputs(table: Table, strategy: str | None) -> tuple[list[Output], list[str]]:
    """The table's outputs, and warnings. `strategy` is that of rows which name none."""
    name, header = table.file.name, table.rows[0][1]
    shape, warnings = _shape_of(name, header)
    if not (table.file.model or "model" in header):
        raise InputError(
            f"{name}: no column named 'model'. Add one, or name the file's model with 'model'."
        )
    reader = _Reader(table, shape, strategy)
    outputs = [output for place, row in table.rows for output in reader.read(place, row)]
    reader.problems.refuse()
    if shape == LOGITS and all(_are_probabilities(output.logits) for output in outputs):
        warnings.append(
            f"{name}: the logits of every row are positive and sum to 1, as probabilities do. If "
            "they are, the softmax flattens them and every figure is wrong. Give their logarithms"
        )
    return outputs, [*warnings, *reader.doubts.described()]


def _are_probabilities(values: tuple[float, ...]) -> bool:
    return min(values) >= 0 and abs(sum(values) - 1) <= 0.02


def _shape_of(name: str, header: Row) -> tuple[str, list[str]]:
    columns = {LOGITS: ("logit_a", "logit_b"), VERDICTS: ("confidence", "correct")}
    columns_of = columns | {REPLIES: ("reply",)}
    shapes = [shape for shape, own in columns_of.items() if header.keys() >= set(own)]
    if not shapes:
        raise InputError(
            f"{name}: an import needs the columns 'confidence' and 'correct', or 'logit_A', "
            f"'logit_B' and so on, or 'reply'; it has {', '.join(map(repr, filter(None, header)))}."
            " Other names go under 'columns', as in {reply: prediction}."
        )
    passed_over = (c for other in columns_of if other != shapes[0] for c in columns_of[other])
    is_read = {"confidence"} if shapes[0] == REPLIES else set()
    unread = ", ".join(repr(c) for c in passed_over if c in header and c not in is_read)
    return shapes[0], [f"{name} is read by its {shapes[0]}, and not by {unread}"] * bool(unread)


class _Reader:
    def __init__(self, table: Table, shape: str, strategy: str | None) -> None:
        self._table, self._shape, self._strategy = table, shape, strategy
        self.problems, self.doubts = Problems(), Problems()
        name, header = table.file.name, table.rows[0][1]
        self._logits = list(takewhile(header.__contains__, (f"logit_{c}" for c in ascii_lowercase)))
        self._options = option_columns(list(header))
        self._scores = [column for column in header if column.startswith(SCORE)]
        stray = [c for c in header if re.fullmatch("logit_[a-z]", c) and c not in self._logits]
        if stray and shape == LOGITS:
            raise InputError(f"{name}: a letter before {stray[0]!r} has no column. Add it.")
        for column in self._scores:
            own = column.removeprefix(SCORE)
            is_taken = COLUMNS_IN_USE.fullmatch(own) or own in CHOICE_COLUMNS
            if is_taken or not re.fullmatch(r"[a-z][a-z0-9_]*", own):
                raise InputError(
                    f"{name}: the score {own!r} cannot have that name, which must be letters, "
                    "digits and _ and no column of vlmcal's results. Rename it under 'columns', "
                    f"as in {{score_mine: {column}}}."
                )
        models = {row.get("model") for _, row in table.rows} - {None, ""}
        if table.file.model and len(models) > 1:
            raise InputError(
                f"{name} holds {len(models)} models, which the study would all call "
                f"{table.file.model!r}. Remove that name."
            )
        self._floats = all(_WHOLE_FLOAT.search(row["id"]) for _, row in table.rows)

    def read(self, line: str, row: Row) -> list[Output]:
        place = f"{self._table.file.name}, {line}"
        output = Output(
            file=self._table.file.name,
            place=place,
            shape=self._shape,
            model=self._name(self._table.file.model or row["model"], "model", place),
            item_id=_WHOLE_FLOAT.sub("", row["id"]) if self._floats else row["id"],
            strategy=self._strategy_of(row, place),
            group=row.get("group") or None,
            family=row.get("family") or None,
            split=self._split(row.get("split", "").lower(), place),
            question=row.get("question") or None,
            options=options_of(row, self._options),
            references=_references(row),
        )
        if not output.item_id:
            self.problems.add("these rows have no id. Give each item one", place)
        for column in self._scores:
            if (value := self._number(row, column, place)) is not None:
                output.scores[column.removeprefix(SCORE)] = value
        if self._shape == LOGITS:
            output.logits = self._logits_of(row, place)
            return [output]
        if "confidence" in row:
            output.confidence = self._confidence(row, place)
        if self._shape == VERDICTS:
            output.answer, output.correct = row.get("answer") or None, self._correct(row, place)
            return [output]
        replies = row["reply"].parts if isinstance(row["reply"], Listed) else [row["reply"]]
        return [replace(output, reply=reply) for reply in replies or [""]]

    def _strategy_of(self, row: Row, place: str) -> str | None:
        name = row.get("strategy") or self._strategy
        return self._name(name, "strategy", place) if name else None

    def _name(self, name: str, what: str, place: str) -> str:
        if not name:
            self.problems.add(f"these rows name no {what}. Fill it in", place)
        elif len(name) > MOST_NAME_LETTERS or _CONTROL.search(name):
            self.problems.add(
                f"a {what}'s name is one line of at most {MOST_NAME_LETTERS} characters",
                f"{place}: {name[:40]!r}",
            )
        return name.replace("\xa0", " ")

    def _split(self, cell: str, place: str) -> str | None:
        split = OTHER_SPLIT_NAMES.get(cell, cell)
        if split and split not in SPLITS:
            self.problems.add("a split is train, dev or test", f"{place}: {cell[:40]!r}")
        return split or None

    def _number(self, row: Row, column: str, place: str) -> float | None:
        cell = row[column]
        if cell.lower() in _MISSING:
            return None
        if (value := as_number(cell)) is None:
            self.problems.add(f"'{column}' must be a finite number", f"{place}: {cell[:40]!r}")
        return value

    def _confidence(self, row: Row, place: str) -> float | None:
        value, cell = self._number(row, "confidence", place), f"{place}: {row['confidence']}"
        if value is None:
            self.doubts.add(
                "these rows have no confidence (it is empty or NaN). They count in accuracy, but "
                "in no measure of calibration",
                place,
            )
        elif 1 < value <= 100:
            self.problems.add(
                "a confidence lies between 0 and 1, and these look like percentages. Divide the "
                "column by 100, or give each its percent sign, as in 85%",
                cell,
            )
        elif value < 0:
            self.problems.add(
                "a confidence lies between 0 and 1. If these are log-probabilities, give their "
                "exponentials",
                cell,
            )
        elif value > 1:
            self.problems.add("a confidence lies between 0 and 1", cell)
        return value

    def _correct(self, row: Row, place: str) -> bool:
        if (answer := yes_or_no(row["correct"])) is None:
            self.problems.add(
                "'correct' must be true or false, yes or no, or 1 or 0. Round a partial credit, "
                "and remove a row that has no verdict",
                f"{place}: {row['correct'][:40]!r}",
            )
        return answer == "yes"

    def _logits_of(self, row: Row, place: str) -> tuple[float, ...]:
        """An item with fewer options leaves its last logits empty. -inf rules an option out."""
        values = [
            -math.inf
            if row[column].lower() in ("-inf", "-infinity")
            else self._number(row, column, place)
            for column in self._logits
        ]
        while values and values[-1] is None:
            values.pop()
        logits = tuple(value for value in values if value is not None)
        if len(logits) < max(2, len(values)) or max(logits) == -math.inf:
            self.problems.add(
                "these rows lack a logit (it is empty or NaN). Only those after an item's last "
                "option may be missing. Correct the rows, or remove them",
                place,
            )
        return logits


def _references(row: Row) -> tuple[str, ...]:
    cell, others = row.get("reference", ""), row.get("alternatives", "")
    parts = cell.parts if isinstance(cell, Listed) else (cell,)
    if not any(parts):
        return ()
    return tuple(filter(None, (*parts, *(listed(others) or others.split("|")))))
