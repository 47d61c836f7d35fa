"""An encoder's features in the store, in the same kind of files as a model's records."""

import base64
import time
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from vlmcal.decider.encoding.spec import EncoderSpec
from vlmcal.digests import digest
from vlmcal.engine.record_files import Batch, RecordFiles
from vlmcal.stats.arrays import Floats

STORED_AS = "<f4"


class FeatureStore:
    """Features by image id. Where the weights lie is no part of the key, so they may move."""

    def __init__(self, store: Path, spec: EncoderSpec) -> None:
        self._folder = store / "features" / digest(spec.setup.stored())[:32]
        self._parts: dict[str, RecordFiles] = {}

    def read(self, image_ids: Iterable[str]) -> dict[str, Floats]:
        """The features that are stored and sound, with what other writers have added."""
        for part in self._parts.values():
            part.refresh()
        found = {}
        for image_id in image_ids:
            # Of two writers' copies, which may differ in the last bit, all take the earlier.
            if batches := self._part(image_id).about(image_id):
                packed = min(batches, key=lambda batch: int(batch.time)).records["features"]
                found[image_id] = np.frombuffer(base64.b64decode(packed), STORED_AS).astype(float)
        return found

    def add(self, image_id: str, features: Floats) -> None:
        packed = base64.b64encode(features.astype(STORED_AS).tobytes()).decode()
        self._part(image_id).add([Batch(image_id, {"features": packed}, None, str(time.time_ns()))])

    def _part(self, image_id: str) -> RecordFiles:
        if (digit := image_id[:1]) not in self._parts:
            self._parts[digit] = RecordFiles(self._folder / digit)
        return self._parts[digit]
