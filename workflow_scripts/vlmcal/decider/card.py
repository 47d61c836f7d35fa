"""A decider in plain words."""

from vlmcal.decider.candidates import COSTS
from vlmcal.decider.card_promises import Description, outcome_in_words, promises_in_words
from vlmcal.decider.fit_options import HOLDOUT_SINCE
from vlmcal.decider.photos import ANSWER
from vlmcal.decider.promises import USUAL_THRESHOLD
from vlmcal.models.spec import ModelSpec

FEW_PHOTOS, LEAST_AUROC, MANY_UNFAMILIAR = 100, 0.6, 0.1
SOURCES = {"cross_validated": "by cross-validation", "held_out": "on the held-out photos"}
TO_A_PERSON = "to a person"


def write_card(about: Description, model: ModelSpec | None) -> str:
    """Markdown that also reads well in a terminal."""
    paragraphs = [f"# Decider: {about['question']}"]
    if encoder := about.get("encoder"):
        paragraphs.append(f"Encoder: {encoder['id']} at revision {encoder['revision'][:19]}.")
    if model:
        paragraphs.append(
            f"Model: {model.id} at revision {model.revision[:19]}, on the {model.backend} "
            f"backend in {model.dtype}, with photos scaled to {model.max_side} pixels."
        )
    if chain := about["chain"]:
        paragraphs.append(
            f"'{chain[1]}' is skipped where '{chain[0]}' is a confident no. "
            "The figures below are for each task alone."
        )
    for name, task in about["tasks"].items():
        paragraphs += [] if name == ANSWER else [f"## {name}"]
        paragraphs += [*_fit(task, about), *_warnings(task, about), *_expectations(task, about)]
        paragraphs += promises_in_words(task, about)
    like = f"were audited from {about['since']} on" if "since" in about else "you labelled"
    paragraphs.append(f"All this holds only for photos like those that {like}.")
    return "\n\n".join(paragraphs) + "\n"


def _fit(task: Description, about: Description) -> list[str]:
    counts = f"{task.get('yes')} yes"
    if classes := about.get("classes"):
        counts = ", ".join(f"{n} {name}" for n, name in zip(task["counts"], classes, strict=True))
    said = [f"It uses a {task['method']}, fitted on {task['photos']} photos ({counts})."]
    if task["picked"]:
        why = "deferred or picked, and not drawn at random"
        if "since" in about:
            why = f"not among the audits from {about['since']} on"
        said[0] += f" Of these, {task['picked']} were {why}, so no figure below counts them."
    if "held_out_scores" in task:
        said.append(f"On the held-out photos: {_scores(task['held_out_scores'])}.")
    if "scores" not in task:
        return said
    said.append(f"Cross-validated: {_scores(task['scores'])}.")
    if len(task["compared"]) > 1:
        rule = "the lowest Brier score"
        if len({COSTS[name] for name in task["compared"]}) > 1:
            rule = "the cheapest whose Brier score is not clearly worse than the best"
        said[-1] += f" That allows for its choice of {rule} among these:"
        said.append("\n".join(f"- {n}: {_scores(own)}" for n, own in task["compared"].items()))
    if ungrouped := task.get("ungrouped"):
        said.append(
            f"The photos lie in {task['groups']} groups, and each was tested by a fit that saw "
            f"none of its group. With the groups ignored, it would have said: {_scores(ungrouped)}."
        )
    return said


def _scores(own: Description) -> str:
    return (
        f"AUROC {own['auroc']:.3f}, Brier score {own['brier']:.3f}, "
        f"and {own['accuracy']:.1%} right if it had to answer every photo"
    )


def _warnings(task: Description, about: Description) -> list[str]:
    said = []
    if not task["cross_validated"] and not task["held_out"]:
        said.append(
            "WARNING: nothing shows how good it is. That takes photos of each answer that were "
            "drawn at random."
        )
    if scores := task.get("scores") or task.get("held_out_scores"):
        row = (task["cross_validated"] or task["held_out"])[0]
        if scores["auroc"] < LEAST_AUROC:
            said.append(
                "WARNING: it can hardly tell these photos apart. Always giving the commoner "
                f"answer is right on {row['commoner']:.0%}. Check the labels, label more photos, "
                "or try a larger model."
            )
        if row["unfamiliar"] > MANY_UNFAMILIAR:
            said.append(_unfamiliar_warning(row["unfamiliar"], about))
    if task["held_out"] and "held_out_scores" not in task:
        said.append(
            "WARNING: one of the answers is not among the held-out photos, so their figures say "
            "nothing about it."
        )
    if task["warning"]:
        said.append(f"WARNING: {task['warning']}. Check the labels and the question.")
    if task["photos"] - task["picked"] + task["held_out_photos"] < FEW_PHOTOS:
        drawn = " drawn at random" if task["picked"] else ""
        said.append(
            f"These are few labels{drawn}, so the figures are rough. "
            f"About {2 * FEW_PHOTOS} would do."
        )
    return said


def _unfamiliar_warning(share: float, about: Description) -> str:
    whose, step = (
        "your own photos",
        "Look for dark, blurred or stray ones, or label more of each kind.",
    )
    if "since" in about:
        whose = "the recent audits"
        step = "Lower --holdout, so that it learns from some of them."
        if about["holdout"] <= HOLDOUT_SINCE:
            step = "More answered photos from after the change would teach it to know them."
    return (
        f"WARNING: {share:.0%} of {whose} are unfamiliar to a fit that has not seen them or their "
        f"group. {step}"
    )


def _expectations(task: Description, about: Description) -> list[str]:
    said = []
    counts = {
        "cross_validated": task["photos"] - task["picked"],
        "held_out": task["held_out_photos"],
    }
    for source, words in SOURCES.items():
        if not (rows := task[source]):
            continue
        guard = ""
        if about.get("guard"):
            guard = f", and {rows[0]['unfamiliar']:.1%} go to a person as unfamiliar"
        said += [
            f"What to expect, {words} ({counts[source]}), where always giving the "
            f"{'commonest' if 'classes' in about else 'commoner'} answer is right on "
            f"{rows[0]['commoner']:.1%}{guard}:",
            "\n".join(f"- At threshold {r['threshold']:.12g} {outcome_in_words(r)}" for r in rows),
        ]
        if "classes" in about:
            threshold = task["certified_threshold"] or USUAL_THRESHOLD
            said += [
                f"At its default threshold of {threshold:.3g}, each true class gets:",
                _confusion(task["confusion"][source], about["classes"]),
            ]
    return said


def _confusion(matrix: list[list[int]], classes: list[str]) -> str:
    names = [name.replace("|", "\\|") for name in classes]
    rows = [["true class", *names, TO_A_PERSON]]
    rows += [[name, *map(str, row)] for name, row in zip(names, matrix, strict=True)]
    widths = [max(3, *map(len, column)) for column in zip(*rows, strict=True)]
    rows.insert(1, ["-" * width for width in widths])
    return "\n".join(f"| {' | '.join(map(str.ljust, row, widths))} |" for row in rows)
