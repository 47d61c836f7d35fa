"""The tables and finding of the analysis `overconfidence`."""

from statistics import median

import polars as pl

from vlmcal.analyses.scope import across_kinds, by_strategy, lead, left_out, pooled
from vlmcal.analyses.verdicts import too_few_resamples
from vlmcal.reporting.finding import (
    ABSTAINING,
    HOW_FAR,
    MOST_DETAILS,
    NO_CLEAR_DIFFERENCE,
    TOO_LITTLE,
    Finding,
    Row,
    across_strategies,
    change,
    in_points,
    listed,
    of,
    tested,
)
from vlmcal.reporting.table import (
    CELL,
    COUNTS,
    FLOOR_NOTE,
    QUALITY,
    Column,
    Table,
    estimate,
    number,
    paired_test,
)
from vlmcal.reporting.terms import title

CLEAR_GAPS = ["overconfident", "underconfident"]
WAYS = {"lower": "lowered the error rate", "higher": "raised the error rate"}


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
        number("scored_accuracy", "Accuracy, parsed"),
        number("confidence", "Confidence"),
        estimate("gap", "Gap", "+.3f"),
        Column("Verdict", _verdict_in_words, numeric=False),
        *QUALITY,
        number("aurc", "AURC"),
        number("brier", "Brier"),
    ]
    return Table("Accuracy and confidence", caption, frame, columns)


def _verdict_in_words(row: Row) -> str:
    """A gap that could not be tested must not read as one that was tested and is unclear."""
    return f"none, as {row['doubt']}" if row.get("doubt") else row["verdict"] or ""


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
        headline = "No answer had a confidence that could be read."
        return Finding(headline, _accuracies(rows), question=HOW_FAR)
    families = by_strategy(frame)
    finding = across_strategies(families, CLEAR_GAPS, _gaps)
    finding.details.extend(left_out(frame))
    return finding._replace(limits=tuple(_limits(families)))


def _limits(families: list[pl.DataFrame]) -> list[str]:
    """Which models and strategies allow no verdict, and why."""
    doubted, found = pl.concat(families).drop_nulls("doubt"), []
    for (why,), own in doubted.group_by("doubt", maintain_order=True):
        models, strategies = (own[key].unique(maintain_order=True) for key in ("model", "strategy"))
        which = f"{listed(map(title, strategies), 4)} confidence of {listed(models, 4)}"
        if own.height < len(models) * len(strategies):
            which = "confidence of " + listed(
                (f"{model} ({title(name)})" for model, name in own["model", "strategy"].rows()), 4
            )
        found.append(f"There is no verdict on the {which}, as {why}.")
    if len(families) > 1:
        found.append(
            f"Each of the {len(families)} strategies is tested on its own, so a result that only "
            "one of them shows is weaker evidence."
        )
    return found


def _gaps(rows: pl.DataFrame) -> Finding:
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
    headline = f"With {title(rows['strategy'][0])} confidence, {headline}."
    answer = " ".join([headline, *_gap_examples(rows)])
    return Finding(headline, [*too_few_resamples(rows), *details], question=HOW_FAR, answer=answer)


def _gap_examples(rows: pl.DataFrame) -> list[str]:
    """The largest gap, and beside a clear one the smallest, as the range that a reader needs."""
    measured = rows.drop_nulls("gap_low").filter(pl.col("doubt").is_null())
    is_clear = pl.col("verdict").is_in(CLEAR_GAPS)
    ranked = measured.sort(is_clear, pl.col("gap").abs(), maintain_order=True).to_dicts()
    if not ranked:
        return []
    most, least = ranked[-1], ranked[0]
    said = [
        f"{most['model']} claims {most['confidence']:.1%} and is right on "
        f"{most['scored_accuracy']:.1%} ({in_points(most, 'gap')})."
    ]
    if least is not most and most["verdict"] in CLEAR_GAPS:
        said.append(f"For {least['model']} the gap is {in_points(least, 'gap')}.")
    return said


def _accuracies(rows: pl.DataFrame) -> list[str]:
    if rows.height <= MOST_DETAILS:
        return list(map(_gap, rows.to_dicts()))
    return [f"Accuracy runs from {min(rows['accuracy']):.0%} to {max(rows['accuracy']):.0%}."]


def _gaps_in_brief(rows: pl.DataFrame) -> list[str]:
    """The models under each verdict, with the size of their gaps."""
    details = []
    rows = rows.sort(pl.col("gap").abs(), descending=True, nulls_last=True, maintain_order=True)
    for verdict in CLEAR_GAPS:
        own = rows.filter(verdict=verdict)
        points = (own["gap"].abs() * 100).to_list()
        if len(points) > 1:
            details.append(
                f"The {len(points)} {verdict} models are so by {points[-1]:.1f} to {points[0]:.1f} "
                f"points, with a median of {median(points):.1f}. From the largest gap down, they "
                f"are {listed(own['model'])}. {_gap(own.row(0, named=True))}"
            )
        elif points:
            details.append(_gap(own.row(0, named=True)))
    is_tested = pl.col("verdict").is_not_null() & pl.col("doubt").is_null()
    if (unclear := rows.filter(is_tested, verdict="no clear gap")).height:
        widest = _gap(unclear.row(0, named=True))
        details.append(f"There is no clear gap in {listed(unclear['model'])}. {widest}")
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
    read = f" (those of {row['n']} with a confidence)" if row["parse_rate"] < 1 else ""
    return (
        f"{row['model']} was right on {row['scored_accuracy']:.0%} of "
        f"{round(row['n'] * row['parse_rate'])} questions{read}, with a mean confidence of "
        f"{row['confidence']:.0%}. The gap is {row['gap'] * 100:+.0f} points ({reading})."
    )


def abstention_finding(frame: pl.DataFrame) -> Finding | None:
    rows = lead(frame)
    if not rows["a"].count():
        return None
    finding = across_strategies(by_strategy(frame), WAYS, _abstaining)
    finding.details.extend(left_out(frame))
    return finding


def _abstaining(rows: pl.DataFrame) -> Finding:
    finding = tested(
        rows,
        f"Answering only the more confident half, by {title(rows['strategy'][0])} confidence,",
        WAYS,
        "model",
        lambda row: change(row, f"{row['model']}, error rate"),
        ABSTAINING,
    )
    if (helped := rows.filter(verdict="lower")).is_empty():
        return finding
    best = helped.sort("a", maintain_order=True).row(0, named=True)
    answer = (
        f"{finding.headline} {best['model']} then errs on {best['a']:.1%} instead of "
        f"{best['b']:.1%} ({in_points(best, 'difference')})."
    )
    return finding._replace(answer=answer)
