"""A stored decider, ready to answer."""

import os
from pathlib import Path
from typing import Any, Self

import numpy as np
from PIL.Image import Image

from vlmcal import registry
from vlmcal.calibration.readout import Platt
from vlmcal.checksums import edited, is_edited
from vlmcal.data.images import Source
from vlmcal.decider.encoding import Encoder, EncoderSpec
from vlmcal.decider.fitted_photos import read_fitted
from vlmcal.decider.folder import (
    DESCRIPTION,
    DIGESTS,
    check_digests,
    check_values,
    identity,
    read_description,
)
from vlmcal.decider.guard import load_guard
from vlmcal.decider.models import find_model
from vlmcal.decider.promises import USUAL_THRESHOLD, Cuts, promises_of
from vlmcal.decider.reader import Reader
from vlmcal.decider.readings import HIDDEN, LOGIT, Asker, Readings
from vlmcal.decider.scorers import load_scorer, parts_read, score
from vlmcal.decider.trial import DEFERRED, NO, YES, likeliest, probabilities_of
from vlmcal.errors import InputError
from vlmcal.models.spec import ModelSpec
from vlmcal.stats.arrays import Floats

ABSTAIN, SKIPPED = "abstain", "skipped"
UNSURE, UNFAMILIAR = "unsure", "unfamiliar"  # the reasons for abstaining
_WORDS = {NO: "no", YES: "yes", DEFERRED: ABSTAIN}


class Decision(dict[str, Any]):
    """`p_yes`, `confidence`, `decision`, `threshold` and `decider`, as keys and as attributes.

    An abstention has its `reason`, and a choice among classes its `probabilities`. With several
    tasks the fields are the main task's, and `tasks` has them for each.
    """

    def __getattr__(self, name: str) -> Any:
        if name not in self:
            raise AttributeError(name)
        return self[name]


