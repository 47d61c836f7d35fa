"""How far can the judge be trusted, and what is each model's accuracy without its errors?

The estimate starts from the judge's own verdicts and adds the sample's mean error. Overrides enter
neither term, so however they were chosen, no error is corrected twice.
"""

import numpy as np
import polars as pl

from vlmcal.analyses.cells import ALL, CELL, Row, cells
from vlmcal.analyses.judge_check import Settings
from vlmcal.judging.corrections import ANSWER, ITEM
from vlmcal.names import POOLED
from vlmcal.stats.arrays import Floats
from vlmcal.stats.bootstrap import FEWEST_GROUPS
from vlmcal.stats.groups import number_groups
from vlmcal.stats.judge_error import Estimate, Sample, agreement, corrected_accuracy, kappa

FEWEST_ITEMS = 20  # with fewer, even a faultless judge is not known to within 17 points
MOST_WAITING = 0.1  # of the drawn answers
COUNTS = ["n", "judged", "drawn", "checked", "unclear", "waiting", "overridden"]
ESTIMATES = ["agreement", "kappa", "corrected"]
OF_STUDY = {  # in the first row alone. These count distinct verdicts, as the sheets do.
    **dict.fromkeys(["verdicts", "verdicts_drawn", "verdicts_checked"], pl.Int64),
    **dict.fromkeys(
        ["verdicts_waiting", "overrides", "unused_overrides", "unused_checks"], pl.Int64
    ),
    "looks": pl.Int64,
    "is_exact": pl.Boolean,
    "is_other_judge": pl.Boolean,
}
SCHEMA = {
    **dict.fromkeys(CELL, pl.String),
    **dict.fromkeys(COUNTS, pl.Int64),
    **dict.fromkeys(["accuracy", "with_overrides"], pl.Float64),
    **{f"{name}{end}": pl.Float64 for name in ESTIMATES for end in ("", "_low", "_high")},
    **OF_STUDY,
    "note": pl.String,
}
IS_WAITING = pl.col("drawn") & pl.col("checked").is_null() & ~pl.col("unclear")


def compute(
    scores: pl.DataFrame, verdicts: pl.DataFrame, unused: pl.DataFrame, settings: Settings
) -> pl.DataFrame:
    """The first row is of all the judge's verdicts, and each other one of a cell that has any."""
    judged = verdicts.select(*ANSWER, "accepted", "override", "drawn", "checked", "unclear")
    scores = scores.select(*ANSWER, "kind", "wording", "group", "image_id", "correct")
    scores = scores.join(judged, on=ANSWER, how="left", maintain_order="left")
    whole = dict.fromkeys(CELL, ALL) | {"dataset": POOLED, "kind": "open"}
    whole_row, _ = _checked(verdicts, settings)
    rows = [whole | whole_row | _of_study(verdicts, unused, settings)]
    for cell in cells(scores):
        if (own := cell.rows.drop_nulls("accepted")).is_empty():
            continue
        row, sample = _checked(own, settings)
        graded = _floats(cell.rows["accepted"].fill_null(cell.rows["correct"]))
        row |= {"n": len(graded), "accuracy": graded.mean()}
        row["with_overrides"] = cell.rows["correct"].mean()
        group = number_groups(cell.rows["group"])
        if sample and group.max() + 1 >= FEWEST_GROUPS:
            row |= _columns("corrected", corrected_accuracy(sample, graded, group))
        elif sample:
            row["note"] = f"fewer than {FEWEST_GROUPS} groups"
        rows.append(cell.key | row)
    return pl.DataFrame(rows, schema=SCHEMA)


def _checked(judged: pl.DataFrame, settings: Settings) -> tuple[Row, Sample | None]:
    """The counts, agreement and kappa of some judged answers, and their sample if it will do."""
    drawn = judged.filter("drawn")
    row: Row = {"judged": judged.height, "drawn": drawn.height}
    row |= {"checked": drawn["checked"].count(), "unclear": drawn["unclear"].sum()}
    row |= {"waiting": drawn.filter(IS_WAITING).height, "overridden": judged["override"].count()}
    items = drawn.drop_nulls("checked").select(ITEM).n_unique() if drawn.height else 0
    if drawn.is_empty():
        return row | {"note": "none of these verdicts is in a sample"}, None
    if row["waiting"] > MOST_WAITING * drawn.height:
        return row | {"note": f"{row['waiting']} of the drawn answers are not checked yet"}, None
    if items < FEWEST_ITEMS and row["checked"] < judged.height:
        return row | {"note": f"fewer than {FEWEST_ITEMS} items were checked"}, None
    item = drawn.select(pl.struct(ITEM).rank("dense")).to_series().to_numpy().astype(np.int64)
    by_judge, by_user = _floats(drawn["accepted"]), _floats(drawn["checked"])
    sample = Sample(by_judge, by_user, item, judged.height, 0.05 / settings.looks)
    row |= _columns("agreement", agreement(sample))
    if (found := kappa(sample, settings.seed)) is None:
        return row | {"note": "kappa needs both right and wrong answers in the sample"}, sample
    return row | _columns("kappa", found), sample


def _of_study(verdicts: pl.DataFrame, unused: pl.DataFrame, settings: Settings) -> Row:
    conditions = {
        "verdicts": pl.lit(True),
        "verdicts_drawn": pl.col("drawn"),
        "verdicts_checked": pl.col("checked").is_not_null(),
        "verdicts_waiting": IS_WAITING,
        "overrides": pl.col("override").is_not_null(),
    }
    row = {name: verdicts.filter(own)["verdict_id"].n_unique() for name, own in conditions.items()}
    row |= {f"unused_{use}s": unused.filter(use=use).height for use in ("override", "check")}
    return row | settings.model_dump(exclude={"seed"})


def _floats(column: pl.Series) -> Floats:
    return column.cast(pl.Float64).to_numpy()


def _columns(name: str, found: Estimate) -> Row:
    return {name: found.value, f"{name}_low": found.low, f"{name}_high": found.high}
