"""A decider's promises in plain words, and why it makes none where it does not."""

import math
from typing import Any

from vlmcal.calibration.certification import answers_needed
from vlmcal.decider.certifying import BEYOND_LIMITS, NO_SKILL
from vlmcal.decider.trial import NO, YES

# For each limit: its name in words, and the true answer that it protects.
LIMITS = {"max_miss": ("misses", YES), "max_false_alarm": ("false alarms", NO)}
WORDS = ("no", "yes")
Description = dict[str, Any]


def outcome_in_words(row: Description) -> str:
    if not row["decided"]:
        return "it decides none of the photos."
    share = f"{row['coverage']:.0%}" if row["coverage"] >= 0.01 else f"only {row['decided']}"
    said = (
        f"it decides {share} of the photos, and is right on {row['accuracy']:.1%} of "
        f"those (95% interval {row['accuracy_low']:.0%} to {row['accuracy_high']:.0%})."
    )
    if "misses" not in row:
        return said
    return (
        f"{said} Misses: {row['misses']} of {row['yes']} yeses. "
        f"False alarms: {row['false_alarms']} of {row['no']} noes."
    )


def promises_in_words(task: Description, about: Description) -> list[str]:
    asked = [key for key in ("target", *LIMITS) if about.get(key)]
    if not asked:
        return []
    said = [_target(task, about)] if about["target"] else []
    said += [_limit(task, about, key) for key in LIMITS if key in asked]
    made = len(task["limits"]) + bool(task["certified_threshold"])
    if made > 1:
        said.append(f"The chance that any of its promises fails is at most {about['delta']:g}.")
    if made < len(asked) and task["groups"] < task["photos"] / 2:
        said.append("Only one photo of each held-out group counts, so more groups are what helps.")
    if made < len(asked) and "since" in about:
        said.append(
            f"Only audits from {about['since']} on can be held out. Have staff answer more of "
            "them, which a higher --audit-share brings sooner, and fit again."
        )
    elif made < len(asked) and task["picked"] and about["holdout"] < 1:
        said.append(
            "Only photos drawn at random can be held out. With --holdout 1, all of those certify, "
            "and the picked ones are fitted on."
        )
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
            f"which also set these thresholds, {outcome_in_words(task['at_cuts'])}"
        )
    return said


def _limit(task: Description, about: Description, key: str) -> str:
    (errors, answer), share, delta = LIMITS[key], about[key], task["delta_of_each"]
    true, wrong = WORDS[answer], WORDS[1 - answer]
    if key in task["limits"]:
        return (
            f"Certified limit on {errors}: with probability {1 - delta:.3g}, at most "
            f"{100 * share:g}% of the photos whose true answer is {true} get a {wrong}."
        )
    drawn = " that are drawn at random" if task["picked"] else ""
    have, needed = task["held_out_counts"][answer], answers_needed(1 - share, delta)
    return (
        f"No limit on {errors} is certified: {100 * share:g}% takes {needed} held-out photos whose "
        f"answer is {true}, and there are {have}. That is {needed - have} more, so label about "
        f"{math.ceil((needed - have) / about['holdout'])} more such photos{drawn}, or allow more "
        f"{errors}. Until then it never says {wrong}."
    )


def _target(task: Description, about: Description) -> str:
    target, delta = about["target"], task["delta_of_each"]
    if (threshold := task["certified_threshold"]) is not None:
        return (
            f"Certified threshold: {threshold:.12g}. With probability {1 - delta:.3g}, at least "
            f"{100 * target:g}% of its decisions at just that threshold are right. "
            "It is this decider's default."
        )
    if task["refusal"] == NO_SKILL:
        rarer, classes = task["rarer"], about.get("classes")
        answer = f"'{classes[rarer['answer']]}'" if classes else WORDS[rarer["answer"]]
        flag = "--max-miss" if answer == "yes" else "--max-false-alarm, like --max-miss,"
        if classes:
            flag = f"--yes {answer} with --max-miss, in place of --classes,"
        return (
            f"No threshold is certified: it reaches {100 * target:g}% accuracy, but is not shown "
            f"to find {'every class' if classes else 'the rarer answer'} better than chance. It "
            f"said {answer} to {rarer['found']} of the {rarer['photos']} held-out photos with that "
            f"answer. Accuracy says little where one answer is rare: {flag} limits how many of "
            "those get through."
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
    rows = task["cross_validated"] or task["held_out"]
    promising = [r["coverage"] for r in rows if (r["accuracy"] or 0) > target]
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
