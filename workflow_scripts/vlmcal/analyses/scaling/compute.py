"""Are larger models of one lineage better calibrated? Section 4.2 of the medical paper."""

from itertools import pairwise

import polars as pl

from vlmcal.analyses.cells import broadest, cells, to_frame
from vlmcal.analyses.pairing import PAIR_NUMBERS, compare_cells
from vlmcal.analyses.scaling import Lineages, StepTests
from vlmcal.analyses.verdicts import LOWER_OR_HIGHER, judge_each

SHARED = ["dataset", "strategy", "kind"]
COMPARED = ["accuracy", "gap", "ece", "ace", "auroc"]
LABELS = ["dataset", "strategy", "kind", "smaller", "larger", "metric", "verdict"]
UNPAIRED = "on different items: {} for the smaller, and {} for the larger"


def steps_up(settings: Lineages) -> list[tuple[str, str, str]]:
    """Each lineage, with one of its models and the next larger."""
    sizes, lineages = settings.sizes, settings.lineages
    ranked = sorted(
        (own, size, m) for m, size in sizes.items() if size and (own := lineages.get(m))
    )
    return [(a[0], a[2], b[2]) for a, b in pairwise(ranked) if a[0] == b[0] and a[1] < b[1]]


def compute(overconfidence: pl.DataFrame, settings: Lineages) -> pl.DataFrame:
    """Each model against the next larger of its lineage. A change is larger minus smaller."""
    schema = dict.fromkeys(["lineage", "smaller", "larger"], pl.String)
    steps = pl.DataFrame(steps_up(settings), schema=schema, orient="row")

    def side(name: str) -> pl.DataFrame:
        columns = (*COMPARED, "parse_rate", "note", "n", "item_set")
        own = {f"{column}_{name}": column for column in columns}
        floors = {f"{error}_{name}_floor": f"{error}_floor" for error in ("ece", "ace")}
        return overconfidence.select(*SHARED, **own, **floors, **{name: "model"})

    pairs = side("smaller").join(steps, on="smaller", maintain_order="left")
    pairs = pairs.join(side("larger"), on=[*SHARED, "larger"], maintain_order="left")
    changes = {f"{m}_change": pl.col(f"{m}_larger") - pl.col(f"{m}_smaller") for m in COMPARED}
    first = [*SHARED, "lineage", "smaller", "larger"]
    unpaired = pl.when(pl.col("item_set_smaller") != pl.col("item_set_larger")).then(
        pl.format(UNPAIRED, "n_smaller", "n_larger")
    )
    return pairs.select(
        *first,
        pl.min_horizontal("n_smaller", "n_larger").alias("n"),
        pl.min_horizontal("parse_rate_smaller", "parse_rate_larger").alias("parse_rate"),
        pl.exclude(*first, "^(note|parse_rate|n|item_set)_.*$"),
        **changes,
        note=pl.coalesce(unpaired, "note_smaller", "note_larger"),
    )


def test_steps(scores: pl.DataFrame, settings: StepTests) -> pl.DataFrame:
    """Has the next larger model of a lineage a lower ACE? Each strategy's steps are one family."""
    found = {(cell.key["model"], cell.key["strategy"]): cell for cell in broadest(cells(scores))}
    rows = [
        compare_cells(found[larger, strategy], found[smaller, strategy], ["ace"], settings)[0]
        | {"smaller": smaller, "larger": larger}
        for strategy in dict.fromkeys(strategy for _, strategy in found)
        for _, smaller, larger in steps_up(settings)
        if {(smaller, strategy), (larger, strategy)} <= found.keys()
    ]
    judge_each(rows, "strategy", settings, LOWER_OR_HIGHER)
    return to_frame(rows, LABELS, PAIR_NUMBERS)
