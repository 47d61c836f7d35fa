"""The tables and finding of the analysis `overconfidence`."""

from statistics import median

import polars as pl

from vlmcal.analyses.scope import across_kinds, lead, left_out, pooled
from vlmcal.analyses.verdicts import too_few_resamples
from vlmcal.reporting.finding import (
    MOST_DETAILS,
    NO_CLEAR_DIFFERENCE,
    TOO_LITTLE,
    Finding,
    Row,
    change,
    listed,
    of,
    tested,
)
from vlmcal.reporting.table import (
    CELL,
    COUNTS,
    FLOOR_NOTE,
    QUALITY,
    Table,
    estimate,
    number,
    paired_test,
    text,
)


def gap_table(frame: pl.DataFrame) -> Table:
    caption = (
        "Accuracy counts all n answers, with Jeffreys's 95% interval on their effective number. "
        "The later columns count those whose confidence was parsed. "
        "The gap is their confidence minus their accuracy, with its 95% interval over resampled "
        "groups. Its verdict is after Holm's correction over the models. AUROC ranks correct "
        "against wrong answers by confidence. " + FLOOR_NOTE
    )
    columns = [
        *CELL,
        *COUNTS,
        estimate("accuracy", "Accuracy"),
        number("scored_accuracy", "Acc., parsed"),
        number("confidence", "Confidence"),
        estimate("gap", "Gap", "+.3f"),
        text("verdict"),
        *QUALITY,
        number("aurc", "AURC"),
        number("brier", "Brier"),
    ]
    return Table("Accuracy and confidence", caption, frame, columns)


def abstention_test_table(frame: pl.DataFrame) -> Table:
    return paired_test(
        frame,
        "Whether abstaining lowers the error rate",
        "The error rate of the more confident half of the answers, against that of all. Holm's "
        "correction covers each strategy's models.",
        "Confident half",
        "All answers",
    )


def gap_finding(frame: pl.DataFrame) -> Finding:
    rows = lead(frame)
    if not rows["gap"].count():
        return Finding("No answer had a confidence that could be read.", _accuracies(rows))
    counts = {side: rows.filter(verdict=f"{side}confident").height for side in ("over", "under")}
    said = [
        f"{side}confidence is clear in {of(count, rows.height, 'model')}"
        for side, count in counts.items()
        if count
    ]
    headline = ", and ".join(said) or f"confidence and accuracy show {NO_CLEAR_DIFFERENCE}"
    if not said and not rows.drop_nulls("gap")["doubt"].null_count():
        headline += TOO_LITTLE
    is_short = rows.height <= MOST_DETAILS
    details = list(map(_gap, rows.to_dicts())) if is_short else _gaps_in_brief(rows)
    details = [*too_few_resamples(rows), *details]
    return Finding(
        f"With {rows['strategy'][0]} confidence, {headline}.", [*details, *left_out(frame)]
    )


def _accuracies(rows: pl.DataFrame) -> list[str]:
    if rows.height <= MOST_DETAILS:
        return list(map(_gap, rows.to_dicts()))
    return [f"Accuracy runs from {min(rows['accuracy']):.0%} to {max(rows['accuracy']):.0%}."]


def _gaps_in_brief(rows: pl.DataFrame) -> list[str]:
    """The models under each verdict, with the size of their gaps."""
    details = []
    rows = rows.sort(pl.col("gap").abs(), descending=True, nulls_last=True, maintain_order=True)
    for verdict in ("overconfident", "underconfident"):
        own = rows.filter(verdict=verdict)
        points = (own["gap"].abs() * 100).to_list()
        if len(points) > 1:
            details.append(
                f"The {len(points)} {verdict} models are so by {points[-1]:.1f} to {points[0]:.1f} "
                f"points, with a median of {median(points):.1f}. From the largest gap down, they "
                f"are {listed(own['model'])}."
            )
        elif points:
            details.append(_gap(own.row(0, named=True)))
    is_tested = pl.col("verdict").is_not_null() & pl.col("doubt").is_null()
    if (unclear := rows.filter(is_tested, verdict="no clear gap")).height:
        details.append(f"There is no clear gap in {listed(unclear['model'])}.")
    reason = pl.coalesce("doubt", "note").alias("reason")
    for (why,), own in rows.filter(~is_tested).group_by(reason, maintain_order=True):
        details.append(f"There is no finding on {listed(own['model'])}, as {why}.")
    return details


def cautions(frame: pl.DataFrame) -> list[str]:
    """Say so where the rows that stand side by side rest on different items."""
    rows = across_kinds(pooled(frame))
    widest = rows.sort("n", descending=True, maintain_order=True).unique("model", keep="first")
    for own in (
        *rows.partition_by("strategy"),
        rows.join(widest, on=["model", "strategy"], how="semi"),
    ):
        if own["item_set"].n_unique() > 1:
            sets = own.group_by("item_set", maintain_order=True).agg("model", pl.col("n").first())
            counts = (f"{n} ({listed(models, 3)})" for _, models, n in sets.rows())
            return [
                f"The models did not all answer the same items, but sets of {listed(counts)}. "
                "Each model's own numbers and marks rest on its own set. To compare two models, "
                "use the paired tests, which count only the items that they share."
            ]
    return []


def _gap(row: Row) -> str:
    if row["gap"] is None:
        low, high = row["accuracy_low"], row["accuracy_high"]
        ends = "" if low is None else f" (95% interval {low:.0%} to {high:.0%})"
        return (
            f"{row['model']} was right on {row['accuracy']:.0%} of {row['n']} questions{ends}, and "
            "gave no confidence that could be read."
        )
    if row["doubt"]:
        reading = f"no finding, as {row['doubt']}"
    else:
        low, high = row["gap_low"] * 100, row["gap_high"] * 100
        reading = f"95% interval {low:+.0f} to {high:+.0f}: {row['verdict']}"
        if row["verdict"] == "no clear gap" and (low > 0 or high < 0):
            reading += " once the number of tests is allowed for"
    return (
        f"{row['model']} was right on {row['scored_accuracy']:.0%} of "
        f"{round(row['n'] * row['parse_rate'])} questions, with a mean confidence of "
        f"{row['confidence']:.0%}. The gap is {row['gap'] * 100:+.0f} points ({reading})."
    )


def abstention_finding(frame: pl.DataFrame) -> Finding | None:
    rows = lead(frame)
    if not rows["a"].count():
        return None
    finding = tested(
        rows,
        f"Answering only the more confident half, by {rows['strategy'][0]},",
        {"lower": "lowered the error rate", "higher": "raised the error rate"},
        "model",
        lambda row: change(row, f"{row['model']}, error rate"),
    )
    finding.details.extend(left_out(frame))
    return finding
