"""Only finite numbers are stored: a NaN may be a passing fault, and the store is for good."""

import json
from typing import Any

import numpy as np
import polars as pl

from vlmcal.engine.outputs import hidden_of
from vlmcal.errors import InputError


class NotFiniteError(InputError):
    def __init__(self, maker: str, subject: str) -> None:
        super().__init__(
            f"{maker} gave NaN or infinity for {subject}, which is not stored. Run it again. If it "
            "recurs, set its 'dtype' to float32, and check that its weights are sound."
        )


def is_finite(record: Any) -> bool:
    """Whether every number in a record is finite, those of its packed hidden state too."""
    try:
        json.dumps(record, allow_nan=False)
    except ValueError:
        return False
    has_hidden = isinstance(record, dict) and "hidden" in record
    return not has_hidden or bool(np.isfinite(hidden_of(record)).all())


def is_finite_frame(frame: pl.LazyFrame) -> bool:
    """Whether every number in a frame is finite or null, those in its lists too."""
    checks = [
        pl.col(name).is_finite().all()
        if kind.is_float()
        else pl.col(name).list.eval(pl.element().is_finite()).list.all().all()
        for name, kind in frame.collect_schema().items()
        if kind.is_float() or (isinstance(kind, pl.List) and kind.inner.is_float())
    ]
    return bool(frame.select(pl.all_horizontal(pl.lit(True), *checks)).collect().item())
