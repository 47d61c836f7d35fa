"""`vlmcal calibrate`: compare the calibrators on scores from any model, and save one."""

import json
import math
import warnings
from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np
from rich.console import Console
from rich.table import Table

from vlmcal import registry
from vlmcal.atomic import replacing_folder
from vlmcal.calibration.evaluation import calibrated, folds_for, metrics_of
from vlmcal.calibration.pipeline import CalibrationPipeline, CalibrationWarning
from vlmcal.cli.calibrate_figures import save_diagrams
from vlmcal.data import cells
from vlmcal.data.tables import Row, read_table
from vlmcal.errors import InputError, bullets, suggest
from vlmcal.names import SEPARATING_COLUMN
from vlmcal.progress import say
from vlmcal.stats.arrays import Floats
from vlmcal.study.section import settings_of

METRICS, CALIBRATOR, RAW = "metrics.json", "calibrator.json", "raw"
OPTIONAL = ("hallucination", "group")
SHOWN = ["ece", "ace", "brier", "auroc", "aurc"]


def calibrate_table(
    table: Path, out: Path, method: str | None, bins: int, seed: int, plugins: list[Path]
) -> None:
    registry.load_files(list(map(str, plugins)), Path())
    correct, confidence, scores, groups = _read(table)
    methods = _methods(table, method, has_scores=scores is not None)
    try:
        fold = folds_for(correct, groups, seed)
    except ValueError as error:
        remedy = "Add rows of both outcomes" + (", in several groups" if groups else "")
        raise InputError(f"{table}: {error}. {remedy}.") from None

    with replacing_folder(out, CALIBRATOR) as draft:
        with warnings.catch_warnings(action="ignore", category=CalibrationWarning):
            held_out = {
                m: calibrated(CalibrationPipeline(m, bins), correct, confidence, scores, fold)
                for m in methods
            }
        metrics = {RAW: metrics_of(correct, confidence, np.zeros_like(fold), bins)}
        metrics |= {m: metrics_of(correct, values, fold, bins) for m, values in held_out.items()}
        chosen = method or min(methods, key=lambda m: metrics[m]["brier"])
        with warnings.catch_warnings(record=True, action="always") as caught:
            CalibrationPipeline(chosen, bins).fit(confidence, correct, scores).save(
                draft / CALIBRATOR
            )
        for warning in caught:
            say(f"warning: {warning.message}")
        defined = {m: {k: _or_null(v) for k, v in own.items()} for m, own in metrics.items()}
        (draft / METRICS).write_text(json.dumps(defined, indent=2) + "\n", encoding="utf-8")
        save_diagrams(metrics, correct, {RAW: confidence} | held_out, groups, bins, chosen, draft)

    shown = Table("Method", "ECE", "ACE", "Brier", "AUROC", "AURC", title=f"{len(correct)} rows")
    for name, own in metrics.items():
        shown.add_row(name, *(f"{own[metric]:.3f}" for metric in SHOWN))
    Console().print(shown)
    why = "as asked" if method else "which has the lowest Brier score out of fold"
    print(f"Saved {chosen}, {why}, in {out / CALIBRATOR}.")
    if metrics[RAW]["brier"] <= metrics[chosen]["brier"]:
        print("It does no better than the raw confidence, which you may as well keep.")


def _methods(table: Path, asked: str | None, *, has_scores: bool) -> list[str]:
    """An installed plug-in takes part only if asked for, so installing one changes nothing."""
    is_known = asked is not None and asked in registry.calibrator
    methods = [
        own.name
        for own in registry.calibrator.entries()
        if (own.name == asked or not (own.source and own.source.package))
        and (has_scores or not registry.calibrator[own.name].uses_hallucination)
    ]
    if asked is not None and asked not in methods:
        hint = "It needs a 'hallucination' column." if is_known else suggest(asked, methods)
        raise InputError(f"--method {asked} cannot be used on {table}. {hint}")
    for name in methods:
        settings_of(registry.calibrator, name, {}, "the default settings")
    return methods


def _read(table: Path) -> tuple[Floats, Floats, Floats | None, list[str] | None]:
    rows = read_table(table, ["confidence", "correct"], optional=OPTIONAL)
    _warn_of_pooling(table, [row for _, row in rows])

    def column(name: str, read: Any) -> list[Any]:
        known: dict[str, Any] = {}
        for place, row in rows:
            if row[name] not in known:
                known[row[name]] = read(row[name], f"{table}, {place}: '{name}'")
        return [known[row[name]] for _, row in rows]

    def named(cell: str, where: str) -> str:
        if not cell:
            raise InputError(f"{where} is empty. Fill it in, or remove the column.")
        return cell

    given = {name for name in OPTIONAL if any(row.get(name) for _, row in rows)}
    return (
        np.array(column("correct", cells.label), dtype=np.float64),
        np.array(column("confidence", cells.probability)),
        np.array(column("hallucination", cells.number))[:, None]
        if "hallucination" in given
        else None,
        column("group", named) if "group" in given else None,
    )


def _warn_of_pooling(table: Path, rows: list[Row]) -> None:
    for column in filter(SEPARATING_COLUMN.fullmatch, rows[0]):
        counts = Counter(row[column] for row in rows)
        if 1 < len(counts) <= len(rows) / 2:  # else it is the text or id of each row
            lines = [f"{value[:60] or '(empty)'}: {n} rows" for value, n in counts.most_common()]
            say(
                f"warning: {table}: rows that differ in '{column}' are pooled, so the figures and "
                "the calibrator may suit none of them. Give each its own table for a result of "
                f"its own:{bullets(lines)}"
            )


def _or_null(value: Any) -> Any:
    return None if isinstance(value, float) and math.isnan(value) else value
