"""The columns of a model job's output: one row for each draw or readout."""

import polars as pl

# Part of each output's name. Raising it rebuilds the outputs from the records, with no model.
FORMAT_VERSION = 1
OUTPUT_SCHEMA = pl.Schema(
    {
        "image_id": pl.String(),
        "question": pl.String(),
        "kind": pl.String(),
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
