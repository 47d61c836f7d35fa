"""Derive a yes/no study's headline numbers again, from the models' raw outputs and the labels.

This is a second implementation, so it must import none of vlmcal's analyses, calibrators or
statistics. It leans on scikit-learn and scipy, and prefers the plain way to the fast one.
"""

import json
import warnings
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from scipy import stats
from scipy.special import expit, softmax
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import brier_score_loss, log_loss, roc_auc_score
from sklearn.model_selection import StratifiedGroupKFold, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.class_weight import compute_sample_weight

EXACT, FITTED = 1e-9, 2e-3  # two optimisers stop in slightly different places
INTERVAL_RESAMPLES = 2000
Array = Any


class Check(NamedTuple):
    what: str
    reported: float | None
    recomputed: float
    tolerance: float

    @property
    def agrees(self) -> bool:
        if self.reported is None:
            return bool(np.isnan(self.recomputed))
        return abs(self.reported - self.recomputed) <= self.tolerance


class Recomputation:
    def __init__(self, results: Path) -> None:
        self._results = results

    def checks(self) -> Iterator[Check]:
        if self._has("benchmark_arms"):
            yield from self._benchmark()
        if self._has("declared"):
            yield from self._declared()
        if self._has("heads"):
            yield from self._heads()

    def _benchmark(self) -> Iterator[Check]:
        settings = self._params("work/statistics/benchmark_arms")
        for row in self._table("benchmark_arms", family="pooled"):
            if row["arm"] not in ("raw", "shared") and (row["arm"], row["split"]) != (
                "family",
                "test",
            ):
                continue
            items = self._native(row["model"])
            dev, labels, logits = items.filter(split="dev"), [], []
            for (family,), scored in items.filter(split=row["split"]).group_by("family"):
                logit = scored["logit"].to_numpy()
                pool = dev.filter((pl.col("family") == family) == (row["arm"] == "family"))
                if row["arm"] != "raw" and pool["label"].n_unique() < 2:
                    continue
                labels += scored["label"].to_list()
                logits += list(
                    logit if row["arm"] == "raw" else _platt(pool["logit"], pool["label"], logit)
                )
            what = f"benchmark_arms, {row['model']}, {row['arm']}"
            yield from _compare(
                what, row, np.array(labels), np.array(logits), settings, row["arm"] == "raw"
            )

    def _declared(self) -> Iterator[Check]:
        for row in self._table("declared", arm="raw"):
            a, b = (
                self._native(row[side]).filter(split=row["split"])
                for side in ("model_a", "model_b")
            )
            both = a.join(b, on=["dataset", "item_id"])
            label, sides = (
                both["label"].to_numpy(),
                both.select("logit", "logit_right").to_numpy().T,
            )
            first, second = (_metrics(label, logit, 10, [])[row["metric"]] for logit in sides)
            what = f"declared, {row['comparison']}, {row['metric']}"
            yield Check(what, row["difference"], first - second, EXACT)
            if row["metric"] == "accuracy":
                right_a, right_b = (sides >= 0) == label
                by_item = self._params("work/statistics/declared")["unit"] == "item"
                leads = both.with_row_index().with_columns(lead=right_a.astype(int) - right_b)
                p = _sign_flips(
                    leads.group_by("index" if by_item else "group").agg(pl.sum("lead"))["lead"]
                )
                yield Check(f"{what}, p", row["p"], p, EXACT)

    def _heads(self) -> Iterator[Check]:
        settings, logits = self._params("work/statistics/head_arms"), {}
        for row in self._table("heads"):
            model, task, arm = row["model"], row["task"], row["arm"]
            if arm not in ("R0", "R1", "H-task", "H-shared"):
                continue
            items = self._read(model, "swap", "shared" if arm == "H-shared" else "question")
            items = items.filter(family=task)
            datasets = self._params(f"work/heads/{model}")["tasks"][task]["decisive"]
            train = items.filter(pl.col("split").is_in(["train", "dev"]))
            test = items.filter(pl.col("dataset").is_in(datasets), split="test")
            logit = logits[arm] = test["logit"].to_numpy()
            if arm == "R1":
                logit = logits[arm] = _platt(train["logit"], train["label"], logit)
            elif arm != "R0":
                logit = _head(train, test, settings["seed"])
            what, label = f"heads, {model}, {task}, {arm}", test["label"].to_numpy()
            yield from _compare(what, row, label, logit, settings, arm == "R0")
            if arm == "H-task":
                where = {
                    "model": model,
                    "task": task,
                    "test_set": "decisive",
                    "arm_a": arm,
                    "arm_b": "R1",
                }
                for gain in self._table("head_differences", **where):
                    yield from _gain(f"{what} less R1", gain, test, logit, logits["R1"], settings)

    def _native(self, model: str) -> pl.DataFrame:
        return self._read(
            model, self._params("work/statistics/arms")["readouts"][model], "question"
        )

    def _read(self, model: str, strategy: str, wording: str) -> pl.DataFrame:
        """The labelled items, each with its logit and hidden state out of the store."""
        frames = []
        for file in self._sidecar("work/judged")["inputs"]["items"]:
            items = (
                pl.read_parquet(self._results / file, glob=False)
                .filter(kind="closed")
                .drop_nulls(["references", wording])
            )
            if items.is_empty():
                continue
            outputs = self._sidecar(f"work/answers/{model}/{items['dataset'][0]}")["inputs"][
                "outputs"
            ]
            scans = [pl.scan_parquet(self._results / name, glob=False) for name in outputs]
            scan = pl.concat(scans, how="diagonal").filter(role=strategy, kind="closed")
            raw = scan.sort("step", descending=True).collect()  # yes first
            asked = raw.group_by("image_id", pl.col("question").alias(wording)).agg(
                "option_logprobs", pl.col("hidden").first()
            )
            frames.append(items.join(asked, on=["image_id", wording]))
        groups = pl.read_parquet(self._results / "scores.parquet", glob=False)
        groups = groups.select("dataset", "item_id", "group").unique()  # as joined across tables
        items = pl.concat(frames).drop("group").join(groups, on=["dataset", "item_id"])
        items = items.sort("dataset", "item_id")
        chances = softmax(np.array(items["option_logprobs"].to_list()), axis=2).mean(axis=1)
        return items.with_columns(
            label=pl.col("references").list.first() == "yes",
            logit=pl.Series(np.log(chances[:, 0]) - np.log(chances[:, 1])),
        ).filter(pl.col("logit").is_finite())

    def _has(self, table: str) -> bool:
        return (self._results / "tables" / f"{table}.csv").exists()

    def _table(self, name: str, **where: str) -> list[dict[str, Any]]:
        text = dict.fromkeys(
            ["model", "model_a", "model_b", "task", "family", "comparison"], pl.String
        )
        content = (self._results / "tables" / f"{name}.csv").read_bytes()
        header = pl.read_csv(content, n_rows=0).columns
        overrides = {column: kind for column, kind in text.items() if column in header}
        frame = pl.read_csv(content, infer_schema_length=None, schema_overrides=overrides)
        return [row for row in frame.to_dicts() if row["n"] and where.items() <= row.items()]

    def _sidecar(self, stem: str) -> dict[str, Any]:
        return dict(json.loads((self._results / f"{stem}.prov.json").read_bytes()))

    def _params(self, stem: str) -> dict[str, Any]:
        return dict(self._sidecar(stem)["params"])


