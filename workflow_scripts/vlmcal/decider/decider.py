"""A stored decider, ready to answer."""

import os
import threading
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
import polars as pl
from PIL.Image import Image
from scipy.special import expit

from vlmcal import registry
from vlmcal.calibration.head import Head
from vlmcal.checksums import edited, is_edited
from vlmcal.data.images import Source, load_image, prepare_image
from vlmcal.decider.folder import (
    DESCRIPTION,
    DIGESTS,
    check_digests,
    check_values,
    read_description,
)
from vlmcal.decider.models import find_model, own_store
from vlmcal.decider.promises import USUAL_THRESHOLD, Cuts
from vlmcal.decider.readings import Asker, Readings, readings_of
from vlmcal.decider.scorers import load_scorer, score
from vlmcal.engine.answering import Answering
from vlmcal.engine.backends.backend import open_runner
from vlmcal.engine.outputs import OUTPUT_SCHEMA, output_rows
from vlmcal.errors import InputError
from vlmcal.models.spec import ModelSpec
from vlmcal.models.weights import Weights
from vlmcal.stats.arrays import Floats
from vlmcal.stats.decisions import confidence_of

ABSTAIN, SKIPPED = "abstain", "skipped"


class Decision(dict[str, Any]):
    """`p_yes`, `confidence`, `decision` and `threshold`, as keys and as attributes.

    With several tasks those are the main task's, and `tasks` has them for each.
    """

    def __getattr__(self, name: str) -> Any:
        if name not in self:
            raise AttributeError(name)
        return self[name]


class Decider:
    """Answers yes or no about a photo when it is sure enough, and otherwise abstains."""

    def __init__(self, folder: Path, about: dict[str, Any], model: ModelSpec) -> None:
        self.question: str = about["question"]
        self.tasks: list[str] = list(about["tasks"])
        self._chain: list[str] | None = about["chain"]
        self._certified = {task: own["certified_threshold"] for task, own in about["tasks"].items()}
        self.cuts = {t: Cuts(**own["cuts"]) for t, own in about["tasks"].items() if "cuts" in own}
        self._asker = Asker(model, about["prompt"], self.question)
        self._scorers = {
            t: load_scorer(folder / "tasks" / t, self._asker.setup) for t in self.tasks
        }
        self._both_orders = not all(isinstance(own, Head) for own in self._scorers.values())
        # A decider of the first release may have been fitted on such readouts, and decides as ever.
        self._keeps_low_mass = self._both_orders and DIGESTS not in about
        self._lock, self._checked = threading.Lock(), False

    @classmethod
    def load(
        cls,
        folder: str | os.PathLike[str],
        *,
        model: str | None = None,
        device: str = "auto",
        base_url: str | None = None,
        trust_code: bool = False,
    ) -> Self:
        """`model` and `base_url` say where the decider's own model now is. Another is refused."""
        path = Path(folder)
        about = read_description(path)
        try:
            check_values(path, about)
            given = about["model"] | {"device": device, "trust_code": trust_code}
            if model is not None:
                given["id"] = model
            if registry.backend[given["backend"]].is_served:
                given["server"] = _confirmed_server(path, given["server"], base_url)
            decider = cls(path, about, find_model(given, about["max_side"]))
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

    def prepare(self, image: Source | Image) -> Image:
        side = self._asker.model.max_side
        return prepare_image(image, side) if isinstance(image, Image) else load_image(image, side)

    def read(self, image: Image) -> Readings:
        """One photo at a time, so that no answer depends on another photo."""
        asks = {
            ask.request: ask for ask in self._asker.asks("photo", both_orders=self._both_orders)
        }
        first, rows = next(iter(asks)), []
        with self._lock, self._weights.unchanged():
            answering = self._answering
            prepared = {first.view: answering.runner.look(image)}
            if not self._checked:
                answering.runner.check(first, prepared[first.view])
                self._checked = True
            for batch in answering.batches(asks, prepared):
                for request, record in batch.items():
                    rows += output_rows(asks[request].labels(), request, record)
        outputs = pl.DataFrame(rows, schema=OUTPUT_SCHEMA)
        return readings_of(outputs, keep_low_mass=self._keeps_low_mass)

    def judge(self, readings: Readings, threshold: float | None) -> Decision:
        tasks = {task: self._judge(task, readings, threshold) for task in self.tasks}
        if self._chain and tasks[self._chain[0]]["decision"] == "no":
            tasks[self._chain[1]] |= {"p_yes": None, "confidence": None, "decision": SKIPPED}
        main = self._chain[1] if self._chain else self.tasks[0]
        return Decision(tasks[main] | ({"tasks": tasks} if len(tasks) > 1 else {}))

    def default_threshold(self, task: str) -> float:
        """For a task with a threshold for each answer, this is the stricter of the two."""
        if cuts := self.cuts.get(task):
            return max(1 - cuts.no_below, cuts.yes_above)
        return float(self._certified[task] or USUAL_THRESHOLD)

    def _judge(self, task: str, readings: Readings, threshold: float | None) -> Decision:
        logit = score(self._scorers[task], readings)
        if not np.isfinite(logit).all():
            raise InputError(
                "the model gave no probability for this photo, or almost none to the two letters"
            )
        if threshold is None and task in self.cuts:
            return _by_cuts(expit(logit), self.cuts[task])
        threshold = self.default_threshold(task) if threshold is None else threshold
        confidence, answer = float(confidence_of(logit)[0]), "yes" if logit[0] >= 0 else "no"
        decision = answer if confidence >= threshold else ABSTAIN
        return Decision(
            p_yes=float(expit(logit[0])),
            confidence=confidence,
            decision=decision,
            threshold=threshold,
        )

    def refuse_changed_weights(self) -> None:
        """Raises if the model's files are no longer those that the decider was fitted on."""
        self._weights.refuse_changes()

    @cached_property
    def _weights(self) -> Weights:
        return Weights.of(self._asker.model, Path.cwd(), own_store())

    @cached_property
    def _answering(self) -> Answering:
        # A head reads one prompt, which leaves the fast path nothing to share.
        spec = self._asker.model.model_copy(
            update={"fast_path": self._both_orders, "unmapped": True}
        )
        return Answering(open_runner(spec, Path.cwd()), None)


def _by_cuts(p_yes: Floats, cuts: Cuts) -> Decision:
    """The confidence is that in the answer given, which for a rare one can be below a half."""
    (says_yes,), (says_no,) = cuts.answers(p_yes)
    chance = float(p_yes[0])
    is_for_yes = says_yes or (chance >= 0.5 and not says_no)
    return Decision(
        p_yes=chance,
        confidence=chance if is_for_yes else 1 - chance,
        decision="yes" if says_yes else "no" if says_no else ABSTAIN,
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
