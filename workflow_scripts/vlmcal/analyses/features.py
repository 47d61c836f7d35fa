"""Set hidden states beside the items that they belong to."""

import numpy as np
import polars as pl

from vlmcal.stats.arrays import Floats


def with_hidden(rows: pl.DataFrame, features: pl.DataFrame) -> pl.DataFrame:
    """The rows that have a label and a usable readout, in an order that depends on neither."""
    usable = rows.drop_nulls(["label", "logit_yes"]).sort("dataset", "item_id")
    return usable.join(features, on=["image_id", "question"], maintain_order="left", validate="m:1")


def hidden_of(rows: pl.DataFrame) -> Floats:
    flat = rows["hidden"].explode().to_numpy() if rows.height else np.empty(0)
    return flat.astype(np.float64).reshape(rows.height, -1 if rows.height else 0)
