"""The tables and finding of the analysis `posthoc`."""

import polars as pl

from vlmcal.analyses.scope import by_strategy, lead, left_out
from vlmcal.analyses.settings import Metric
from vlmcal.analyses.verdicts import too_few_resamples
from vlmcal.reporting.finding import (
    WHICH_METHOD,
    Finding,
    across_strategies,
    change,
    counted,
    listed,
    of,
    strongest,
    tested,
    with_interval,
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
from vlmcal.reporting.terms import capitalised, title

WAYS = {"lower": "lowered the ECE", "higher": "raised the ECE"}
FOLD_MEANS = (
    "The findings give the ECE of all held-out answers together. The mean over the folds is "
    "usually higher, because a fold is small and chance alone then adds to its error."
)


def posthoc_test_table(frame: pl.DataFrame) -> Table:
    return paired_test(
        frame,
        "Whether calibration lowers the ECE",
        "The ECE of all held-out answers together, with the fits held fixed. Holm's correction "
        "covers each strategy's models.",
        "Calibrated",
        "Uncalibrated",
    )


def calibrator_test_table(frame: pl.DataFrame) -> Table:
    return paired_test(
        frame,
        "Which calibrators lower the ECE",
        "The test above, for every calibrator. Holm's correction covers each strategy's models "
        "and calibrators together, so it is stricter here.",
        "Calibrated",
        "Uncalibrated",
    )


def table(frame: pl.DataFrame) -> Table:
    caption = (
        "Mean and standard deviation over the folds, then the errors of all held-out answers taken "
        f"together. {FOLD_MEANS} {FLOOR_NOTE}"
    )
    columns = [
        *CELL,
        text("method"),
        *COUNTS,
        *QUALITY,
        number("brier", "Brier"),
        estimate("all_folds_ece", "ECE, all folds"),
        estimate("all_folds_ace", "ACE, all folds"),
    ]
    return Table("Calibrators, on held-out answers", caption, frame, columns)


def metric_table(frame: pl.DataFrame, settings: Metric) -> Table:
    caption = (
        "Mean and standard deviation over the folds, on held-out answers. Beside ECE and ACE, the "
        "noise floor is in brackets."
    )
    if settings.metric == "ece":
        caption += f" {FOLD_MEANS}"
    metric, methods = settings.metric, frame["method"].unique(maintain_order=True)
    endings = [end for end in ("", "_sd", "_floor") if metric + end in frame.columns]
    key = ["model", "dataset", "strategy", "kind", "n", "parse_rate"]
    wide = frame.group_by(key, maintain_order=True).agg(
        *(
            pl.col(metric + end).filter(pl.col("method") == method).first().alias(method + end)
            for method in methods
            for end in endings
        ),
        pl.col("note").filter(pl.col(metric).is_null()).first(),
    )
    columns = [
        *CELL,
        *COUNTS,
        *(estimate(method, capitalised(title(method, "method"))) for method in methods),
    ]
    return Table(f"{metric.upper()} by calibrator", caption, wide, columns)


def platt_input_table(frame: pl.DataFrame) -> Table:
    caption = (
        "Methods on raw confidence see the confidence itself, and the others its log-odds. "
        "Means over folds and then over cells: each model, data set and kind. " + FLOOR_NOTE
    )
    columns = [text("strategy"), text("method"), number("cells", "Cells", "d"), *COUNTS, *QUALITY]
    return Table("Log-odds against raw confidence", caption, frame, columns)


def finding(frame: pl.DataFrame) -> Finding:
    rows = lead(frame)
    if not rows["verdict"].count():
        return Finding(
            "There was too little data to test a calibrator out of fold.", [], question=WHICH_METHOD
        )
    finding = across_strategies(by_strategy(frame), WAYS, _calibrating)
    finding.details.extend([FOLD_MEANS, *left_out(frame)])
    return finding


def _calibrating(rows: pl.DataFrame) -> Finding:
    method, strategy = title(rows["method"][0], "method"), title(rows["strategy"][0])
    return tested(
        rows,
        f"On held-out answers, {method} of {strategy} confidence",
        WAYS,
        "model",
        lambda row: change(row, f"{row['model']}, ECE"),
        WHICH_METHOD,
    )


def methods_finding(frame: pl.DataFrame) -> Finding | None:
    """How many models each calibrator helps. With one calibrator, `finding` has said it."""
    if lead(frame).drop_nulls("verdict")["method"].n_unique() < 2:
        return None
    finding = across_strategies(by_strategy(frame), WAYS, _methods)
    finding.details.extend(left_out(frame))
    return finding


def _methods(rows: pl.DataFrame) -> Finding:
    methods = [own for own in rows.partition_by("method") if own["verdict"].count()]
    helped = {
        title(own["method"][0], "method"): own.filter(verdict="lower")["model"] for own in methods
    }
    models, subject = rows["model"].n_unique(), f"{title(rows['strategy'][0])} confidence"
    headline = f"Tested together, the calibrators of {subject} gave no clear gain in ECE."
    if any_helped := pl.concat(helped.values()).n_unique():
        most = max(map(len, helped.values()))
        headline = (
            f"Tested together, some calibrator of {subject} lowered the ECE in "
            f"{of(any_helped, models, 'model')}. The most that one calibrator helped is {most}, "
            f"reached by {listed(name for name, own in helped.items() if len(own) == most)}."
        )
    details = [
        f"{capitalised(title(own['method'][0], 'method'))} {counted(own, WAYS, 'model')}. "
        + _largest(own)
        for own in methods
    ]
    caveat = "Each is tested against no calibration, and not against the others."
    details = [*too_few_resamples(rows), *details, caveat]
    return Finding(headline, details, answer=f"{headline} {_largest(rows)}")


def _largest(rows: pl.DataFrame) -> str:
    if (row := strongest(rows, WAYS)) is None:
        return ""
    method = f" with {title(row['method'], 'method')}" if rows["method"].n_unique() > 1 else ""
    return (
        f"The ECE changed most for {row['model']}{method}, from {row['b']:.3f} to {row['a']:.3f} "
        f"({with_interval(row)})."
    )
