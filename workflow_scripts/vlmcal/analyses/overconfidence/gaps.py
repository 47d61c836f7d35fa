"""Are the models overconfident? Tables 1 and 7 to 11 of the medical paper."""

from collections import defaultdict

import numpy as np
import polars as pl

from vlmcal.analyses.cells import CELL, NO_CONFIDENCE, Cell, Row, cells, errors_of, to_frame
from vlmcal.analyses.overconfidence import GapSettings
from vlmcal.analyses.verdicts import ALPHA, correct_family, doubt_of, shortfall
from vlmcal.stats.arrays import Floats
from vlmcal.stats.bootstrap import FEWEST_GROUPS, Resampler, UndefinedError, interval, share_ends
from vlmcal.stats.calibration_error import ERRORS
from vlmcal.stats.groups import effective_rows, number_groups
from vlmcal.stats.significance import share_interval
from vlmcal.stats.tally import Tally

NO_CLEAR_GAP = "no clear gap"
RESAMPLED = ["scored_accuracy", "confidence", "gap"]
NUMBERS = [
    *["accuracy", "accuracy_low", "accuracy_high"],
    *(name + end for name in RESAMPLED for end in ("", "_low", "_high")),
    *[*ERRORS, "auroc", "aurc", "brier", "groups", "read_share", "p", "p_holm"],
    "item_set",
]


def compute(scores: pl.DataFrame, settings: GapSettings) -> pl.DataFrame:
    """`accuracy` counts every answer; all else counts those that have a confidence.

    The gap is tested against 0. Holm's correction covers the models of one data set, strategy and
    kind of question. Cells have the same `item_set` if they hold the same items.
    """
    rows, same_items, families = [], defaultdict(list), defaultdict(list)
    item_sets: dict[bytes, int] = {}
    for cell in cells(scores):
        rows.append(row := cell.header() | _metrics(cell, settings))
        items = cell.items.hash_rows().sort().to_numpy().tobytes()
        row["item_set"] = item_sets.setdefault(items, len(item_sets) + 1)
        families[row["dataset"], row["strategy"], row["kind"]].append(row)
        if cell.scored.height:
            groups = cell.scored["group"].unique().sort()
            same_items[tuple(groups)].append((cell, row))
    for together in same_items.values():
        _add_intervals(together, settings)
    for family in families.values():
        _judge(family, settings)
    return to_frame(rows, [*CELL, "verdict", "doubt"], NUMBERS)


def _metrics(cell: Cell, settings: GapSettings) -> Row:
    row: Row = {"accuracy": cell.rows["correct"].mean(), "read_share": cell.read_share}
    correct, group = cell.rows["correct"].to_numpy(), number_groups(cell.rows["group"])
    if group.max() + 1 >= FEWEST_GROUPS:
        row["accuracy_low"], row["accuracy_high"] = share_interval(correct.astype(float), group)
    if not cell.scored.height:
        return row | {"note": NO_CONFIDENCE}
    tally = Tally.of(cell.correct, cell.confidence)
    row |= errors_of(cell.correct, cell.confidence, settings)
    return row | {
        "scored_accuracy": cell.correct.mean(),
        "confidence": cell.confidence.mean(),
        "gap": cell.confidence.mean() - cell.correct.mean(),
        "auroc": tally.auroc()[0],
        "aurc": tally.aurc()[0],
        "brier": tally.brier()[0],
        "note": None if np.ptp(cell.correct) else "no AUROC: all correct or all wrong",
    }


def _add_intervals(together: list[tuple[Cell, Row]], settings: GapSettings) -> None:
    """Cells over the same groups share their resamples, which makes them one matrix product."""
    resamplers = [cell.resampler(settings) for cell, _ in together]
    sums = np.zeros((resamplers[0].count, len(together), 3))
    for column, (cell, _) in enumerate(together):
        for part, values in enumerate([None, cell.correct, cell.confidence]):
            sums[:, column, part] = np.bincount(resamplers[column].group, values)
    try:
        totals = resamplers[0].draw(lambda weights: np.tensordot(weights, sums, 1))
    except UndefinedError as error:
        for _, row in together:
            row |= {"doubt": str(error), "note": "; ".join(filter(None, [row["note"], str(error)]))}
        return
    for column, (cell, row) in enumerate(together):
        count, hits, confidence = totals[:, column].T
        row |= _intervals(cell, resamplers[column], hits / count, confidence / count)


def _intervals(cell: Cell, resampler: Resampler, accuracies: Floats, confidences: Floats) -> Row:
    groups = resampler.support()
    doubt = doubt_of(confidences - accuracies, groups, groups, cell.read_share)
    accuracies, confidences = (resampler.widened(own, groups) for own in (accuracies, confidences))
    accuracy, confidence = float(cell.correct.mean()), float(cell.confidence.mean())
    rows = effective_rows(cell.correct, resampler.group)
    low, high, tests = shortfall(confidences - accuracies, accuracy, confidence, rows, groups)
    ends = [*share_ends(accuracies, accuracy, rows), *interval(confidences).clip(0, 1), low, high]
    names = [name + end for name in RESAMPLED for end in ("_low", "_high")]
    return dict(zip(names, ends, strict=True)) | tests | {"groups": groups, "doubt": doubt}


def _judge(family: list[Row], settings: GapSettings) -> None:
    correct_family(family, settings.resamples)
    for row in family:
        if "p" in row:
            row["verdict"] = NO_CLEAR_GAP
            row["note"] = "; ".join(filter(None, [row["note"], row.get("limit")])) or None
            if row["p_holm"] <= ALPHA and (row["gap_low"] > 0 or row["gap_high"] < 0):
                row["verdict"] = "overconfident" if row["gap_low"] > 0 else "underconfident"
