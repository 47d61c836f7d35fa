"""Every metric of every arm."""

from typing import Any

import polars as pl

from vlmcal.reporting.table import DECISION_QUALITY, FLOOR_NOTE, N, Table, selective, text

CAPTION = (
    "Intervals are 95%. The family arm is an upper bound, since it needs labels from the family. "
    "On the dev split it is scored out of fold. " + FLOOR_NOTE
)


def build(frame: pl.DataFrame, settings: dict[str, Any]) -> Table:
    columns = [
        text("split"),
        text("model"),
        text("arm"),
        text("family"),
        N,
        *DECISION_QUALITY,
        *selective(settings["thresholds"]),
    ]
    return Table("Every arm and family", CAPTION, frame, columns)
