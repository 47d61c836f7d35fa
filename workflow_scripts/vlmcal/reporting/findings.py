"""The findings in plain sentences, computed from the statistics."""

from collections.abc import Callable
from typing import Any

import polars as pl

from vlmcal.analyses.scope import across_kinds, by_kind, pooled
from vlmcal.reporting import decision_findings
from vlmcal.reporting.finding import Finding, of
from vlmcal.study.catalogue import UNCALIBRATED

Row = dict[str, Any]


def findings(statistics: dict[str, pl.DataFrame], study: dict[str, Any]) -> dict[str, Finding]:
    """By the statistic that each is drawn from."""
    writers: dict[str, Callable[[pl.DataFrame], Finding | None]] = {
        **decision_findings.WRITERS,
        "overconfidence": _overconfidence,
        "posthoc": lambda frame: _posthoc(frame, study["calibration"]["headline"]),
        "risk_coverage": _abstention,
        "comparison": _comparison,
        "scaling": _scaling,
        "prompting": _prompting,
        "hac_test": _hac,
    }
    found = {name: write(statistics[name]) for name, write in writers.items() if name in statistics}
    return {name: finding for name, finding in found.items() if finding is not None}


def _lead(frame: pl.DataFrame, needed: str) -> list[Row]:
    """Each model's broadest row under one strategy: sampling, or else the study's first."""
    rows = across_kinds(pooled(frame)).drop_nulls(needed)
    if rows.is_empty():
        return []
    strategy = "sampling" if "sampling" in rows["strategy"] else rows["strategy"][0]
    return rows.filter(strategy=strategy).to_dicts()


def _overconfidence(frame: pl.DataFrame) -> Finding:
    rows = _lead(frame, "gap")
    if not rows:
        return Finding("No answer had a confidence that could be read.", [])
    details, clearly = [], 0
    for row in rows:
        reading = "with too few images for an interval"
        if row["gap_low"] is not None:
            side = "overconfident" if row["gap_low"] > 0 else "no clear gap"
            side = "underconfident" if row["gap_high"] < 0 else side
            clearly += side == "overconfident"
            low, high = row["gap_low"] * 100, row["gap_high"] * 100
            reading = f"95% interval {low:+.0f} to {high:+.0f}: {side}"
        details.append(
            f"{row['model']} was right on {row['scored_accuracy']:.0%} of "
            f"{round(row['n'] * row['parse_rate'])} questions, with a mean confidence of "
            f"{row['confidence']:.0%}. The gap is {row['gap'] * 100:+.0f} points ({reading})."
        )
    return Finding(
        f"With {rows[0]['strategy']} confidence, overconfidence is clear in "
        f"{of(clearly, len(rows), 'model')}.",
        details,
    )


def _posthoc(frame: pl.DataFrame, method: str) -> Finding:
    after = _lead(frame.filter(method=method), "ece")
    if not after:
        return Finding("There was too little data to fit a calibrator out of fold.", [])
    raw = across_kinds(pooled(frame)).filter(method=UNCALIBRATED, strategy=after[0]["strategy"])
    before = dict(raw.select("model", "all_folds_ece").iter_rows())
    lowered = sum(row["all_folds_ece"] < before[row["model"]] for row in after)
    return Finding(
        f"On held-out answers, {method} calibration lowered the ECE of {after[0]['strategy']} "
        f"confidence for {of(lowered, len(after), 'model')}.",
        [
            f"{row['model']}: from {before[row['model']]:.3f} to {row['all_folds_ece']:.3f}. "
            f"Perfect calibration would show about {row['all_folds_ece_floor']:.3f} on this many "
            "answers."
            for row in after
        ],
    )


def _abstention(frame: pl.DataFrame) -> Finding | None:
    half, whole = (_lead(frame.filter(coverage=share), "risk") for share in (0.5, 1.0))
    if not half:
        return None
    pairs = list(zip(whole, half, strict=True))
    helped = sum(kept["risk"] < every["risk"] - 1e-9 for every, kept in pairs)
    return Finding(
        f"Answering only the more confident half, by {half[0]['strategy']}, lowered the error rate "
        f"of {of(helped, len(pairs), 'model')}.",
        [
            f"{every['model']}: from {every['risk']:.0%} to {kept['risk']:.0%}."
            for every, kept in pairs
        ],
    )


def _comparison(frame: pl.DataFrame) -> Finding:
    run = frame.drop_nulls("verdict")
    if run.is_empty():
        return Finding("There was too little data to compare the models.", [])
    decided = run.filter(pl.col("verdict").str.ends_with("better"))
    winner = pl.when(verdict="A better").then("model_a").otherwise("model_b")
    wins = decided.group_by(winner.alias("winner"), maintain_order=True).agg(
        pl.len(), pl.col("metric").unique(maintain_order=True)
    )
    return Finding(
        f"{of(decided.height, run.height, 'paired test')} found a difference between models, "
        "after Holm's correction within each strategy.",
        [
            f"{name} was better in {count} ({', '.join(on)})."
            for name, count, on in wins.iter_rows()
        ],
    )


def _scaling(frame: pl.DataFrame) -> Finding | None:
    rows = _lead(frame, "ace_change")
    if not rows:
        return None
    lowered = sum(row["ace_change"] < 0 for row in rows)
    return Finding(
        f"The next larger model had a lower ACE in {of(lowered, len(rows), 'step')} "
        f"({rows[0]['strategy']}; not tested for significance).",
        [
            f"{row['smaller']} to {row['larger']}: ACE {row['ace_change']:+.3f}, accuracy "
            f"{row['accuracy_change'] * 100:+.0f} points."
            for row in rows
        ],
    )


def _prompting(frame: pl.DataFrame) -> Finding | None:
    rows = (
        by_kind(pooled(frame)).filter(pl.col("parse_rate") >= 0.9, is_mean=False).drop_nulls("ace")
    )
    rows = rows.filter(pl.len().over("model", "kind") > 1)
    best = rows.sort("ace").group_by("model", "kind").first().sort("kind", "model")
    if best.is_empty():
        return None
    winners = best["strategy"].unique().to_list()
    headline = "No one strategy had the lowest ACE for every model and kind of question."
    if len(winners) == 1:
        headline = f"The {winners[0]} strategy had the lowest ACE wherever there was a choice."
    details = [
        f"Lowest on {kind} questions: "
        + "; ".join(f"{r['strategy']} for {r['model']} ({r['ace']:.3f})" for r in group.to_dicts())
        + "."
        for (kind,), group in best.group_by("kind", maintain_order=True)
    ]
    return Finding(headline, [*details, "Only strategies with 90% or more parsed are compared."])


def _hac(frame: pl.DataFrame) -> Finding:
    run = frame.drop_nulls("verdict")
    if run.is_empty():
        return Finding("There was too little data to test hallucination-aware calibration.", [])
    raised, lowered = (run.filter(verdict=f"HAC {way}").height for way in ("better", "worse"))
    means = run.group_by("kind").agg(pl.col("difference").mean()).sort("kind").rows()
    details = [f"The mean change on {kind} questions was {mean:+.3f}." for kind, mean in means]
    if hollow := run.filter(pl.col("a") <= 0.5, verdict="HAC better").height:
        details.append(f"In {hollow} of the gains, the ranking is still no better than chance.")
    return Finding(
        f"Adding {run['score'][0]} to the calibrator (HAC) raised AUROC in "
        f"{of(raised, run.height, 'test')} and lowered it in {lowered}, after Holm's correction.",
        details,
    )
