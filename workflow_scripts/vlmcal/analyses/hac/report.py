"""The tables, finding and cautions of the analysis `hac`."""

import polars as pl

from vlmcal.analyses.verdicts import notes_on_verdicts
from vlmcal.reporting.finding import WHICH_METHOD, Finding, change, questions, tested
from vlmcal.reporting.table import CELL, COUNTS, TEST, Table, estimate, number, text
from vlmcal.reporting.terms import capitalised, title


def test_table(frame: pl.DataFrame) -> Table:
    caption = (
        "The mean within-fold AUROC of HAC on raw confidence, against the uncalibrated confidence. "
        "Intervals are 95%, from a paired bootstrap over groups, and Holm's correction covers all "
        "rows."
    )
    columns = [
        *CELL,
        text("score"),
        *COUNTS,
        number("b", "Uncalibrated"),
        number("a", "HAC"),
        *TEST,
    ]
    return Table("Whether HAC raises AUROC", caption, frame, columns)


def correlation_table(frame: pl.DataFrame) -> Table:
    caption = (
        "Pearson's r over the parsed answers. A useful confidence is positive, and a useful "
        "hallucination score negative."
    )
    signals = frame.columns[frame.columns.index("confidence") : frame.columns.index("note")]
    columns = [
        *CELL,
        *COUNTS,
        *(number(name, capitalised(title(name, "score")), "+.2f") for name in signals),
    ]
    return Table("Correlation with correctness", caption, frame, columns)


def parameters_table(frame: pl.DataFrame) -> Table:
    caption = (
        "Of sigmoid(a * confidence + b * hallucination + d): mean and standard deviation over the "
        "folds. The last column is the share of folds with a above 0 and b below 0. The bounded "
        "fit cannot take the opposite signs, so only the unbounded one tests them."
    )
    columns = [
        *CELL,
        text("fit"),
        *COUNTS,
        *(estimate(name, name, "+.2f") for name in "abd"),
        number("expected_signs", "Expected signs", ".0%"),
    ]
    return Table("Learned HAC parameters", caption, frame, columns)


def finding(frame: pl.DataFrame) -> Finding:
    if not frame["verdict"].count():
        return Finding("There was too little data to test hallucination-aware calibration.", [])
    finding = tested(
        frame,
        f"Adding {title(frame['score'][0], 'score')} to the calibrator (HAC)",
        {"HAC better": "raised AUROC", "HAC worse": "lowered AUROC"},
        "test",
        lambda row: change(
            row, f"{row['model']}, {title(row['strategy'])}, {questions(row['kind'])}"
        ),
        WHICH_METHOD,
    )
    if hollow := frame.filter(pl.col("a") <= 0.5, verdict="HAC better").height:
        caveat = f"In {hollow} of the gains, the ranking is still no better than chance."
        finding.details.append(caveat)
        return finding._replace(answer=f"{finding.answer} {caveat}")
    return finding


def cautions(frame: pl.DataFrame) -> list[str]:
    return notes_on_verdicts(frame, "HAC test")
