"""Did the models reply in a form that could be read?"""

from typing import Any

import polars as pl

from vlmcal.analyses.cells import CELL, to_frame
from vlmcal.analyses.reply_cells import reply_cells

MOST_EXAMPLES = 3
EXAMPLES = {
    "unread_examples": ~pl.all_horizontal("parsed", "answered"),
    "capped_examples": pl.col("capped"),
}
NUMBERS = ["replies", "answer_rate", "forced_rate", "capped_rate", "option_mass", "low_mass_rate"]


def compute(answers: pl.LazyFrame, settings: dict[str, Any]) -> pl.DataFrame:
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


def _commonest(replies: pl.DataFrame) -> list[str]:
    """The model's words alone, with no item or label, so that a sealed study can show them."""
    counts = replies["example"].drop_nulls().value_counts()
    ranked = counts.sort("count", "example", descending=[True, False])
    return ranked["example"].head(MOST_EXAMPLES).to_list()
