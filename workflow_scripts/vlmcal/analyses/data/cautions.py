"""What a reader should know of the data and the replies before trusting the findings."""

from typing import NamedTuple

import polars as pl

from vlmcal.analyses.scope import across_kinds, pooled
from vlmcal.data.skipping import REASONS
from vlmcal.reporting.terms import title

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


def unusable_readouts(frame: pl.DataFrame) -> str | None:
    """The warning that stands above the findings, if any readout had almost no mass."""
    replies = across_kinds(pooled(frame)).filter(pl.col("low_mass_rate") > 0)
    listed = [
        f"{model}, {title(strategy)}: {round(share * count)} of {count:.0f}"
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


def reply_examples(frame: pl.DataFrame) -> list[Examples]:
    """Replies of each model that has many unread or cut off, its strategies taking turns."""
    replies, found = across_kinds(pooled(frame)), []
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
                shown = [(title(strategy), text) for _, strategy, text in turns[:MOST_EXAMPLES]]
                found.append(Examples(str(model), fault, shown))
    return found


def on_datasets(frame: pl.DataFrame) -> list[str]:
    found, size = [], pooled(frame).row(0, named=True)
    unit = "groups" if size["imageless"] else "images"
    if size[unit] < FEW_IMAGES:
        found.append(
            f"The study has only {size[unit]} {unit}, so read the intervals, not the points."
        )

    if failed := size["failed"]:
        found.append(f"Questions skipped because their image is unreadable: {failed}.")
    found += [
        f"Questions skipped because they have {words}: {size[reason]}."
        for reason, words in REASONS.items()
        if size.get(reason)
    ]

    return found


def on_replies(frame: pl.DataFrame) -> list[str]:
    replies, found = across_kinds(pooled(frame)), []
    for column, (worrying, words) in REPLY_CHECKS.items():
        listed = []
        for (model,), rows in replies.filter(worrying).group_by("model", maintain_order=True):
            shares = (
                f"{title(name)} {share:.0%}"
                for name, share in rows.select("strategy", column).rows()
            )
            listed.append(f"{model} ({', '.join(shares)})")
        if listed:
            found.append(f"{words}: {'; '.join(listed)}.")

    return found
