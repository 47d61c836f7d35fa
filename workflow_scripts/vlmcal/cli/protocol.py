"""`vlmcal protocol`: lock, amend and unseal a study's protocol."""

import json
from dataclasses import replace
from pathlib import Path
from typing import Any

from vlmcal.data.memo import DigestMemo
from vlmcal.errors import InputError, bullets
from vlmcal.models.finder import PINS, ModelFinder
from vlmcal.models.precision import Precisions
from vlmcal.paths import for_shell
from vlmcal.planning.project import Project
from vlmcal.planning.readiness import check_models_answer
from vlmcal.protocol.review import unsettled
from vlmcal.protocol.seal import count_repeated_test_items
from vlmcal.protocol.standing import Protocol, locked_revisions, read_lock
from vlmcal.protocol.terms import VERSION
from vlmcal.site import MEMO, store_of
from vlmcal.study.loading import load_study


class ProtocolCommands:
    def __init__(self, study_file: Path, results: Path) -> None:
        self._file, self._study = study_file, load_study(study_file)
        self._folder = results / self._study.name
        self._memo = DigestMemo(store_of(results) / MEMO)
        self._precisions = Precisions(store_of(results))

    def lock(self) -> None:
        protocol = self._survey(fetch=True)
        if protocol.lock.events:
            raise InputError(
                f"{protocol.lock.file} already locks this study. Record a change with: "
                f"vlmcal protocol amend {for_shell(self._file)} --reason TEXT"
            )
        if not any("test" in items["split"] for items in self._project.all_items.values()):
            raise InputError(
                f"{self._file}: there is no test split to seal. Set a data set's 'split'."
            )
        self._refuse_to_seal_what_is_seen(replace(protocol, sealed=True, seen=self._project.seen()))
        self._record(protocol, "lock")
        print(f"Locked in {protocol.lock.file}. Commit it. The test split is sealed.")

    def amend(self, reason: str) -> None:
        if not reason.strip():
            raise InputError("an amendment needs a reason. Give one with --reason.")
        protocol = self._locked(fetch=True)
        if not protocol.unrecorded and VERSION in protocol.lock.terms:
            raise InputError(f"{self._file} matches its lock, so there is nothing to amend.")
        if protocol.sealed:
            self._refuse_to_seal_what_is_seen(protocol)
        changes = protocol.describe(protocol.unrecorded)
        if VERSION not in protocol.lock.terms:
            changes += [f"from here on, the lock covers {what}" for what in protocol.uncovered]
        self._record(protocol, "amend", reason=reason.strip(), changes=changes)
        print(f"Amended:{bullets(changes)}")
        if not protocol.sealed:
            print("The test split is unsealed, so what this affects is exploratory.")

    def unseal(self) -> None:
        # A first-version lock has no pin for a judge or an embedder, and this event needs one.
        lock = read_lock(self._study, self._file)
        protocol = self._locked(fetch=lock.is_sealed and VERSION not in lock.terms)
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
        check_models_answer(self._project, self._models, self._precisions.store)
        self._record(protocol, "unseal", seen=protocol.seen, precisions=self._precisions.sole)
        if protocol.seen:
            print(f"Every result will be exploratory, because:{bullets(protocol.seen)}")
        print(f"Unsealed. Score the test split with: vlmcal run {for_shell(self._file)}")

    def status(self, *, as_json: bool) -> None:
        protocol = self._survey(fetch=False)
        state = "unsealed" if protocol.lock.unsealing else "broken" if protocol.seen else "sealed"
        state = state if protocol.lock.events else "unlocked"
        lists = ("events", "unrecorded", "since_unsealing", "seen", "uncovered")
        summary: dict[str, Any] = protocol.summary() or {key: [] for key in lists}
        earlier = self._project.history.other_histories(protocol.lock)
        if as_json:
            print(json.dumps({"state": state, "earlier_locks": earlier} | summary))
            return
        print(f"{self._file} is {state}.")
        for event in summary["events"]:
            reason = f": {event['reason']}{bullets(event['changes'])}" if event["reason"] else ""
            print(f"{event['time']}  {event['digest'][:12]}  {event['action']}{reason}")
        if earlier:
            print(f"The lock was deleted, replaced or set back:{bullets(earlier)}")
        if summary["unrecorded"]:
            print(f"Changed without an amendment:{bullets(summary['unrecorded'])}")
        if summary["since_unsealing"]:
            print(f"Changed after unsealing, so exploratory:{bullets(summary['since_unsealing'])}")
        if summary["seen"]:
            print(f"Test labels were seen too early, so exploratory:{bullets(summary['seen'])}")
        if uncovered := summary["uncovered"]:
            print(f"This lock is an earlier vlmcal's, and does not cover:{bullets(uncovered)}")

    def _refuse_to_seal_what_is_seen(self, protocol: Protocol) -> None:
        self._project.history.preserve_neighbours()
        protocol.refuse_a_false_seal(self._file)
        if repeated := count_repeated_test_items(self._study, self._project.all_items):
            raise InputError(
                f"{self._file}: {repeated} test items are also outside the test split, where a "
                "sealed run would score them. Keep each in one split, or set "
                "'duplicates.max_distance', which drops those that are in train or dev."
            )

    def _survey(self, *, fetch: bool) -> Protocol:
        """Revisions are resolved here, but no weights are downloaded."""
        self._project = project = Project(
            self._study, self._file, self._memo, fetch=fetch, folder=self._folder
        )
        locked, beside = locked_revisions(project.lock), self._file.absolute().parent
        self._finder = ModelFinder(beside, self._folder / PINS, locked, self._memo, fetch=fetch)
        self._models = models = project.resolve_models(self._finder, self._precisions)
        self._memo.save()
        return project.protocol(models.revisions)

    def _locked(self, *, fetch: bool) -> Protocol:
        protocol = self._survey(fetch=fetch)
        if not protocol.lock.events:
            raise InputError(
                f"{self._file} is not locked yet: vlmcal protocol lock {for_shell(self._file)}"
            )
        return protocol

    def _record(self, protocol: Protocol, action: str, **details: Any) -> None:
        pins = self._finder.found | self._project.pins.found
        details |= {"pins": pins, "origins": self._project.file_origins}
        self._project.history.preserve()
        self._project.history.keep(protocol.lock.record(action, protocol.terms, **details))
