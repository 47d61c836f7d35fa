"""`vlmcal protocol`: lock, amend and unseal a study's protocol."""

import json
from pathlib import Path
from typing import Any

import polars as pl

from vlmcal.data.memo import DigestMemo
from vlmcal.errors import InputError, bullets
from vlmcal.paths import for_shell
from vlmcal.planning.inputs import resolve_vision
from vlmcal.planning.models import PINS, ModelFinder
from vlmcal.planning.project import Project
from vlmcal.planning.protocol import Protocol, locked_revisions
from vlmcal.planning.review import unsettled
from vlmcal.stages.site import MEMO, store_of
from vlmcal.study.loading import load_study


class Registry:
    def __init__(self, study_file: Path, results: Path) -> None:
        self._file, self._study = study_file, load_study(study_file)
        self._folder = results / self._study.name
        self._memo = DigestMemo(store_of(results) / MEMO)

    def lock(self) -> None:
        protocol = self._survey(fetch=True)
        if protocol.lock.events:
            raise InputError(
                f"{protocol.lock.file} already locks this study. Record a change with: "
                f"vlmcal protocol amend {for_shell(self._file)} --reason TEXT"
            )
        if not any("test" in items["split"] for items in self._project.items.values()):
            raise InputError(
                f"{self._file}: there is no test split to seal. Set a data set's 'split'."
            )
        scores = self._folder / "scores.parquet"
        if scores.exists() and pl.read_parquet(scores).filter(split="test")["correct"].count():
            raise InputError(
                f"{scores} has already scored a test split, so a lock would pre-register nothing. "
                "Lock a study with new test data, under another name."
            )
        self._record(protocol, "lock")
        print(f"Locked in {protocol.lock.file}. Commit it. The test split is sealed.")

    def amend(self, reason: str) -> None:
        if not reason.strip():
            raise InputError("an amendment needs a reason. Give one with --reason.")
        protocol = self._locked(fetch=True)
        if not protocol.unrecorded:
            raise InputError(f"{self._file} matches its lock, so there is nothing to amend.")
        changes = protocol.describe(protocol.unrecorded)
        self._record(protocol, "amend", reason=reason.strip(), changes=changes)
        print(f"Amended:{bullets(changes)}")
        if not protocol.sealed:
            print("The test split is unsealed, so what this affects is exploratory.")

    def unseal(self) -> None:
        protocol = self._locked(fetch=False)
        if protocol.lock.unsealing:
            raise InputError(f"{self._file} was unsealed at {protocol.lock.unsealing['time']}.")
        protocol.refuse_unrecorded_changes(self._file)
        waiting = unsettled(self._study, self._folder, self._project.verdicts)
        if waiting is None:
            raise InputError(
                f"the labels have not been rated yet: vlmcal run {for_shell(self._file)}"
            )
        if waiting:
            raise InputError(
                f"{waiting} labels in {self._folder / 'review'} wait for a person. Settle them "
                "first: after unsealing, a changed label makes every result exploratory."
            )
        self._record(protocol, "unseal")
        print(f"Unsealed. Score the test split with: vlmcal run {for_shell(self._file)}")

    def status(self, *, as_json: bool) -> None:
        protocol = self._survey(fetch=False)
        state = (
            "unlocked" if not protocol.lock.events else "sealed" if protocol.sealed else "unsealed"
        )
        summary = protocol.summary() or {"events": [], "unrecorded": [], "since_unsealing": []}
        if as_json:
            print(json.dumps({"state": state} | summary))
            return
        print(f"{self._file} is {state}.")
        for event in summary["events"]:
            reason = f": {event['reason']}{bullets(event['changes'])}" if event["reason"] else ""
            print(f"{event['time']}  {event['digest'][:12]}  {event['action']}{reason}")
        if summary["unrecorded"]:
            print(f"Changed without an amendment:{bullets(summary['unrecorded'])}")
        if summary["since_unsealing"]:
            print(f"Changed after unsealing, so exploratory:{bullets(summary['since_unsealing'])}")

    def _survey(self, *, fetch: bool) -> Protocol:
        """Revisions are resolved here, but no weights are downloaded."""
        self._project = project = Project(self._study, self._file, self._memo, fetch=fetch)
        locked, beside = locked_revisions(project.lock), self._file.absolute().parent
        self._finder = ModelFinder(beside, self._folder / PINS, locked, self._memo, fetch=fetch)
        models = resolve_vision(self._study, self._file, self._finder)
        self._memo.save()
        return project.protocol({name: model["revision"] for name, model in models.items()})

    def _locked(self, *, fetch: bool) -> Protocol:
        protocol = self._survey(fetch=fetch)
        if not protocol.lock.events:
            raise InputError(
                f"{self._file} is not locked yet: vlmcal protocol lock {for_shell(self._file)}"
            )
        return protocol

    def _record(self, protocol: Protocol, action: str, **details: Any) -> None:
        protocol.lock.record(action, protocol.terms, pins=self._finder.found, **details)
