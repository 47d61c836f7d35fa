"""What does each hallucination score add to AUROC, and at what price?

The gain is that of `hac_test`. The price is the model time that the score's requests were
charged when they ran. Holm's correction covers all rows.
"""

from typing import Any

import numpy as np
import polars as pl

from vlmcal.analyses.cells import CELL, FEWEST_IMAGES, Cell, Row, cells, to_frame
from vlmcal.analyses.hac_test import hac_gain
from vlmcal.analyses.scope import main_strategies
from vlmcal.analyses.verdicts import TEST_NUMBERS, judge_family
from vlmcal.data.questions import ASKED
from vlmcal.stats.bootstrap import bootstrap, interval, number_images
from vlmcal.study.catalogue import HALLUCINATION_SCORES, SAMPLED_SCORES

UNSAMPLED = "all without sampling"
COSTS = ["seconds", "seconds_low", "seconds_high"]


def compute(scores: pl.DataFrame, answers: pl.LazyFrame, settings: dict[str, Any]) -> pl.DataFrame:
    sets = {name: [name] for name in settings["hallucination"]}
    if len(unsampled := [name for name in sets if name not in SAMPLED_SCORES]) > 1:
        sets[UNSAMPLED] = unsampled
    charged = answers.filter(pl.col("role").is_in(_roles(settings["hallucination"])))
    charged = charged.select(*ASKED, "role", "seconds")
    spent = charged.collect().group_by(*ASKED, "role").agg(pl.col("seconds").sum())
    found = list(cells(main_strategies(scores)))
    family = [
        cell.header()
        | {"metric": "auroc", "score": label}
        | hac_gain(cell, names, settings)
        | _cost(cell, names, spent, settings)
        for cell in found
        if cell.key["dataset"] == found[0].key["dataset"] and cell.key["kind"] != "all"
        for label, names in sets.items()
    ]
    judge_family(family, settings, ("HAC better", "HAC worse"))
    return to_frame(family, [*CELL, "score", "metric", "verdict"], [*TEST_NUMBERS, *COSTS])


def _roles(names: list[str]) -> set[str]:
    """The requests that these scores need."""
    roles = {role for name in names for role in HALLUCINATION_SCORES[name]}
    return roles | {"greedy"} if "clean" in roles else roles


def _cost(cell: Cell, names: list[str], spent: pl.DataFrame, settings: dict[str, Any]) -> Row:
    """Seconds for one question."""
    asked = spent.filter(pl.col("role").is_in(_roles(names))).join(cell.rows, on=ASKED, how="semi")
    asked = asked.group_by(ASKED).agg(pl.col("seconds").sum()).sort(ASKED)
    image = number_images(asked["image_id"].to_list())
    seconds, counts = np.bincount(image, asked["seconds"]), np.bincount(image)
    row = {"seconds": seconds.sum() / counts.sum()}
    if len(counts) >= FEWEST_IMAGES:
        means = bootstrap(
            lambda weights: weights @ seconds / (weights @ counts),
            image,
            settings["resamples"],
            settings["seed"],
        )
        row["seconds_low"], row["seconds_high"] = interval(means)
    return row
