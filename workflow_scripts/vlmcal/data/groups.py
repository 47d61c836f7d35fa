"""Keep apart the groups of unrelated data sets, since two exports may both have a group "1".

A named group is `<origin>/<name>`. Its origin comes from the photos, so that no file's name enters
a fold or a resample. An item without a named group has its image id instead, which holds no slash.
"""

from pathlib import Path

import polars as pl

ORIGIN_DIGITS = 12
_IS_NAMED = pl.col("group").str.contains("/", literal=True)


def with_origin(items: pl.DataFrame, origin: str | None) -> pl.DataFrame:
    """The items with their named groups under `origin`, or else under one from their photos."""
    origin = origin or _origin_of(items.filter(_IS_NAMED))
    renamed = pl.lit(f"{origin}/") + pl.col("group").str.replace("^[^/]*/", "")
    return items.with_columns(group=pl.when(_IS_NAMED).then(renamed).otherwise("group"))


def shared_origins(items: dict[str, pl.DataFrame], paths: dict[str, Path]) -> dict[str, str]:
    """The origin of each data set that names groups.

    Data sets share one if they are read from one path, or put one photo in groups of one name.
    """
    named = {name: with_origin(frame.filter(_IS_NAMED), "-") for name, frame in items.items()}
    families: list[tuple[set[str], set[object]]] = []
    for name, frame in named.items():
        if frame.is_empty():
            continue
        members = {name}
        marks: set[object] = {paths[name].resolve(), *frame.select("image_id", "group").rows()}
        for related in [family for family in families if family[1] & marks]:
            families.remove(related)
            members, marks = members | related[0], marks | related[1]
        families.append((members, marks))
    return {
        name: min(_origin_of(named[member]) for member in members)
        for members, _ in families
        for name in sorted(members)
    }


def origins_in(scores: pl.DataFrame) -> dict[str, str]:
    """The origin that each data set had when these rows were scored."""
    origin = pl.col("group").str.extract("^([^/]*)/")
    return dict(scores.filter(_IS_NAMED).select("dataset", origin).unique().rows())


def _origin_of(items: pl.DataFrame) -> str:
    return str(min(items["image_id"], default=""))[:ORIGIN_DIGITS]