def _compare(
    what: str,
    row: dict[str, Any],
    label: Array,
    logit: Array,
    settings: dict[str, Any],
    exact: bool,
) -> Iterator[Check]:
    found = _metrics(label, logit, settings["decision_bins"], settings["thresholds"])
    for name, value in found.items():
        # After a fit, one item may fall on the other side of a threshold or a bin's edge.
        counted = len(label) * (found.get(name.replace("accuracy", "coverage")) or 1)
        slack = 0 if name in ("auroc", "brier", "aurc") else 1 / counted
        yield Check(f"{what}, {name}", row[name], value, EXACT if exact else FITTED + slack)


def _metrics(label: Array, logit: Array, bins: int, thresholds: list[float]) -> dict[str, float]:
    correct, confidence = (logit >= 0) == label, expit(np.abs(logit)).round(12)
    wrong = pl.DataFrame({"sure": np.abs(logit), "wrong": ~correct}).sort("sure", descending=True)
    errors = wrong.select(pl.col("wrong").mean().over("sure")).to_series().to_numpy().cumsum()
    in_bin = np.digitize(confidence, np.linspace(0, 1, bins + 1), right=True)
    found = {
        "auroc": roc_auc_score(label, logit) if 0 < label.mean() < 1 else np.nan,
        "brier": brier_score_loss(label, expit(logit), pos_label=True),
        "aurc": np.mean(errors / np.arange(1, len(label) + 1)),
        "ece": sum(abs((confidence - correct)[in_bin == b].sum()) for b in set(in_bin))
        / len(label),
        "accuracy": correct.mean(),
    }
    for threshold in thresholds:
        covered = confidence >= threshold
        found[f"coverage@{threshold}"] = covered.mean()
        found[f"accuracy@{threshold}"] = correct[covered].mean() if covered.any() else np.nan
    return found


