"""Cells of single replies, before any vote or grade."""

from collections.abc import Iterator

import polars as pl

from vlmcal.analyses.cells import Cell, Row, cells
from vlmcal.analyses.settings import (
    ReplyCounts,
)
from vlmcal.data.ordering import in_order
from vlmcal.data.questions import QUESTION
from vlmcal.strategies.evidence import CLUSTERED, CONTRAST, TRACED
from vlmcal.strategies.strategy import HALLUCINATION

LONGEST_EXAMPLE = 300  # characters of a reply, half from each end


def reply_cells(answers: pl.LazyFrame, settings: ReplyCounts) -> Iterator[tuple[Cell, Row]]:
    """Each cell with its header. `n` counts distinct questions and `parse_rate` counts replies.

    A draw is parsed if it has an answer, and any other reply if it has a confidence that is
    not a readout of low mass. `example` is the text of a reply that was unread or cut off.
    """
    role, order = pl.col("role"), settings.order
    used = pl.col("model").replace_strict(settings.draws, default=None, return_dtype=pl.Int64)
    answers = answers.filter(
        ~role.is_in(settings.with_spare_draws) | (pl.col("draw") < used).fill_null(True)
    )  # not the ablation's
    is_draw = pl.col("mean_logprob").is_not_null()
    answers = answers.with_columns(pl.col("low_mass").fill_null(value=False))
    answered = pl.col("answer").is_not_null() & ~pl.col("low_mass")
    parsed = (is_draw & answered) | (pl.col("confidence").is_not_null() & ~pl.col("low_mass"))
    text, half = pl.col("text"), LONGEST_EXAMPLE // 2
    ends = text.str.head(half) + " [...] " + text.str.tail(half)
    brief = pl.when(text.str.len_chars() > LONGEST_EXAMPLE).then(ends).otherwise(text)
    answers = answers.select(
        "model",
        "dataset",
        "kind",
        "tokens",
        "seconds",
        "forced",
        "capped",
        "low_mass",
        "option_mass",
        strategy=role.replace(dict.fromkeys(CLUSTERED, HALLUCINATION)),
        asked=pl.struct("dataset", *QUESTION).hash(),
        answered=answered,
        parsed=parsed,
        example=pl.when(~(parsed & answered) | pl.col("capped")).then(brief),
    )
    order = order | {"strategy": [*order["strategy"], HALLUCINATION, TRACED, CONTRAST]}
    for cell in cells(answers.sort(in_order(order), maintain_order=True).collect()):
        n = cell.rows["asked"].n_unique()
        yield cell, cell.key | {"n": n, "parse_rate": cell.rows["parsed"].mean()}