class Decider:
    """Answers its question about a photo when it is sure enough, and otherwise abstains."""

    def __init__(
        self,
        folder: Path,
        about: dict[str, Any],
        model: ModelSpec | None,
        *,
        encoder: Encoder | None = None,
        guard: bool = True,
    ) -> None:
        self.folder, self.about = folder, about
        asker = Asker(model, about["prompt"], about["question"]) if model else None
        self._reader = reader = Reader(asker, encoder)
        self.question: str = about["question"]
        self.tasks: list[str] = list(about["tasks"])
        self.classes: list[str] | None = about.get("classes")
        self.answers = self.classes or ["yes", "no"]
        self.cuts = {t: Cuts(**own["cuts"]) for t, own in about["tasks"].items() if "cuts" in own}
        self.delta: float = about["delta"]
        # The promises were certified with the guard in place.
        is_unguarded = bool(about.get("guard")) and not guard
        self.promises = [] if is_unguarded else promises_of(about)
        self._guard = load_guard(folder) if about.get("guard") and guard else None
        self._scorers = {
            name: load_scorer(
                folder / "tasks" / name,
                reader.setup,
                tuple(task.get("reads", [HIDDEN])),
                len(self.classes or [name]),
            )
            for name, task in about["tasks"].items()
        }
        self.id = identity(folder, about, unguarded=is_unguarded)
        reader.with_looks = self._guard is not None
        reader.both_orders = any(LOGIT in parts_read(own) for own in self._scorers.values())
        # A decider of the first release may have been fitted on such readouts, and decides as ever.
        reader.keeps_low_mass = DIGESTS not in about and any(
            isinstance(own, Platt) for own in self._scorers.values()
        )

    @classmethod
    def load(
        cls,
        folder: str | os.PathLike[str],
        *,
        model: str | None = None,
        device: str = "auto",
        base_url: str | None = None,
        trust_code: bool = False,
        encoder: str | None = None,
        guard: bool = True,
    ) -> Self:
        """`model`, `encoder` and `base_url` say where its own now are. Others are refused.

        Without its `guard`, a decider also answers for unfamiliar photos, and promises nothing.
        """
        path = Path(folder)
        about = read_description(path)
        try:
            check_values(path, about)
            spec = own_encoder = None
            if "encoder" in about:
                own_encoder = Encoder(EncoderSpec.restored(about["encoder"], encoder), device)
            if "model" in about or not own_encoder:
                given = about["model"] | {"device": device, "trust_code": trust_code}
                if model is not None:
                    given["id"] = model
                if registry.backend[given["backend"]].is_served:
                    given["server"] = _confirmed_server(path, given["server"], base_url)
                spec = find_model(given, about["max_side"])
            decider = cls(path, about, spec, encoder=own_encoder, guard=guard)
            check_digests(path, about)
        except PermissionError:  # of the model or the store, for which the decider is not to blame
            raise
        except (OSError, KeyError, TypeError, AttributeError) as error:
            raise InputError(
                f"{path / DESCRIPTION} holds no readable decider ({error!r}). Restore it, or make "
                "one with 'vlmcal fit'."
            ) from None
        except InputError as error:
            if is_edited(about) and DESCRIPTION not in str(error):  # the edit may be its cause
                raise InputError(f"{edited(path / DESCRIPTION)}\nAs it stands, {error}") from None
            raise
        return decider

    def decide(self, image: Source | Image, threshold: float | None = None) -> Decision:
        """`image` is a path, a file's bytes or a PIL image.

        Without a threshold, each task has its certified ones, or else 0.9.
        """
        check_threshold(threshold)
        return self.judge(self.read(self.prepare(image)), threshold)

    def decide_files(self, files: dict[str, Path], *, chained: bool = True) -> list[Decision]:
        """Decide photos, given by their image ids, with what the store already knows of them."""
        readings = self._reader.read_files(files) if files else Readings()
        decisions = []
        for row, file in enumerate(files.values()):
            try:
                decisions.append(self.judge(readings.take([row]), None, chained=chained))
            except InputError as error:
                raise InputError(f"{file}: {error}") from None
        return decisions

    def prepare(self, image: Source | Image) -> Image:
        return self._reader.prepare(image)

    def read(self, image: Image) -> Readings:
        return self._reader.read(image)

    def judge(
        self, readings: Readings, threshold: float | None, *, chained: bool = True
    ) -> Decision:
        """Unless `chained`, a chain skips nothing, and each task is decided alone."""
        tasks = {task: self._judge(task, readings, threshold) for task in self.tasks}
        fault = None
        if self._guard:
            (fault,) = self._guard.faults(self._reader.guard_features(readings), readings.looks)
        chain = self.about["chain"]
        if chain and chained and not fault and tasks[chain[0]]["decision"] == "no":
            tasks[chain[1]] |= {"p_yes": None, "confidence": None, "decision": SKIPPED}
        for own in tasks.values():
            if fault:
                own |= {"decision": ABSTAIN, "reason": UNFAMILIAR, UNFAMILIAR: fault}
            elif own["decision"] == ABSTAIN:
                own["reason"] = UNSURE
        main = tasks[chain[1] if chain else self.tasks[0]]
        return Decision(main | {"decider": self.id} | ({"tasks": tasks} if len(tasks) > 1 else {}))

    def default_threshold(self, task: str) -> float:
        """For a task with a threshold for each answer, this is the stricter of the two."""
        if cuts := self.cuts.get(task):
            return max(1 - cuts.no_below, cuts.yes_above)
        return float(self.about["tasks"][task]["certified_threshold"] or USUAL_THRESHOLD)

    def fitted_ids(self) -> set[str]:
        """The ids of all the photos that `fit` was given. The first release did not keep them."""
        fitted = read_fitted(self.folder)
        return fitted.ids if fitted else set()

    def refuse_changed_weights(self) -> None:
        """Raises if the model's or encoder's files are no longer those that it was fitted on."""
        self._reader.refuse_changed_weights()

    def _judge(self, task: str, readings: Readings, threshold: float | None) -> Decision:
        logit = score(self._scorers[task], readings)
        if not np.isfinite(logit).all():
            raise InputError(
                "the model gave no probability for this photo, or almost none to the two letters"
            )
        chances = probabilities_of(logit)
        if threshold is None and task in self.cuts:
            return _by_cuts(chances[:, YES], self.cuts[task])
        threshold = self.default_threshold(task) if threshold is None else threshold
        (answer,), (confidence,) = likeliest(logit)
        decision = Decision(
            p_yes=None if self.classes else float(chances[0, YES]),
            confidence=float(confidence),
            decision=(self.classes or _WORDS)[answer] if confidence >= threshold else ABSTAIN,
            threshold=threshold,
        )
        if self.classes:
            decision["probabilities"] = dict(zip(self.classes, chances[0].tolist(), strict=True))
        return decision


def _by_cuts(p_yes: Floats, cuts: Cuts) -> Decision:
    """The confidence is that in the answer given, which for a rare one can be below a half."""
    (answer,), chance = cuts.answers(p_yes), float(p_yes[0])
    is_for_yes = answer == YES or (chance >= 0.5 and answer != NO)
    return Decision(
        p_yes=chance,
        confidence=chance if is_for_yes else 1 - chance,
        decision=_WORDS[answer],
        threshold=cuts.yes_above if is_for_yes else 1 - cuts.no_below,
    )


def _confirmed_server(folder: Path, saved: dict[str, Any], base_url: str | None) -> dict[str, Any]:
    """Whoever wrote the folder must not choose where this user's photos and key go."""
    if base_url is None:
        raise InputError(
            f"{folder} sends each photo to a server, and was fitted on {saved['base_url']}. "
            "Confirm the address with --base-url."
        )
    return {"base_url": base_url, "extra_body": saved.get("extra_body", {})}


def check_threshold(threshold: float | None) -> None:
    if threshold is not None and not 0 <= threshold <= 1:
        raise InputError(f"the threshold must lie between 0 and 1, such as 0.9, not {threshold}.")
