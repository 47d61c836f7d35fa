"""Which of two models is better? A paired bootstrap over images, with Holm's correction.

Each strategy is one declared family of tests: every pair of models on every metric.
"""

from collections import defaultdict
from itertools import combinations
from typing import Any

import numpy as np
import polars as pl

from vlmcal.analyses.cells import (
    FEWEST_IMAGES,
    TOO_FEW_IMAGES,
    Cell,
    Row,
    broadest,
    cells,
    to_frame,
)
from vlmcal.analyses.verdicts import TEST_NUMBERS, judge_family, summarise
from vlmcal.stats.arrays import Floats
from vlmcal.stats.bootstrap import ImageTally, bootstrap, number_images
from vlmcal.stats.calibration_error import calibration_errors

METRICS = ["accuracy", "ece", "ace", "auroc", "aurc", "brier"]
ONE_CLASS = "no AUROC: one model is always right or always wrong"
LABELS = ["dataset", "strategy", "kind", "model_a", "model_b", "metric", "verdict"]


def compute(scores: pl.DataFrame, settings: dict[str, Any]) -> pl.DataFrame:
    by_strategy = defaultdict(list)
    for cell in broadest(cells(scores)):
        by_strategy[cell.key["strategy"]].append(cell)
    rows = []
    for group in by_strategy.values():
        family = [row for a, b in combinations(group, 2) for row in _compare(a, b, settings)]
        judge_family(family, settings, ("A better", "B better"))
        rows += family
    return to_frame(rows, LABELS, [*TEST_NUMBERS, "a_floor", "b_floor"])


def _compare(a: Cell, b: Cell, settings: dict[str, Any]) -> list[Row]:
    """Accuracy counts every item; the rest count those on which both have a confidence."""
    assert a.rows["item_id"].equals(b.rows["item_id"])
    both = a.rows["confidence"].is_not_null() & b.rows["confidence"].is_not_null()
    header = a.header() | {"model_a": a.key["model"], "model_b": b.key["model"]}
    header["parse_rate"] = both.mean()
    if both.all():
        tests = _test(a, b, METRICS, settings)
    else:
        all_a, all_b = (Cell(c.key, c.rows.with_columns(confidence=0.0)) for c in (a, b))
        scored_a, scored_b = (Cell(c.key, c.rows.filter(both)) for c in (a, b))
        tests = _test(all_a, all_b, METRICS[:1], settings)
        tests |= _test(scored_a, scored_b, METRICS[1:], settings)
    return [header | {"metric": metric} | tests[metric] for metric in METRICS]


def _test(a: Cell, b: Cell, metrics: list[str], settings: dict[str, Any]) -> dict[str, Row]:
    if a.rows["image_id"].n_unique() < FEWEST_IMAGES:
        return {metric: {"note": TOO_FEW_IMAGES} for metric in metrics}
    image = number_images(a.rows["image_id"].to_list())
    sides = [ImageTally(cell.correct, cell.confidence, image) for cell in (a, b)]
    ranked = np.ptp(a.correct) and np.ptp(b.correct)
    defined = [metric for metric in metrics if metric != "auroc" or ranked]

    def values(side: ImageTally, weights: Floats) -> Floats:
        tally = side.weighted(weights)
        return np.column_stack([tally.metric(metric, settings["bins"]) for metric in defined])

    differences = bootstrap(
        lambda weights: values(sides[0], weights) - values(sides[1], weights),
        image,
        settings["resamples"],
        settings["seed"],
    )
    seen_a, seen_b = (values(side, np.ones((1, image.max() + 1)))[0] for side in sides)
    tests = {m: summarise(seen_a[i], seen_b[i], differences[:, i]) for i, m in enumerate(defined)}
    for name, cell in (("a_floor", a), ("b_floor", b)):
        floors = calibration_errors(cell.correct, cell.confidence, settings | {"ace_ties": "share"})
        for metric in {"ece", "ace"} & tests.keys():
            tests[metric][name] = floors[f"{metric}_floor"]
    return {metric: tests.get(metric, {"note": ONE_CLASS}) for metric in metrics}
