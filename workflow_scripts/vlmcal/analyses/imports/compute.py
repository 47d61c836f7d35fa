"""Count each imported model's items, and name the files that they came from."""

import polars as pl

from vlmcal.analyses.imports import Summaries
from vlmcal.data.assignment import SPLITS

RUN = ["dataset", "model", "strategy"]


def compute(scores: pl.DataFrame, settings: Summaries) -> pl.DataFrame:
    """The first row of each import carries its warnings."""
    described = pl.DataFrame(
        [
            {
                "dataset": name,
                "model": run.model,
                "strategy": run.strategy,
                "shape": run.shape,
                "file": ", ".join(run.files),
                "digest": ", ".join(summary.files[file][:12] for file in run.files),
                "warnings": [] if number else summary.warnings,
            }
            for name, summary in settings.imports.items()
            for number, run in enumerate(summary.runs)
        ],
        schema_overrides={"warnings": pl.List(pl.String)},
    )
    counts = scores.group_by(RUN).agg(
        n=pl.len(),
        groups=pl.col("group").n_unique(),
        families=pl.col("family").n_unique(),
        **{split: (pl.col("split") == split).sum() for split in SPLITS},
        with_confidence=pl.col("confidence").count(),
        graded=pl.col("correct").count(),
        accuracy=pl.col("correct").mean(),
    )
    return described.join(counts, on=RUN, how="left", maintain_order="left")
