"""Hold a study to its lock: what has changed, what has been seen, and what that means."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from vlmcal import registry
from vlmcal.analyses.catalogue import is_wanted
from vlmcal.errors import InputError, bullets
from vlmcal.names import EXPLORATORY, INTERIM, REGISTERED
from vlmcal.paths import for_shell
from vlmcal.protocol.lock import Lock, Terms
from vlmcal.protocol.seen import Sighting
from vlmcal.protocol.terms import (
    CHECKS,
    FIRST_VERSION_LACKS,
    PLUGINS,
    REVIEWED,
    VERSION,
    StudyTerms,
    is_later_term,
)
from vlmcal.study.schema import Study


def read_lock(study: Study, study_file: Path) -> Lock:
    return Lock.read(study_file.parent / (study.protocol.lock or f"{study_file.stem}.lock.json"))


def is_sealed(study: Study, lock: Lock) -> bool:
    """A lock seals the test split whether or not the study file still asks for that."""
    return lock.is_sealed if lock.events else study.protocol.sealed


@dataclass(frozen=True)
class Protocol:
    """A study as it stands now, beside its lock."""

    lock: Lock
    sealed: bool  # whether a run must withhold the test labels
    present: StudyTerms
    seen: list[str]  # a sentence for each time that test labels were scored too early

    @property
    def terms(self) -> Terms:
        return self.present.values

    def changes_since(self, earlier: Terms) -> list[str]:
        changes = self.present.changes_since(earlier)
        return [key for key in changes if not (self.sealed and key in (REVIEWED, CHECKS))]

    @property
    def unrecorded(self) -> list[str]:
        return self.changes_since(self.lock.terms) if self.lock.events else []

    @property
    def since_unsealing(self) -> list[str]:
        """What the unsealing's terms could not hold counts from the first event that holds it."""
        if (unsealing := self.lock.unsealing) is None:
            return []
        changes = set(self.changes_since(unsealing["terms"]))
        later = (event["terms"] for event in self.lock.events[self.lock.events.index(unsealing) :])
        if VERSION not in unsealing["terms"] and (full := [t for t in later if VERSION in t]):
            changes |= set(filter(is_later_term, self.changes_since(full[0])))
        return sorted(changes)

    @property
    def uncovered(self) -> list[str]:
        """What the terms that the results rest on say nothing about."""
        events = self.lock.events
        first_version = events and VERSION not in (self.lock.unsealing or events[-1])["terms"]
        return list(FIRST_VERSION_LACKS) if first_version else []

    def describe(self, keys: list[str]) -> list[str]:
        """Each key with its locked and its present value."""
        locked = self.lock.terms
        now = self.present.comparable_with(locked)
        return [f"{key}: {_brief(locked, key)} -> {_brief(now, key)}" for key in keys]

    def refuse_unrecorded_changes(self, study_file: Path) -> None:
        if self.sealed and self.unrecorded:
            raise InputError(
                f"{study_file} differs from {self.lock.file.name}:"
                f"{bullets(self.describe(self.unrecorded))}\nUndo that, or record it with: "
                f"vlmcal protocol amend {for_shell(study_file)} --reason TEXT"
            )

    def refuse_a_false_seal(self, study_file: Path) -> None:
        if not (self.sealed and self.seen):
            return
        remedy = "run the study without 'protocol.sealed'"
        if self.lock.events:
            remedy = (
                "undo any change that moved them there. If the lock was unsealed before, restore "
                "that version. Otherwise go on, with exploratory results: vlmcal protocol unseal "
                f"{for_shell(study_file)}"
            )
        raise InputError(
            f"{study_file}: a run has already scored a test split with these items, so their "
            f"labels have been seen and cannot be sealed:{bullets(self.seen)}\n"
            f"Test on other items, or {remedy}"
        )

    def standing(self, analysis: str) -> str | None:
        """How far an analysis's results count as evidence. None without a protocol."""
        if self.sealed:
            return INTERIM
        if self.lock.unsealing is None:
            return None
        added = not is_wanted(analysis, self.lock.unsealing["terms"].get("analyses"))
        changed = (key for key in self.since_unsealing if key != "analyses")
        touched = any(_affects(key, analysis) for key in changed)
        return EXPLORATORY if added or touched or self.seen else REGISTERED

    def summary(self) -> dict[str, Any] | None:
        """What the report says of the protocol."""
        if not (self.sealed or self.lock.events):
            return None
        shown = ("action", "time", "reason", "changes", "digest")
        return {
            "sealed": self.sealed and not self.seen,
            "events": [{key: event.get(key) for key in shown} for event in self.lock.events],
            "since_unsealing": self.since_unsealing,
            "unrecorded": self.describe(self.unrecorded),
            "seen": self.seen,
            "uncovered": self.uncovered,
        }


def too_early(lock: Lock, sightings: list[Sighting]) -> list[Sighting]:
    """The sightings that the lock's unsealing does not account for.

    A first-version lock could be unsealed with no check of other results, so it answers only for
    what was seen before its terms were fixed.
    """
    if (unsealing := lock.unsealing) is None:
        return sightings
    last_fixed = lock.events[lock.events.index(unsealing) - 1]
    deadline = (unsealing if VERSION in unsealing["terms"] else last_fixed)["time"]
    return [s for s in sightings if s.unsealing != unsealing["digest"] and s.time < deadline]


def locked_revisions(lock: Lock) -> dict[str, str]:
    """The pins that the lock was made with, so that a later upload to the Hub changes nothing."""
    return dict(lock.events[-1]["pins"]) if lock.events else {}


def locked_precisions(lock: Lock) -> dict[str, str]:
    """What `dtype: auto` had come to for each revision when the test split was unsealed."""
    return dict(lock.unsealing.get("precisions", {})) if lock.unsealing else {}


def _affects(key: str, analysis: str) -> bool:
    """A key affects the analyses that claim it, or all if none does. A plug-in claims no key."""
    if key.startswith(f"{PLUGINS}.{registry.analysis.kind}."):
        return key.split(".")[2] == analysis
    claiming = [
        declared.name
        for declared in registry.analysis.built_ins()
        if any(f"{key}.".startswith(f"{own}.") for own in declared.keys)
    ]
    return not claiming or analysis in claiming or not registry.analysis.entry(analysis).is_built_in


def _brief(terms: Terms, key: str) -> str:
    text = json.dumps(terms[key]) if key in terms else "(absent)"
    return text if len(text) <= 60 else f"{text[:57]}..."
