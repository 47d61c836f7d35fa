"""One model's finished requests in the store."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path

from vlmcal.digests import digest
from vlmcal.engine.asks import Ask
from vlmcal.engine.record_files import LINES, SINGLE_BATCHES, RecordFiles, single_batches
from vlmcal.engine.records import Found, new_batch
from vlmcal.engine.requests import Request, View
from vlmcal.engine.runner import Record
from vlmcal.models.spec import ModelSpec


def records_folder(store: Path, model: ModelSpec) -> Path:
    return store / "records" / digest(model.identity())[:32]


def record_files(folder: Path, image_ids: set[str]) -> Iterator[Path]:
    """The files in a model's folder that may hold records about these images."""
    for digit in sorted({image_id[0] for image_id in image_ids}):
        yield from (folder / digit).glob(LINES)
    for view in folder.glob("*/*/"):
        if view.name.partition("-")[0] in image_ids:
            yield from view.glob(SINGLE_BATCHES)


def by_view(asks: Iterable[Ask]) -> dict[View, list[Ask]]:
    groups = defaultdict(list)
    for ask in asks:
        groups[ask.request.view].append(ask)
    return groups


class StoredReplies:
    """Records lie in a folder for the first digit of their image's id."""

    def __init__(self, store: Path, model: ModelSpec) -> None:
        self._folder, self._model = records_folder(store, model), model
        self._files: dict[str, RecordFiles] = {}

    def of(self, view: View) -> Found:
        first_release = single_batches(self._folder / view.image_id[:2] / _subject(view))
        return Found([*first_release, *self._files_of(view).about(_subject(view))])

    def refresh(self, views: Iterable[View]) -> None:
        """Take in what other jobs have stored about these views in the meantime."""
        for files in set(map(self._files_of, views)):
            files.refresh()

    def add(self, records: dict[Request, Record], makers: dict[Request, str | None]) -> None:
        """Each record bears its maker's id, so that a job that reuses it can say whose it is."""
        alike: dict[tuple[View, str | None], dict[str, Record]] = defaultdict(dict)
        for request, record in records.items():
            stored = {"request": request.stored(), **record}
            alike[request.view, makers[request]][request.key(self._model)] = stored
        batches = defaultdict(list)
        for (view, maker), own in alike.items():
            batches[self._files_of(view)].append(new_batch(_subject(view), own, maker))
        for files, added in batches.items():
            files.add(added)

    def count_missing(self, asks: list[Ask]) -> int:
        return len(self.missing(asks))

    def missing(self, asks: list[Ask]) -> set[Request]:
        """Those that follow from a reply are listed once that reply is there."""
        missing: set[Request] = set()
        for view, waiting in by_view(asks).items():
            records = self.of(view)
            while waiting:
                stored = [ask for ask in waiting if ask.request.key(self._model) in records]
                missing |= {ask.request for ask in waiting} - {ask.request for ask in stored}
                waiting = self.follow_ups(stored, records)
        return missing

    def follow_ups(self, asks: list[Ask], records: Found) -> list[Ask]:
        replies = ((ask, records[ask.request.key(self._model)].get("draws")) for ask in asks)
        following = (ask.follow_up(draws[0]["text"]) for ask, draws in replies if draws)
        return [ask for ask in following if ask is not None]

    def _files_of(self, view: View) -> RecordFiles:
        if (digit := view.image_id[0]) not in self._files:
            self._files[digit] = RecordFiles(self._folder / digit)
        return self._files[digit]


def _subject(view: View) -> str:
    return f"{view.image_id}-{view.number}"
