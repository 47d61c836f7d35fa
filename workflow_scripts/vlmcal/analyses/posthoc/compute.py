"""How does each calibrator do when held out? Tables 2, 3 and 12 to 14 of the medical paper."""

import numpy as np
import polars as pl

from vlmcal.analyses.cells import (
    CELL,
    NO_CONFIDENCE,
    Cell,
    Row,
    broadest,
    errors_of,
    saved_cells,
    to_frame,
)
from vlmcal.analyses.folds import FOLD_METRICS, fold_metrics
from vlmcal.analyses.pairing import PAIR_NUMBERS, compare_cells
from vlmcal.analyses.posthoc import (
    HeadlineTest,
    MethodSettings,
    MethodTests,
)
from vlmcal.analyses.scope import by_kind
from vlmcal.analyses.settings import PairedTests
from vlmcal.analyses.verdicts import LOWER_OR_HIGHER, judge_each
from vlmcal.names import POOLED, UNCALIBRATED
from vlmcal.stats.calibration_error import ERRORS

ALL_FOLDS = [f"all_folds_{name}" for name in ERRORS]


def compute(calibrated: pl.DataFrame, settings: MethodSettings) -> pl.DataFrame:
    """Means over folds, and the errors of all held-out answers taken together.

    AUROC is never taken together, because each fold's fit ranks on a scale of its own.
    """
    rows = [
        cell.header() | {"method": method} | _score(cell, method, settings)
        for cell in saved_cells(calibrated)
        for method in (UNCALIBRATED, *settings.methods)
    ]
    frame = to_frame(rows, [*CELL, "method"], [*FOLD_METRICS, *ALL_FOLDS])
    datasets = frame["dataset"].unique(maintain_order=True)
    return frame.sort(pl.col("dataset").cast(pl.Enum(datasets)), maintain_order=True)


def test_headline(calibrated: pl.DataFrame, settings: HeadlineTest) -> pl.DataFrame:
    """Does the headline calibrator lower the ECE of held-out answers?

    Each strategy's models are one family. The fits stay fixed while groups are resampled.
    """
    return _tests(calibrated, [settings.headline], settings)


def test_methods(calibrated: pl.DataFrame, settings: MethodTests) -> pl.DataFrame:
    """The same test for every calibrator. Each strategy's models and calibrators are one family."""
    return _tests(calibrated, settings.methods, settings)


def platt_input(posthoc: pl.DataFrame) -> pl.DataFrame:
    """Means over every model, data set and kind in which a fit was possible."""
    cells = by_kind(posthoc).filter(
        pl.col("method").str.contains("platt"), pl.col("dataset") != POOLED
    )
    fitted = pl.col("ece").is_not_null()
    return (
        cells.group_by("strategy", "method", maintain_order=True)
        .agg(
            pl.col("n").filter(fitted).sum(),
            parse_rate=(pl.col("parse_rate") * pl.col("n")).filter(fitted).sum()
            / pl.col("n").filter(fitted).sum(),
            cells=fitted.sum(),
            **{name: pl.col(name).mean() for name in (*ERRORS, "auroc")},
            note=pl.when(~fitted.all()).then(
                pl.format("{} cells had too little data", (~fitted).sum())
            ),
        )
        .fill_nan(None)
    )


def _score(cell: Cell, method: str, settings: MethodSettings) -> Row:
    if not cell.scored.height:
        return {"note": NO_CONFIDENCE}
    note = None if method == UNCALIBRATED else cell.rows[f"{method}_note"][0]
    confidence = cell.confidence if method == UNCALIBRATED else cell.column(method)
    if np.isnan(confidence).any():
        return {"note": note}
    row = fold_metrics(cell.correct, confidence, cell.scored["fold"].to_numpy(), settings)
    together = errors_of(cell.correct, confidence, settings)
    row |= dict(zip(ALL_FOLDS, together.values(), strict=True))
    return row | {"note": "; ".join(filter(None, [note, row["note"]])) or None}


def _tests(calibrated: pl.DataFrame, methods: list[str], settings: PairedTests) -> pl.DataFrame:
    found = broadest(saved_cells(calibrated))
    rows = [_test(cell, method, settings) for cell in found for method in methods]
    judge_each(rows, "strategy", settings, LOWER_OR_HIGHER)
    return to_frame(rows, [*CELL, "method", "metric", "verdict"], PAIR_NUMBERS).drop("unshared")


def _test(cell: Cell, method: str, settings: PairedTests) -> Row:
    if not cell.rows[method].count():
        return cell.header() | {"method": method, "note": cell.rows[f"{method}_note"][0]}
    after = Cell(cell.key, cell.rows.with_columns(confidence=method))
    return compare_cells(after, cell, ["ece"], settings)[0] | {"method": method}
