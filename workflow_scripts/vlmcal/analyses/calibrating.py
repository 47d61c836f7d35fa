"""Calibrate every cell out of fold, with every method."""

import json
from typing import Any

import numpy as np
import polars as pl

from vlmcal import registry
from vlmcal.analyses.cells import CELL, Cell, Row, cells
from vlmcal.analyses.folds import cross_validate, folds_of, obstacle
from vlmcal.analyses.settings import (
    Folds,
)
from vlmcal.analyses.signals import lacking
from vlmcal.calibration.pipeline import CalibrationPipeline
from vlmcal.registry import Chosen, Registered
from vlmcal.study.slices import taken

KEPT = ["item_id", "image_id", "group", "correct", "confidence", "read_share"]
FIT_SCHEMA = dict.fromkeys([*CELL, "method", "fold", "parameters"], pl.String) | {"fold": pl.Int64}


class Calibrating(Folds):
    methods: Chosen = taken(lambda plan: plan.study.chosen(registry.calibrator, plan.calibrators))
    bins: int = taken(lambda plan: plan.study.metrics.bins)
    hac_scores: list[str] = taken(lambda plan: plan.hac_scores)
    fitted_scores: list[str] = taken(lambda plan: plan.fitted_hac_scores)

    def extensions(self) -> list[Registered]:
        return [
            *map(registry.calibrator.entry, self.methods),
            *map(registry.score.entry, self.fitted_scores),
        ]


def calibrate(
    scores: pl.DataFrame, states: pl.DataFrame | None, settings: Calibrating
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Each cell's rows with a column for each method and its note; and each fold's parameters."""
    done = [_calibrate_cell(cell, states, settings) for cell in cells(scores)]
    fits = [fit for _, fits in done for fit in fits]
    return pl.concat(frame for frame, _ in done), pl.DataFrame(fits, schema=FIT_SCHEMA)


def _calibrate_cell(
    cell: Cell, states: pl.DataFrame | None, settings: Calibrating
) -> tuple[pl.DataFrame, list[Row]]:
    fold = folds_of(cell, settings)
    reason, names = obstacle(cell, fold), settings.hac_scores
    scored = cell.rows["confidence"].is_not_null().to_numpy()

    def spread(values: Any) -> pl.Series:
        column = np.full(len(scored), np.nan)
        column[scored] = values
        return pl.Series(column, nan_to_null=True)

    columns: dict[str, Any] = {"fold": spread(fold).cast(pl.Int64)}
    fits = []
    for method, own in settings.methods.items():
        calibrated: Any = np.nan
        pipeline, note = CalibrationPipeline(method, settings.bins, settings=own), reason
        if pipeline.requires_hallucination_scores:
            note = note or lacking(cell, names, states)
        if note is None:
            fitted = cross_validate(cell, fold, pipeline, names, states)
            calibrated, note = fitted.calibrated, "; ".join(fitted.warnings) or None
            fits += [
                cell.key | {"method": method, "fold": int(k), "parameters": json.dumps(parameters)}
                for k, parameters in zip(np.unique(fold), fitted.parameters, strict=True)
            ]
        columns |= {method: spread(calibrated), f"{method}_note": pl.lit(note, pl.String)}
    key = {name: pl.lit(value) for name, value in cell.key.items()}
    kept = cell.rows.select(KEPT, from_dataset="dataset")
    return kept.with_columns(**key, **columns), fits
