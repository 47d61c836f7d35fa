"""The table and the cautions of the analysis `imports`."""

import polars as pl

from vlmcal.data.assignment import SPLITS
from vlmcal.reporting.origin import without_folders
from vlmcal.reporting.table import N, Table, number, text


def table(frame: pl.DataFrame) -> Table:
    caption = (
        "These outputs were made outside vlmcal, which does not know their prompts, weights or "
        "decoding. The digest is the start of the file's SHA-256. Accuracy is over the graded "
        "items, which leave out a sealed test split."
    )
    unused = [split for split in SPLITS if not frame[split].sum()]
    columns = [
        *map(text, ("dataset", "model", "strategy")),
        text("shape", "Read as"),
        N,
        number("groups", "Groups", "d"),
        number("families", "Families", "d"),
        *(number(split, split.capitalize(), "d") for split in SPLITS if split not in unused),
        number("with_confidence", "With a confidence", "d"),
        number("graded", "Graded", "d"),
        number("accuracy", "Accuracy"),
        *map(text, ("file", "digest")),
    ]
    files = pl.Series([", ".join(map(without_folders, own.split(", "))) for own in frame["file"]])
    rows = frame.drop("warnings", *unused).with_columns(file=files)
    return Table("Imported outputs", caption, rows, columns)


def cautions(frame: pl.DataFrame) -> list[str]:
    found = [
        f"In the import {name}, {_on_one_line(warning)}."
        for name, warnings in frame.select("dataset", "warnings").rows()
        for warning in warnings
    ]
    if silent := frame.filter(with_confidence=0)["model"].unique(maintain_order=True).to_list():
        found.append(
            f"The outputs of {', '.join(silent)} have no confidence, so only their accuracy is "
            "measured. Import several draws of each item, a stated confidence, or logits."
        )
    return found


def _on_one_line(warning: str) -> str:
    cause, *rows = warning.split("\n  - ")
    return f"{cause} {'; '.join(rows)}".strip()
