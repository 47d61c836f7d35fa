"""Put models' labels in place of their keys. Only what is shown passes through here."""

import re
from collections.abc import Mapping
from typing import Any

import polars as pl

Labels = Mapping[str, str]  # by key, of the models that have one
# The columns, of any statistic, whose cells are models' keys.
_MODEL_COLUMN = re.compile(
    r"model|model_\w+|\w+_model|smaller|larger|versus|incumbent|challenger|chosen"
)


def labelled(frame: pl.DataFrame, labels: Labels) -> pl.DataFrame:
    if not labels:
        return frame
    named = [name for name in frame.columns if _MODEL_COLUMN.fullmatch(name)]
    if "rival" in frame.columns and "strategy" not in frame.columns:  # else it is a strategy too
        named.append("rival")
    texts = [name for name in named if frame.schema[name] == pl.String]
    lists = [name for name in named if frame.schema[name] == pl.List(pl.String)]
    return frame.with_columns(
        pl.col(texts).replace(dict(labels)),
        pl.col(lists).list.eval(pl.element().replace(dict(labels))),
    )


def labelled_settings(values: Mapping[str, Any], labels: Labels) -> dict[str, Any]:
    """A figure's settings, whose `models` give each model its colour and its line in the legend."""
    if "models" not in values:
        return dict(values)
    return {**values, "models": [labels.get(model, model) for model in values["models"]]}
