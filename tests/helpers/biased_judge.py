"""Simulated studies whose true accuracy is known, graded by a judge that errs one way."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from vlmcal.analyses.judge_check import Settings
from vlmcal.analyses.judge_check.compute import compute
from vlmcal.judging.corrections import looked_up, threshold_for, with_places
from vlmcal.protocol.corrections import Corrections
from vlmcal.stages.corrections import beside_corrections

TRUTH = 0.5  # each model's accuracy on new groups


@dataclass(frozen=True)
class Case:
    items: int = 600
    sizes: tuple[int, ...] = (
        100,
    )  # of the sample, which grows until its interval misses the truth
    passes: float = 0.3  # the share of wrong answers that the judge accepts
    misses: float = 0.02  # the share of right ones that it rejects
    models: int = 1  # which give the same answer half of the time
    group: int = 1  # items, which are right and misjudged together
    common: float = 0  # the share of the items that have one of two verdicts, one of them false
    overrides: float = 0  # the share of the errors that are overridden, besides those in the sample
    blank: float = 0  # the share of the sample that is left blank, errors first


CASES = {
    "A lenient judge": Case(),
    "A harsh judge": Case(passes=0, misses=0.4),
    "25 checks, 6% errors, 5,000 items": Case(5000, (25,), passes=0.12, misses=0),
    "Shared verdicts, 4 models": Case(models=4, common=0.4),
    "Groups of 10 that err together": Case(group=10, sizes=(300,)),
    "Half of the errors overridden": Case(overrides=0.5),
    "Errors left blank": Case(blank=0.09, sizes=(300,)),
    "Enlarged until it misleads": Case(2000, (30, 60, 120, 240)),
}


def answers(case, random):
    """The first model's answers are those whose accuracy is estimated."""
    item = np.arange(case.items)
    group, frames = item // case.group, []
    is_common = random.random(case.items) < case.common
    for model in range(case.models):
        skill, slip, spelling = random.random((3, case.items))
        is_right = skill[group] < TRUTH
        errs = np.where(
            is_common, ~is_right, slip[group] < np.where(is_right, case.misses, case.passes)
        )
        name = np.where(is_common, is_right.astype(str), np.char.add(f"{model}.", item.astype(str)))
        own = {"verdict_id": name, "truth": is_right, "correct": is_right ^ errs}
        own["is_judged"] = ~is_right | (spelling < 0.7)
        if frames:
            copies = random.random(case.items) < 0.5
            own = {key: np.where(copies, frames[0][key].to_numpy(), own[key]) for key in own}
        keys = {"item_id": item.astype(str), "group": group.astype(str), "model": f"m{model}"}
        frames.append(pl.DataFrame(own | keys))
    return pl.concat(frames).with_columns(
        **{name: pl.lit(name) for name in ("dataset", "strategy", "question", "answer")},
        correct=pl.col("correct") | ~pl.col("is_judged"),
        references=pl.lit(["reference"]),
        kind=pl.lit("open"),
        wording=pl.lit("original"),
        image_id="item_id",
    )


def simulate(case, seed):
    """The first model's row of the table, with the true agreement and kappa of its verdicts."""
    random = np.random.default_rng(seed)
    rows = answers(case, random)
    judged = rows.filter("is_judged")
    placed, is_error = with_places(judged, seed), pl.col("truth") != pl.col("correct")
    for looks, size in enumerate(case.sizes, 1):
        threshold = threshold_for(placed, size)
        drawn = placed.filter(pl.col("place") < threshold).sort(is_error, "place", descending=True)
        checks = dict(drawn.slice(int(case.blank * drawn.height))["verdict_id", "truth"].rows())
        errors = placed.filter(is_error)
        is_seen = (random.random(errors.height) < case.overrides) | (
            errors["place"].to_numpy() < threshold
        )
        overrides = (
            dict(errors.filter(is_seen)["verdict_id", "truth"].rows()) if case.overrides else {}
        )
        given = Corrections(checks=checks, overrides=overrides)
        scores = rows.with_columns(correct=pl.coalesce(looked_up(overrides), "correct"))
        settings = Settings(seed=seed, is_exact=False, looks=looks, is_other_judge=False)
        frames = beside_corrections(judged, given, (seed, threshold))
        row = compute(scores, *frames, settings).filter(model="m0").row(0, named=True)
        if not covers(row, "corrected", TRUTH):
            break
    by_judge, truth = judged.filter(model="m0")["correct", "truth"].to_numpy().T
    agreement = (by_judge == truth).mean()
    chance = by_judge.mean() * truth.mean() + (~by_judge).mean() * (~truth).mean()
    return row | {"true_agreement": agreement, "true_kappa": (agreement - chance) / (1 - chance)}


def covers(row, name, truth):
    return row[name] is not None and row[f"{name}_low"] <= truth <= row[f"{name}_high"]
