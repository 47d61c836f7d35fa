"""One model's finished requests in the store."""

from collections import defaultdict
from pathlib import Path

from vlmcal.digests import digest
from vlmcal.engine.asks import Ask
from vlmcal.engine.records import Records
from vlmcal.engine.requests import View
from vlmcal.models.spec import ModelSpec


def records_folder(store: Path, model: ModelSpec) -> Path:
    return store / "records" / digest(model.identity())[:32]


def by_view(asks: list[Ask]) -> dict[View, list[Ask]]:
    groups = defaultdict(list)
    for ask in asks:
        groups[ask.request.view].append(ask)
    return groups


class StoredReplies:
    def __init__(self, store: Path, model: ModelSpec, job_id: str | None = None) -> None:
        self._folder, self._model, self._job_id = records_folder(store, model), model, job_id

    def of(self, view: View) -> Records:
        name = f"{view.image_id}-{view.number}"
        return Records(self._folder / view.image_id[:2] / name, self._job_id)

    def count_missing(self, asks: list[Ask]) -> int:
        """Those that follow from a reply are counted once that reply is there."""
        missing = 0
        for view, waiting in by_view(asks).items():
            records = self.of(view)
            while waiting:
                stored = [ask for ask in waiting if ask.request.key(self._model) in records]
                missing += len(waiting) - len(stored)
                waiting = self.follow_ups(stored, records)
        return missing

    def follow_ups(self, asks: list[Ask], records: Records) -> list[Ask]:
        replies = ((ask, records[ask.request.key(self._model)].get("draws")) for ask in asks)
        following = (ask.follow_up(draws[0]["text"]) for ask, draws in replies if draws)
        return [ask for ask in following if ask is not None]
