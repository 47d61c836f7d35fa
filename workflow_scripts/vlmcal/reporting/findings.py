"""The findings in plain sentences. Each that names a difference rests on one family of tests."""

from collections.abc import Callable
from typing import Any

import polars as pl

from vlmcal.analyses.scope import across_kinds, pooled
from vlmcal.analyses.verdicts import LEAST_READ
from vlmcal.reporting import decision_findings
from vlmcal.reporting.finding import NO_CLEAR_DIFFERENCE, Finding, Row, change, of, tested

BY_ITEM = (
    "As the study asks, these intervals resample items and not groups. They are too narrow if "
    "items share a photo."
)


def findings(statistics: dict[str, pl.DataFrame], study: dict[str, Any]) -> dict[str, Finding]:
    """By the statistic that each is drawn from."""
    found = {
        name: finding
        for name, write in (decision_findings.WRITERS | WRITERS).items()
        if name in statistics and (finding := write(statistics[name]))
    }
    if study["bootstrap"]["unit"] == "item":
        for name in found.keys() & decision_findings.WRITERS.keys() - {"usability"}:
            found[name].details.append(BY_ITEM)
    return found


def _lead(frame: pl.DataFrame) -> pl.DataFrame:
    """The broadest rows of one strategy, chosen without a look at any result.

    It is the one whose replies could be read in most rows: sampling, or else the study's first.
    """
    rows = across_kinds(pooled(frame))
    if rows.is_empty():
        return rows
    read = (pl.col("read_share") >= LEAST_READ).sum().alias("read")
    ranked = rows.group_by("strategy", maintain_order=True).agg(read)
    ranked = ranked.sort(
        "read", pl.col("strategy") == "sampling", descending=True, maintain_order=True
    )
    return rows.filter(strategy=ranked["strategy"][0])


def _overconfidence(frame: pl.DataFrame) -> Finding:
    rows = _lead(frame)
    if not rows["gap"].count():
        return Finding("No answer had a confidence that could be read.", [])
    counts = {side: rows.filter(verdict=f"{side}confident").height for side in ("over", "under")}
    said = [
        f"{side}confidence is clear in {of(count, rows.height, 'model')}"
        for side, count in counts.items()
        if count
    ]
    headline = ", and ".join(said) or f"confidence and accuracy show {NO_CLEAR_DIFFERENCE}"
    return Finding(
        f"With {rows['strategy'][0]} confidence, {headline}.", list(map(_gap, rows.to_dicts()))
    )


def _gap(row: Row) -> str:
    if row["gap"] is None:
        return f"{row['model']} gave no confidence that could be read."
    if row["doubt"]:
        reading = f"no finding, as {row['doubt']}"
    else:
        low, high = row["gap_low"] * 100, row["gap_high"] * 100
        reading = f"95% interval {low:+.0f} to {high:+.0f}: {row['verdict']}"
        if row["verdict"] == "no clear gap" and (low > 0 or high < 0):
            reading += " once the number of tests is allowed for"
    return (
        f"{row['model']} was right on {row['scored_accuracy']:.0%} of "
        f"{round(row['n'] * row['parse_rate'])} questions, with a mean confidence of "
        f"{row['confidence']:.0%}. The gap is {row['gap'] * 100:+.0f} points ({reading})."
    )


def _posthoc(frame: pl.DataFrame) -> Finding:
    rows = _lead(frame)
    if not rows["verdict"].count():
        return Finding("There was too little data to test a calibrator out of fold.", [])
    return tested(
        rows,
        f"On held-out answers, {rows['method'][0]} calibration of {rows['strategy'][0]} confidence",
        {"lower": "lowered the ECE", "higher": "raised the ECE"},
        "model",
        lambda row: change(row, f"{row['model']}, ECE of all folds together"),
    )


