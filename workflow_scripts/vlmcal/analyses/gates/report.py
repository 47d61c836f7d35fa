"""The table and cautions of the analysis `gates`."""

import polars as pl

from vlmcal.reporting.table import PASS_OR_FAIL, N, Table, flag, number, text


def table(frame: pl.DataFrame) -> Table:
    caption = (
        "The largest change in P(yes) between two separate runs, the median probability on the "
        "options, and the readouts that failed. Times are the median and 95th percentile at batch "
        "size 1, from reading the image to the last pass or to the first."
    )
    columns = [
        text("model"),
        flag("passed", "Gates", PASS_OR_FAIL),
        number("max_change", "Change", ".2g"),
        number("option_mass", "Option mass"),
        number("errors", "Errors", ".0f"),
        N,
        number("timed", "Timed", ".0f"),
        number("seconds", "Seconds", ".2f"),
        number("seconds_p95", "p95", ".2f"),
        number("one_pass_seconds", "One pass", ".2f"),
        number("one_pass_seconds_p95", "p95", ".2f"),
        text("hardware"),
    ]
    return Table("Gates", caption, frame, columns)


def cautions(frame: pl.DataFrame) -> list[str]:
    failed = frame.filter(passed=False).select("model", "note").rows()
    return [f"{model} failed a gate. {why}" for model, why in failed]
