"""The table and finding of the analysis `usability`."""

import polars as pl

from vlmcal.analyses.deciding import parts
from vlmcal.analyses.usability import Bar
from vlmcal.reporting.finding import ABSTAINING, Finding, Row, of
from vlmcal.reporting.table import PASS_OR_FAIL, N, Table, estimate, flag, text


def table(frame: pl.DataFrame, settings: Bar) -> Table:
    bar = settings.usability
    caption = (
        f"A family meets the bar if, at a threshold of {bar.threshold:g}, coverage is at "
        f"least {bar.coverage:.0%} and accuracy on the covered items at least "
        f"{bar.accuracy:.0%}. An arm passes if {bar.families:.0%} of the families do. "
        "The bar is a declared rule on point estimates, and no test."
    )
    columns = [
        text("split"),
        text("model"),
        text("arm"),
        text("family"),
        N,
        estimate("coverage", "Coverage", ".1%"),
        estimate("accuracy", "Accuracy", ".1%"),
        flag("meets_bar", "Meets the bar"),
        flag("arm_passes", "Arm", PASS_OR_FAIL),
    ]
    return Table("Usability", caption, frame, columns)


def finding(frame: pl.DataFrame) -> Finding | None:
    arms = frame.filter(pl.col("n") > 0).unique(["model", "arm"], keep="first", maintain_order=True)
    counts = [
        f"{of(rows.filter('arm_passes').height, rows.height, 'model')} in the {key['arm']} arm"
        for key, rows in parts(arms, "arm")
    ]
    if not counts:
        return None
    headline = (
        f"The usability bar, a declared rule on point estimates, was passed by {'; '.join(counts)}."
    )
    measured = frame.drop_nulls(["coverage_low", "accuracy_low"]).sort("meets_bar", "coverage")
    example = [
        f"In the {row['arm']} arm, {row['model']} answers {_share(row, 'coverage')} of the family "
        f"{row['family']}, and is right on {_share(row, 'accuracy')} of those."
        for row in measured.tail(1).to_dicts()
    ]
    details = [*example, "It is no test: the intervals in its table show how sure each pass is."]
    return Finding(headline, details, question=ABSTAINING, answer=" ".join([headline, *example]))


def _share(row: Row, name: str) -> str:
    return f"{row[name]:.1%} (95% interval {row[f'{name}_low']:.1%} to {row[f'{name}_high']:.1%})"
