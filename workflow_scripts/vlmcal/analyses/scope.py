"""Narrow a statistic to the rows that headline it."""

import polars as pl

from vlmcal.study.catalogue import POOLED

PAPER_CONFIDENCES = ["sampling", "vanilla"]  # the medical paper's "sampling" and "verbalized"


def pooled(frame: pl.DataFrame) -> pl.DataFrame:
    """The pooled rows. A study with one data set has none, and needs none."""
    return frame.filter(dataset=POOLED) if POOLED in frame["dataset"] else frame


def by_kind(frame: pl.DataFrame) -> pl.DataFrame:
    return frame.filter(pl.col("kind") != "all")


def across_kinds(frame: pl.DataFrame) -> pl.DataFrame:
    """All kinds together, or the only kind that a strategy has."""
    is_all = pl.col("kind") == "all"
    return frame.filter(is_all | ~is_all.any().over("strategy"))


def main_strategies(frame: pl.DataFrame) -> pl.DataFrame:
    """The paper's two confidences where the study has either, and otherwise all that it has."""
    papers = frame.filter(pl.col("strategy").is_in(PAPER_CONFIDENCES))
    return papers if papers.height else frame
