"""Does HAC raise AUROC? A paired bootstrap over groups, on the mean within-fold difference.

The one declared family is models x confidences x kinds, on pooled data. The fits stay fixed while
groups are resampled.
"""

import numpy as np
import polars as pl

from vlmcal.analyses.cells import CELL, Cell, Row, cells, to_frame, widest_by_kind
from vlmcal.analyses.folds import (
    ONE_CLASS_IN_EACH_FOLD,
    PAPER_HAC,
    cross_validate,
    folds_of,
    obstacle,
)
from vlmcal.analyses.scope import main_strategies
from vlmcal.analyses.settings import HacTests
from vlmcal.analyses.signals import lacking
from vlmcal.analyses.verdicts import TEST_NUMBERS, judge_family, summarise
from vlmcal.calibration.pipeline import CalibrationPipeline
from vlmcal.stats.arrays import Floats
from vlmcal.stats.bootstrap import UndefinedError
from vlmcal.stats.group_tally import GroupTally


def compute(scores: pl.DataFrame, states: pl.DataFrame | None, settings: HacTests) -> pl.DataFrame:
    family = [
        cell.header()
        | {"metric": "auroc", "score": " + ".join(settings.hac_scores)}
        | hac_gain(cell, settings.hac_scores, states, settings)
        for cell in widest_by_kind(cells(main_strategies(scores, settings)))
    ]
    judge_family(family, settings, ("HAC better", "HAC worse"))
    return to_frame(family, [*CELL, "score", "metric", "verdict"], TEST_NUMBERS)


def hac_gain(cell: Cell, names: list[str], states: pl.DataFrame | None, settings: HacTests) -> Row:
    fold = folds_of(cell, settings)
    if reason := obstacle(cell, fold) or lacking(cell, names, states):
        return {"note": reason}
    ranked = [fold == k for k in np.unique(fold) if np.ptp(cell.correct[fold == k])]
    if not ranked:
        return {"note": ONE_CLASS_IN_EACH_FOLD}

    pipeline = CalibrationPipeline(PAPER_HAC)
    calibrated = cross_validate(cell, fold, pipeline, names, states).calibrated
    resampler = cell.resampler(settings)
    hac, raw = (
        [
            GroupTally(cell.correct[rows], confidence[rows], resampler.group[rows], resampler.count)
            for rows in ranked
        ]
        for confidence in (calibrated, cell.confidence)
    )

    def auroc(folds: list[GroupTally], weights: Floats) -> Floats:
        return np.asarray(np.mean([tally.metric("auroc", weights) for tally in folds], axis=0))

    try:
        differences = resampler.draw(lambda weights: auroc(hac, weights) - auroc(raw, weights))
    except UndefinedError as error:
        return {"note": str(error)}
    seen = (auroc(hac, resampler.once)[0], auroc(raw, resampler.once)[0])
    support = resampler.support(cell.correct)
    return summarise(resampler, seen, differences, support, read_share=cell.read_share)
