"""Our numbers beside those of the yes/no paper's Tables 1, 2 and 5.

Models are matched by their Hub ids, and heads by the task names `damage` and `baggage`.
"""

import polars as pl

from vlmcal.analyses.published_decisions import PaperSettings
from vlmcal.locations import PUBLISHED_DECISIONS

KEY = ["table", "id", "versus_id", "task", "arm", "metric"]


def compute(*frames: pl.DataFrame, settings: PaperSettings) -> pl.DataFrame:
    ids = settings.ids
    ours = pl.concat(map(_long, settings.compared, frames), how="diagonal_relaxed")
    absent = {
        name: pl.lit(None, pl.String)
        for name in ("versus", "task", "arm", "verdict")
        if name not in ours
    }
    ours = ours.with_columns(**absent).with_columns(
        id=pl.col("model").replace(ids), versus_id=pl.col("versus").replace(ids)
    )
    theirs = pl.read_csv(PUBLISHED_DECISIONS.read_bytes(), infer_schema_length=None)
    theirs = theirs.rename(
        {"n": "published_n", "value": "published", "verdict": "published_verdict"}
    )
    both = ours.join(theirs, on=KEY, nulls_equal=True, maintain_order="right")
    return both.select(
        *[
            "table",
            "model",
            "versus",
            "task",
            "arm",
            "metric",
            "n",
            "published_n",
            "ours",
            "published",
        ],
        (pl.col("ours") - pl.col("published")).alias("difference"),
        "verdict",
        "published_verdict",
    )


def _long(name: str, frame: pl.DataFrame) -> pl.DataFrame:
    if name == "declared":
        return frame.filter(test_family="primary").select(
            "metric",
            "n",
            "verdict",
            table=pl.lit(2, pl.Int64),
            model="model_a",
            versus="model_b",
            ours="difference",
        )
    table, labels = 1, ["model", "n"]
    if name == "head_arms":
        table, labels, frame = 5, [*labels, "task", "arm"], frame.filter(test_set="decisive")
    numbers = [column for column, kind in frame.schema.items() if kind == pl.Float64]
    long = frame.unpivot(numbers, index=labels, variable_name="metric", value_name="ours")
    return long.with_columns(table=pl.lit(table, pl.Int64))
