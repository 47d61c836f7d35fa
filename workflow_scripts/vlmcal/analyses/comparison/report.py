"""The table, finding and cautions of the analysis `comparison`."""

from collections import Counter
from typing import NamedTuple

import polars as pl

from vlmcal.analyses.comparison import ACROSS, METRICS
from vlmcal.analyses.scope import by_strategy
from vlmcal.analyses.verdicts import NO_VERDICT, notes_on_verdicts, too_few_resamples
from vlmcal.reporting.finding import (
    MOST_NAMES,
    NO_CLEAR_DIFFERENCE,
    TOO_LITTLE,
    WHICH_MODEL,
    Finding,
    Row,
    across_strategies,
    in_points,
    listed,
    of,
    on_shared_items,
    strongest,
    with_interval,
)
from vlmcal.reporting.table import COUNTS, FLOOR_NOTE, TEST, Table, estimate, number, text
from vlmcal.reporting.terms import title

MOST_LEADERS = 3  # that the first screen names
DECIDED = ["A better", "B better"]
# The metrics that the first screen tells of, by what they are good for.
USES = {
    "accuracy": "For right answers",
    "ece": "For confidence that matches accuracy (ECE)",
    "auroc": "For knowing when it is wrong (AUROC)",
}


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
    within = [own for own in by_strategy(frame.filter(~is_across)) if own["verdict"].count()]
    across = frame.filter(is_across)
    families = [across_strategies(within, DECIDED, _family)] if within else []
    families += [_family(across)] if across["verdict"].count() else []
    if not families:
        headline = "There was too little data to compare the models."
        return Finding(headline, _reach(frame, frame), question=WHICH_MODEL)
    first, *others = families
    details = [said for own in others for said in (own.headline, *own.details)]
    return first._replace(
        details=[*first.details, *details, *_reach(pl.concat([*within[:1], across]), frame)],
        answer=" ".join(own.answer or own.headline for own in families),
    )


def _family(rows: pl.DataFrame) -> Finding:
    basis = "confidence" if rows["parse_rate"].sum() else "answers"
    subject = f"With {title(rows['strategy'][0])} {basis}"
    if ACROSS in rows["strategy"][0]:
        subject = "Across strategies"
    decided = rows.filter(pl.col("verdict").is_in(DECIDED))
    if decided.is_empty():
        tests = f"{rows.height} paired test{'s' * (rows.height != 1)}"
        none = f"{tests} found {NO_CLEAR_DIFFERENCE} between the models"
        notes = rows.drop_nulls("verdict")["note"].fill_null("")
        none += TOO_LITTLE if notes.str.starts_with(NO_VERDICT).all() else ""
        headline, widest = f"{subject}, {none}.", _widest(rows.filter(metric="accuracy"))
        details = [*too_few_resamples(rows), *widest]
        return Finding(
            headline, details, question=WHICH_MODEL, answer=" ".join([headline, *widest])
        )
    headline = (
        f"{subject}, {of(decided.height, rows.height, 'paired test')} found a difference between "
        "models, after Holm's correction."
    )
    metrics = {own["metric"][0]: own for own in rows.partition_by("metric")}
    details = [f"In {METRICS[name]}, {_leaders(own)}" for name, own in metrics.items()]
    told = [name for name in USES if name == "accuracy" or name in decided["metric"]]
    if decided["metric"].is_in(told).not_().all():
        told.append(decided["metric"][0])
    most_accurate = _Standing.of(metrics["accuracy"]).leaders[:1]
    uses = (
        f"{USES.get(name, f'In {METRICS[name]}')}, {_in_brief(metrics[name], most_accurate)}"
        for name in told
    )
    answer = " ".join([*uses, f"This is {subject[0].lower()}{subject[1:]}."])
    return Finding(headline, details, question=WHICH_MODEL, answer=answer)


