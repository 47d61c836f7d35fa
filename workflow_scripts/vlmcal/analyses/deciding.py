"""What the yes/no analyses share: a frame of decisions, scored with intervals or in pairs.

Such a frame has a row for each item, with its `label`, an arm's `logit`, its `family`, and the
`group` of copies of its source photo.
"""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import polars as pl

from vlmcal.analyses.cells import Row
from vlmcal.analyses.settings import Deciding, DecisionMetrics
from vlmcal.analyses.verdicts import FEW_ANSWERS, doubt_of, summarise
from vlmcal.stats.arrays import Floats
from vlmcal.stats.bootstrap import Resampler, UndefinedError, interval, share_ends, unbiased
from vlmcal.stats.calibration_error import calibration_errors
from vlmcal.stats.decisions import Decisions, at
from vlmcal.stats.groups import effective_groups, effective_rows, number_groups
from vlmcal.stats.significance import mcnemar

ITEM = ["dataset", "item_id"]
DECISION = [*ITEM, "group", "family", "split", "label"]
NO_LOGITS = "this arm has no value here; its fit says why"
SELECTIVE = ["coverage", "accuracy"]


def resampler_of(rows: pl.DataFrame, settings: Deciding) -> Resampler:
    """Resample groups or, with `unit: item`, items within family and label as the paper does."""
    strata = None
    if settings.unit == "item":
        strata = 2 * number_groups(rows["family"]) + column(rows, "label").astype(np.int64)
    return Resampler(rows["group"], settings.resamples, settings.seed, strata)


def metric_names(thresholds: Iterable[float]) -> list[str]:
    selective = (at(name, t) for t in thresholds for name in SELECTIVE)
    return ["auroc", "brier", "aurc", "ece", "accuracy", *selective]


def with_intervals(names: Iterable[str]) -> list[str]:
    return [name + end for name in names for end in ("", "_low", "_high")]


def describe(rows: pl.DataFrame, names: list[str], settings: Deciding) -> Row:
    """Each metric with its 95% interval, on the rows that have a logit."""
    rows = rows.drop_nulls("logit")
    if rows.is_empty():
        return {"n": 0, "note": NO_LOGITS}
    resampler, bins = resampler_of(rows, settings), settings.decision_bins
    side = Decisions(column(rows, "label"), column(rows, "logit"), resampler.group)
    row: Row = {name: side.observed(name, bins) for name in names}
    notes = [_why_undefined(name) for name in names if np.isnan(row[name])]
    try:
        draws = resampler.draw(lambda w: _values(side, names, w, bins), _needed(side, names))
    except UndefinedError as error:
        notes.append(str(error))
    else:
        for name, values in zip(names, draws.T, strict=True):
            if len(defined := values[~np.isnan(values)]):
                ends = _ends(resampler, side, name, defined, bins)
                row[f"{name}_low"], row[f"{name}_high"] = ends
    if "ece" in names and isinstance(settings, DecisionMetrics):
        errors = calibration_errors(
            side.correct, side.confidence, bins, settings.floor_simulations, settings.seed
        )
        row["ece_floor"] = errors["ece_floor"]
    for name in (name for name in names if name.startswith("accuracy@")):
        threshold = float(name.partition("@")[2])
        if 0 < (covered := int((side.confidence >= threshold).sum())) < FEW_ANSWERS:
            notes.append(f"only {covered} reach {threshold:.3g}, so that interval is rough")
    return row | {"n": rows.height, "note": "; ".join(notes) or None}


def describe_at(rows: pl.DataFrame, threshold: float, settings: Deciding) -> Row:
    """`coverage` and `accuracy` at one threshold."""
    names = [at(name, threshold) for name in SELECTIVE]
    plain = dict(zip(with_intervals(names), with_intervals(SELECTIVE), strict=True))
    return {plain.get(key, key): value for key, value in describe(rows, names, settings).items()}


def pair(a: pl.DataFrame, b: pl.DataFrame) -> pl.DataFrame:
    """The items on which both arms have a logit. The second's is `other`."""
    others = b.select(*ITEM, pl.col("^read_share$").alias("other_read_share"), other="logit")
    return a.join(others, on=ITEM, maintain_order="left", validate="1:1").drop_nulls(
        ["logit", "other"]
    )


