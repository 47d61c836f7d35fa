"""The columns of a model job's output: one row for each draw or readout."""

import base64
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from vlmcal.engine.requests import Request

Row = dict[str, Any]

# Part of each output's name. Raising it rebuilds the outputs from the records, with no model.
FORMAT_VERSION = 1
OUTPUT_SCHEMA = pl.Schema(
    {
        "image_id": pl.String(),
        "question": pl.String(),
        "kind": pl.String(),
        "options": pl.List(pl.String),  # of a choice. The first release's outputs lack the column
        "role": pl.String(),
        "step": pl.String(),
        "view": pl.Int64(),
        "draw": pl.Int64(),
        "request": pl.String(),
        "prompt": pl.String(),
        "reply_prefix": pl.String(),
        "prompt_tokens": pl.Int64(),
        "seconds": pl.Float64(),
        "text": pl.String(),
        "logprobs": pl.List(pl.Float64),
        "end_logprob": pl.Float64(),  # null where a draw hit its token cap
        "option_logprobs": pl.List(pl.Float64),
        "hidden": pl.List(pl.Float32),
    }
)


def output_rows(labels: Row, request: Request, record: Row) -> list[Row]:
    shared = labels | {
        "image_id": request.view.image_id,
        "view": request.view.number,
        "draw": 0,
        "prompt": request.prompt,
        "reply_prefix": request.reply_prefix,
        "prompt_tokens": record["prompt_tokens"],
        "seconds": record["seconds"] / len(record.get("draws") or [record]),
        "hidden": hidden_of(record).tolist() if "hidden" in record else None,
    }
    if "draws" not in record:
        return [shared | {"option_logprobs": record["option_logprobs"]}]
    rows = [shared | draw | {"draw": number} for number, draw in enumerate(record["draws"])]
    if "blind_logprobs" in record:
        unseen = {"logprobs": record["blind_logprobs"], "seconds": 0.0, "prompt_tokens": 0}
        rows.append(shared | unseen | {"step": "blind"})
    return rows


def hidden_of(record: Row) -> NDArray[np.float32]:
    return np.frombuffer(base64.b64decode(record["hidden"]), dtype="<f4")
