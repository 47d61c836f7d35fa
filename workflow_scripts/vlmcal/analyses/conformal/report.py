"""The table and finding of the analysis `conformal`."""

import polars as pl

from vlmcal.analyses.conformal import OTHER_FOLDS
from vlmcal.reporting.finding import MOST_DETAILS, MOST_NOTES, Finding, of, span
from vlmcal.reporting.table import N, Table, estimate, number, text
from vlmcal.reporting.terms import title

SHARED_GROUPS = (
    "The guarantee is for exchangeable items. Items of one group are not, so here it holds only "
    "approximately."
)
CROSS_FITTED = (
    "A cut that is fitted on other folds of the same data comes near its target almost by "
    "construction. Other data needs a cut of its own."
)


def table(frame: pl.DataFrame) -> Table:
    caption = (
        "Coverage is the share of sets that hold the right option, and single the share that hold "
        "one option alone. LAC admits options by their own probability, and APS by the mass of all "
        "that are at least as likely. No group both fits a cut and is scored with it. The target "
        "is met on average over items, not for each item, and only approximately where items share "
        "a group. The 95% intervals resample the scored groups and keep the cuts fixed, so another "
        "fit would move the figures further."
    )
    columns = [
        *map(text, ("dataset", "model", "strategy", "method", "fitted_on")),
        N,
        number("groups", "Groups", ".0f"),
        number("options", "Options", ".3g"),
        number("accuracy", "Accuracy", ".1%"),
        number("target", "Target", ".1%"),
        estimate("coverage", "Coverage", ".1%"),
        estimate("set_size", "Set size", ".2f"),
        estimate("single", "Single", ".1%"),
    ]
    return Table("Conformal sets", caption, frame, columns)


def finding(frame: pl.DataFrame) -> Finding:
    """The figures as they were measured. No model or method is said to beat another."""
    rows = frame.drop_nulls("coverage")
    if rows.is_empty():
        return Finding("There was too little data to fit conformal sets.", [])
    lac, models = rows.filter(method="LAC"), rows["model"].n_unique()
    headline = (
        f"Aiming to hold the right option {100 * rows['target'][0]:g}% of the time, LAC sets held "
        f"{span(lac['set_size'], '.2f')} of {span(lac['options'], '.3g')} options on average, and "
        f"the right one {span(lac['coverage'], '.1%')} of the time"
        f"{f' ({models} models)' if models > 1 else ''}."
    )
    parts = rows.partition_by("dataset", "strategy")
    details = [_describe(part) for part in parts[:MOST_DETAILS]]
    if len(parts) > MOST_DETAILS:
        details.append(f"The table has the other {len(parts) - MOST_DETAILS}.")
    if short := rows.filter(pl.col("coverage_high") < pl.col("target")).height:
        details.append(
            f"In {of(short, rows.height, 'row')} of the table, the uncorrected interval of the "
            "coverage lies wholly below the target."
        )
    notes = frame["note"].drop_nulls().str.split("; ").explode().value_counts()
    details += [
        f"In {of(count, frame.height, 'row')}, {note}."
        for note, count in notes.sort("count", "note", descending=True).head(MOST_NOTES).rows()
    ]
    if OTHER_FOLDS in rows["fitted_on"]:
        details.append(CROSS_FITTED)
    if (rows["n"] > rows["groups"]).any():
        details.append(SHARED_GROUPS)
    return Finding(headline, details)


def _describe(rows: pl.DataFrame) -> str:
    methods = [
        f"{own['method'][0]} sets held {span(own['set_size'], '.2f')} options and covered "
        f"{span(own['coverage'], '.1%')}"
        for own in rows.partition_by("method")
    ]
    where = f"On {rows['dataset'][0]} with {title(rows['strategy'][0])} confidence"
    said = f"{where}, {'; '.join(methods)}."
    for row in rows.drop_nulls("coverage_low").sort("coverage").head(1).to_dicts():
        said += (
            f" The lowest coverage, of {row['model']} with {row['method']}, has a 95% interval of "
            f"{row['coverage_low']:.1%} to {row['coverage_high']:.1%}."
        )
    return said
