"""One row for each model."""

from typing import Any

import polars as pl

from vlmcal.reporting.table import FLOOR_NOTE, PASS_OR_FAIL, N, Table, estimate, flag, number, text


def build(frame: pl.DataFrame, settings: dict[str, Any]) -> Table:
    caption = (
        "All families pooled. AUROC is of the raw readout, with its 95% interval. Shared is "
        "after Platt scaling fitted on the other families, with coverage and accuracy at "
        f"{settings['thresholds'][0]:g}. " + FLOOR_NOTE
    )
    columns = [
        text("split"),
        text("model"),
        N,
        estimate("auroc", "AUROC"),
        estimate("ece", "ECE raw"),
        estimate("shared_ece", "ECE shared"),
        number("shared_coverage", "Coverage", ".1%"),
        number("shared_accuracy", "Accuracy", ".1%"),
        number("seconds", "Seconds", ".2f"),
        number("seconds_p95", "p95", ".2f"),
        number("peak_gb", "Peak GB", ".1f"),
        flag("gates", "Gates", PASS_OR_FAIL),
    ]
    return Table("Benchmark", caption, frame, columns)
