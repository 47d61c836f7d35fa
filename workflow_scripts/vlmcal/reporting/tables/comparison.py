"""Paired tests between models."""

from typing import Any

import polars as pl

from vlmcal.reporting.table import COUNTS, FLOOR_NOTE, TEST, Table, estimate, text

CAPTION = (
    "A minus B, with 95% intervals from a paired bootstrap over groups. Holm's correction covers "
    "each strategy's tests. A model is better if the corrected test rejects at 0.05; two are "
    "equivalent if the interval lies within 0.02 of AUROC, or 0.01 of AURC or Brier score. "
    "Accuracy counts all n items, and the rest those parsed for both. " + FLOOR_NOTE
)


def build(frame: pl.DataFrame, settings: dict[str, Any]) -> Table:
    columns = [
        text("dataset"),
        text("strategy"),
        text("kind"),
        text("model_a", "Model A"),
        text("model_b", "Model B"),
        text("metric"),
        *COUNTS,
        estimate("a", "A"),
        estimate("b", "B"),
        *TEST,
    ]
    return Table("Paired comparisons", CAPTION, frame, columns)
