"""Each seed's metrics with their intervals over groups, and the spread between the seeds."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np
import polars as pl
from scipy.special import chdtri

from vlmcal.analyses.cells import CELL, NO_CONFIDENCE, Cell, Row, broadest, cells, to_frame
from vlmcal.analyses.seeds import METRICS, NO_DRAWS, SAME_DRAWS, RunSettings
from vlmcal.stats.arrays import Floats
from vlmcal.stats.bootstrap import UndefinedError, interval, share_ends, unbiased
from vlmcal.stats.group_tally import GroupTally
from vlmcal.stats.groups import effective_rows

MOST_SD = 0.5  # of anything that lies between 0 and 1
SWEEP = ["first_model", "dataset", "strategy", "kind", "metric"]
VALUE = ["value", "value_low", "value_high"]
SPREAD = [
    *["seeds_used", "mean", "least", "most", "sd", "sd_low", "sd_high"],
    *["interval_low", "interval_high", "read_share"],
]


def runs(scores: pl.DataFrame, settings: RunSettings) -> pl.DataFrame:
    """A row for each entry, strategy and metric. `first_model` names the entry's sweep."""
    rows = []
    for seeds in settings.sweeps:
        by_strategy = defaultdict(list)
        for cell in broadest(cells(scores.filter(pl.col("model").is_in(list(seeds))))):
            by_strategy[cell.key["strategy"]].append(cell)
        for strategy, own in by_strategy.items():
            same = None
            if all(_outcomes(cell).equals(_outcomes(own[0])) for cell in own):
                same = SAME_DRAWS if strategy in settings.drawing else NO_DRAWS
            shared = {"first_model": next(iter(seeds)), "why_same": same}
            for cell in own:
                header = cell.header() | shared | {"seed": str(seeds[cell.key["model"]])}
                header["read_share"] = cell.read_share
                rows += [header | row for row in _estimates(cell, settings)]
    labels = ["first_model", *CELL, "seed", "metric", "why_same"]
    return to_frame(rows, labels, [*VALUE, "read_share"])


def spread(seed_runs: pl.DataFrame) -> pl.DataFrame:
    """A row for each sweep, strategy and metric.

    The interval's ends are the means of the seeds' own, so it is as wide as that of a single run.
    """
    rows = []
    for key, own in seed_runs.group_by(SWEEP, maintain_order=True):
        defined = own.drop_nulls("value")
        row = dict(zip(SWEEP, key, strict=True)) | {
            "seeds": ", ".join(own["seed"]),
            "why_same": own["why_same"][0],
            "n": own["n"].min(),
            "parse_rate": own["parse_rate"].min(),
            "read_share": own["read_share"].min(),
            "seeds_used": defined.height,
            "mean": defined["value"].mean(),
            "least": defined["value"].min(),
            "most": defined["value"].max(),
            "interval_low": defined["value_low"].mean(),
            "interval_high": defined["value_high"].mean(),
        }
        notes: list[str | None] = [own["why_same"][0], *own["note"].unique(maintain_order=True)]
        if 0 < defined.height < own.height:
            notes.append(f"only {defined.height} of {own.height} seeds have a value")
        if defined.height > 1 and row["why_same"] != NO_DRAWS:
            row |= _deviation(defined["value"].to_numpy())
            if not row["sd"]:
                notes.append("these seeds agree, which a further one need not")
        rows.append(row | {"note": "; ".join(filter(None, notes)) or None})
    return to_frame(rows, [*SWEEP, "seeds", "why_same"], SPREAD)


def _deviation(values: Floats) -> Row:
    """The standard deviation, with the chi-square interval that holds for normal values."""
    if np.ptp(values) < 1e-12:  # an interval of no width would promise that no other seed differs
        return {"sd": 0.0}
    sd, freedom = float(values.std(ddof=1)), len(values) - 1
    low, high = sd * np.sqrt(freedom / chdtri(freedom, [0.025, 0.975]))
    return {"sd": sd, "sd_low": low, "sd_high": min(high, max(sd, MOST_SD))}


def _outcomes(cell: Cell) -> pl.DataFrame:
    return cell.rows.select("answer", "confidence", "correct")


def _estimates(cell: Cell, settings: RunSettings) -> Iterator[Row]:
    """Accuracy counts every answer, and the rest those that have a confidence."""
    whole = Cell(cell.key, cell.rows.with_columns(confidence=0.0))
    for metric in METRICS:
        yield {"metric": metric} | _estimate(
            whole if metric == "accuracy" else cell, metric, settings
        )


def _estimate(cell: Cell, metric: str, settings: RunSettings) -> Row:
    if not cell.scored.height:
        return {"note": NO_CONFIDENCE}
    if metric == "auroc" and not np.ptp(cell.correct):
        return {"note": "no AUROC: all correct or all wrong"}
    resampler, bins = cell.resampler(settings), settings.bins
    tally = GroupTally(cell.correct, cell.confidence, resampler.group)
    sums, sizes = (np.bincount(resampler.group, own) for own in (cell.confidence, None))

    def values(weights: Floats) -> Floats:
        if metric == "confidence":
            return np.asarray(weights @ sums / (weights @ sizes))
        return tally.metric(metric, weights, bins)

    value = float(values(resampler.once)[0])
    try:
        draws = resampler.draw(values)
    except UndefinedError as error:
        return {"value": value, "note": str(error)}
    draws = resampler.widened(draws, resampler.support(cell.correct if metric == "auroc" else None))
    if metric == "ece":
        bias = resampler.most_bias(lambda weights: tally.gaps(metric, weights, bins))
        draws = unbiased(draws, value, bias, 0)
    low, high = interval(draws).clip(0, 1)
    if metric == "accuracy":
        low, high = share_ends(draws, value, effective_rows(cell.correct, resampler.group))
    return dict(zip(VALUE, (value, low, high), strict=True))
