"""The table of the analysis `head_secondary`."""

import polars as pl

from vlmcal.analyses.heads.report import arms_table
from vlmcal.analyses.settings import (
    Thresholds,
)
from vlmcal.names import DECISIVE
from vlmcal.reporting.table import Table


def table(frame: pl.DataFrame, settings: Thresholds) -> Table:
    return arms_table("Secondary test sets", frame.filter(pl.col("test_set") != DECISIVE), settings)
