"""How many labels does a head need to reach the AUROC that all of them give?"""

import polars as pl

from vlmcal.analyses.few_shots import summarise_draws
from vlmcal.analyses.head_arms import H_TASK, R1
from vlmcal.names import DECISIVE


def compute(draws: pl.DataFrame, arms: pl.DataFrame) -> pl.DataFrame:
    curve = summarise_draws(draws, ["model", "task"], ["head_auroc"])
    for arm, name in ((H_TASK, "full_head_auroc"), (R1, "full_platt_auroc")):
        full = arms.filter(test_set=DECISIVE, arm=arm).select("model", "task", **{name: "auroc"})
        curve = curve.join(full, on=["model", "task"], how="left", maintain_order="left")
    return curve
