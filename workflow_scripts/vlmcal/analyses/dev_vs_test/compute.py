"""Does the test split agree with the development interim?"""

import polars as pl

from vlmcal.analyses.deciding import describe, frame_of, parts, with_intervals
from vlmcal.analyses.readouts import RAW, families
from vlmcal.analyses.settings import Deciding

SPLITS = ["dev", "test"]


def compute(arms: pl.DataFrame, settings: Deciding) -> pl.DataFrame:
    rows = []
    for key, own in parts(arms.filter(arm=RAW), "model"):
        for family, part in families(own):
            row = key | {"family": family, "n": part.height}
            for split in SPLITS:
                found = describe(part.filter(split=split), ["auroc"], settings)
                row |= {
                    name.replace("auroc", split): found[name] for name in found if "auroc" in name
                }
                row["note"] = row.get("note") or (
                    found["note"] if found["n"] else f"no {split} items"
                )
            rows.append(row)
    frame = frame_of(rows, ["model", "family"], with_intervals(SPLITS))
    return frame.with_columns(difference=pl.col("test") - pl.col("dev"))
