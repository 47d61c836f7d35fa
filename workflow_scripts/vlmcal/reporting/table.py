"""A table apart from any markup, and the ways in which its cells are written."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import polars as pl

from vlmcal.reporting.labels import Labels, labelled
from vlmcal.reporting.terms import title
from vlmcal.stats.decisions import at

UNDEFINED = "\u2013"
FLOOR_NOTE = (
    "In brackets is the noise floor: the error that a perfectly calibrated predictor with the "
    "same confidences would show on this many independent answers."
)
Row = dict[str, Any]


class Column(NamedTuple):
    header: str
    write: Callable[[Row], str]
    numeric: bool = True


@dataclass(frozen=True)
class Table:
    title: str
    caption: str
    frame: pl.DataFrame
    columns: list[Column]

    def marked(self, standing: str | None) -> "Table":
        """Under a protocol, every copy of a table says how far it counts as evidence."""
        if standing is None:
            return self
        frame = self.frame.with_columns(standing=pl.lit(standing))
        return replace(self, title=f"{self.title} ({standing})", frame=frame)

    def labelled(self, labels: Labels) -> "Table":
        return replace(self, frame=labelled(self.frame, labels))

    def shown(self) -> list[Column]:
        """The columns, then the notes if any row has one."""
        has_notes = "note" in self.frame.columns and self.frame["note"].is_not_null().any()
        return [*self.columns, text("note")] if has_notes else self.columns

    def cells(self) -> list[list[str]]:
        columns = self.shown()
        return [
            [column.write(row) for column in columns] for row in self.frame.iter_rows(named=True)
        ]


def text(name: str, header: str | None = None) -> Column:
    header = header or ("Data set" if name == "dataset" else name.replace("_", " ").capitalize())

    def write(row: Row) -> str:
        is_strategy = name == "rival" and "strategy" in row  # elsewhere a rival is a model
        return (
            "" if row[name] is None else title(str(row[name]), "strategy" if is_strategy else name)
        )

    return Column(header, write, numeric=False)


def number(name: str, header: str, style: str = ".3f") -> Column:
    return Column(header, lambda row: _written(row[name], style))


def estimate(name: str, header: str, style: str = ".3f") -> Column:
    """A value, with whichever of its sd, interval and noise floor the row has."""

    def write(row: Row) -> str:
        written = _written(row[name], style)
        if row.get(f"{name}_sd") is not None:
            written += f" \u00b1 {row[f'{name}_sd']:{style.lstrip('+')}}"
        if row.get(f"{name}_low") is not None:
            written += f" ({row[f'{name}_low']:{style}}, {row[f'{name}_high']:{style}})"
        if row.get(f"{name}_floor") is not None:
            written += f" [{row[f'{name}_floor']:.3f}]"
        return written

    return Column(header, write)


def flag(name: str, header: str, words: tuple[str, str] = ("yes", "no")) -> Column:
    return Column(
        header, lambda row: UNDEFINED if row[name] is None else words[not row[name]], False
    )


def selective(thresholds: list[float]) -> list[Column]:
    return [
        estimate(at(name, threshold), f"{name.capitalize()} at {threshold:g}", ".1%")
        for threshold in thresholds
        for name in ("coverage", "accuracy")
    ]


def _written(value: float | None, style: str) -> str:
    return UNDEFINED if value is None else format(value, style)


N = number("n", "n", ".0f")
COUNTS = [N, number("parse_rate", "Parsed", ".0%")]
CELL = [text("dataset"), text("model"), text("strategy"), text("kind")]
QUALITY = [estimate("ece", "ECE"), estimate("ace", "ACE"), estimate("auroc", "AUROC")]
TEST = [
    estimate("difference", "Difference", "+.3f"),
    number("p", "p", ".4f"),
    number("p_holm", "Holm p", ".4f"),
    text("verdict"),
]
DECISION_QUALITY = [
    *(estimate(name, name.upper()) for name in ("auroc", "aurc", "ece")),
    estimate("brier", "Brier"),
    estimate("accuracy", "Accuracy", ".1%"),
]
PASS_OR_FAIL = ("pass", "fail")


def paired_test(frame: pl.DataFrame, heading: str, caption: str, first: str, second: str) -> Table:
    """The tests behind a finding that sets one value, headed `first`, against another."""
    caption += " Intervals are 95%, from a paired bootstrap."
    if "a_floor" in frame.columns:
        caption += f" {FLOOR_NOTE}"
    labels = frame.select(pl.col(pl.String).exclude("metric", "verdict", "note")).columns
    columns = [*map(text, labels), *COUNTS[: 1 + ("parse_rate" in frame.columns)]]
    return Table(
        heading, caption, frame, [*columns, estimate("a", first), estimate("b", second), *TEST]
    )
