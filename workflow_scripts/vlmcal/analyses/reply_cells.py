"""Cells of single replies, before any vote or grade."""

from collections.abc import Iterator

import polars as pl

from vlmcal.analyses.cells import Cell, Row, cells
from vlmcal.data.ordering import in_order
from vlmcal.data.questions import QUESTION

HALLUCINATION = "hallucination"  # the greedy, clean and perturbed draws together


def reply_cells(answers: pl.DataFrame, order: dict[str, list[str]]) -> Iterator[tuple[Cell, Row]]:
    """Each cell with its header. `n` counts distinct questions and `parse_rate` counts replies."""
    role, voting = pl.col("role"), pl.col("mean_logprob").is_not_null()
    answers = answers.drop("text").with_columns(
        strategy=role.replace(dict.fromkeys(["greedy", "clean", "perturbed"], HALLUCINATION)),
        parsed=pl.col("answer").is_not_null() & (voting | pl.col("confidence").is_not_null()),
    )
    order = order | {"strategy": [*order["strategy"], HALLUCINATION]}
    for cell in cells(answers.sort(in_order(order), maintain_order=True)):
        n = cell.rows.n_unique(["dataset", *QUESTION])
        yield cell, cell.key | {"n": n, "parse_rate": cell.rows["parsed"].mean()}
