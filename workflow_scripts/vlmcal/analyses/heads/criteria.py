"""Does each head meet the criteria fixed before scoring? Section 6 of the yes/no paper."""

from collections.abc import Callable, Iterator

import polars as pl

from vlmcal.analyses.cells import Row
from vlmcal.analyses.deciding import (
    compare,
    describe,
    describe_at,
    frame_of,
    pair,
    parts,
    with_intervals,
)
from vlmcal.analyses.head_arms import H_SHARED, H_TASK, R1, own_arms
from vlmcal.analyses.heads import CriteriaSettings
from vlmcal.analyses.verdicts import HEAD_VERDICTS, TEST_NUMBERS, judge_family
from vlmcal.names import DECISIVE
from vlmcal.stats.decisions import at

GAIN, USABLE, SHARED_PASS = "gain over calibration", "usable coverage", "shared pass"
GAIN_MEASURE = "AUROC, H-task less R1"
ROUNDING = 1e-12


def compute(predictions: pl.DataFrame, settings: CriteriaSettings) -> pl.DataFrame:
    """A row for each check. `passed` is the whole criterion's; the shared pass needs every task.

    The criteria stand as declared. Beside them, the gains are tested as one family.
    """
    rows = [
        key | check
        for key, own in parts(own_arms(predictions).filter(test_set=DECISIVE), "model", "task")
        for check in _checks(own, key["task"] in settings.near_ceiling, settings)
    ]
    judge_family([row for row in rows if row["measure"] == GAIN_MEASURE], settings, HEAD_VERDICTS)
    labels = ["model", "task", "criterion", "measure", "needs", "verdict"]
    frame = frame_of(rows, labels, [*with_intervals(["value"]), *TEST_NUMBERS], ["met"])
    met, in_task = pl.col("met"), ["model", "task", "criterion"]
    return frame.with_columns(
        passed=pl.when(criterion=GAIN)
        .then(met.any(ignore_nulls=False).over(in_task))
        .when(criterion=USABLE)
        .then(met.all(ignore_nulls=False).over(in_task))
        .otherwise(met.all(ignore_nulls=False).over("model", "criterion"))
    )


def _checks(own: pl.DataFrame, near_ceiling: bool, settings: CriteriaSettings) -> Iterator[Row]:
    bar, head = settings.criteria, own.filter(arm=H_TASK)
    gain = compare(pair(head, own.filter(arm=R1)), ["auroc"], settings)["auroc"]
    check = _check(GAIN, GAIN_MEASURE, "interval above 0", gain, "difference", lambda _, x: x > 0)
    yield gain | {"metric": "auroc"} | check
    if near_ceiling:
        yield _check(
            GAIN,
            "AUROC of H-task",
            f"or at least {bar.ceiling_auroc:g}, with its interval from {bar.ceiling_low:g}",
            describe(head, ["auroc"], settings),
            "auroc",
            lambda value, low: value >= bar.ceiling_auroc and low >= bar.ceiling_low,
        )

    selective, where = describe_at(head, bar.threshold, settings), f"at {bar.threshold:g}"
    for name, least in (("coverage", bar.coverage), ("accuracy", bar.accuracy)):
        yield _check(
            USABLE,
            f"{name} {where}",
            f"at least {least:g}",
            selective,
            name,
            _reaches(least),
        )

    if H_SHARED in own["arm"]:
        coverage = at("coverage", bar.threshold)
        tests = compare(pair(own.filter(arm=H_SHARED), head), ["auroc", coverage], settings)
        yield _check(
            SHARED_PASS,
            "AUROC, H-shared less H-task",
            f"interval above -{bar.shared_auroc:g}",
            tests["auroc"],
            "difference",
            lambda _, low: low > -bar.shared_auroc,
        )
        yield _check(
            SHARED_PASS,
            f"coverage {where}, H-shared less H-task",
            f"at least -{bar.shared_coverage:g}",
            tests[coverage],
            "difference",
            _reaches(-bar.shared_coverage),
        )


def _reaches(least: float) -> Callable[[float, float], bool]:
    return lambda value, _: value >= least - ROUNDING


def _check(
    criterion: str,
    measure: str,
    needs: str,
    found: Row,
    name: str,
    meets: Callable[[float, float], bool],
) -> Row:
    """Without an interval nothing is judged."""
    value, low, high = (found.get(key) for key in with_intervals([name]))
    met = None if value is None or low is None else bool(meets(value, low))
    header = {"criterion": criterion, "measure": measure, "needs": needs, "n": found["n"]}
    return header | {
        "value": value,
        "value_low": low,
        "value_high": high,
        "met": met,
        "note": found.get("note"),
    }
