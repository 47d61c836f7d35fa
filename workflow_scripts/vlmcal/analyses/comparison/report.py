"""The table, finding and cautions of the analysis `comparison`."""

from collections import Counter

import polars as pl

from vlmcal.analyses.comparison import ACROSS, METRICS
from vlmcal.analyses.scope import lead
from vlmcal.analyses.verdicts import NO_VERDICT, notes_on_verdicts, too_few_resamples
from vlmcal.reporting.finding import (
    MOST_NAMES,
    NO_CLEAR_DIFFERENCE,
    TOO_LITTLE,
    Finding,
    listed,
    of,
    on_shared_items,
)
from vlmcal.reporting.table import COUNTS, FLOOR_NOTE, TEST, Table, estimate, number, text


def table(frame: pl.DataFrame) -> Table:
    caption = (
        "A minus B, with 95% intervals from a paired bootstrap over groups. Holm's correction "
        "covers each strategy's tests. A model is better if the corrected test rejects at 0.05; "
        "two are equivalent if the interval lies within 0.02 of AUROC, or 0.01 of AURC or Brier "
        "score. Accuracy counts all n items, and the rest those parsed for both. " + FLOOR_NOTE
    )
    unshared = [number("unshared", "Left out", ".0f")] if frame["unshared"].sum() else []
    if unshared:
        caption += " n counts the items that both models answered. The rest are left out."
    if frame["strategy"].str.contains(ACROSS).any():
        caption += " The pairs that share no strategy are one family, with one strategy a model."
    columns = [
        text("dataset"),
        text("strategy"),
        text("kind"),
        text("model_a", "Model A"),
        text("model_b", "Model B"),
        text("metric"),
        *COUNTS,
        *unshared,
        estimate("a", "A"),
        estimate("b", "B"),
        *TEST,
    ]
    return Table("Paired comparisons", caption, frame, columns)


def finding(frame: pl.DataFrame) -> Finding:
    """The tests of the leading strategy, and then those between models that share no strategy."""
    is_across = pl.col("strategy").str.contains(ACROSS)
    own, across = lead(frame.filter(~is_across)), frame.filter(is_across)
    basis = "confidence" if own["parse_rate"].sum() else "answers"
    subjects = (f"With {own['strategy'].first()!s} {basis}", "Across strategies")
    families = [
        _family(rows, subject)
        for rows, subject in zip((own, across), subjects, strict=True)
        if rows["verdict"].count()
    ]
    if not families:
        return Finding("There was too little data to compare the models.", _reach(frame, frame))
    (headline, details), *others = families
    details += [sentence for first, rest in others for sentence in (first, *rest)]
    return Finding(headline, [*details, *_reach(pl.concat([own, across]), frame)])


def _family(rows: pl.DataFrame, subject: str) -> tuple[str, list[str]]:
    decided = rows.filter(pl.col("verdict").str.ends_with("better"))
    if decided.is_empty():
        tests = f"{rows.height} paired test{'s' * (rows.height != 1)}"
        none = f"{tests} found {NO_CLEAR_DIFFERENCE} between the models"
        notes = rows.drop_nulls("verdict")["note"].fill_null("")
        none += TOO_LITTLE if notes.str.starts_with(NO_VERDICT).all() else ""
        return f"{subject}, {none}.", too_few_resamples(rows)
    headline = (
        f"{subject}, {of(decided.height, rows.height, 'paired test')} found a difference between "
        "models, after Holm's correction."
    )
    if len(_models(rows)) > 2:
        return headline, [_leaders(own) for own in rows.partition_by("metric")]
    winner = pl.when(verdict="A better").then("model_a").otherwise("model_b")
    wins = decided.group_by(winner.alias("winner"), maintain_order=True).agg(pl.len(), "metric")
    return headline, [f"{name} was better in {n} ({', '.join(on)})." for name, n, on in wins.rows()]


def _leaders(tests: pl.DataFrame) -> str:
    """Name the models that no other beats on one metric.

    Every pair was tested and corrected for, so this allows for picking the best after the fact: the
    truly best model is missing from the list only if one of the family's verdicts is false.
    """
    metric = METRICS[tests["metric"][0]]
    in_doubt = pl.col("note").str.starts_with(NO_VERDICT).fill_null(value=False)
    sound = tests.filter(pl.col("verdict").is_not_null(), ~in_doubt)
    models = _models(sound)
    wins = [
        (a, b) if verdict == "A better" else (b, a)
        for a, b, verdict in sound.select("model_a", "model_b", "verdict").rows()
        if verdict.endswith("better")
    ]
    if not models:
        return f"In {metric}, no pair could be tested."
    if not wins:
        return f"In {metric}, there is {NO_CLEAR_DIFFERENCE} among {len(models)} models."
    beaten, victories = {loser for _, loser in wins}, Counter(winner for winner, _ in wins)
    leaders = sorted((m for m in models if m not in beaten), key=lambda m: -victories[m])
    if not leaders:  # which can happen where each pair shares other items
        return f"In {metric}, each of {len(models)} models is beaten by another."
    if victories[leaders[0]] == len(models) - 1:
        others = "the other model" if len(models) == 2 else f"all {len(models) - 1} others"
        return f"In {metric}, {leaders[0]} is the best: it beats {others}."
    if len(leaders) == 1:
        return (
            f"In {metric}, only {leaders[0]} is beaten by no other. It beats "
            f"{victories[leaders[0]]} of the other {len(models) - 1}."
        )
    names = listed(leaders)
    if len(leaders) > max(len(beaten), MOST_NAMES):
        names = f"all but {listed(model for model in models if model in beaten)}"
    share = of(len(leaders), len(models), "model")
    return f"In {metric}, {share} cannot be told from the best, as no other beats them: {names}."


def _reach(tests: pl.DataFrame, frame: pl.DataFrame) -> list[str]:
    """Sentences on the items and the models of `frame` that these tests leave out."""
    pairs, said = tests.unique(["model_a", "model_b"], keep="first", maintain_order=True), []
    if (partial := pairs.filter(pl.col("unshared") > 0, pl.col("n") > 0)).height:
        said.append(f"In {of(partial.height, pairs.height, 'pair')}, {on_shared_items(partial)}.")
    if (apart := pairs.filter(n=0)).height:
        names = (f"{a} with {b}" for a, b in apart.select("model_a", "model_b").rows())
        said.append(f"Not tested, as they have no item in common: {listed(names, 4)}.")
    if others := [model for model in _models(frame) if model not in _models(tests)]:
        said.append(f"The table compares {listed(others)} too, under other strategies.")
    return said


def _models(tests: pl.DataFrame) -> list[str]:
    return pl.concat([tests["model_a"], tests["model_b"]]).unique(maintain_order=True).to_list()


def cautions(frame: pl.DataFrame) -> list[str]:
    return notes_on_verdicts(frame, "comparison")
