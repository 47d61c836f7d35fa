"""How often is a model wrong if it answers only where it is most confident?"""

from typing import Any

import numpy as np
import polars as pl

from vlmcal.analyses.cells import CELL, FEWEST_IMAGES, Cell, Row, broadest, cells, to_frame
from vlmcal.stats.bootstrap import ImageTally, bootstrap, interval, number_images
from vlmcal.stats.tally import Tally

COVERAGE = np.arange(1, 21) / 20


def compute(scores: pl.DataFrame, settings: dict[str, Any]) -> pl.DataFrame:
    rows = [row for c in broadest(cells(scores)) if c.scored.height for row in _curve(c, settings)]
    return to_frame(rows, CELL, ["coverage", "risk", "risk_low", "risk_high"]).drop("note")


def _curve(cell: Cell, settings: dict[str, Any]) -> list[Row]:
    risk = Tally.of(cell.correct, cell.confidence).risk(COVERAGE)[0]
    image = number_images(cell.scored["image_id"].to_list())
    ends = np.full((2, len(COVERAGE)), np.nan)
    if image.max() + 1 >= FEWEST_IMAGES:
        by_image = ImageTally(cell.correct, cell.confidence, image)
        ends = interval(
            bootstrap(
                lambda weights: by_image.weighted(weights).risk(COVERAGE),
                image,
                settings["resamples"],
                settings["seed"],
            )
        )
    return [
        cell.header() | {"coverage": coverage, "risk": value, "risk_low": low, "risk_high": high}
        for coverage, value, low, high in zip(COVERAGE, risk, *ends, strict=True)
    ]
