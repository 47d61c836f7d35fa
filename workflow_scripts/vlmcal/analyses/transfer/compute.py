"""Does HAC fitted on one data set work on another? Figures 10 to 12 of the medical paper.

Each fold of the target is calibrated by a fit on the source's other folds, less any group that
they share. So a data set's own fit is held out too, and all sources are scored on the same folds.
"""

import warnings
from collections import defaultdict

import numpy as np
import polars as pl

from vlmcal.analyses.cells import CELL, NO_CONFIDENCE, Cell, Row, cells, to_frame
from vlmcal.analyses.folds import FOLD_METRICS, PAPER_HAC, fold_metrics, folds_of
from vlmcal.analyses.scope import main_strategies
from vlmcal.analyses.settings import HacErrors
from vlmcal.analyses.signals import lacking, signals
from vlmcal.calibration.pipeline import CalibrationPipeline, CalibrationWarning
from vlmcal.names import POOLED
from vlmcal.stats.arrays import Integers

Folded = tuple[Cell, Integers]
NO_FIT = "(uncalibrated)"  # brackets keep it apart from any data set's name


def compute(scores: pl.DataFrame, states: pl.DataFrame | None, settings: HacErrors) -> pl.DataFrame:
    groups: dict[tuple[str, ...], list[Folded]] = defaultdict(list)
    for cell in cells(main_strategies(scores, settings)):
        if cell.key["dataset"] != POOLED:
            key = tuple(cell.key[name] for name in ("model", "strategy", "kind"))
            groups[key].append((cell, folds_of(cell, settings)))
    rows = [
        target[0].header()
        | {"fitted_on": source[0].key["dataset"] if source else NO_FIT}
        | _transfer(source, target, states, settings)
        for group in groups.values()
        for source in (None, *group)
        for target in group
    ]
    return to_frame(rows, [*CELL, "fitted_on"], FOLD_METRICS)


def _transfer(
    source: Folded | None, target: Folded, states: pl.DataFrame | None, settings: HacErrors
) -> Row:
    tested, fold = target
    if not len(fold):
        return {"note": NO_CONFIDENCE}
    if source is None:
        return fold_metrics(tested.correct, tested.confidence, fold, settings)

    trained, source_fold = source
    names = settings.hac_scores
    if reason := lacking(tested, names, states):
        return {"note": reason}
    if lacking(trained, names, states):
        return {"note": "the answers to fit on lack a hallucination score"}
    calibrated = np.empty(len(fold))
    for k in np.unique(fold):
        held_out, seen = fold == k, source_fold != k
        if trained is not tested:
            shown = tested.scored["group"].filter(held_out).implode()
            seen &= ~trained.scored["group"].is_in(shown).to_numpy()
        if len(np.unique(trained.correct[seen])) < 2:
            return {"note": "a fold's training answers are too few, or of one class"}
        fitting, scoring = signals(trained, seen, tested, held_out, names, states)
        with warnings.catch_warnings(action="ignore", category=CalibrationWarning):
            pipeline = CalibrationPipeline(PAPER_HAC)
            pipeline.fit(trained.confidence[seen], trained.correct[seen], fitting)
        calibrated[held_out] = pipeline.transform(tested.confidence[held_out], scoring)
    return fold_metrics(tested.correct, calibrated, fold, settings)
