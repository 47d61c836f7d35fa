"""What the yes/no analyses share: a frame of decisions, scored with intervals or in pairs.

Such a frame has a row for each item, with its `label`, an arm's `logit`, its `family`, and the
`group` of copies of its source photo.
"""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np
import polars as pl

from vlmcal.analyses.cells import FEWEST_IMAGES, TOO_FEW_IMAGES, Row
from vlmcal.analyses.verdicts import FEW_ANSWERS, summarise
from vlmcal.stats.arrays import Floats
from vlmcal.stats.bootstrap import UndefinedError, bootstrap, interval, number_images
from vlmcal.stats.calibration_error import calibration_errors
from vlmcal.stats.decisions import Decisions, at

ITEM = ["dataset", "item_id"]
DECISION = [*ITEM, "group", "family", "split", "label"]
NO_LOGITS = "this arm has no value here; its fit says why"
SELECTIVE = ["coverage", "accuracy"]
Settings = dict[str, Any]


class Resampler:
    """By source photo; or with `unit: item`, by item within family and label, as in the paper."""

    def __init__(self, rows: pl.DataFrame, settings: Settings) -> None:
        self._settings, self.label = settings, column(rows, "label")
        self._strata: tuple[int, ...] = ()
        self.image = number_images(rows["group"].to_list())
        if settings["unit"] == "item":
            stratum = 2 * number_images(rows["family"].to_list()) + self.label.astype(np.int64)
            self.image = np.argsort(np.argsort(stratum, kind="stable"))
            self._strata = tuple(np.unique(stratum, return_counts=True)[1].tolist())

    def decisions(self, logit: Floats) -> Decisions:
        return Decisions(self.label, logit, self.image)

    def draw(self, statistic: Callable[[Floats], Floats], names: list[str]) -> Floats | None:
        """None with too few images. A resample with one class is drawn again for AUROC's sake."""
        if self.image.max() + 1 < FEWEST_IMAGES:
            return None
        resamples, seed = self._settings["resamples"], self._settings["seed"]
        needed = [name == "auroc" and bool(np.ptp(self.label)) for name in names]
        try:
            return bootstrap(statistic, self.image, resamples, seed, self._strata, needed)
        except UndefinedError:
            return None

    def values(self, side: Decisions, names: list[str], weights: Floats) -> Floats:
        bins = self._settings["decision_bins"]
        return np.column_stack([side.metric(name, weights, bins) for name in names])


def metric_names(thresholds: Iterable[float]) -> list[str]:
    selective = (at(name, t) for t in thresholds for name in SELECTIVE)
    return ["auroc", "brier", "aurc", "ece", "accuracy", *selective]


def with_intervals(names: Iterable[str]) -> list[str]:
    return [name + end for name in names for end in ("", "_low", "_high")]


def describe(rows: pl.DataFrame, names: list[str], settings: Settings) -> Row:
    """Each metric with its 95% interval, on the rows that have a logit."""
    rows = rows.drop_nulls("logit")
    if rows.is_empty():
        return {"n": 0, "note": NO_LOGITS}
    resampler = Resampler(rows, settings)
    side = resampler.decisions(column(rows, "logit"))
    row: Row = {name: side.observed(name, settings["decision_bins"]) for name in names}
    draws = resampler.draw(lambda weights: resampler.values(side, names, weights), names)
    for name, values in zip(names, () if draws is None else draws.T, strict=False):
        if len(defined := values[~np.isnan(values)]):
            row[f"{name}_low"], row[f"{name}_high"] = interval(defined)
    if "ece" in names:
        floor = settings | {"bins": settings["decision_bins"], "ace_ties": "share"}
        row["ece_floor"] = calibration_errors(side.correct, side.confidence, floor)["ece_floor"]
    notes = [_why_undefined(name) for name in names if np.isnan(row[name])]
    notes += [TOO_FEW_IMAGES] if draws is None else []
    for name in (name for name in names if name.startswith("accuracy@")):
        threshold = float(name.partition("@")[2])
        if 0 < (covered := int((side.confidence >= threshold).sum())) < FEW_ANSWERS:
            notes.append(f"only {covered} reach {threshold:.3g}, so that interval is too narrow")
    return row | {"n": rows.height, "note": "; ".join(notes) or None}


def describe_at(rows: pl.DataFrame, threshold: float, settings: Settings) -> Row:
    """`coverage` and `accuracy` at one threshold."""
    names = [at(name, threshold) for name in SELECTIVE]
    plain = dict(zip(with_intervals(names), with_intervals(SELECTIVE), strict=True))
    return {plain.get(key, key): value for key, value in describe(rows, names, settings).items()}


def pair(a: pl.DataFrame, b: pl.DataFrame) -> pl.DataFrame:
    """The items on which both arms have a logit. The second's is `other`."""
    others = b.select(*ITEM, other="logit")
    return a.join(others, on=ITEM, maintain_order="left", validate="1:1").drop_nulls(
        ["logit", "other"]
    )


def compare(paired: pl.DataFrame, names: list[str], settings: Settings) -> dict[str, Row]:
    """For each metric, the first arm less the second, with its interval and p."""
    if paired.is_empty():
        return {name: {"n": 0, "note": NO_LOGITS} for name in names}
    resampler = Resampler(paired, settings)
    a, b = (resampler.decisions(column(paired, name)) for name in ("logit", "other"))
    draws = resampler.draw(
        lambda weights: resampler.values(a, names, weights) - resampler.values(b, names, weights),
        names,
    )
    tests: dict[str, Row] = {}
    for index, name in enumerate(names):
        first, second = (side.observed(name, settings["decision_bins"]) for side in (a, b))
        tests[name] = {"n": paired.height, "a": first, "b": second, "difference": first - second}
        if np.isnan(first - second):
            tests[name] |= {"note": _why_undefined(name)}
        elif draws is None:
            tests[name] |= {"note": TOO_FEW_IMAGES}
        else:
            tests[name] |= summarise(first, second, draws[~np.isnan(draws[:, index]), index])
    return tests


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


def _why_undefined(name: str) -> str:
    if name == "auroc":
        return "no AUROC: every label is the same"
    return f"no item reaches {float(name.partition('@')[2]):.3g}"
