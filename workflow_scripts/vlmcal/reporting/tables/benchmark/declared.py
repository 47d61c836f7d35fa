"""The declared comparisons."""

from typing import Any

import polars as pl

from vlmcal.reporting.table import TEST, N, Table, text

CAPTION = (
    "A less B, all families pooled, with 95% intervals from a paired bootstrap. Lower Brier "
    "scores and AURC are better. Holm's correction covers each test family. Accuracy has an "
    "exact McNemar test over the same unit."
)


def build(frame: pl.DataFrame, settings: dict[str, Any]) -> Table:
    columns = [
        text("split"),
        text("test_family"),
        text("arm"),
        text("comparison"),
        text("model_a", "A"),
        text("model_b", "B"),
        text("metric"),
        N,
        *TEST,
    ]
    return Table("Declared comparisons", CAPTION, frame, columns)
