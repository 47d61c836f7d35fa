"""What does each strategy cost for one question? Table 4 of the medical paper."""

import polars as pl

from vlmcal.analyses.cells import CELL, to_frame
from vlmcal.analyses.reply_cells import reply_cells
from vlmcal.analyses.settings import ReplyCounts

NUMBERS = ["generations", "tokens_per_generation", "tokens_per_generation_sd", "tokens", "seconds"]


def compute(answers: pl.LazyFrame, settings: ReplyCounts) -> pl.DataFrame:
    rows = []
    for cell, header in reply_cells(answers, settings):
        lengths, n = cell.rows["tokens"].explode().drop_nulls(), header["n"]
        values = [len(lengths) / n, lengths.mean(), lengths.std(), lengths.sum() / n]
        values.append(cell.rows["seconds"].sum() / n)
        note = None if len(lengths) else "a readout generates no text"
        rows.append(header | dict(zip(NUMBERS, values, strict=True)) | {"note": note})
    return to_frame(rows, CELL, NUMBERS)