def compare(paired: pl.DataFrame, names: list[str], settings: Deciding) -> dict[str, Row]:
    """For each metric, the first arm less the second, with its interval and p."""
    if paired.is_empty():
        return {name: {"n": 0, "note": NO_LOGITS} for name in names}
    resampler, bins = resampler_of(paired, settings), settings.decision_bins
    label = column(paired, "label")
    a, b = (Decisions(label, column(paired, side), resampler.group) for side in ("logit", "other"))
    tests: dict[str, Row] = {}
    for name in names:
        first, second = a.observed(name, bins), b.observed(name, bins)
        tests[name] = {"n": paired.height, "a": first, "b": second, "difference": first - second}
    try:
        draws = resampler.draw(
            lambda w: _values(a, names, w, bins) - _values(b, names, w, bins), _needed(a, names)
        )
    except UndefinedError as error:
        return {name: test | {"note": str(error)} for name, test in tests.items()}
    for (name, test), values in zip(tests.items(), draws.T, strict=True):
        if np.isnan(test["difference"]):
            test["note"] = _why_undefined(name)
            continue
        support = max(_support(resampler, side, name) for side in (a, b))
        biases = (_bias(resampler, a, bins), _bias(resampler, b, bins)) if name == "ece" else None
        seen, defined = (test["a"], test["b"]), values[~np.isnan(values)]
        test |= summarise(resampler, seen, defined, support, biases, read_share(paired))
    return tests


def compare_accuracy(rows: pl.DataFrame, a: Floats, b: Floats, settings: Deciding) -> Row:
    """McNemar's test of two sets of outcomes on these rows, over the study's unit."""
    resampler = resampler_of(rows, settings)
    groups = resampler.support()
    test = {"a": a.mean(), "b": b.mean(), "difference": (a - b).mean(), "groups": groups}
    doubt = doubt_of(None, groups, groups, read_share(rows))
    return test | {"p": mcnemar(a, b, resampler.group.tolist()), "doubt": doubt}


def read_share(rows: pl.DataFrame) -> float:
    """The share of readable readouts in the worse arm. A head reads no reply, and has none."""
    shares = [name for name in ("read_share", "other_read_share") if name in rows.columns]
    return min((float(column(rows, name).mean()) for name in shares), default=1)


def column(rows: pl.DataFrame, name: str) -> Floats:
    return rows[name].to_numpy().astype(np.float64)


def parts(frame: pl.DataFrame, *keys: str) -> Iterator[tuple[Row, pl.DataFrame]]:
    for values, rows in frame.group_by(keys, maintain_order=True):
        yield dict(zip(keys, values, strict=True)), rows


def frame_of(
    rows: list[Row], text: Iterable[str], numbers: Iterable[str], flags: Iterable[str] = ()
) -> pl.DataFrame:
    """Labels, `n`, numbers and flags, then the `note` that explains any null among them."""
    schema: dict[str, Any] = dict.fromkeys(text, pl.String) | {"n": pl.Int64}
    schema |= dict.fromkeys(numbers, pl.Float64) | dict.fromkeys(flags, pl.Boolean)
    return pl.DataFrame(rows, schema=schema | {"note": pl.String}).fill_nan(None)


def _values(side: Decisions, names: list[str], weights: Floats, bins: int) -> Floats:
    return np.column_stack([side.metric(name, weights, bins) for name in names])


def _needed(side: Decisions, names: list[str]) -> list[bool]:
    """A resample with one class is drawn again for AUROC's sake."""
    return [name == "auroc" and bool(np.ptp(side.label)) for name in names]


def _support(resampler: Resampler, side: Decisions, name: str) -> float:
    """AUROC contrasts the yeses with the noes, and AURC the right answers with the wrong."""
    return resampler.support({"auroc": side.label, "aurc": side.correct}.get(name))


def _bias(resampler: Resampler, side: Decisions, bins: int) -> float:
    return resampler.most_bias(lambda weights: side.gaps(weights, bins))


def _ends(
    resampler: Resampler, side: Decisions, name: str, draws: Floats, bins: int
) -> tuple[float, float]:
    seen, (kind, _, threshold) = side.observed(name, bins), name.partition("@")
    if kind in SELECTIVE:
        covered = side.confidence >= float(threshold or 0)
        hits, group = covered.astype(np.float64), resampler.group
        if kind == "accuracy":
            hits, group = side.correct[covered], group[covered]
        draws = resampler.widened(draws, effective_groups(group))
        return share_ends(draws, seen, effective_rows(hits, group))
    draws = resampler.widened(draws, _support(resampler, side, name))
    if name == "ece":
        draws = unbiased(draws, seen, _bias(resampler, side, bins), 0)
    low, high = interval(draws).clip(0, 1)
    return low, high


def _why_undefined(name: str) -> str:
    if name == "auroc":
        return "no AUROC: every label is the same"
    return f"no item reaches {float(name.partition('@')[2]):.3g}"
