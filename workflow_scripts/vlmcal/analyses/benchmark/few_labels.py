"""With few labels from a family, does a head beat Platt scaling?"""

from typing import Any

import polars as pl

from vlmcal.analyses.few_shots import summarise_draws


def compute(draws: pl.DataFrame, settings: dict[str, Any]) -> pl.DataFrame:
    return summarise_draws(draws, ["model", "family"], ["gain"])
