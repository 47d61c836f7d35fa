"""Test one cell against another, on the items that both answered."""

from collections.abc import Callable
from functools import cached_property

import numpy as np
import polars as pl

from vlmcal.analyses.cells import ALL, Cell, Row
from vlmcal.analyses.settings import PairedTests
from vlmcal.analyses.verdicts import TEST_NUMBERS, summarise
from vlmcal.names import POOLED
from vlmcal.stats.arrays import Floats
from vlmcal.stats.bootstrap import Resampler, UndefinedError
from vlmcal.stats.calibration_error import calibration_errors
from vlmcal.stats.group_tally import GroupTally
from vlmcal.stats.significance import mcnemar
from vlmcal.stats.tally import BINNED

ONE_CLASS = "no AUROC: one model is always right or always wrong"
NOTHING_SHARED = "the two have no item in common"
FLOORS = ["a_floor", "b_floor"]
PAIR_NUMBERS = [*TEST_NUMBERS, *FLOORS, "unshared"]  # the last counts the items that one lacks


class _Side:
    """One cell's answers in a test. Its resampled metrics serve every test on the same rows."""

    def __init__(self, cell: Cell, resampler: Resampler, settings: PairedTests) -> None:
        self.cell, self.resampler, self._settings = cell, resampler, settings
        self._tally = GroupTally(cell.correct, cell.confidence, resampler.group)
        self._draws: dict[str, Floats] = {}
        self._biases: dict[str, float] = {}

    def metric(self, name: str) -> Callable[[Floats], Floats]:
        return lambda weights: self._tally.metric(name, weights, self._settings.bins)

    def draws(self, name: str) -> Floats:
        """The metric on each resample, which is NaN where one class leaves it undefined."""
        if name not in self._draws:
            self._draws[name] = self.resampler.draw(self.metric(name), needed=[False])
        return self._draws[name]

    def bias(self, name: str) -> float:
        if name not in self._biases:
            self._biases[name] = self.resampler.most_bias(
                lambda weights: self._tally.gaps(name, weights, self._settings.bins)
            )
        return self._biases[name]

    @cached_property
    def floors(self) -> dict[str, float]:
        own, cell = self._settings, self.cell
        return calibration_errors(
            cell.correct, cell.confidence, own.bins, own.floor_simulations, own.seed
        )


def compare_cells(a: Cell, b: Cell, metrics: list[str], settings: PairedTests) -> list[Row]:
    """A row for each metric, of the first cell less the second. `n` counts their shared items.

    Accuracy counts all of those. The rest count the ones on which both have a confidence.
    """
    answered = a.rows.height + b.rows.height
    a, b = _on_shared_items(a, b)
    header: Row = a.key | {"n": a.rows.height, "unshared": answered - 2 * a.rows.height}
    if not a.rows.height:
        return [header | {"metric": metric, "note": NOTHING_SHARED} for metric in metrics]
    both = a.rows["confidence"].is_not_null() & b.rows["confidence"].is_not_null()
    share = float(both.to_numpy().mean())
    read = min(a.read_share, b.read_share, share)
    apart = [] if both.all() else [metric for metric in metrics if metric == "accuracy"]
    scored = [metric for metric in metrics if metric not in apart]
    tests = {metric: {"note": "no answer has a confidence on both sides"} for metric in scored}
    if share:
        tests = _test(*_sides(a, b, both, settings), scored, read)
    if apart:
        whole = (Cell(cell.key, cell.rows.with_columns(confidence=0.0)) for cell in (a, b))
        sides = _sides(next(whole), next(whole), both | True, settings)
        tests |= _test(*sides, apart, read if share else min(a.answered_share, b.answered_share))
    header["parse_rate"] = share
    return [header | {"metric": metric} | tests[metric] for metric in metrics]


def _on_shared_items(a: Cell, b: Cell) -> tuple[Cell, Cell]:
    """Both cells with the same items in the same order, under a key that describes those items."""
    if a.items.equals(b.items):
        return a, b
    places = a.items.with_row_index("a").join(
        b.items.with_row_index("b"), on=a.items.columns, maintain_order="left", validate="1:1"
    )
    first, second = a.rows[places["a"]], b.rows[places["b"]]
    shared = {}
    for name, column, whole in (("dataset", places, POOLED), ("kind", first, ALL)):
        values = column[name].unique()
        shared[name] = values[0] if len(values) == 1 else whole if len(values) else a.key[name]
    return Cell(a.key | shared, first), Cell(b.key | shared, second)


def _sides(a: Cell, b: Cell, rows: pl.Series, settings: PairedTests) -> tuple[_Side, _Side]:
    """Both sides resample the first one's groups.

    A cell keeps only its side on all of its own scored rows, which is the one that pairs share.
    """
    groups, sides = a.rows["group"].filter(rows), []
    for cell in (a, b):
        is_own = len(groups) == cell.scored.height and groups.equals(cell.scored["group"])
        memo = cell.memo if is_own else {}
        if _Side not in memo:
            resampler = Resampler(groups, settings.resamples, settings.seed)
            memo[_Side] = _Side(Cell(cell.key, cell.rows.filter(rows)), resampler, settings)
        sides.append(memo[_Side])
    return sides[0], sides[1]


def _test(a: _Side, b: _Side, metrics: list[str], read_share: float) -> dict[str, Row]:
    resampler, outcomes = a.resampler, (a.cell.correct, b.cell.correct)
    defined = [name for name in metrics if name != "auroc" or all(map(np.ptp, outcomes))]
    try:
        draws = _differences(a, b, defined)
    except UndefinedError as error:
        return {metric: {"note": str(error)} for metric in metrics}
    contrasts = [resampler.support(correct) for correct in outcomes]
    supports = {"accuracy": resampler.support(), "auroc": min(contrasts)}
    tests = {
        name: summarise(
            resampler,
            (a.metric(name)(resampler.once)[0], b.metric(name)(resampler.once)[0]),
            differences,
            supports.get(name, max(contrasts)),
            (a.bias(name), b.bias(name)) if name in BINNED else None,
            read_share,
        )
        for name, differences in zip(defined, draws, strict=True)
    }
    if "accuracy" in tests:  # resamples overrate a lead that only a few items make
        exact = mcnemar(*outcomes, resampler.group.tolist())
        tests["accuracy"] |= {p: max(tests["accuracy"][p], exact) for p in ("p", "p_tail")}
    for metric in tests.keys() & BINNED:
        for name, side in zip(FLOORS, (a, b), strict=True):
            tests[metric][name] = side.floors[f"{metric}_floor"]
    return {metric: tests.get(metric, {"note": ONE_CLASS}) for metric in metrics}


def _differences(a: _Side, b: _Side, metrics: list[str]) -> Floats:
    """A row for each metric. A resample that leaves any of them undefined is drawn again."""
    draws = np.array([a.draws(name) - b.draws(name) for name in metrics])
    if not np.isnan(draws).any():
        return draws
    return a.resampler.draw(
        lambda weights: np.column_stack(
            [a.metric(name)(weights) - b.metric(name)(weights) for name in metrics]
        )
    ).T
