"""Sort rows as the study lists their models, data sets and strategies."""

import polars as pl


def in_order(order: dict[str, list[str]]) -> list[pl.Expr]:
    return [pl.col(column).cast(pl.Enum(names)) for column, names in order.items()]
