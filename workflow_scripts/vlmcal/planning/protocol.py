"""Hold a study to its lock: what the lock covers, what has changed, and what that means."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl

from vlmcal.digests import digest
from vlmcal.errors import InputError, bullets
from vlmcal.paths import for_shell
from vlmcal.planning.results import is_wanted
from vlmcal.study.analyses import ANALYSES
from vlmcal.study.catalogue import EXPLORATORY, INTERIM, REGISTERED
from vlmcal.study.lock import Lock, Terms
from vlmcal.study.schema import Study

REVIEWED = "reviewed_labels"  # which a person goes on settling until the test split is unsealed
_HOW_RUN = {"device", "batch_size", "fast_path"}
# Where and how a study runs decides no result. A model is known by its resolved revision.
UNLOCKED: dict[str, Any] = dict.fromkeys(["name", "note", "data_root", "shards", "protocol"], True)
UNLOCKED |= {
    key: {"__all__": _HOW_RUN | {"id", "revision", "trust_code", "server"}}
    for key in ("models", "assistants")
}
UNLOCKED |= {"datasets": {"__all__": {"path", "images", "download"}}}
UNLOCKED |= {"judge": _HOW_RUN, "review": {"sheets"}}
_ITEM = ["image_id", "question", "paraphrase", "shared", "family", "source", "references"]


def read_lock(study: Study, study_file: Path) -> Lock:
    return Lock.read(study_file.parent / (study.protocol.lock or f"{study_file.stem}.lock.json"))


def is_sealed(study: Study, lock: Lock) -> bool:
    """A lock seals the test split whether or not the study file still asks for that."""
    return lock.unsealing is None if lock.events else study.protocol.sealed


@dataclass(frozen=True)
class Protocol:
    """A study as it stands now, beside its lock."""

    lock: Lock
    sealed: bool
    terms: Terms
    stated: set[str]  # the keys of `terms` that are not defaults

    @classmethod
    def of(
        cls,
        study: Study,
        lock: Lock,
        items: dict[str, pl.DataFrame],
        revisions: dict[str, str],
        verdicts: dict[str, str],
    ) -> "Protocol":
        found = {"revisions": revisions, "items": {n: _digests(f) for n, f in items.items()}}
        terms, stated = (
            _flatten(study.model_dump(mode="json", exclude=UNLOCKED, exclude_unset=unset) | found)
            for unset in (False, True)
        )
        return cls(lock, is_sealed(study, lock), terms | {REVIEWED: digest(verdicts)}, set(stated))

    def changes_since(self, earlier: Terms) -> list[str]:
        """A key that a later vlmcal adds is no change while it keeps its default."""
        keys = (earlier.keys() | self.stated) - ({REVIEWED} if self.sealed else set())
        return sorted(k for k in keys if earlier.get(k, ...) != self.terms.get(k, ...))

    @property
    def unrecorded(self) -> list[str]:
        return self.changes_since(self.lock.terms) if self.lock.events else []

    @property
    def since_unsealing(self) -> list[str]:
        return self.changes_since(self.lock.unsealing["terms"]) if self.lock.unsealing else []

    def describe(self, keys: list[str]) -> list[str]:
        """Each key with its locked and its present value."""
        return [
            f"{key}: {_brief(self.lock.terms, key)} -> {_brief(self.terms, key)}" for key in keys
        ]

    def refuse_unrecorded_changes(self, study_file: Path) -> None:
        if self.sealed and self.unrecorded:
            raise InputError(
                f"{study_file} differs from {self.lock.file.name}:"
                f"{bullets(self.describe(self.unrecorded))}\nUndo that, or record it with: "
                f"vlmcal protocol amend {for_shell(study_file)} --reason TEXT"
            )

    def standing(self, analysis: str) -> str | None:
        """How far an analysis's results count as evidence. None without a protocol."""
        if self.sealed:
            return INTERIM
        if self.lock.unsealing is None:
            return None
        added = not is_wanted(analysis, self.lock.unsealing["terms"].get("analyses"))
        changed = (key for key in self.since_unsealing if key != "analyses")
        touched = any(analysis in _analyses_using(key) for key in changed)
        return EXPLORATORY if added or touched else REGISTERED

    def summary(self) -> dict[str, Any] | None:
        """What the report says of the protocol."""
        if not (self.sealed or self.lock.events):
            return None
        shown = ("action", "time", "reason", "changes", "digest")
        return {
            "sealed": self.sealed,
            "events": [{key: event.get(key) for key in shown} for event in self.lock.events],
            "since_unsealing": self.since_unsealing,
            "unrecorded": self.describe(self.unrecorded),
        }


def locked_revisions(lock: Lock) -> dict[str, str]:
    """The pins that the lock was made with, so that a later upload to the Hub changes nothing."""
    return dict(lock.events[-1]["pins"]) if lock.events else {}


def _analyses_using(key: str) -> list[str]:
    """Those that claim the key, or all if none does."""
    claiming = [
        name
        for name, analysis in ANALYSES.items()
        if any(f"{key}.".startswith(f"{own}.") for own in analysis.keys)
    ]
    return claiming or list(ANALYSES)


def _digests(items: pl.DataFrame) -> dict[str, str]:
    """By split, whatever the order of the rows."""
    parts = items.with_columns(pl.col("split").fill_null("none")).partition_by("split")
    return {
        part["split"][0]: digest(sorted(map(json.dumps, part.select(_ITEM).rows())))
        for part in parts
    }


def _flatten(tree: dict[str, Any], prefix: str = "") -> Terms:
    flat: Terms = {}
    for key, value in tree.items():
        if isinstance(value, dict):
            flat |= _flatten(value, f"{prefix}{key}.")
        else:
            flat[prefix + key] = value
    return flat


def _brief(terms: Terms, key: str) -> str:
    text = json.dumps(terms[key]) if key in terms else "(absent)"
    return text if len(text) <= 60 else f"{text[:57]}..."
