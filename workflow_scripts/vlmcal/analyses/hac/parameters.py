"""What does HAC learn? Table 15 of the medical paper, and the same fit without bounds.

The bounds impose a >= 0 and b <= 0, so only the unbounded fit's signs are evidence.
"""

import numpy as np
import polars as pl

from vlmcal.analyses.cells import CELL, Cell, Row, cells, to_frame
from vlmcal.analyses.folds import folds_of, obstacle
from vlmcal.analyses.hac import ParameterSettings
from vlmcal.analyses.scope import main_strategies
from vlmcal.analyses.signals import lacking, signals
from vlmcal.calibration.calibrators.platt import HacPlattOnConfidence
from vlmcal.calibration.fitting import Options, Signals
from vlmcal.calibration.pipeline import CalibrationPipeline

SYMBOLS = {"a": "confidence", "b": "hallucination", "d": "intercept"}  # as in Equation 1
NUMBERS = [*(symbol + end for symbol in SYMBOLS for end in ("", "_sd")), "expected_signs"]


def compute(
    scores: pl.DataFrame, states: pl.DataFrame | None, settings: ParameterSettings
) -> pl.DataFrame:
    rows = [
        cell.header() | {"fit": fit} | _parameters(cell, fit == "bounded", states, settings)
        for cell in cells(main_strategies(scores, settings))
        for fit in ("bounded", "unbounded")
    ]
    return to_frame(rows, [*CELL, "fit"], NUMBERS)


def _parameters(
    cell: Cell, bounded: bool, states: pl.DataFrame | None, settings: ParameterSettings
) -> Row:
    fold, name = folds_of(cell, settings), settings.hallucination[:1]
    if reason := obstacle(cell, fold) or lacking(cell, name, states):
        return {"note": reason}
    calibrator = HacPlattOnConfidence()
    calibrator.is_signed = bounded
    options = Options(bins=1, penalty=CalibrationPipeline.HAC_LAMBDA)
    fits = [
        calibrator.fit_parameters(
            Signals(cell.confidence[seen], signals(cell, seen, cell, ~seen, name, states)[0]),
            cell.correct[seen],
            options,
        )
        for seen in (fold != k for k in np.unique(fold))
    ]
    values = {s: np.array([fit.parameters[name] for fit in fits]) for s, name in SYMBOLS.items()}
    row: Row = {symbol: found.mean() for symbol, found in values.items()}
    row |= {f"{symbol}_sd": found.std(ddof=1) for symbol, found in values.items()}
    return row | {
        "expected_signs": np.mean((values["a"] > 0) & (values["b"] < 0)),
        "note": "; ".join(sorted({message for fit in fits for message in fit.warnings})) or None,
    }
