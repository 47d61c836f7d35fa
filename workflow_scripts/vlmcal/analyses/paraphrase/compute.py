"""Does rewording a question change the decisions?"""

import polars as pl

from vlmcal.analyses.deciding import compare, frame_of, pair, parts, with_intervals
from vlmcal.analyses.readouts import RAW
from vlmcal.analyses.settings import Evaluating


def compute(arms: pl.DataFrame, settings: Evaluating) -> pl.DataFrame:
    arms, rows = arms.filter(split=settings.evaluated), []
    for key, reworded in parts(arms.filter(arm="paraphrase"), "split", "model", "family"):
        paired = pair(reworded, arms.filter(model=key["model"], arm=RAW))
        flips = ((paired["logit"] >= 0) != (paired["other"] >= 0)).mean()
        rows.append(key | {"flips": flips} | compare(paired, ["auroc"], settings)["auroc"])
    numbers = ["flips", "a", "b", *with_intervals(["difference"])]
    frame = frame_of(rows, ["split", "model", "family"], numbers)
    return frame.rename({"a": "paraphrase_auroc", "b": "original_auroc"})