class _Standing(NamedTuple):
    """The models that no other beats on one metric, with the most victories first.

    Every pair was tested and corrected for, so this allows for picking the best after the fact: the
    truly best model is missing from the leaders only if one of the family's verdicts is false.
    """

    sound: pl.DataFrame  # the tests that allow a verdict
    models: list[str]
    leaders: list[str]
    victories: Counter[str]

    @classmethod
    def of(cls, tests: pl.DataFrame) -> "_Standing":
        in_doubt = pl.col("note").str.starts_with(NO_VERDICT).fill_null(value=False)
        sound = tests.filter(pl.col("verdict").is_not_null(), ~in_doubt)
        wins = [
            (a, b) if verdict == "A better" else (b, a)
            for a, b, verdict in sound.select("model_a", "model_b", "verdict").rows()
            if verdict in DECIDED
        ]
        models, beaten = _models(sound), {loser for _, loser in wins}
        victories = Counter(winner for winner, _ in wins)
        leaders = sorted((m for m in models if m not in beaten), key=lambda m: -victories[m])
        return cls(sound, models, leaders if wins else [], victories)


def _in_brief(tests: pl.DataFrame, most_accurate: list[str]) -> str:
    """Of many leaders, say only whether the most accurate model is one."""
    _, models, leaders, _ = _Standing.of(tests)
    if len(leaders) <= MOST_LEADERS or tests["metric"][0] == "accuracy":
        return _leaders(tests)
    among = (
        f", {name} among them" if name in leaders else f", but not {name}" for name in most_accurate
    )
    return f"{of(len(leaders), len(models), 'model')} cannot be told from the best{''.join(among)}."


def _widest(tests: pl.DataFrame) -> list[str]:
    """The pair that lies furthest apart, whose interval shows what may have been missed."""
    if (row := strongest(tests, ())) is None:
        return []
    return [
        f"In accuracy, {row['model_a']} has {row['a']:.1%} and {row['model_b']} {row['b']:.1%} "
        f"({in_points(row, 'difference')})."
    ]


def _leaders(tests: pl.DataFrame) -> str:
    sound, models, leaders, victories = _Standing.of(tests)
    if (widest := strongest(sound, ())) is None:
        return "no pair could be tested."
    if not victories:
        return f"there is {NO_CLEAR_DIFFERENCE} among {len(models)} models ({_pair(widest)})."
    if not leaders:  # which can happen where each pair shares other items
        return f"each of {len(models)} models is beaten by another ({_pair(widest)})."
    best = leaders[0]
    own = sound.filter((pl.col("model_a") == best) | (pl.col("model_b") == best))
    closest = _pair(own.sort(pl.col("difference").abs()).row(0, named=True), best)
    if victories[best] == len(models) - 1:
        others = "the other model" if len(models) == 2 else f"all {len(models) - 1} others"
        return f"{best} is the best: it beats {others} ({closest})."
    if len(leaders) == 1:
        return (
            f"only {best} is beaten by no other. It beats {victories[best]} of the other "
            f"{len(models) - 1} ({closest})."
        )
    names, beaten = listed(leaders), [model for model in models if model not in leaders]
    if len(leaders) > max(len(beaten), MOST_NAMES):
        names = f"all but {listed(beaten)}"
    share = of(len(leaders), len(models), "model")
    return f"{share} cannot be told from the best, as no other beats them: {names} ({closest})."


def _pair(row: Row, first: str | None = None) -> str:
    """One row of the table, turned round if `first` is its model B."""
    if row["model_b"] == first:
        row = row | {
            "model_a": first,
            "model_b": row["model_a"],
            "a": row["b"],
            "b": row["a"],
            "difference": -row["difference"],
            "difference_low": -row["difference_high"],
            "difference_high": -row["difference_low"],
        }
    is_share = row["metric"] == "accuracy"
    a, b = (format(row[side], ".1%" if is_share else ".3f") for side in "ab")
    difference = in_points(row, "difference") if is_share else with_interval(row)
    return f"{row['model_a']} has {a} and {row['model_b']} {b}: {difference}"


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
    return notes_on_verdicts(frame, "paired comparisons")
