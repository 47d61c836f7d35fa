"""Count each data set's items, and the replies that could be read."""

import polars as pl

from vlmcal.analyses.cells import CELL, to_frame
from vlmcal.analyses.data import Failures
from vlmcal.analyses.reply_cells import reply_cells
from vlmcal.analyses.settings import (
    ReplyCounts,
)
from vlmcal.names import POOLED

KINDS = ("open", "closed", "choice", "unknown")
MOST_EXAMPLES = 3
EXAMPLES = {
    "unread_examples": ~pl.all_horizontal("parsed", "answered"),
    "capped_examples": pl.col("capped"),
}
NUMBERS = ["replies", "answer_rate", "forced_rate", "capped_rate", "option_mass", "low_mass_rate"]


def compute(answers: pl.LazyFrame, settings: ReplyCounts) -> pl.DataFrame:
    """Did the models reply in a form that could be read?"""
    rows = [
        header
        | {
            "replies": cell.rows.height,
            "answer_rate": cell.rows["answered"].mean(),
            "forced_rate": cell.rows["forced"].mean(),
            "capped_rate": cell.rows["capped"].mean(),
            "option_mass": cell.rows["option_mass"].median(),
            "low_mass_rate": cell.rows["low_mass"].mean(),
        }
        | {name: _commonest(cell.rows.filter(which)) for name, which in EXAMPLES.items()}
        for cell, header in reply_cells(answers, settings)
    ]
    examples = pl.DataFrame(rows, schema=dict.fromkeys(EXAMPLES, pl.List(pl.String)))
    return to_frame(rows, CELL, NUMBERS).hstack(examples)


def count_items(items: pl.DataFrame, settings: Failures) -> pl.DataFrame:
    """How large is each data set? Table 5 of the medical paper."""
    if items["dataset"].n_unique() > 1:
        items = pl.concat([items, items.with_columns(dataset=pl.lit(POOLED))])
    failed = settings.failed | {POOLED: sum(settings.failed.values())}
    skipped = {}
    for reason in sorted({reason for own in settings.skipped.values() for reason in own}):
        counts = {name: own.get(reason, 0) for name, own in settings.skipped.items()}
        counts[POOLED] = sum(counts.values())
        skipped[reason] = pl.col("dataset").replace_strict(counts, default=0)
    return (
        items.group_by("dataset", maintain_order=True)
        .agg(
            images=pl.col("image_id").drop_nulls().n_unique(),
            groups=pl.col("group").n_unique(),
            imageless=pl.col("image_id").null_count(),
            **{kind: (pl.col("kind") == kind).sum() for kind in KINDS},
            n=pl.len(),
        )
        .with_columns(failed=pl.col("dataset").replace_strict(failed, default=0), **skipped)
    )


def _commonest(replies: pl.DataFrame) -> list[str]:
    """The model's words alone, with no item or label, so that a sealed study can show them."""
    counts = replies["example"].drop_nulls().value_counts()
    ranked = counts.sort("count", "example", descending=[True, False])
    return ranked["example"].head(MOST_EXAMPLES).to_list()
