"""The pass criteria of the heads."""

from typing import Any

import polars as pl

from vlmcal.reporting.table import PASS_OR_FAIL, N, Table, estimate, flag, number, text

CAPTION = (
    "On the decisive test sets, with 95% intervals. Usable coverage needs both its checks, and "
    "the shared pass needs both in every task. The criteria are applied as declared: to point "
    "estimates, or to uncorrected intervals. The verdict on a gain is after Holm's correction."
)


def build(frame: pl.DataFrame, settings: dict[str, Any]) -> Table:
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
    return Table("Pass criteria", CAPTION, frame, columns)
