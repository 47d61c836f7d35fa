"""The tables and finding of the analysis `prompting`."""

import polars as pl

from vlmcal.reporting.finding import MOST_DETAILS, NO_CLEAR_DIFFERENCE, Finding, of, questions
from vlmcal.reporting.table import COUNTS, FLOOR_NOTE, QUALITY, Table, number, paired_test, text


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
        f"{strategy} had the lowest ACE in {of(count, frame.height, 'pairing')}"
        for strategy, count in won.group_by("strategy", maintain_order=True).len().rows()
    ]
    headline = f"The best strategies showed {NO_CLEAR_DIFFERENCE} in ACE."
    if said:
        headline = f"The strategy {', and '.join(said)} of model and kind of question."
    details = [
        f"{row['model']}, {questions(row['kind'])}: {row['strategy']} ({row['a']:.3f}) beats "
        f"{row['rival']} ({row['b']:.3f}) by {-row['difference']:.3f} (95% interval "
        f"{-row['difference_high']:.3f} to {-row['difference_low']:.3f}), and every other strategy."
        + (f" The two share {row['n']} items." if row["unshared"] else "")
        for row in won.to_dicts()
    ]
    if len(details) > MOST_DETAILS:
        leads = (-won["difference"]).to_list()
        details = [
            f"The lead over the closest rival runs from {min(leads):.3f} to {max(leads):.3f}. The "
            "table has each."
        ]
    if 0 < won.height < frame.height:
        details.append(f"In the other pairings there is {NO_CLEAR_DIFFERENCE} among the best.")
    return Finding(headline, [*details, "Only strategies with 90% or more parsed are compared."])
