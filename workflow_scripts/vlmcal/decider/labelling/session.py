"""Hand photos to the pages that are open, and keep their answers in the table."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import NamedTuple

from vlmcal.data.cells import CANNOT_TELL
from vlmcal.data.tables import Row
from vlmcal.decider.label_sources import DRAWN, RANDOM
from vlmcal.decider.labelling.matching import match_rows
from vlmcal.decider.labelling.order import Order
from vlmcal.decider.labelling.photo_pool import PhotoPool
from vlmcal.decider.labelling.table import FINGERPRINT, PICKED, LabelTable
from vlmcal.errors import InputError
from vlmcal.progress import say

AHEAD = 3  # the photos that a page holds: the one that it shows, and those that it has preloaded
IDLE_SECONDS = 60  # after which the photos of a page go to the others


class ConflictError(InputError):
    """The page is out of date about this photo, so sending its answer again would not help."""


class Labelled(NamedTuple):
    name: str
    answer: str
    is_random: bool


@dataclass
class _Page:
    photos: list[str] = field(default_factory=list)
    last_active: float = 0


class Session:
    """Several threads may share one, and several processes its table."""

    def __init__(self, pool: PhotoPool, table: LabelTable, seed: int, random_share: float) -> None:
        self.pool, self.table = pool, table
        self.order = Order(pool.keys(), seed, random_share)
        self._lock = threading.RLock()
        self._pages: dict[str, _Page] = {}
        self._copies: dict[str, str] = {}  # with the labelled or held photo that each repeats
        table.refresh()
        self._match()
        if table.rows and len(self.matched.rows) == len(self.matched.changed):
            raise InputError(
                f"{table.path} labels other photos than those in {pool.folder}. It is left as it "
                "is. Give its own folder, or give --out a new file: `vlmcal fit` takes several. "
                f"If you have only edited these photos, empty the column '{FINGERPRINT}'."
            )
        with self._editing():  # so that a table which cannot be written is noticed now
            notes = self.matched.notes(pool)
        for note in notes:
            say(f"note: {note}")

    def photos_for(self, page_id: str, *, first: str | None = None) -> list[str]:
        """The photos that this page should hold, in order. No other page is given them."""
        with self._lock:
            self._refresh()
            now = time.monotonic()
            page = self._pages.setdefault(page_id, _Page())
            page.last_active = now
            self._pages = {
                key: own
                for key, own in self._pages.items()
                if now - own.last_active <= IDLE_SECONDS
            }
            wanted = dict.fromkeys(filter(None, [first, *page.photos]))
            page.photos = [name for name in wanted if self._is_open(name)]
            while len(page.photos) < AHEAD and (name := self._next()):
                page.photos.append(name)
            if not page.photos:  # the last few need not wait for a page that may have been closed
                page.photos = [*filter(self._is_open, self._held())][-1:]
            return list(page.photos)

    def label(self, name: str, image_id: str, answer: str) -> None:
        """The label is on disk when this returns. Giving the same one again does no harm."""
        if answer not in (*self.table.question.answers, CANNOT_TELL):
            raise ConflictError(f"'{answer}' is no answer to this question. Reload the page.")
        if name not in self.pool.sizes or self.pool.identify(name) != image_id:
            raise ConflictError(f"{name} has moved or changed since it was shown.")
        with self._editing():
            if (same := self._labelled_as(name)) and self._answers[same] != answer:
                raise ConflictError(
                    f"{name} was labelled '{self._answers[same]}' on another page, and that stays."
                )
            if not same:
                row = self.matched.rows[name] = self.matched.rows.get(name) or self.table.add()
                self.table.point(row, self.pool.folder / name)
                self.table.answer(row, answer)
                row |= {DRAWN: PICKED, FINGERPRINT: self.pool.fingerprint(name)}
                self._answers[name], self._fingerprints[row[FINGERPRINT]] = answer, name
            for row in self._fair_rows():
                row[DRAWN] = RANDOM

    def undo(self, name: str) -> None:
        """The photo has no label when this returns."""
        with self._editing():
            if name in self._answers:
                self.table.take_back(self.matched.rows[name])
                self._match()

    def labels(self) -> list[Labelled]:
        """The labels of the folder's photos, in the table's order."""
        with self._lock:
            self._refresh()
            rows = self.matched.rows
            return [
                Labelled(name, answer, rows[name][DRAWN].strip().casefold() == RANDOM)
                for name, answer in self._answers.items()
            ]

    def skipped(self) -> list[str]:
        """A line for each photo that has been passed over so far."""
        with self._lock:
            return [
                *self.pool.unreadable.copy().values(),
                *(f"{name}: moved or changed since the start" for name in [*self.pool.missing]),
                *(f"{name}: a copy of {same}" for name, same in self._copies.items()),
            ]

    def left(self) -> int:
        with self._lock:
            return len(self.pool.sizes) - len({*self._answers, *self._skipped()})

    def owed(self) -> int:
        """How many photos the random stream would have shown by now, had they been there."""
        with self._lock:
            tickets, done = self.order.tickets, {*self._answers, *self._skipped()}
            last = max((tickets[own.name] for own in self.labels() if own.is_random), default=0)
            return sum(ticket < last and name not in done for name, ticket in tickets.items())

    def identify(self, name: str) -> str | None:
        """The photo's image id. Reading a photo can show that a row belongs to it, or does not."""
        is_new = name not in self.pool.ids
        if (image_id := self.pool.identify(name)) and is_new:
            with self._lock:
                if self.matched.is_outdated_by(name, self.pool.fingerprint(name)):
                    self._match()
                    if self.matched.moved:
                        with self._editing():
                            pass
        return image_id

    def _next(self) -> str | None:
        while True:
            taken = {*self._answers, *self._held()}
            self._copies = {name: same for name, same in self._copies.items() if same in taken}
            name = self.order.next(taken, self._skipped())
            if name is None:
                return None
            if (image_id := self.identify(name)) and name not in self._answers:
                held = (own for own in self._held() if self.pool.ids[own] == image_id)
                if (same := self._labelled_as(name) or next(held, None)) is None:
                    return name
                self._copies[name] = same
                say(f"Skipped {self.pool.folder / name}: a copy of {same}")

    def _fair_rows(self) -> list[Row]:
        """The rows of a fair sample: the whole folder, or else the start of the random stream.

        That ends at the first photo without a label, so nobody can leave out a hard one.
        """
        done = {name: name for name in self._answers}
        done |= {name: same for name, same in self._copies.items() if same in done}
        unreadable = self.pool.unreadable
        is_whole = all(name in done or name in unreadable for name in self.pool.sizes)
        names = done if is_whole else self.order.sample(done, unreadable)
        return [self.matched.rows[done[name]] for name in names]

    def _is_open(self, name: str) -> bool:
        is_there = name in self.pool.sizes and self.pool.is_usable(name)
        return is_there and bool(self.pool.identify(name)) and not self._labelled_as(name)

    def _labelled_as(self, name: str) -> str | None:
        """The photo itself if it has a label, or else a copy that has."""
        return (
            name if name in self._answers else self._fingerprints.get(self.pool.fingerprint(name))
        )

    def _held(self) -> list[str]:
        return [name for page in self._pages.values() for name in page.photos]

    def _skipped(self) -> set[str]:
        return {*self.pool.unreadable, *self.pool.missing, *self._copies}

    def _refresh(self) -> None:
        if self.table.refresh():
            self._match()

    @contextmanager
    def _editing(self) -> Iterator[None]:
        with self._lock, self.table.editing() as was_changed:
            if was_changed:
                self._match()
            yield
            while self.matched.moved:
                name = self.matched.moved.pop()
                self.table.point(self.matched.rows[name], self.pool.folder / name)

    def _match(self) -> None:
        self.matched = match_rows(self.table, self.pool)
        answers = ((name, self.table.answer_of(row)) for name, row in self.matched.rows.items())
        self._answers = {name: answer for name, answer in answers if answer}
        self._fingerprints = {
            self.matched.rows[name][FINGERPRINT].strip(): name for name in self._answers
        }
