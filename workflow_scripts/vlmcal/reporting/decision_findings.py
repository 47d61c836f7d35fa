"""The findings of a yes/no study in plain sentences."""

from collections import Counter
from collections.abc import Callable

import polars as pl

from vlmcal.analyses.deciding import parts
from vlmcal.reporting.finding import Finding, of


def _benchmark(frame: pl.DataFrame) -> Finding | None:
    rows = frame.drop_nulls("auroc").sort("auroc").to_dicts()
    if not rows:
        return None
    low, high = rows[0], rows[-1]
    span = f"is {high['auroc']:.3f}"
    if low is not high:
        span = "runs from " + " to ".join(f"{r['auroc']:.3f} ({r['model']})" for r in (low, high))
    both, details = frame.drop_nulls("shared_ece"), []
    if both.height:
        lowered = both.filter(pl.col("shared_ece") < pl.col("ece")).height
        details.append(
            "Calibration fitted on the other families lowered ECE for "
            f"{of(lowered, both.height, 'model')}."
        )
    return Finding(f"On the {high['split']} split, pooled AUROC {span}.", details)


def _declared(frame: pl.DataFrame) -> Finding:
    details = []
    for key, rows in parts(frame, "test_family"):
        verdicts = Counter(rows["verdict"].fill_null("not run").sort())
        counts = ", ".join(f"{count} {verdict}" for verdict, count in verdicts.items())
        details.append(f"{key['test_family'][0].upper()}{key['test_family'][1:]}: {counts}.")
    primary = frame.filter(test_family="primary")
    decided = primary.filter(pl.col("verdict").str.ends_with("better")).height
    return Finding(
        f"{of(decided, primary.height, 'primary test')} found one model better.", details
    )


def _usability(frame: pl.DataFrame) -> Finding | None:
    arms = frame.filter(pl.col("n") > 0).unique(["model", "arm"], keep="first", maintain_order=True)
    counts = [
        f"{of(rows.filter('arm_passes').height, rows.height, 'model')} in the {key['arm']} arm"
        for key, rows in parts(arms, "arm")
    ]
    return Finding(f"The usability bar was passed by {'; '.join(counts)}.", []) if counts else None


def _few_labels(frame: pl.DataFrame) -> Finding | None:
    run = frame.drop_nulls("gain")
    if run.is_empty():
        return None
    run = run.filter(pl.col("labels") == pl.col("labels").min())
    always = run.filter(pl.col("gain_low") > 0).height
    return Finding(
        f"With {run['labels'][0]:.0f} labels, a head beat Platt scaling in every draw in "
        f"{of(always, run.height, 'pairing')} of model and family.",
        [
            f"{key['family']}: mean gain in AUROC {rows['gain'].to_numpy().mean():+.3f}."
            for key, rows in parts(run, "family")
        ],
    )


def _incumbent(frame: pl.DataFrame) -> Finding:
    incumbent, chosen = frame.select("incumbent", "chosen").row(0)
    if chosen != incumbent:
        return Finding(f"{chosen} replaces {incumbent}: its AURC is significantly lower.", [])
    tested = frame["verdict"].count()
    return Finding(f"{incumbent} stays: no challenger beat it ({tested} tested).", [])


def _criteria(frame: pl.DataFrame) -> Finding:
    words = {True: "passed", False: "failed", None: "not judged"}
    criteria = frame.unique(["model", "task", "criterion"], keep="first", maintain_order=True)
    gains = criteria.filter(criterion="gain over calibration")
    return Finding(
        f"{of(gains.filter('passed').height, gains.height, 'head')} gained over calibration.",
        [
            f"{key['model']}, {key['task']}: "
            + "; ".join(
                f"{name} {words[passed]}" for name, passed in rows["criterion", "passed"].rows()
            )
            + "."
            for key, rows in parts(criteria, "model", "task")
        ],
    )


WRITERS: dict[str, Callable[[pl.DataFrame], Finding | None]] = {
    "benchmark": _benchmark,
    "declared": _declared,
    "usability": _usability,
    "few_labels": _few_labels,
    "incumbent": _incumbent,
    "head_criteria": _criteria,
}
