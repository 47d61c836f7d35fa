"""What a reader should know before trusting the findings."""

import polars as pl

from vlmcal.analyses.scope import across_kinds, pooled

FEW_IMAGES = 100
REPLY_CHECKS = {
    "parse_rate": (pl.col("parse_rate") < 0.9, "Many replies could not be parsed. Share parsed"),
    "forced_rate": (
        pl.col("forced_rate") > 0,
        "Some replies lacked a confidence, so its label was supplied. Share forced",
    ),
    "capped_rate": (pl.col("capped_rate") > 0.05, "Some replies hit the token cap. Share capped"),
    "option_mass": (
        pl.col("option_mass") < 0.9,
        "A readout put little probability on its options. Median mass",
    ),
}


def cautions(statistics: dict[str, pl.DataFrame]) -> list[str]:
    found = []
    images = pooled(statistics["datasets"])["images"][0]
    if images < FEW_IMAGES:
        found.append(f"The study has only {images} images, so read the intervals, not the points.")

    replies = across_kinds(pooled(statistics["replies"]))
    for column, (worrying, words) in REPLY_CHECKS.items():
        listed = []
        for (model,), rows in replies.filter(worrying).group_by("model", maintain_order=True):
            shares = (
                f"{name} {share:.0%}" for name, share in rows.select("strategy", column).rows()
            )
            listed.append(f"{model} ({', '.join(shares)})")
        if listed:
            found.append(f"{words}: {'; '.join(listed)}.")

    for name in ("comparison", "hac_test"):
        if name in statistics:
            notes = statistics[name].drop_nulls("verdict")["note"].drop_nulls().unique().sort()
            found += [f"In the {name} table, {note}." for note in notes]
    return found
