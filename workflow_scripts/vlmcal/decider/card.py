"""A decider in plain words."""

import math
from typing import Any

from vlmcal.calibration.certification import answers_needed
from vlmcal.decider.photos import ANSWER
from vlmcal.decider.promises import BEYOND_LIMITS, NO_SKILL
from vlmcal.models.spec import ModelSpec

FEW_PHOTOS = 100
SOURCES = {"cross_validated": "by cross-validation", "held_out": "on the held-out photos"}
# For each limit: its name in words, the true answer that it protects, and the wrong one.
LIMITS = {"max_miss": ("misses", "yes", "no"), "max_false_alarm": ("false alarms", "no", "yes")}
Description = dict[str, Any]


def write_card(about: Description, model: ModelSpec) -> str:
    """Markdown that also reads well in a terminal."""
    lines = [
        f"# Decider: {about['question']}",
        "",
        f"Model: {model.id} at revision {model.revision[:19]}, on the {model.backend} "
        f"backend in {model.dtype}, with photos scaled to {model.max_side} pixels.",
    ]
    if chain := about["chain"]:
        lines += [
            "",
            f"'{chain[1]}' is skipped where '{chain[0]}' is a confident no. "
            "The figures below are for each task alone.",
        ]
    for name, task in about["tasks"].items():
        lines += ["", *([] if name == ANSWER else [f"## {name}", ""]), *_task(task, about)]
    lines += ["", "All this holds only for photos like those that you labelled.", ""]
    return "\n".join(lines)


def _task(task: Description, about: Description) -> list[str]:
    scores = "; ".join(
        f"{name}: Brier score {own['brier']:.3f}, AUROC {own['auroc']:.3f}"
        for name, own in task["compared"].items()
    )
    lines = [
        f"It uses a {task['method']}, fitted on {task['photos']} photos ({task['yes']} yes). "
        f"Cross-validated {scores}."
    ]
    usual = max(task["yes"], task["photos"] - task["yes"]) / task["photos"]
    if task["compared"][task["method"]]["auroc"] < 0.6:
        lines += [
            "",
            f"WARNING: the model can hardly tell these photos apart. Always giving the "
            f"commoner answer is right on {usual:.0%}. Try a larger model.",
        ]
    if task["warning"]:
        lines += ["", f"WARNING: {task['warning']}. Check the labels and the question."]
    if task["photos"] < FEW_PHOTOS:
        lines += [
            "",
            f"These are few labels, so the figures are rough. About {2 * FEW_PHOTOS} would do.",
        ]
    for source, words in SOURCES.items():
        if task[source]:
            count = task["photos" if source == "cross_validated" else "held_out_photos"]
            lines += [
                "",
                f"What to expect, {words} ({count}), where always giving the commoner answer is "
                f"right on {task[source][0]['commoner']:.1%}:",
                "",
                *(f"- At threshold {r['threshold']:.12g} {_outcome(r)}" for r in task[source]),
            ]
    return lines + [line for said in _promises(task, about) for line in ("", said)]


def _outcome(row: Description) -> str:
    if not row["decided"]:
        return "it decides none of the photos."
    return (
        f"it decides {row['coverage']:.0%} of the photos, and is right on {row['accuracy']:.1%} of "
        f"those (95% interval {row['accuracy_low']:.0%} to {row['accuracy_high']:.0%}). "
        f"Misses: {row['misses']} of {row['yes']} yeses. "
        f"False alarms: {row['false_alarms']} of {row['no']} noes."
    )


def _promises(task: Description, about: Description) -> list[str]:
    asked = [key for key in ("target", *LIMITS) if about.get(key)]
    if not asked:
        return []
    delta = about["delta"] / len(asked)
    said = [_target(task, about["target"], delta)] if about["target"] else []
    said += [_limit(task, about, key, delta) for key in LIMITS if key in asked]
    if len(asked) > 1:
        said.append(f"The chance that any of its promises fails is at most {about['delta']:g}.")
    if cuts := task.get("cuts"):
        said += [f"Nothing is promised about {LIMITS[k][0]}." for k in LIMITS if k not in asked]
        no = (
            f"says no below P(yes) = {cuts['no_below']:.6g}"
            if cuts["no_below"]
            else "never says no"
        )
        yes = f"says yes above P(yes) = {cuts['yes_above']:.6g}"
        said.append(
            f"By default it {no}, {yes if cuts['yes_above'] < 1 else 'never says yes'}, and leaves "
            "the rest to a person. Another threshold voids its promises. On the held-out photos, "
            f"which also set these thresholds, {_outcome(task['at_cuts'])}"
        )
    return said


def _limit(task: Description, about: Description, key: str, delta: float) -> str:
    (errors, true, wrong), share = LIMITS[key], about[key]
    have = task["held_out_yes"] if true == "yes" else task["held_out_photos"] - task["held_out_yes"]
    if have >= (needed := answers_needed(1 - share, delta)):
        return (
            f"Certified limit on {errors}: with probability {1 - delta:.3g}, at most "
            f"{100 * share:g}% of the photos whose true answer is {true} get a {wrong}."
        )
    return (
        f"No limit on {errors} is certified: {100 * share:g}% takes {needed} held-out photos whose "
        f"answer is {true}, and there are {have}. That is {needed - have} more, so label about "
        f"{math.ceil((needed - have) / about['holdout'])} more such photos, or allow more "
        f"{errors}. Until then it never says {wrong}."
    )


def _target(task: Description, target: float, delta: float) -> str:
    if (threshold := task["certified_threshold"]) is not None:
        return (
            f"Certified threshold: {threshold:.12g}. With probability {1 - delta:.3g}, at least "
            f"{100 * target:g}% of its decisions at just that threshold are right. "
            "It is this decider's default."
        )
    if task["refusal"] == NO_SKILL:
        rarer = task["rarer"]
        flag = "--max-miss" if rarer["answer"] == "yes" else "--max-false-alarm, like --max-miss,"
        return (
            f"No threshold is certified: it reaches {100 * target:g}% accuracy, but is not shown "
            f"to find the rarer answer better than chance. It said {rarer['answer']} to "
            f"{rarer['found']} of the {rarer['photos']} held-out photos with that answer. Accuracy "
            f"says little where one answer is rare: {flag} limits how many of those get through."
        )
    if task["refusal"] == BEYOND_LIMITS:
        return (
            f"No threshold is certified for {100 * target:g}% accuracy: none that the held-out "
            "photos support also keeps the limits below. Those come first."
        )
    refusal = (
        f"No threshold is certified: {task['held_out_photos']} held-out photos cannot support "
        f"{100 * target:g}% accuracy at delta {delta:.3g}. "
    )
    promising = [r["coverage"] for r in task["cross_validated"] if (r["accuracy"] or 0) > target]
    if not promising:
        return (
            refusal + "The decider seems not to be that accurate at any threshold. "
            "Lower the target, or try a larger model."
        )
    least = answers_needed(target, delta)
    photos = math.ceil(answers_needed(target, delta, errors=2) / max(promising))
    more = (
        f"about {photos} or more held-out photos"
        if photos > task["held_out_photos"]
        else "more held-out photos"
    )
    return (
        refusal
        + f"That takes at least {least} decisions without an error. Try {more}, or a lower target."
    )
