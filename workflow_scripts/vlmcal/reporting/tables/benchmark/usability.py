"""Whether each arm meets the usability bar."""

from typing import Any

import polars as pl

from vlmcal.reporting.table import PASS_OR_FAIL, N, Table, estimate, flag, text


def build(frame: pl.DataFrame, settings: dict[str, Any]) -> Table:
    bar = settings["usability"]
    caption = (
        f"A family meets the bar if, at a threshold of {bar['threshold']:g}, coverage is at "
        f"least {bar['coverage']:.0%} and accuracy on the covered items at least "
        f"{bar['accuracy']:.0%}. An arm passes if {bar['families']:.0%} of the families do. "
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
