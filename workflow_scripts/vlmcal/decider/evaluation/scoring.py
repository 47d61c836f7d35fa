"""Everything that `vlmcal evaluate` finds, in the shape in which it prints it as JSON."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from vlmcal.analyses.verdicts import FEWEST_FOR_A_VERDICT
from vlmcal.decider.class_names import name_key
from vlmcal.decider.decider import Decider, Decision
from vlmcal.decider.evaluation.comparing import Comparison, compare
from vlmcal.decider.evaluation.measures import RESAMPLES, SEED, Answers, Estimate, estimate
from vlmcal.decider.evaluation.new_photos import LeftOut, NewPhotos
from vlmcal.decider.evaluation.verdicts import BROKEN, Verdict, judge
from vlmcal.decider.photos import ANSWER
from vlmcal.decider.trial import YES
from vlmcal.errors import InputError
from vlmcal.stats.arrays import Integers
from vlmcal.stats.bootstrap import Resampler
from vlmcal.stats.groups import effective_groups, number_groups

FORMAT_VERSION = 1


@dataclass(frozen=True)
class Error:
    image: str
    name: str
    image_id: str
    truth: str
    decision: str
    confidence: float


@dataclass(frozen=True)
class Commoner:
    """What always giving the commonest answer scores, with the answers' shares as probabilities."""

    answer: str
    measures: dict[str, float | None]
    accuracy_on_decided: float | None  # of the answer that is commonest among those photos


@dataclass(frozen=True)
class TaskScore:
    photos: int
    groups: int
    answers: list[str]
    confusion: list[list[int]]
    measures: dict[str, Estimate]
    classes: dict[str, dict[str, Estimate]] | None  # the misses and false alarms of each
    commoner: Commoner
    promises: list[Verdict]
    errors: list[Error]  # the most confident first


@dataclass(frozen=True)
class Chain:
    gate: str
    then: str
    skipped: Estimate  # of the photos that have a label for the second task
    yeses_skipped: Estimate  # of its true yeses


@dataclass(frozen=True)
class Score:
    folder: str
    id: str
    question: str
    tasks: dict[str, TaskScore]
    chain: Chain | None


@dataclass(frozen=True)
class Evaluation:
    photos: int
    left_out: list[LeftOut]
    warnings: list[str]
    deciders: list[Score]
    comparisons: list[Comparison]
    format_version: int = FORMAT_VERSION

    @property
    def has_broken_promise(self) -> bool:
        tasks = (task for own in self.deciders for task in own.tasks.values())
        return any(promise.verdict == BROKEN for task in tasks for promise in task.promises)


def evaluate(deciders: list[Decider], new: NewPhotos) -> Evaluation:
    """Each task is scored alone, without its chain's gate, as that is what was promised."""
    photos, everything = new.photos, list(new.photos.files.items())
    rows = {
        task: np.array([row for row in new.kept if not np.isnan(label[row])], dtype=np.int64)
        for task, label in photos.labels.items()
    }
    if empty := [task for task, own in rows.items() if not len(own)]:
        raise InputError(f"no new photo has an answer for '{empty[0]}'. Label some.")
    groups = {task: number_groups(np.array(photos.groups)[own]) for task, own in rows.items()}
    scores, answers = [], {}
    for decider in deciders:
        found = decider.decide_files(dict(everything[row] for row in new.kept), chained=False)
        decisions = dict(zip(new.kept, found, strict=True))
        own = answers[str(decider.folder)] = {
            task: Answers.of(
                [_on_task(decisions[row], task) for row in rows[task]],
                _spelled_by(decider, photos.classes),
                photos.labels[task][rows[task]].astype(np.int64),
                groups[task],
            )
            for task in rows
        }
        tasks = {
            task: _score(decider, task, own[task], _errors(own[task], new, rows[task], everything))
            for task in decider.tasks
        }
        chain = None
        if decider.about["chain"]:
            gate, then = decider.about["chain"]
            shut = np.array([_on_task(decisions[r], gate)["decision"] == "no" for r in rows[then]])
            shares = own[then].share(shut), own[then].share(shut, own[then].truth == YES)
            chain = Chain(gate, then, shares[0].estimate(), shares[1].estimate())
        scores.append(Score(str(decider.folder), decider.id, decider.question, tasks, chain))
    warnings = new.warnings + _warnings_of_few_groups(groups)
    return Evaluation(len(new.kept), new.left_out, warnings, scores, compare(answers))


def _on_task(decision: Decision, task: str) -> Decision:
    return decision["tasks"][task] if "tasks" in decision else decision


def _spelled_by(decider: Decider, classes: list[str] | None) -> list[str] | None:
    """The labels' classes in their order, as this decider writes them."""
    own = {name_key(name): name for name in decider.classes or []}
    return classes and [own[name_key(name)] for name in classes]


def _score(decider: Decider, task: str, answers: Answers, errors: list[Error]) -> TaskScore:
    resampler, measures = Resampler(answers.group, RESAMPLES, SEED), answers.shares()
    classes = {
        name: {kind: own.estimate() for kind, own in answers.errors_on(code).items()}
        for code, name in enumerate(answers.names)
    }
    return TaskScore(
        photos=len(answers.truth),
        groups=resampler.count,
        answers=answers.names,
        confusion=answers.confusion(),
        measures={name: estimate(own, resampler) for name, own in answers.measures().items()},
        classes=classes if answers.has_classes else None,
        commoner=_commoner(answers, resampler),
        promises=[judge(own, measures[own.kind]) for own in decider.promises if own.task == task],
        errors=errors,
    )


def _commoner(answers: Answers, resampler: Resampler) -> Commoner:
    photos = len(answers.truth)
    shares = np.bincount(answers.truth, minlength=len(answers.names)) / photos
    always = replace(
        answers,
        given=np.full(photos, shares.argmax()),
        probabilities=np.tile(shares, (photos, 1)),
        unfamiliar=np.zeros(photos, dtype=bool),
    )
    values = {name: float(own(resampler.once)[0]) for name, own in always.measures().items()}
    decided = answers.truth[answers.decided]
    return Commoner(
        answers.names[shares.argmax()],
        {name: None if np.isnan(value) else value for name, value in values.items()},
        float(np.bincount(decided).max() / len(decided)) if len(decided) else None,
    )


def _errors(
    answers: Answers, new: NewPhotos, rows: Integers, files: list[tuple[str, Path]]
) -> list[Error]:
    errors = [
        Error(
            image=str(files[rows[own]][1]),
            name=new.photos.names[rows[own]],
            image_id=files[rows[own]][0],
            truth=answers.names[answers.truth[own]],
            decision=answers.names[answers.given[own]],
            confidence=float(answers.confidence[own]),
        )
        for own in np.flatnonzero(answers.wrong)
    ]
    return sorted(errors, key=lambda error: (-error.confidence, error.image))


def _warnings_of_few_groups(groups: dict[str, Integers]) -> list[str]:
    return [
        f"the photos{'' if task == ANSWER else f' of {task!r}'} count as only "
        f"{int(effective_groups(own) + 1e-9)} independent ones, so the intervals are rough. Label "
        f"photos from {FEWEST_FOR_A_VERDICT} or more groups of a like size."
        for task, own in groups.items()
        if effective_groups(own) < FEWEST_FOR_A_VERDICT - 1e-9
    ]