def _sign_flips(leads: Array) -> float:
    """The chance of so lopsided a total, if each unit's lead could have gone either way."""
    chances: dict[int, float] = {0: 1.0}
    for lead in filter(None, leads):
        following: dict[int, float] = defaultdict(float)
        for total, chance in chances.items():
            following[total + lead] += chance / 2
            following[total - lead] += chance / 2
        chances = following
    return min(1, sum(chance for total, chance in chances.items() if abs(total) >= abs(sum(leads))))


def _platt(logit: Array, label: Array, queries: Array) -> Array:
    fit = LogisticRegression(C=np.inf, tol=1e-10, max_iter=10_000)
    return fit.fit(np.array(logit)[:, None], np.array(label)).decision_function(queries[:, None])


def _head(train: pl.DataFrame, test: pl.DataFrame, seed: int) -> Array:
    hidden, queries = (np.array(rows["hidden"].to_list()) for rows in (train, test))
    label, groups = train["label"].to_numpy(), train["group"].to_list()
    folds = StratifiedGroupKFold(5, shuffle=True, random_state=seed % 2**32)
    candidates = []
    for c in (0.001, 0.003, 0.01, 0.1, 1, 10):
        regression = LogisticRegression(C=c, class_weight="balanced", solver="newton-cg", tol=1e-8)
        pipeline = make_pipeline(StandardScaler(), regression)
        held_out = cross_val_predict(
            pipeline, hidden, label, groups=groups, cv=folds, method="decision_function"
        )
        loss = log_loss(
            label, expit(held_out), sample_weight=compute_sample_weight("balanced", label)
        )
        candidates.append((loss, pipeline, held_out))
    _, pipeline, held_out = min(candidates, key=lambda candidate: candidate[0])
    logit = pipeline.fit(hidden, label).decision_function(queries)
    return (
        _platt(held_out, label, logit) if _metrics(label, held_out, 10, [])["ece"] > 0.05 else logit
    )


def _with_t_tails(drawn: Array, units: pl.DataFrame) -> Array:
    """Stretch the draws where fewer than 100 effective groups lie under the AUROC."""

    def effective(rows: pl.DataFrame) -> float:
        return float(rows.height**2 / (rows["unit"].unique_counts().to_numpy() ** 2.0).sum())

    yes, no = (effective(units.filter(label=value)) for value in (True, False))
    groups = max(2, min(effective(units), (1 / yes + 1 / no) ** 2 / (yes**-3 + no**-3)))
    if groups >= 100:
        return drawn
    stretch = np.sqrt(groups / stats.chi2(groups - 1).rvs(len(drawn), random_state=0))
    return drawn.mean() + (drawn - drawn.mean()) * np.maximum(1, stretch)


def _gain(
    what: str,
    row: dict[str, Any],
    test: pl.DataFrame,
    head: Array,
    r1: Array,
    settings: dict[str, Any],
) -> Iterator[Check]:
    """Other resamples, so the ends agree only to within their Monte Carlo error."""
    if row["difference_low"] is None:
        return
    label = test["label"].to_numpy()
    samples: tuple[Array, ...]
    if settings["unit"] == "item":
        members = list(np.arange(len(label))[:, None])
        samples = (np.flatnonzero(label), np.flatnonzero(~label))
    else:
        members = (
            test.with_row_index()
            .group_by("group", maintain_order=True)
            .agg("index")["index"]
            .to_list()
        )
        samples = (np.arange(len(members)),)

    def difference(*drawn: Array) -> float:
        rows = np.concatenate([members[index] for sample in drawn for index in sample])
        yes, no = rows[label[rows]], rows[~label[rows]]
        if not (len(yes) and len(no)):
            return np.nan
        wins = (stats.rankdata(logit[np.r_[yes, no]])[: len(yes)].sum() for logit in (head, r1))
        return float(np.subtract(*wins)) / (len(yes) * len(no))

    with warnings.catch_warnings(action="ignore"):  # of resamples with one class
        drawn = stats.bootstrap(
            samples,
            difference,
            n_resamples=INTERVAL_RESAMPLES,
            vectorized=False,
            method="percentile",
            rng=0,
        ).bootstrap_distribution
    units = test.with_row_index().select(
        "label", unit="index" if settings["unit"] == "item" else "group"
    )
    drawn = _with_t_tails(drawn[~np.isnan(drawn)], units)
    # The 2.5th percentile of B draws has a standard error of about 2.7 sd / sqrt(B).
    error = 2.7 * np.nanstd(drawn) * np.sqrt(1 / INTERVAL_RESAMPLES + 1 / settings["resamples"])
    for end, value in zip(("low", "high"), np.nanpercentile(drawn, [2.5, 97.5]), strict=True):
        yield Check(f"{what}, {end} end", row[f"difference_{end}"], value, FITTED + 5 * error)
