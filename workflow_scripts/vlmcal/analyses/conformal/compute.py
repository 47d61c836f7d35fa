"""The coverage and size of conformal sets, on groups that played no part in fitting their cut.

Each data set has its own cut, since the guarantee is for items like those that it was fitted on.
"""

from string import ascii_uppercase
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from vlmcal.analyses.cells import CELL, Cell, Row, cells, to_frame
from vlmcal.analyses.conformal import OTHER_FOLDS, ConformalSettings
from vlmcal.analyses.means import NO_INTERVAL, draw_means, estimates
from vlmcal.analyses.verdicts import FEWEST_FOR_A_VERDICT, LEAST_READ
from vlmcal.calibration.conformal import (
    METHODS,
    Sets,
    at_labels,
    cut_of,
    rank_of_cut,
    sets_within,
)
from vlmcal.data.folds import assign_folds
from vlmcal.stats.arrays import Floats, Integers
from vlmcal.stats.bootstrap import Resampler
from vlmcal.stats.groups import effective_groups, number_groups

MEANS = ["coverage", "set_size", "single"]
NUMBERS = [
    *["target", "groups", "fitting_groups", "options", "accuracy"],
    *(name + end for name in MEANS for end in ("", "_low", "_high")),
]


class Design(NamedTuple):
    """Which rows fit each cut, and which rows that cut is scored on."""

    fitted_on: str
    parts: list[tuple[Sets, Sets]]
    notes: list[str]


def compute(scores: pl.DataFrame, settings: ConformalSettings) -> pl.DataFrame:
    has_probabilities = pl.col("option_probabilities").is_not_null().any()
    choices = scores.filter(kind="choice").filter(
        has_probabilities.over("model", "dataset", "strategy")
    )
    rows = [
        row
        for own in choices.partition_by("dataset")
        for cell in cells(own)
        for row in _rows(cell, settings)
    ]
    return to_frame(rows, [*CELL, "method", "fitted_on"], NUMBERS)


def _rows(cell: Cell, settings: ConformalSettings) -> list[Row]:
    rows = cell.rows.drop_nulls("option_probabilities")
    header = cell.header() | {"target": 1 - settings.alpha}
    if rows["group"].n_unique() < 2:
        note = "sets need two groups or more: one to fit the cut, and one to score it"
        return [header | {"method": method.upper(), "note": note} for method in METHODS]
    design = _design(rows, settings)
    scored = np.any([held_out for _, held_out in design.parts], axis=0)
    table, group = _table(rows["option_probabilities"]), number_groups(rows["group"])
    labels = rows["reference"].cast(pl.Enum(list(ascii_uppercase))).to_physical().to_numpy()

    columns: dict[str, NDArray[Any]] = {}
    for method, score in METHODS.items():
        sets = _held_out_sets(table, score(table), labels, design, settings.alpha)[scored]
        sizes = sets.sum(axis=1)
        values = at_labels(sets, labels[scored]), sizes, sizes == 1
        columns |= {f"{method} {name}": own for name, own in zip(MEANS, values, strict=True)}
    resampler = Resampler(group[scored], settings.resamples, settings.seed)
    draws = draw_means(columns, resampler)
    means = estimates(columns, draws, resampler)

    fitting_groups = min(effective_groups(group[fitting]) for fitting, _ in design.parts)
    notes = [*design.notes, *_notes_on_fit(design, fitting_groups, settings.alpha)]
    if not draws:
        notes.append(NO_INTERVAL)
    elif resampler.support() < FEWEST_FOR_A_VERDICT:
        notes.append(f"the sets are scored on fewer than {FEWEST_FOR_A_VERDICT} independent groups")
    if cell.read_share < LEAST_READ:
        notes.append("most readouts put almost no probability on the options")
    if lacking := cell.rows.height - rows.height:
        notes.append(f"{lacking} items without probabilities are left out")
    header |= {
        "n": int(scored.sum()),
        "fitted_on": design.fitted_on,
        "groups": resampler.count,
        "fitting_groups": fitting_groups,
        "options": np.isfinite(table[scored]).sum(axis=1).mean(),
        "accuracy": rows["correct"].filter(scored).mean(),
        "note": "; ".join(notes) or None,
    }
    return [
        header
        | {"method": method.upper()}
        | {name.split()[1]: mean for name, mean in means.items() if name.split()[0] == method}
        for method in METHODS
    ]


def _table(lists: pl.Series) -> Floats:
    """The probabilities with a row for each item, and NaN beyond an item's last option."""
    places = range(int(lists.list.len().to_numpy().max()))
    return np.column_stack([lists.list.get(place, null_on_oob=True) for place in places])


def _design(rows: pl.DataFrame, settings: ConformalSettings) -> Design:
    """A test split fits nothing where another split can. Otherwise the rows are cross-fitted.

    Dev comes before train, on which a model may have been trained and so be surer.
    """
    split = rows["split"].fill_null("").to_numpy()
    is_test = split == "test"
    is_apart = ~rows["group"].is_in(rows["group"].filter(is_test).implode()).to_numpy()
    for name in ("dev", "train") if is_test.any() else ():
        if (fitting := (split == name) & is_apart).any():
            counts = {
                "share a group with the test split": ((split == name) & ~is_apart).sum(),
                f"are in neither {name} nor test": ((split != name) & ~is_test).sum(),
            }
            notes = [
                f"{count} items {why} and are not used" for why, count in counts.items() if count
            ]
            return Design(name, [(fitting, is_test)], notes)
    fold = assign_folds(rows["group"], settings.folds, settings.seed)
    return Design(OTHER_FOLDS, [(fold != own, fold == own) for own in np.unique(fold)], [])


def _held_out_sets(
    table: Floats, scores: Floats, labels: Integers, design: Design, alpha: float
) -> Sets:
    true_scores, sets = at_labels(scores, labels), np.zeros(table.shape, dtype=bool)
    for fitting, held_out in design.parts:
        cut = cut_of(true_scores[fitting], alpha)
        sets[held_out] = sets_within(table[held_out], scores[held_out], cut)
    return sets


def _notes_on_fit(design: Design, groups: float, alpha: float) -> list[str]:
    sizes = [int(fitting.sum()) for fitting, _ in design.parts]
    target = f"a coverage of {100 * (1 - alpha):g}%"
    if short := sum(rank_of_cut(items, alpha) > items for items in sizes):
        which = "the sets" if short == len(sizes) else f"the sets of {short} of {len(sizes)} folds"
        return [f"too few items fit the cut for {target}, so {which} hold every option"]
    if rank_of_cut(round(groups), alpha) > round(groups):
        return [f"a cut rests on too few independent groups to promise {target}"]
    return []
