"""Does HAC raise AUROC? A paired bootstrap over images, on the mean within-fold difference.

The one declared family is models x confidences x kinds, on pooled data. The fits stay fixed while
images are resampled.
"""

from typing import Any

import numpy as np
import polars as pl

from vlmcal.analyses.cells import CELL, FEWEST_IMAGES, TOO_FEW_IMAGES, Cell, Row, cells, to_frame
from vlmcal.analyses.fold_metrics import ONE_CLASS_IN_EACH_FOLD
from vlmcal.analyses.folds import PAPER_HAC, assign_folds, cross_validate, obstacle
from vlmcal.analyses.scope import main_strategies
from vlmcal.analyses.verdicts import TEST_NUMBERS, judge_family, summarise
from vlmcal.calibration.pipeline import CalibrationPipeline
from vlmcal.stats.arrays import Floats
from vlmcal.stats.bootstrap import ImageTally, UndefinedError, bootstrap, number_images


def compute(scores: pl.DataFrame, settings: dict[str, Any]) -> pl.DataFrame:
    found = list(cells(main_strategies(scores)))
    widest = found[0].key["dataset"]
    family = [
        cell.header()
        | {"metric": "auroc", "score": " + ".join(settings["hac_scores"])}
        | hac_gain(cell, settings["hac_scores"], settings)
        for cell in found
        if cell.key["dataset"] == widest and cell.key["kind"] != "all"
    ]
    judge_family(family, settings, ("HAC better", "HAC worse"))
    return to_frame(family, [*CELL, "score", "metric", "verdict"], TEST_NUMBERS)


def hac_gain(cell: Cell, names: list[str], settings: dict[str, Any]) -> Row:
    fold = assign_folds(cell, settings)
    if reason := obstacle(cell, fold):
        return {"note": reason}
    if cell.scored["image_id"].n_unique() < FEWEST_IMAGES:
        return {"note": TOO_FEW_IMAGES}
    ranked = [fold == k for k in np.unique(fold) if np.ptp(cell.correct[fold == k])]
    if not ranked:
        return {"note": ONE_CLASS_IN_EACH_FOLD}

    pipeline = CalibrationPipeline(PAPER_HAC)
    calibrated = cross_validate(cell, fold, pipeline, names, settings.get("states")).calibrated
    image = number_images(cell.scored["image_id"].to_list())
    images = int(image.max()) + 1
    hac, raw = (
        [ImageTally(cell.correct[rows], confidence[rows], image[rows], images) for rows in ranked]
        for confidence in (calibrated, cell.confidence)
    )

    def auroc(folds: list[ImageTally], weights: Floats) -> Floats:
        return np.asarray(np.mean([tally.weighted(weights).auroc() for tally in folds], axis=0))

    try:
        differences = bootstrap(
            lambda weights: auroc(hac, weights) - auroc(raw, weights),
            image,
            settings["resamples"],
            settings["seed"],
        )
    except UndefinedError as error:
        return {"note": str(error)}
    once = np.ones((1, images))
    return summarise(auroc(hac, once)[0], auroc(raw, once)[0], differences)
