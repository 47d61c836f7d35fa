"""What a reader should know before trusting the findings."""

from typing import NamedTuple

import polars as pl

from vlmcal.analyses.scope import across_kinds, pooled

FEW_IMAGES = 100
REPLY_CHECKS = {
    "parse_rate": (pl.col("parse_rate") < 0.9, "Many replies could not be parsed. Share parsed"),
    "answer_rate": (
        (pl.col("answer_rate") < 0.9) & (pl.col("answer_rate") != pl.col("parse_rate")),
        "Many replies held no answer that could be read, and count as wrong. Share answered",
    ),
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

MOST_EXAMPLES = 6  # of one model and one fault


class Examples(NamedTuple):
    """Some of one model's replies that share a fault, each with its strategy."""

    model: str
    fault: str
    replies: list[tuple[str, str]]


def unusable_readouts(statistics: dict[str, pl.DataFrame]) -> str | None:
    """The warning that stands above the findings, if any readout had almost no mass."""
    replies = across_kinds(pooled(statistics["replies"])).filter(pl.col("low_mass_rate") > 0)
    listed = [
        f"{model}, {strategy}: {round(share * count)} of {count:.0f}"
        for model, strategy, share, count in replies.select(
            "model", "strategy", "low_mass_rate", "replies"
        ).rows()
    ]
    if not listed:
        return None
    return (
        f"These readouts put under 1% of the probability on their options ({'; '.join(listed)}). "
        "They are not the model's answers, so what is computed from them says nothing about its "
        "confidence. Turn its thinking off, set its 'letter_prefix', or reword the prompt."
    )


def reply_examples(statistics: dict[str, pl.DataFrame]) -> list[Examples]:
    """Replies of each model that has many unread or cut off, its strategies taking turns."""
    replies, found = across_kinds(pooled(statistics["replies"])), []
    unread = REPLY_CHECKS["parse_rate"][0] | REPLY_CHECKS["answer_rate"][0]
    faults = {
        "could not be read": (unread, "unread_examples"),
        "hit the token cap": (REPLY_CHECKS["capped_rate"][0], "capped_examples"),
    }
    for (model,), own in replies.group_by("model", maintain_order=True):
        for fault, (worrying, column) in faults.items():
            rows = own.filter(worrying).select("strategy", column).rows()
            turns = sorted(
                (turn, strategy, text)
                for strategy, texts in rows
                for turn, text in enumerate(texts)
            )
            if turns:
                shown = [(strategy, text) for _, strategy, text in turns[:MOST_EXAMPLES]]
                found.append(Examples(str(model), fault, shown))
    return found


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
    if "rivals" in statistics:
        unread = statistics["rivals"].filter(pl.col("unread") > 0.1 * pl.col("n"))
        found += [
            f"{count:.0f} of {n} verdicts of {rival} could not be read, and count as no."
            for rival, count, n in unread.select("rival", "unread", "n")
            .unique(maintain_order=True)
            .rows()
        ]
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
