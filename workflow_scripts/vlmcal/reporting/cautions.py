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
    found = _on_decisions(statistics)
    images = pooled(statistics["datasets"])["images"][0]
    if images < FEW_IMAGES:
        found.append(f"The study has only {images} images, so read the intervals, not the points.")

    if failed := pooled(statistics["datasets"])["failed"][0]:
        found.append(f"Questions skipped because their image is unreadable: {failed}.")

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

    for name in ("comparison", "hac_test", "declared", "incumbent"):
        if name in statistics:
            notes = statistics[name].drop_nulls("verdict")["note"].drop_nulls().unique().sort()
            found += [f"In the {name} table, {note}." for note in notes]
    return found


def _on_decisions(statistics: dict[str, pl.DataFrame]) -> list[str]:
    found = []
    if "gates" in statistics:
        failed = statistics["gates"].filter(passed=False).select("model", "note").rows()
        found += [f"{model} failed a gate. {why}" for model, why in failed]
    if "label_review" in statistics and (waiting := statistics["label_review"]["pending"].sum()):
        found.append(f"{waiting} labels wait for a person in review/, and enter no metric yet.")
    if "duplicates" in statistics and (removed := statistics["duplicates"]["image_id"].n_unique()):
        found.append(f"Test photos removed because they repeat a training photo: {removed}.")
    if "splits" in statistics:
        drawn = statistics["splits"].group_by("dataset", "split", maintain_order=True)
        sizes = drawn.agg(pl.col("n").sum(), pl.col("wanted").first())
        short = sizes.filter(pl.col("n") < pl.col("wanted")).rows()
        found += [
            f"The {split} split of {name} has {n} of {wanted} items."
            for name, split, n, wanted in short
        ]
    if "calibrators" in statistics:
        fitted = statistics["calibrators"].drop_nulls(["slope", "note"])
        fitted = fitted.filter(~pl.col("arm").str.ends_with("clipped"))
        for (note,), rows in fitted.group_by("note", maintain_order=True):
            named = "; ".join(
                ", ".join(row) for row in rows.select("model", "family", "arm").rows()
            )
            found.append(f"In some calibrators {note}: {named}.")
    return found
