"""Test one cell against another that answered the same items."""

import numpy as np

from vlmcal.analyses.cells import Cell, Row
from vlmcal.analyses.settings import PairedTests
from vlmcal.analyses.verdicts import summarise
from vlmcal.stats.arrays import Floats
from vlmcal.stats.bootstrap import GroupTally, UndefinedError
from vlmcal.stats.calibration_error import calibration_errors
from vlmcal.stats.significance import mcnemar
from vlmcal.stats.tally import BINNED

ONE_CLASS = "no AUROC: one model is always right or always wrong"
FLOORS = ["a_floor", "b_floor"]


def compare_cells(a: Cell, b: Cell, metrics: list[str], settings: PairedTests) -> list[Row]:
    """A row for each metric, of the first cell less the second.

    Accuracy counts every item. The rest count those on which both have a confidence.
    """
    assert a.rows["item_id"].equals(b.rows["item_id"])
    both = a.rows["confidence"].is_not_null() & b.rows["confidence"].is_not_null()
    read = min(a.read_share, b.read_share, float(both.to_numpy().mean()))
    apart = [] if both.all() else [metric for metric in metrics if metric == "accuracy"]
    scored = (Cell(cell.key, cell.rows.filter(both)) for cell in (a, b))
    tests = _test(
        next(scored), next(scored), [m for m in metrics if m not in apart], read, settings
    )
    if apart:
        whole = (Cell(cell.key, cell.rows.with_columns(confidence=0.0)) for cell in (a, b))
        tests |= _test(next(whole), next(whole), apart, read, settings)
    header = a.header() | {"parse_rate": both.mean()}
    return [header | {"metric": metric} | tests[metric] for metric in metrics]


def _test(
    a: Cell, b: Cell, metrics: list[str], read_share: float, settings: PairedTests
) -> dict[str, Row]:
    if not a.rows.height:
        return {metric: {"note": "no answer has a confidence on both sides"} for metric in metrics}
    resampler, bins = a.resampler(settings), settings.bins
    first, second = (GroupTally(cell.correct, cell.confidence, resampler.group) for cell in (a, b))
    ranked = np.ptp(a.correct) and np.ptp(b.correct)
    defined = [metric for metric in metrics if metric != "auroc" or ranked]

    def values(side: GroupTally, weights: Floats) -> Floats:
        tally = side.weighted(weights)
        return np.column_stack([tally.metric(metric, bins) for metric in defined])

    def bias(side: GroupTally, metric: str) -> float:
        return resampler.most_bias(lambda weights: side.weighted(weights).gaps(metric, bins))

    try:
        draws = resampler.draw(lambda weights: values(first, weights) - values(second, weights))
    except UndefinedError as error:
        return {metric: {"note": str(error)} for metric in metrics}
    seen = zip(values(first, resampler.once)[0], values(second, resampler.once)[0], strict=True)
    contrasts = [resampler.support(cell.correct) for cell in (a, b)]
    supports = {"accuracy": resampler.support(), "auroc": min(contrasts)}
    tests = {
        metric: summarise(
            resampler,
            pair,
            differences,
            supports.get(metric, max(contrasts)),
            (bias(first, metric), bias(second, metric)) if metric in BINNED else None,
            read_share,
        )
        for metric, pair, differences in zip(defined, seen, draws.T, strict=True)
    }
    if "accuracy" in tests:  # resamples overrate a lead that only a few items make
        exact = mcnemar(a.correct, b.correct, resampler.group.tolist())
        tests["accuracy"]["p"] = max(tests["accuracy"]["p"], exact)
    for name, cell in zip(FLOORS, (a, b), strict=True):
        floors = calibration_errors(
            cell.correct, cell.confidence, bins, settings.floor_simulations, settings.seed
        )
        for metric in tests.keys() & BINNED:
            tests[metric][name] = floors[f"{metric}_floor"]
    return {metric: tests.get(metric, {"note": ONE_CLASS}) for metric in metrics}
