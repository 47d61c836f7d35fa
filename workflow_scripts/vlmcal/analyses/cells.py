"""A cell is one model's answers under one strategy, on one data set and kind of question."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from vlmcal.analyses.analysis import Resampling
from vlmcal.analyses.settings import (
    Errors,
)
from vlmcal.names import POOLED
from vlmcal.stats.arrays import Floats
from vlmcal.stats.bootstrap import Resampler
from vlmcal.stats.calibration_error import calibration_errors

CELL = ["model", "dataset", "strategy", "kind"]
ALL = "all"  # all kinds of question together
NO_CONFIDENCE = "no answer has a confidence"
UNANSWERED = ["no_answer", "error", "low_mass"]  # statuses
Row = dict[str, Any]


@dataclass(frozen=True)
class Cell:
    key: dict[str, str]
    rows: pl.DataFrame
    memo: dict[Any, Any] = field(default_factory=dict)  # work that several methods or tests share

    @cached_property
    def scored(self) -> pl.DataFrame:
        """The rows that have a confidence. Only these enter calibration metrics."""
        return self.rows.filter(self.rows["confidence"].is_not_null())

    @cached_property
    def correct(self) -> Floats:
        return self.column("correct")

    @cached_property
    def confidence(self) -> Floats:
        return self.column("confidence")

    @cached_property
    def items(self) -> pl.DataFrame:
        """The data set and id of each row. A saved cell keeps the former in `from_dataset`."""
        dataset = "from_dataset" if "from_dataset" in self.rows.columns else "dataset"
        return self.rows.select(pl.col(dataset).alias("dataset"), "item_id")

    @cached_property
    def rivals(self) -> Floats | None:
        """For each scored row, the weights of the options that it did not choose, padded with NaN.

        They are equal where the row has no probabilities, and an item that is no choice has one.
        """
        others = count_options(self.scored).fill_null(2).to_numpy().astype(np.int64) - 1
        width = int(others.max(initial=1))
        if width == 1:
            return None
        rivals = np.where(np.arange(width) < others[:, None], 1.0, np.nan)
        falling = self.scored["option_probabilities"].list.sort(descending=True)
        for place in range(width):  # the likeliest option is the answer
            known = falling.list.get(place + 1, null_on_oob=True).to_numpy()
            rivals[:, place] = np.where(np.isnan(known), rivals[:, place], known)
        return rivals

    def column(self, name: str) -> Floats:
        return self.scored[name].to_numpy().astype(np.float64)

    @property
    def read_share(self) -> float:
        """The share of the model's replies that could be read, counting each draw."""
        return float(self.rows["read_share"].to_numpy().mean())

    @property
    def answered_share(self) -> float:
        """`read_share`, or the share that has an answer where none was given a confidence."""
        if self.scored.height:
            return self.read_share
        return float((~self.rows["status"].is_in(UNANSWERED)).to_numpy().mean())

    def resampler(self, settings: Resampling) -> Resampler:
        """The resampler of the scored rows."""
        return Resampler(self.scored["group"], settings.resamples, settings.seed)

    def header(self) -> Row:
        return self.key | {
            "n": self.rows.height,
            "parse_rate": self.scored.height / self.rows.height,
        }


def cells(scores: pl.DataFrame) -> Iterator[Cell]:
    """Each data set and kind, with the pooled set and all kinds first where a model has several."""
    if "group" in scores.columns:  # named by content, so that what a user calls it moves no fold
        scores = scores.with_columns(
            group=pl.coalesce(pl.col("image_id").min().over("group"), "group")
        )
    if "wording" in scores.columns:
        scores = scores.filter(wording="original").drop_nulls("correct")
    has_several = pl.col("dataset").n_unique().over("model") > 1
    for dataset, in_dataset in _whole_and_parts(scores, "dataset", POOLED):
        own = in_dataset.filter(has_several) if dataset == POOLED else in_dataset
        for (model, strategy), rows in own.group_by("model", "strategy", maintain_order=True):
            for kind, part in _whole_and_parts(rows, "kind", ALL, sort=True):
                yield Cell(dict(zip(CELL, (model, dataset, strategy, kind), strict=True)), part)


def saved_cells(frame: pl.DataFrame) -> Iterator[Cell]:
    """The cells of a frame whose rows already carry their cell's key."""
    for key, rows in frame.group_by(CELL, maintain_order=True):
        yield Cell(dict(zip(CELL, key, strict=True)), rows)


def broadest(found: Iterable[Cell]) -> list[Cell]:
    """The largest cell of each model and strategy."""
    largest: dict[tuple[str, str], Cell] = {}
    for cell in found:
        key = (cell.key["model"], cell.key["strategy"])
        if key not in largest or cell.rows.height > largest[key].rows.height:
            largest[key] = cell
    return list(largest.values())


def widest_by_kind(found: Iterable[Cell]) -> list[Cell]:
    """The cells of each single kind, over all of their model's data sets together."""
    by_kind = [cell for cell in found if cell.key["kind"] != ALL]
    pooling = {cell.key["model"] for cell in by_kind if cell.key["dataset"] == POOLED}
    return [c for c in by_kind if c.key["dataset"] == POOLED or c.key["model"] not in pooling]


def count_options(rows: pl.DataFrame) -> pl.Series:
    """How many options each row has. It is null for all but choices."""
    lists = [name for name in ("option_probabilities", "options") if name in rows.columns]
    count = pl.coalesce(*(pl.col(name).list.len() for name in lists), pl.lit(None, pl.Int64))
    return rows.select(options=pl.when(kind="choice").then(count)).to_series()


def to_frame(rows: list[Row], text: Iterable[str], numbers: Iterable[str]) -> pl.DataFrame:
    """Labels, `n`, `parse_rate`, numbers, then the `note` that explains any null among them."""
    schema: dict[str, Any] = dict.fromkeys(text, pl.String) | {"n": pl.Int64}
    schema |= dict.fromkeys(["parse_rate", *numbers], pl.Float64) | {"note": pl.String}
    return pl.DataFrame(rows, schema=schema).fill_nan(None)


def _whole_and_parts(
    rows: pl.DataFrame, column: str, whole: str, *, sort: bool = False
) -> list[tuple[str, pl.DataFrame]]:
    parts = [(str(key[0]), part) for key, part in rows.partition_by(column, as_dict=True).items()]
    parts = sorted(parts, key=lambda part: part[0]) if sort else parts
    return [(whole, rows), *parts] if len(parts) > 1 else parts


def errors_of(correct: Floats, confidence: Floats, settings: Errors) -> dict[str, float]:
    """ECE and ACE with their noise floors, as the study wants them computed."""
    return calibration_errors(
        correct,
        confidence,
        settings.bins,
        settings.floor_simulations,
        settings.seed,
        settings.ace_ties,
    )
