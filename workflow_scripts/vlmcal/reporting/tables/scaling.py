"""Each model against the next larger of its lineage."""

from typing import Any

import polars as pl

from vlmcal.reporting.table import COUNTS, FLOOR_NOTE, Table, estimate, number, text

CAPTION = (
    "Changes are the larger model's value minus the smaller's. Parsed is the lower of their two "
    "parse rates. " + FLOOR_NOTE
)


def build(frame: pl.DataFrame, settings: dict[str, Any]) -> Table:
    changes = ("ACE", "ECE", "AUROC", "Gap", "Accuracy")
    columns = [
        text("dataset"),
        text("smaller"),
        text("larger"),
        text("strategy"),
        text("kind"),
        *COUNTS,
        estimate("ace_smaller", "ACE, smaller"),
        estimate("ace_larger", "ACE, larger"),
        *(number(f"{name.lower()}_change", f"{name} change", "+.3f") for name in changes),
    ]
    return Table("One step up in size", CAPTION, frame, columns)
