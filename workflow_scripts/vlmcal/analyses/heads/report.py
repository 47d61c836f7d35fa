"""The tables and finding of the analysis `heads`."""

import polars as pl

from vlmcal.analyses.deciding import parts
from vlmcal.analyses.settings import Thresholds
from vlmcal.analyses.verdicts import GAIN_OR_HARM
from vlmcal.names import DECISIVE
from vlmcal.reporting.finding import MOST_DETAILS, WHICH_METHOD, Finding, change, of, tested
from vlmcal.reporting.table import (
    DECISION_QUALITY,
    FLOOR_NOTE,
    PASS_OR_FAIL,
    N,
    Table,
    estimate,
    flag,
    number,
    selective,
    text,
)


def criteria_table(frame: pl.DataFrame) -> Table:
    caption = (
        "On the decisive test sets, with 95% intervals. Usable coverage needs both its checks, and "
        "the shared pass needs both in every task. The criteria are applied as declared: to point "
        "estimates, or to uncorrected intervals. The verdict on a gain is after Holm's correction."
    )
    columns = [
        text("model"),
        text("task"),
        text("criterion"),
        text("measure"),
        N,
        estimate("value", "Value"),
        text("needs"),
        flag("met", "Met"),
        flag("passed", "Criterion", PASS_OR_FAIL),
        number("p_holm", "Holm p", ".4f"),
        text("verdict"),
    ]
    return Table("Pass criteria", caption, frame, columns)


def decisive_table(frame: pl.DataFrame, settings: Thresholds) -> Table:
    return arms_table("Decisive test sets", frame.filter(test_set=DECISIVE), settings)


def arms_table(title: str, rows: pl.DataFrame, settings: Thresholds) -> Table:
    caption = (
        "R0 is the raw readout and R1 its Platt scaling. H-task is a head on the task's own "
        "question, and H-shared on the shared one. A baseline is another model's stated "
        "probability. Intervals are 95%. " + FLOOR_NOTE
    )
    columns = [
        text("model"),
        text("task"),
        text("test_set"),
        text("arm"),
        N,
        *DECISION_QUALITY,
        *selective(settings.thresholds),
        number("accuracy_on_yes", "Right on yes", ".1%"),
        number("accuracy_on_no", "Right on no", ".1%"),
    ]
    return Table(title, caption, rows, columns)


def differences_table(frame: pl.DataFrame) -> Table:
    caption = (
        "AUROC of A less B on the same photos, with uncorrected 95% intervals. A baseline is not "
        "like for like: it saw no training photo, and its probability is a stated one."
    )
    columns = [
        text("model"),
        text("task"),
        text("test_set"),
        text("arm_a", "A"),
        text("arm_b", "B"),
        N,
        estimate("difference", "Difference", "+.3f"),
    ]
    return Table("Arms compared", caption, frame, columns)


def finding(frame: pl.DataFrame) -> Finding:
    words = {True: "passed", False: "failed", None: "not judged"}
    criteria = frame.unique(["model", "task", "criterion"], keep="first", maintain_order=True)
    gains = tested(
        criteria.filter(criterion="gain over calibration"),
        "A head in place of calibration",
        GAIN_OR_HARM,
        "test",
        lambda row: change(row, f"{row['model']}, {row['task']}, AUROC"),
        WHICH_METHOD,
    )
    details = gains.details
    details.append(
        "The declared criteria are rules on point estimates and uncorrected intervals, not tests."
    )
    if criteria.select("model", "task").n_unique() > MOST_DETAILS:
        counts = (
            f"{key['criterion']} passed in {of(rows.filter('passed').height, rows.height, 'head')}"
            for key, rows in parts(criteria, "criterion")
        )
        return gains._replace(details=[*details, f"By those rules, {'; '.join(counts)}."])
    details += [
        f"By those rules, {key['model']}, {key['task']}: "
        + "; ".join(
            f"{name} {words[passed]}" for name, passed in rows["criterion", "passed"].rows()
        )
        + "."
        for key, rows in parts(criteria, "model", "task")
    ]
    return gains
