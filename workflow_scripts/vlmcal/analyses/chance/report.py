"""The table and finding of the analysis `chance`."""

import polars as pl

from vlmcal.analyses.scope import lead, left_out
from vlmcal.analyses.verdicts import too_few_resamples
from vlmcal.reporting.finding import ANY_GOOD, MOST_DETAILS, Finding, Row, listed, of
from vlmcal.reporting.table import CELL, TEST, N, Table, estimate, number
from vlmcal.reporting.terms import title

IS_ABOVE = pl.col("verdict").eq_missing("above chance")
NOT_ABOVE = "not clearly better than chance"
KEY = ["model", "dataset", "strategy"]


def table(frame: pl.DataFrame) -> Table:
    caption = (
        "The accuracy of all n multiple-choice answers, with an unread one counting as wrong, "
        "against that of a guess among each item's options. Intervals are 95%, from a bootstrap "
        "over groups, and Holm's correction covers each strategy's rows. One letter is the "
        "accuracy of always giving the letter that is most often right."
    )
    columns = [
        *CELL[:3],
        N,
        estimate("a", "Accuracy"),
        number("b", "Chance"),
        *TEST,
        number("commonest", "One letter"),
    ]
    return Table("Accuracy against chance", caption, frame, columns)


def finding(frame: pl.DataFrame) -> Finding | None:
    rows = lead(frame)
    if rows.is_empty():
        return None
    above, weak = rows.filter(IS_ABOVE), rows.filter(~IS_ABOVE)
    subject = (
        f"With the {title(rows['strategy'][0])} strategy, accuracy on multiple-choice questions is"
    )
    headline = f"{subject} above chance in {of(above.height, rows.height, 'model')}."
    if weak.height:
        headline = f"{subject} {NOT_ABOVE} in {of(weak.height, rows.height, 'model')}."
    details = list(map(_model, rows.to_dicts()))
    if rows.height > MOST_DETAILS:
        details = [
            *too_few_resamples(rows),
            f"Accuracy runs from {min(rows['a']):.1%} to {max(rows['a']):.1%}, and chance is "
            f"{listed(dict.fromkeys(f'{chance:.1%}' for chance in rows['b']), 3)}.",
            _model(rows.sort("a", maintain_order=True).row(0, named=True)),
            *([f"It is {NOT_ABOVE} in {listed(weak['model'])}."] if weak.height else []),
        ]
    if (lucky := above.filter(pl.col("a_low") <= pl.col("commonest"))).height:
        details.append(
            "The right letters are uneven, and always giving the commonest would score within the "
            f"interval of {listed(lucky['model'])}, or above it."
        )
    if (others := frame.join(rows, on=KEY, how="anti").filter(~IS_ABOVE)).height:
        named = (
            f"{model} ({dataset}, {title(strategy)})"
            for model, dataset, strategy in others[KEY].rows()
        )
        details.append(f"In other rows of the table it is {NOT_ABOVE}: {listed(named)}.")
    finding = Finding(headline, [*details, *left_out(frame)])
    if weak.is_empty():
        return finding
    answer = f"{headline} {_model(weak.row(0, named=True))}"
    return finding._replace(question=ANY_GOOD, answer=answer)


def _model(row: Row) -> str:
    said = (
        f"{row['model']} was right on {row['a']:.1%} of {row['n']} questions, where chance is "
        f"{row['b']:.1%}"
    )
    if row["verdict"] is None:
        return f"{said}. Not tested: {row['note']}."
    verdict = row["verdict"] if row["verdict"].endswith("chance") else "no clear difference"
    note = f"; {row['note']}" if row["note"] else ""
    ends = f"{row['a_low']:.1%} to {row['a_high']:.1%}"
    return f"{said}. The 95% interval of its accuracy is {ends}: {verdict}{note}."
