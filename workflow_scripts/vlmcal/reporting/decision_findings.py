"""The findings of a yes/no study in plain sentences."""

from collections import Counter
from collections.abc import Callable

import polars as pl

from vlmcal.analyses.deciding import parts
from vlmcal.analyses.verdicts import HEAD_VERDICTS, INCONCLUSIVE
from vlmcal.reporting.finding import NO_CLEAR_DIFFERENCE, Finding, Row, change, of, tested

GAIN_OR_HARM = dict(zip(HEAD_VERDICTS, ("raised AUROC", "lowered AUROC"), strict=True))


def _benchmark(frame: pl.DataFrame) -> Finding | None:
    """It names no winner, which only the declared comparisons can."""
    rows = frame.drop_nulls("auroc").to_dicts()
    if not rows:
        return None
    low, high = (end(row["auroc"] for row in rows) for end in (min, max))
    span = f"is {high:.3f}" if len(rows) == 1 else f"runs from {low:.3f} to {high:.3f}"
    details = [f"{row['model']}: {row['auroc']:.3f} ({_auroc_interval(row)})." for row in rows]
    if len(rows) > 1:
        details.append("This is no ranking: only a declared comparison tests a difference.")
    return Finding(f"On the {rows[0]['split']} split, pooled AUROC {span}.", details)


def _auroc_interval(row: Row) -> str:
    if row["auroc_low"] is None or row["auroc_low"] == row["auroc_high"]:
        return "too little data for an interval"
    return f"95% interval {row['auroc_low']:.3f} to {row['auroc_high']:.3f}"


def _shared(frame: pl.DataFrame) -> Finding | None:
    if not frame["verdict"].count():
        return None
    return tested(
        frame,
        "Calibration fitted on the other families",
        {"lower": "lowered the ECE", "higher": "raised the ECE"},
        "model",
        lambda row: change(row, f"{row['model']}, ECE"),
    )


def _declared(frame: pl.DataFrame) -> Finding:
    details = []
    for key, rows in parts(frame, "test_family"):
        verdicts = Counter(
            rows["verdict"]
            .replace(INCONCLUSIVE, f"with {NO_CLEAR_DIFFERENCE}")
            .fill_null("not run")
            .sort()
        )
        counts = ", ".join(f"{count} {verdict}" for verdict, count in verdicts.items())
        details.append(f"{key['test_family'][0].upper()}{key['test_family'][1:]}: {counts}.")
    primary = frame.filter(test_family="primary")
    decided = primary.filter(pl.col("verdict").str.ends_with("better")).height
    if not decided:
        return Finding(f"The primary tests found {NO_CLEAR_DIFFERENCE} between models.", details)
    return Finding(
        f"{of(decided, primary.height, 'primary test')} found one model better.", details
    )


def _usability(frame: pl.DataFrame) -> Finding | None:
    arms = frame.filter(pl.col("n") > 0).unique(["model", "arm"], keep="first", maintain_order=True)
    counts = [
        f"{of(rows.filter('arm_passes').height, rows.height, 'model')} in the {key['arm']} arm"
        for key, rows in parts(arms, "arm")
    ]
    if not counts:
        return None
    return Finding(
        "The usability bar, a declared rule on point estimates, was passed by "
        f"{'; '.join(counts)}.",
        ["It is no test: the intervals in its table show how sure each pass is."],
    )


def _few_labels(frame: pl.DataFrame) -> Finding | None:
    run = frame.drop_nulls("verdict")
    if run.is_empty():
        return None
    labels = run["labels"].to_numpy().min()
    return tested(
        frame.filter(labels=labels),
        f"With {labels:.0f} labels, a head in place of Platt scaling",
        GAIN_OR_HARM,
        "test",
        lambda row: change(row, f"{row['model']}, {row['family']}, mean AUROC over the draws"),
    )


def _incumbent(frame: pl.DataFrame) -> Finding:
    incumbent, chosen = frame.select("incumbent", "chosen").row(0)
    if chosen != incumbent:
        return Finding(f"{chosen} replaces {incumbent}: its AURC is significantly lower.", [])
    count = frame["verdict"].count()
    return Finding(f"{incumbent} stays: no challenger clearly beat it ({count} tested).", [])


def _criteria(frame: pl.DataFrame) -> Finding:
    words = {True: "passed", False: "failed", None: "not judged"}
    criteria = frame.unique(["model", "task", "criterion"], keep="first", maintain_order=True)
    headline, details = tested(
        criteria.filter(criterion="gain over calibration"),
        "A head in place of calibration",
        GAIN_OR_HARM,
        "test",
        lambda row: change(row, f"{row['model']}, {row['task']}, AUROC"),
    )
    details.append(
        "The declared criteria are rules on point estimates and uncorrected intervals, not tests."
    )
    details += [
        f"By those rules, {key['model']}, {key['task']}: "
        + "; ".join(
            f"{name} {words[passed]}" for name, passed in rows["criterion", "passed"].rows()
        )
        + "."
        for key, rows in parts(criteria, "model", "task")
    ]
    return Finding(headline, details)


WRITERS: dict[str, Callable[[pl.DataFrame], Finding | None]] = {
    "benchmark": _benchmark,
    "shared_test": _shared,
    "declared": _declared,
    "usability": _usability,
    "few_labels": _few_labels,
    "incumbent": _incumbent,
    "head_criteria": _criteria,
}
