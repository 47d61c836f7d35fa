"""The table, finding and cautions of the analysis `comparison`."""

import polars as pl

from vlmcal.analyses.scope import lead
from vlmcal.analyses.verdicts import notes_on_verdicts
from vlmcal.reporting.finding import NO_CLEAR_DIFFERENCE, Finding, of
from vlmcal.reporting.table import COUNTS, FLOOR_NOTE, TEST, Table, estimate, text


def table(frame: pl.DataFrame) -> Table:
    caption = (
        "A minus B, with 95% intervals from a paired bootstrap over groups. Holm's correction "
        "covers each strategy's tests. A model is better if the corrected test rejects at 0.05; "
        "two are equivalent if the interval lies within 0.02 of AUROC, or 0.01 of AURC or Brier "
        "score. Accuracy counts all n items, and the rest those parsed for both. " + FLOOR_NOTE
    )
    columns = [
        text("dataset"),
        text("strategy"),
        text("kind"),
        text("model_a", "Model A"),
        text("model_b", "Model B"),
        text("metric"),
        *COUNTS,
        estimate("a", "A"),
        estimate("b", "B"),
        *TEST,
    ]
    return Table("Paired comparisons", caption, frame, columns)


def finding(frame: pl.DataFrame) -> Finding:
    rows = lead(frame)
    if not rows["verdict"].count():
        return Finding("There was too little data to compare the models.", [])
    decided = rows.filter(pl.col("verdict").str.ends_with("better"))
    subject = f"With {rows['strategy'][0]} confidence,"
    if decided.is_empty():
        return Finding(
            f"{subject} {rows.height} paired tests found {NO_CLEAR_DIFFERENCE} between the models.",
            [],
        )
    winner = pl.when(verdict="A better").then("model_a").otherwise("model_b")
    wins = decided.group_by(winner.alias("winner"), maintain_order=True).agg(
        pl.len(), pl.col("metric").unique(maintain_order=True)
    )
    return Finding(
        f"{subject} {of(decided.height, rows.height, 'paired test')} found a difference between "
        "models, after Holm's correction.",
        [
            f"{name} was better in {count} ({', '.join(on)})."
            for name, count, on in wins.iter_rows()
        ],
    )


def cautions(frame: pl.DataFrame) -> list[str]:
    return notes_on_verdicts(frame, "comparison")
