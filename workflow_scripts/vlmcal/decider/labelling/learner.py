"""The work behind the page: encode photos, rank them, and measure the decider so far."""

import threading
import time
import traceback
from collections.abc import Callable, Sequence
from itertools import islice

import numpy as np

from vlmcal.calibration.head import Head
from vlmcal.data.cells import CANNOT_TELL
from vlmcal.data.classes import source_photo
from vlmcal.data.duplicates import Hashes, near_groups, perceptual_hash
from vlmcal.data.images import MAX_SIDE
from vlmcal.decider.encoding import Encoder
from vlmcal.decider.encoding.head import fit_encoder_head
from vlmcal.decider.labelling.picking import pick
from vlmcal.decider.labelling.session import Labelled, Session
from vlmcal.decider.labelling.standing import Standing, assess
from vlmcal.decider.photo_groups import MAX_DISTANCE
from vlmcal.errors import InputError
from vlmcal.progress import say
from vlmcal.stats.arrays import Floats

MOST_CANDIDATES = 5000  # encoded photos without a label, which bounds the memory and the work
BATCH = 4  # photos that are encoded before the newest labels get their turn
IDLE_SECONDS, STOP_SECONDS = 0.2, 5


class Learner:
    """`encode`, `rank` and `measure` each do one step, and say whether there was one to do."""

    def __init__(self, session: Session, load: Callable[[], Encoder]) -> None:
        self._session, self._load = session, load
        self._question = session.table.question
        self._encoder: Encoder | None = None
        self._priors: list[Floats | None] = []
        self._features: dict[str, Floats] = {}
        self._hashes: dict[str, Hashes] = {}  # of the labelled photos
        self._ranked: tuple[list[Labelled], int] = ([], 0)
        self._measured: list[Labelled] = []
        self._stopping, self._threads = threading.Event(), list[threading.Thread]()
        self.standing: Standing | None = None
        self.fault: str | None = None

    @property
    def encoded(self) -> int:
        return len(self._features)

    def start(self) -> None:
        """Ranking and measuring rest in proportion to their cost, which leaves time to encode."""
        for step, rest in ((self.encode, 0), (self.rank, 2), (self.measure, 5)):
            self._threads.append(threading.Thread(target=self._run, args=(step, rest), daemon=True))
            self._threads[-1].start()

    def stop(self) -> None:
        """A download is not waited for."""
        self._stopping.set()
        for thread in self._threads:
            thread.join(STOP_SECONDS)

    def encode(self) -> bool:
        """Labelled photos come first. The others come in seeded order, and so from everywhere."""
        if self._encoder is None:
            encoder, question = self._load(), self._question
            self._priors = [encoder.prior(question.text, own) for own in question.classes or [None]]
            self._encoder = encoder
        pool, labelled = self._session.pool, dict.fromkeys(own.name for own in self._labels())
        usable = filter(pool.is_usable, (*labelled, *self._session.order.others))
        lacking = (
            name
            for name in usable
            if name not in (self._hashes if name in labelled else self._features)
        )
        is_full = len(self._features.keys() - labelled.keys()) >= MOST_CANDIDATES
        batch = [name for name in islice(lacking, BATCH) if name in labelled or not is_full]
        for name in batch:
            if self._stopping.is_set() or not (image_id := self._identify(name)):
                continue
            if (image := pool.load(name, MAX_SIDE)) is None:
                continue
            if name not in self._features:
                found = self._encoder.features_of({image_id: pool.folder / name}, quiet=True)
                self._features[name] = found[0].astype(np.float32)
            if name in labelled:
                self._hashes[name] = perceptual_hash(image)
        return bool(batch)

    def rank(self) -> bool:
        """The labels of random photos steer nothing, so that `fit` can certify on them."""
        order, labels = self._session.order, self._labels()
        known = [own for own in labels if own.name in self._features]
        steering = [own for own in known if not (own.is_random or order.is_reserved(own.name))]
        if (state := (steering, self.encoded)) == self._ranked:
            return False
        self._ranked, taken = state, {own.name for own in labels}
        names = [name for name in order.others if name in self._features and name not in taken]
        if names and self._encoder:
            chosen = pick(
                self._stack([*(own.name for own in steering), *names]),
                self._indices(steering),
                self._priors,
                self._encoder.spec.summary_width,
            )
            order.picks = [names[index] for index in chosen]
        return True

    def measure(self) -> bool:
        told = (own for own in self._labels() if own.answer != CANNOT_TELL)
        labels = [own for own in told if own.name in self._hashes]
        if labels == self._measured:
            return False
        self._measured, names = labels, [own.name for own in labels]
        if not labels:
            self.standing = None
            return True
        hashes = np.array([self._hashes[name] for name in names])
        groups = near_groups(hashes, [source_photo(own) or own for own in names], MAX_DISTANCE)
        self.standing = assess(
            self._fit,
            self._stack(names).astype(np.float64),
            np.array(self._indices(labels)),
            [*map(str, groups)],
            np.array([own.is_random for own in labels]),
            len(self._question.classes),
        )
        return True

    def _fit(
        self, features: Floats, label: Floats, groups: Sequence[str], answer: int
    ) -> tuple[Head, Floats]:
        assert self._encoder is not None
        prior = self._priors[answer]
        return fit_encoder_head(self._encoder.spec, features, label, groups, prior)

    def _labels(self) -> list[Labelled]:
        try:
            return self._session.labels()
        except InputError as error:
            raise _TableFaultError from error

    def _identify(self, name: str) -> str | None:
        try:
            return self._session.identify(name)
        except InputError as error:
            raise _TableFaultError from error

    def _stack(self, names: list[str]) -> Floats:
        return np.array([self._features[name] for name in names])

    def _indices(self, labels: list[Labelled]) -> list[int]:
        index = {answer: n for n, answer in enumerate(self._question.answers)}
        return [index.get(own.answer, -1) for own in labels]

    def _run(self, step: Callable[[], bool], rest: float) -> None:
        pause = 0.0
        while not self._stopping.wait(pause):
            started = time.monotonic()
            try:
                had_work = step()
                pause = rest * (time.monotonic() - started) if had_work else IDLE_SECONDS
            except _TableFaultError:
                pause = IDLE_SECONDS
            except Exception as error:  # labelling goes on without this step, and the page says so
                if not isinstance(error, InputError):
                    traceback.print_exc()
                self.fault, self.standing = str(error) or repr(error), None
                say(f"warning: photos are no longer ranked or measured: {self.fault}")
                self._stopping.set()


class _TableFaultError(Exception):
    """The page shows it, and the work goes on once the user has mended the table."""
