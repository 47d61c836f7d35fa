"""Is each model fit to be compared? None of these checks uses a label."""

import numpy as np
import polars as pl
from scipy.special import expit

from vlmcal.analyses.cells import Row
from vlmcal.analyses.deciding import frame_of
from vlmcal.analyses.gates import GateSettings
from vlmcal.analyses.readouts import native
from vlmcal.progress import say

NUMBERS = ["max_change", "option_mass", "errors", "timed", "seconds", "seconds_p95"]
NUMBERS += ["one_pass_seconds", "one_pass_seconds_p95", "peak_gb"]


def compute(scores: pl.DataFrame, measured: pl.DataFrame, settings: GateSettings) -> pl.DataFrame:
    rows = []
    for model in settings.readouts:
        own = native(scores, settings).filter(model=model)
        row = {"model": model, "n": own.height, "option_mass": own["option_mass"].median()}
        row |= {"errors": own["logit_yes"].null_count()} | _runs(measured.filter(model=model))
        failures = _failures(row, settings)
        if failures:
            say(f"warning: {model} failed a gate. {' '.join(failures)}")
        rows.append(row | {"passed": not failures, "note": " ".join(failures) or None})
    return frame_of(rows, ["model", "hardware"], NUMBERS, ["passed"])


def _runs(passes: pl.DataFrame) -> Row:
    options = np.array(passes.sort("run", "image_id", "step")["option_logprobs"].to_list())
    first, second = expit(options[:, 0] - options[:, 1]).reshape(2, -1)
    ends = passes.group_by("run", "image_id").agg(
        seconds=pl.col("seconds").max(), one_pass_seconds=pl.col("seconds").min()
    )
    row: Row = {
        "max_change": float(np.abs(first - second).max()),
        "timed": ends.height,
        "peak_gb": passes["peak_bytes"].to_numpy().max() / 1e9,
        "hardware": " and ".join(passes["hardware"].unique().sort()),
    }
    for name in ("seconds", "one_pass_seconds"):
        row[name], row[f"{name}_p95"] = np.percentile(ends[name], [50, 95])
    return row


def _failures(row: Row, limits: GateSettings) -> list[str]:
    failures = []
    if row["errors"] or np.isnan(row["max_change"]):
        failures.append(
            f"It overflowed, with {row['errors']} error records: set its 'dtype' to float32."
        )
    if row["max_change"] > limits.max_change:
        failures.append(
            f"P(yes) moved by up to {row['max_change']:.2g} between two runs: run both on the same "
            "hardware, or set its 'dtype' to float32."
        )
    if row["option_mass"] is not None and row["option_mass"] < limits.option_mass:
        failures.append(
            f"Its median probability on the options is {row['option_mass']:.2f}: set its "
            "'letter_prefix', such as 'Answer:', or reword the prompt."
        )
    return failures
