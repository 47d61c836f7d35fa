"""The table and finding that set each model against a constant answer."""

import polars as pl

from vlmcal.analyses.overconfidence import MODEL_VERDICTS
from vlmcal.analyses.scope import by_strategy, left_out
from vlmcal.analyses.verdicts import too_few_resamples
from vlmcal.reporting.finding import (
    ANY_GOOD,
    MOST_DETAILS,
    Finding,
    Row,
    in_points,
    listed,
    of,
    questions,
)
from vlmcal.reporting.table import CELL, TEST, N, Table, estimate, number, text
from vlmcal.reporting.terms import title

BETTER = pl.col("verdict").eq_missing(MODEL_VERDICTS[0])
READINGS = dict(zip(MODEL_VERDICTS, (": clearly better", ": clearly worse"), strict=True))


def table(frame: pl.DataFrame) -> Table:
    caption = (
        "The accuracy of all n yes/no or multiple-choice answers, with an unread one counting as "
        "wrong, against that of always giving the answer that is most often right. Intervals are "
        "95%. Holm's correction covers each strategy's rows. Open questions are left out."
    )
    columns = [
        *CELL,
        N,
        estimate("a", "Accuracy"),
        text("always", "Always answering"),
        number("b", "Its accuracy"),
        *TEST,
    ]
    return Table("Accuracy against a constant answer", caption, frame, columns)


def finding(frame: pl.DataFrame) -> Finding | None:
    kinds = [by_strategy(own) for own in frame.partition_by("kind")]
    if not kinds:
        return None
    headlines, answers, details = [], [], []
    for rows, *others in kinds:
        better = [own for own in others if own.filter(BETTER).height]
        headlines.append(_headline(rows, is_only=not others))
        answers += [headlines[-1], f"{_example(rows)}."]
        if better and rows.filter(BETTER).is_empty():
            answers += [_headline(better[0], is_only=False), f"{_example(better[0])}."]
        elif rows["verdict"].count() and rows.filter(BETTER).is_empty():
            answers.append(f"Accuracy gives no reason to rely on {_subject(rows)} here.")
        details += too_few_resamples(rows)
        if rows.height <= MOST_DETAILS:
            details += [f"{_model(row)}." for row in rows.to_dicts()]
        else:
            details.append(f"{_example(rows)}. The table has all {rows.height}.")
        details += [f"{_headline(own, is_only=False)} {_example(own)}." for own in others]
        details += left_out(frame.filter(kind=rows["kind"][0]))
    return Finding(" ".join(headlines), details, question=ANY_GOOD, answer=" ".join(answers))


def _subject(rows: pl.DataFrame) -> str:
    return rows["model"][0] if rows.height == 1 else "any of them"


def _headline(rows: pl.DataFrame, *, is_only: bool) -> str:
    constant = "always giving the commonest answer"
    if rows["always"].n_unique() == 1:
        constant = f"always answering \u201c{rows['always'][0]}\u201d"
    where = f"On {questions(rows['kind'][0])}"
    where += "" if is_only else f" with the {title(rows['strategy'][0])} strategy"
    weak = rows.filter(~BETTER)["model"]
    if rows.height == 1:
        beats = "does not clearly beat" if len(weak) else "clearly beats"
        return f"{where}, {rows['model'][0]} {beats} {constant}."
    if len(weak) == rows.height:
        return f"{where}, {'neither' if len(weak) == 2 else 'no'} model clearly beats {constant}."
    count = rows.height - len(weak)
    but = f", but not {listed(weak, 4)}" if len(weak) else ""
    beat = "beats" if count == 1 else "beat"
    return f"{where}, {of(count, rows.height, 'model')} clearly {beat} {constant}{but}."


def _example(rows: pl.DataFrame) -> str:
    """The model with the highest accuracy, among the clearly better ones if there are any."""
    return _model(rows.sort(BETTER, "a", maintain_order=True).row(-1, named=True))


def _model(row: Row) -> str:
    said = f"{row['model']} is right on {row['a']:.1%}, against {row['b']:.1%} for that answer"
    if row["verdict"] is None:
        return f"{said} (not tested: {row['note']})"
    return f"{said} ({in_points(row, 'difference')}{READINGS.get(row['verdict'], '')})"
