"""The tables and finding of the analysis `position_bias`."""

import polars as pl

from vlmcal.analyses.scope import pooled
from vlmcal.reporting.finding import MOST_DETAILS, Finding, of, span
from vlmcal.reporting.table import COUNTS, TEST, Table, estimate, number, text

LABELS = ["dataset", "model", "strategy"]
CLEAR = ("favoured", "avoided")
MOST_MODELS = MOST_DETAILS // 2  # of more, only those whose answers change most are worded


def table(frame: pl.DataFrame) -> Table:
    caption = (
        "Each item is asked once for each rotation of its options. Changed is the share of items "
        "whose answer is not the same option in all of them. The accuracies are those of the data "
        "set's own order, of a rotation on average, of being right in every rotation, and of the "
        "probabilities averaged over rotations. Intervals are 95%, over resampled groups."
    )
    columns = [
        *map(text, LABELS),
        *COUNTS,
        estimate("changed", "Changed", ".1%"),
        estimate("accuracy_first", "Own order", ".1%"),
        estimate("accuracy_mean", "A rotation", ".1%"),
        estimate("accuracy_every", "Every rotation", ".1%"),
        estimate("accuracy", "Averaged", ".1%"),
    ]
    rows = frame.filter(position="A").select(*LABELS, "n", "parse_rate", "^(changed|accuracy).*$")
    return Table("Answers under rotation", caption, rows, columns)


def picks_table(frame: pl.DataFrame) -> Table:
    caption = (
        "The share of picks that fell on each position, with every item counting alike, beside the "
        "share of a model that is blind to order. That is lower for positions that only some items "
        "have. Intervals are 95%, over resampled groups. Holm's correction covers the models and "
        "positions of one data set."
    )
    shares = [number("picked", "Picked", ".3f"), number("unbiased", "Unbiased", ".3f")]
    columns = [*map(text, [*LABELS, "position"]), *COUNTS, *shares, *TEST]
    return Table("Picks by position", caption, frame.drop("^(changed|accuracy).*$"), columns)


def finding(frame: pl.DataFrame) -> Finding:
    rows = pooled(frame)
    if rows.is_empty():
        return Finding("There was too little data to measure position bias.", [])
    models = rows.sort("changed", descending=True, maintain_order=True).partition_by("model")
    biased = rows.filter(pl.col("verdict").is_in(CLEAR))["model"].n_unique()
    verdict = "no position was clearly favoured or avoided"
    if biased:
        verdict = f"{of(biased, len(models), 'model')} clearly favoured or avoided a position"
    elif not rows["note"].has_nulls():
        verdict = "there is too little evidence to say whether any position is favoured"
    details = [_describe(own) for own in models[:MOST_MODELS]]
    if len(models) > MOST_MODELS:
        details.append(
            f"The tables have the other {len(models) - MOST_MODELS}, which changed no more."
        )
    return Finding(
        f"Rotating the options changed the answer on {span(rows['changed'], '.1%')} of the items, "
        f"and {verdict}.",
        details,
    )


def _describe(positions: pl.DataFrame) -> str:
    row = positions.row(0, named=True)
    words = f"{row['model']}: {row['changed']:.1%} changed"
    if row["changed_low"] is not None:
        words += f" (95% interval {row['changed_low']:.1%} to {row['changed_high']:.1%})"
    words += (
        f". It was right on {row['accuracy_first']:.1%} in the data's own order, and on "
        f"{row['accuracy_every']:.1%} in every rotation."
    )
    for verdict in CLEAR:
        if (clear := positions.filter(verdict=verdict)).height:
            most = clear.sort(pl.col("difference").abs(), maintain_order=True).row(-1, named=True)
            return (
                f"{words} It {verdict} position {most['position']}, with {most['picked']:.1%} of "
                f"its picks against an unbiased {most['unbiased']:.1%}."
            )
    notes = positions["note"].drop_nulls()
    return f"{words} No position stands out clearly{f'; {notes[0]}' if len(notes) else ''}."
