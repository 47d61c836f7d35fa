"""How closely does each signal track correctness? Section 6.1 of the medical paper."""

import numpy as np
import polars as pl

from vlmcal.analyses.cells import CELL, cells, to_frame
from vlmcal.analyses.folds import folds_of
from vlmcal.analyses.settings import Hac
from vlmcal.analyses.signals import held_out_signal, lacking


def compute(scores: pl.DataFrame, states: pl.DataFrame | None, settings: Hac) -> pl.DataFrame:
    """Pearson's r, over the answers that have a confidence."""
    signals, rows = ["confidence", *settings.hallucination], []
    for cell in cells(scores):
        row, fold = cell.header(), folds_of(cell, settings)
        notes = []
        for signal in signals:
            if reason := lacking(cell, [signal], states):
                notes.append(reason)
                continue
            values = held_out_signal(cell, fold, signal, states)
            if len(values) > 2 and np.ptp(values) > 1e-12 and np.ptp(cell.correct):
                row[signal] = np.corrcoef(values, cell.correct)[0, 1]
            else:
                notes.append("too few answers, or a signal or the correctness never varies")
        rows.append(row | {"note": "; ".join(dict.fromkeys(notes)) or None})
    return to_frame(rows, CELL, signals)
