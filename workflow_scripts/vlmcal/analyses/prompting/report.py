"""The tables and finding of the analysis `prompting`."""

import polars as pl

from vlmcal.reporting.finding import (
    MOST_DETAILS,
    NO_CLEAR_DIFFERENCE,
    WHICH_METHOD,
    Finding,
    Row,
    of,
    questions,
    strongest,
    with_interval,
)
from vlmcal.reporting.table import COUNTS, FLOOR_NOTE, QUALITY, Table, number, paired_test, text
from vlmcal.reporting.terms import title


def prompting_test_table(frame: pl.DataFrame) -> Table:
    return paired_test(
        frame,
        "Whether one strategy has the lowest ACE",
        "Among the strategies with 90% or more parsed, the one that reads lowest, against the "
        "rival that it beats least clearly. Holm's correction covers all rows.",
        "ACE",
        "Rival's ACE",
    )


def table(frame: pl.DataFrame) -> Table:
    caption = "Uncalibrated, and averaged over the models of each size tier. " + FLOOR_NOTE
    columns = [
        text("dataset"),
        text("tier"),
        text("strategy"),
        text("kind"),
        *COUNTS,
        number("accuracy", "Accuracy"),
        *QUALITY,
    ]
    return Table(
        "Strategies by model size",
        caption,
        frame.filter("is_mean").drop("model", "is_mean"),
        columns,
    )


def finding(frame: pl.DataFrame) -> Finding | None:
    if not frame["verdict"].count():
        return None
    won = frame.filter(verdict="lowest")
    said = [
        f"{title(strategy)} had the lowest ACE in {of(count, frame.height, 'pairing')}"
        for strategy, count in won.group_by("strategy", maintain_order=True).len().rows()
    ]
    headline = f"The best strategies showed {NO_CLEAR_DIFFERENCE} in ACE."
    if said:
        headline = f"The strategy {', and '.join(said)} of model and kind of question."
    details = [
        f"{row['model']}, {questions(row['kind'])}: {title(row['strategy'])} ({row['a']:.3f}) "
        f"beats {title(row['rival'])} ({row['b']:.3f}; {with_interval(row)}), and every other "
        "strategy." + (f" The two share {row['n']} items." if row["unshared"] else "")
        for row in won.to_dicts()
    ]
    if len(details) > MOST_DETAILS:
        leads = (-won["difference"]).to_list()
        details = [
            f"The lead over the closest rival runs from {min(leads):.3f} to {max(leads):.3f}. The "
            "table has each."
        ]
    example = [_contest(row)] if (row := strongest(frame, ["lowest"])) else []
    if not 0 < won.height <= MOST_DETAILS:
        details += example
    if 0 < won.height < frame.height:
        details.append(f"In the other pairings there is {NO_CLEAR_DIFFERENCE} among the best.")
    details.append("Only strategies with 90% or more parsed are compared.")
    return Finding(headline, details, question=WHICH_METHOD, answer=" ".join([headline, *example]))


def _contest(row: Row) -> str:
    return (
        f"For {row['model']} on {questions(row['kind'])}, {title(row['strategy'])} has "
        f"{row['a']:.3f} and {title(row['rival'])} {row['b']:.3f} ({with_interval(row)})."
    )