def _abstention(frame: pl.DataFrame) -> Finding | None:
    rows = _lead(frame)
    if not rows["a"].count():
        return None
    return tested(
        rows,
        f"Answering only the more confident half, by {rows['strategy'][0]},",
        {"lower": "lowered the error rate", "higher": "raised the error rate"},
        "model",
        lambda row: change(row, f"{row['model']}, error rate"),
    )


def _comparison(frame: pl.DataFrame) -> Finding:
    rows = _lead(frame)
    if not rows["verdict"].count():
        return Finding("There was too little data to compare the models.", [])
    decided = rows.filter(pl.col("verdict").str.ends_with("better"))
    subject = f"With {rows['strategy'][0]} confidence,"
    if decided.is_empty():
        return Finding(
            f"{subject} {rows.height} paired tests found {NO_CLEAR_DIFFERENCE} between the models.",
            [],
        )
    winner = pl.when(verdict="A better").then("model_a").otherwise("model_b")
    wins = decided.group_by(winner.alias("winner"), maintain_order=True).agg(
        pl.len(), pl.col("metric").unique(maintain_order=True)
    )
    return Finding(
        f"{subject} {of(decided.height, rows.height, 'paired test')} found a difference between "
        "models, after Holm's correction.",
        [
            f"{name} was better in {count} ({', '.join(on)})."
            for name, count, on in wins.iter_rows()
        ],
    )


def _scaling(frame: pl.DataFrame) -> Finding | None:
    rows = _lead(frame)
    if not rows["verdict"].count():
        return None
    return tested(
        rows,
        f"With {rows['strategy'][0]} confidence, taking the next larger model",
        {"lower": "lowered the ACE", "higher": "raised the ACE"},
        "step",
        lambda row: change(row, f"{row['smaller']} to {row['larger']}, ACE"),
    )


def _prompting(frame: pl.DataFrame) -> Finding | None:
    if not frame["verdict"].count():
        return None
    won = frame.filter(verdict="lowest")
    said = [
        f"{strategy} had the lowest ACE in {of(count, frame.height, 'pairing')}"
        for strategy, count in won.group_by("strategy", maintain_order=True).len().rows()
    ]
    headline = f"The best strategies showed {NO_CLEAR_DIFFERENCE} in ACE."
    if said:
        headline = f"The strategy {', and '.join(said)} of model and kind of question."
    details = [
        f"{row['model']}, {row['kind']} questions: {row['strategy']} ({row['a']:.3f}) beats "
        f"{row['rival']} ({row['b']:.3f}) by {-row['difference']:.3f} (95% interval "
        f"{-row['difference_high']:.3f} to {-row['difference_low']:.3f}), and every other strategy."
        for row in won.to_dicts()
    ]
    if 0 < won.height < frame.height:
        details.append(f"In the other pairings there is {NO_CLEAR_DIFFERENCE} among the best.")
    return Finding(headline, [*details, "Only strategies with 90% or more parsed are compared."])


def _hac(frame: pl.DataFrame) -> Finding:
    if not frame["verdict"].count():
        return Finding("There was too little data to test hallucination-aware calibration.", [])
    finding = tested(
        frame,
        f"Adding {frame['score'][0]} to the calibrator (HAC)",
        {"HAC better": "raised AUROC", "HAC worse": "lowered AUROC"},
        "test",
        lambda row: change(row, f"{row['model']}, {row['strategy']}, {row['kind']} questions"),
    )
    if hollow := frame.filter(pl.col("a") <= 0.5, verdict="HAC better").height:
        finding.details.append(
            f"In {hollow} of the gains, the ranking is still no better than chance."
        )
    return finding


WRITERS: dict[str, Callable[[pl.DataFrame], Finding | None]] = {
    "overconfidence": _overconfidence,
    "posthoc_test": _posthoc,
    "abstention_test": _abstention,
    "comparison": _comparison,
    "scaling_test": _scaling,
    "prompting_test": _prompting,
    "hac_test": _hac,
}
