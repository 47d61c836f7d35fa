"""The table and finding of the analysis `seeds`."""

import polars as pl

from vlmcal.analyses.scope import lead
from vlmcal.analyses.seeds import METRICS, NO_DRAWS
from vlmcal.analyses.verdicts import LEAST_READ
from vlmcal.reporting.finding import MOST_DETAILS, Finding, Row
from vlmcal.reporting.table import COUNTS, UNDEFINED, Column, Table, estimate, number, text
from vlmcal.reporting.terms import title

FEW_SEEDS = 5  # with fewer, the interval of a standard deviation spans more than a factor of five


def table(frame: pl.DataFrame) -> Table:
    caption = (
        "Entries that differ only in their seed are a sweep, named after its first entry. The sd "
        "is between the seeds, on the same items. Its 95% interval takes their values as normal, "
        "and is very wide for two or three. The sampling interval is that of one run over "
        "resampled groups (95%, its ends averaged over the seeds). It already holds the noise of "
        "the draws, so the two are not to be added. Accuracy counts all n answers, and the rest "
        "those that have a confidence. Parsed is the lowest of the seeds' rates."
    )
    columns = [
        text("first_model", "Sweep"),
        text("seeds"),
        text("dataset"),
        text("strategy"),
        text("kind"),
        text("metric"),
        *COUNTS,
        number("mean", "Mean"),
        _span("least", "most", "Lowest to highest seed"),
        estimate("sd", "Sd between seeds"),
        _span("interval_low", "interval_high", "Sampling interval"),
    ]
    return Table("Spread between seeds", caption, frame, columns)


def _span(low: str, high: str, header: str) -> Column:
    return Column(
        header, lambda row: UNDEFINED if row[low] is None else f"{row[low]:.3f} to {row[high]:.3f}"
    )


def finding(frame: pl.DataFrame) -> Finding:
    """It describes the seeds that were run and tests nothing, so it is not shown in bold."""
    is_fixed = pl.col("why_same").eq_missing(NO_DRAWS)
    fixed = ", ".join(map(title, frame.filter(is_fixed)["strategy"].unique(maintain_order=True)))
    rows = lead(frame.filter(~is_fixed))
    if rows.is_empty():
        headline = f"The seeds say nothing here, because no strategy draws anything ({fixed})."
        return Finding(headline, ["Add 'sampling' to 'strategies' to see their spread."], False)
    details = list(map(_detail, rows.to_dicts()[:MOST_DETAILS]))
    if rows.height > MOST_DETAILS:
        details.append(f"The table has the other {rows.height - MOST_DETAILS}.")
    if (fewest := min(rows.filter(metric="accuracy")["seeds_used"])) < FEW_SEEDS:
        details.append(
            f"{fewest:.0f} seeds give only a rough idea of the spread: a further seed falls "
            f"outside their range up to {2 / (fewest + 1):.0%} of the time."
        )
    if min(rows["read_share"]) < LEAST_READ:
        details.append("Most replies of some seed could not be read, which these numbers reflect.")
    if fixed:
        details.append(f"What draws nothing is the same for every seed: {fixed}.")
    return Finding(_headline(rows), details, is_tested=False)


def _headline(rows: pl.DataFrame) -> str:
    accuracies = rows.filter(metric="accuracy").to_dicts()
    row = max(accuracies, key=lambda own: own["most"] - own["least"])
    seeds = f"the {row['seeds_used']:.0f} seeds of {row['first_model']}"
    if len(accuracies) > 1:
        seeds += f" (the widest of {len(accuracies)} sweeps)"
    points = 100 * (row["most"] - row["least"])
    moved = f"differed by {points:.1f} points of accuracy" if points else "had the same accuracy"
    if row["interval_low"] is None:
        beside = "There are too few groups for a sampling interval"
    else:
        width = 100 * (row["interval_high"] - row["interval_low"])
        beside = f"One run's 95% sampling interval is {width:.1f} points wide"
    return f"With {title(row['strategy'])} confidence, {seeds} {moved}. {beside}."


def _detail(row: Row) -> str:
    subject = f"{METRICS[row['metric']]} of {row['first_model']}"
    if row["mean"] is None:
        return f"{subject}: {row['note']}."
    said = f"{row['least']:.3f} to {row['most']:.3f} between seeds"
    if row["sd_low"] is not None:
        said += f" (sd {row['sd']:.3f}, which may be {row['sd_low']:.3f} to {row['sd_high']:.3f})"
    if row["interval_low"] is not None:
        said += f", and {row['interval_low']:.3f} to {row['interval_high']:.3f} over groups"
    return f"{subject}: {'; '.join(filter(None, [said, row['note']]))}."
