"""Read photos with a decider's model and encoder: one as it arrives, or many through the store."""

import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import numpy as np
import polars as pl
from PIL.Image import Image

from vlmcal.calibration.setup import Setup
from vlmcal.data.hashed import load_hashed
from vlmcal.data.images import MAX_SIDE, Source, load_image, prepare_image
from vlmcal.decider.encoding import Encoder
from vlmcal.decider.guard import looks_of
from vlmcal.decider.models import own_store
from vlmcal.decider.readings import Asker, Readings, readings_of
from vlmcal.engine.answering import Answering
from vlmcal.engine.backends.backend import open_runner
from vlmcal.engine.outputs import OUTPUT_SCHEMA, output_rows
from vlmcal.engine.shard import ShardRun
from vlmcal.models.weights import Weights
from vlmcal.progress import say
from vlmcal.stats.arrays import Floats
from vlmcal.study.decisions import Gates


@dataclass
class Reader:
    """It has a model to ask, an encoder, or both. Each is loaded when a photo first needs it."""

    asker: Asker | None
    encoder: Encoder | None = None
    both_orders: bool = False  # of yes and no, which only the readout needs
    with_looks: bool = False
    keeps_low_mass: bool = False
    _lock: threading.Lock = field(default_factory=threading.Lock)
    _checked: bool = False

    @property
    def setup(self) -> Setup:
        """What the heads and calibrators on these readings are valid under."""
        if self.asker:
            return self.asker.setup
        assert self.encoder
        return self.encoder.spec.setup

    def prepare(self, image: Source | Image) -> Image:
        """A photo that is needed in two sizes stays whole, as scaling twice gives other pixels."""
        side = self.asker.model.max_side if self.asker else MAX_SIDE
        size = None if side != MAX_SIDE and (self.encoder or self.with_looks) else side
        return prepare_image(image, size) if isinstance(image, Image) else load_image(image, size)

    def read(self, image: Image) -> Readings:
        """One photo at a time, so that no answer depends on another photo."""
        with self._lock:
            readings = self._ask(self.asker, image) if self.asker else Readings()
            usual = prepare_image(image, MAX_SIDE)
            if self.encoder:
                readings = readings._replace(features=self.encoder.features(usual)[None])
        return readings._replace(looks=looks_of(usual)[None]) if self.with_looks else readings

    def read_files(self, files: dict[str, Path]) -> Readings:
        """Read the photos through the store, so that another time costs only the new photos."""
        readings = self._ask_all(self.asker, files) if self.asker else Readings()
        if self.encoder:
            readings = readings._replace(features=self.encoder.features_of(files))
        if self.with_looks:
            with ThreadPoolExecutor(4) as threads:
                looks = threads.map(lambda i: looks_of(load_hashed(files[i], i)), files)
                readings = readings._replace(looks=np.array([*looks]))
        return readings

    def guard_features(self, readings: Readings) -> Floats:
        """The features in which the guard looks for a photo's nearest labelled ones."""
        return self.encoder.summary(readings.features) if self.encoder else readings.hidden

    def refuse_changed_weights(self) -> None:
        if self.asker:
            self._weights.refuse_changes()
        if self.encoder:
            self.encoder.refuse_changed_weights()

    def _ask(self, asker: Asker, image: Image) -> Readings:
        asks = {ask.request: ask for ask in asker.asks("photo", both_orders=self.both_orders)}
        first, rows = next(iter(asks)), []
        with self._weights.unchanged():
            answering = self._answering
            seen = answering.runner.look(prepare_image(image, asker.model.max_side))
            if not self._checked:
                answering.runner.check(first, seen)
                self._checked = True
            for batch in answering.batches(asks, {first.view: seen}):
                for request, record in batch.items():
                    rows += output_rows(asks[request].labels(), request, record)
        outputs = pl.DataFrame(rows, schema=OUTPUT_SCHEMA)
        return readings_of(outputs, keep_low_mass=self.keeps_low_mass)

    def _ask_all(self, asker: Asker, files: dict[str, Path]) -> Readings:
        side = asker.model.max_side
        run = ShardRun(
            asker.model, own_store(), lambda i: load_hashed(files[i], i, side), Path.cwd(), None
        )
        asks = [ask for image in files for ask in asker.asks(image, both_orders=self.both_orders)]
        outputs = run.answer(asks, "reading photos")
        mass = np.median(np.exp(outputs["option_logprobs"].to_list()).sum(axis=1))
        if self.both_orders and mass < Gates().option_mass:
            say(
                f"warning: the model puts only {mass:.0%} on the two letters. "
                "Try --letter-prefix 'Answer:'."
            )
        by_id = readings_of(outputs, keep_low_mass=self.keeps_low_mass)
        return by_id.take(np.argsort(np.argsort([*files])))

    @cached_property
    def _weights(self) -> Weights:
        assert self.asker
        return Weights.of(self.asker.model, Path.cwd(), own_store())

    @cached_property
    def _answering(self) -> Answering:
        assert self.asker
        # A head reads one prompt, which leaves the fast path nothing to share.
        spec = self.asker.model.model_copy(update={"fast_path": self.both_orders, "unmapped": True})
        return Answering(open_runner(spec, Path.cwd()), None)
