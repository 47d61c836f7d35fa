"""Did the models reply in a form that could be read?"""

from typing import Any

import polars as pl

from vlmcal.analyses.cells import CELL, to_frame
from vlmcal.analyses.reply_cells import reply_cells


def compute(answers: pl.LazyFrame, settings: dict[str, Any]) -> pl.DataFrame:
    rows = [
        header
        | {
            "replies": cell.rows.height,
            "answer_rate": cell.rows["answered"].mean(),
            "forced_rate": cell.rows["forced"].mean(),
            "capped_rate": cell.rows["capped"].mean(),
            "option_mass": cell.rows["option_mass"].median(),
        }
        for cell, header in reply_cells(answers, settings)
    ]
    return to_frame(
        rows, CELL, ["replies", "answer_rate", "forced_rate", "capped_rate", "option_mass"]
    )
