"""An image encoder, which loads its weights only when the store cannot answer."""

import threading
from collections.abc import Iterable, Mapping
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from PIL.Image import Image

from vlmcal.atomic import naming_a_full_disk
from vlmcal.data.hashed import load_hashed
from vlmcal.decider.encoding.spec import EncoderSpec
from vlmcal.decider.encoding.store import FeatureStore
from vlmcal.decider.models import own_store
from vlmcal.errors import InputError
from vlmcal.models.snapshots import model_folder
from vlmcal.models.weights import Weights
from vlmcal.progress import Progress, say
from vlmcal.stats.arrays import Floats

if TYPE_CHECKING:
    from vlmcal.decider.encoding.network import ImageSide, TextSide

DEVICES = ("auto", "cpu", "cuda", "mps")


class Encoder:
    """Turns photos into vectors of features. Several threads may share one."""

    def __init__(self, spec: EncoderSpec, device: str = "auto") -> None:
        if device not in DEVICES:
            raise InputError(f"there is no device '{device}'. Use one of: {', '.join(DEVICES)}.")
        self.spec, self._device = spec, device
        self._store = FeatureStore(own_store(), spec)
        self._computing, self._storing = threading.Lock(), threading.Lock()

    def features(self, image: Image) -> Floats:
        """The features of one image from `load_image`, which depend on no other photo."""
        with self._computing, self._weights.unchanged():
            return self._finite(self._image_side.features(image))

    def features_of(self, files: Mapping[str, Path], *, quiet: bool = False) -> Floats:
        """A row for each file, by image id. Each is stored as soon as it is computed."""
        found = self.stored_features(files)
        lacking = [image_id for image_id in files if image_id not in found]
        with Progress("encoding", len(lacking), "photos", quiet=quiet) as progress:
            for image_id in lacking:
                found[image_id] = self.features(load_hashed(files[image_id], image_id))
                with self._storing, naming_a_full_disk():
                    self._store.add(image_id, found[image_id])
                progress.advance()
        return np.array([found[image_id] for image_id in files]) if files else np.empty((0, 0))

    def stored_features(self, image_ids: Iterable[str]) -> dict[str, Floats]:
        """The features that the store has, for which no model is loaded."""
        with self._storing:
            return self._store.read(image_ids)

    def summary(self, features: Floats) -> Floats:
        """The columns in which photos of like subjects lie near: the mean patch, of length 1."""
        return features[..., -self.spec.summary_width :]

    def prior(self, question: str, class_name: str | None = None) -> Floats | None:
        """Weights under which `features @ prior` rises with yes, or with the named class.

        They come from the encoder's text side, and are None if it has none.
        """
        if not self._has_text:
            return None
        with self._computing, self._weights.unchanged():
            return self._finite(self._text_side.weights_for(class_name or question))

    def refuse_changed_weights(self) -> None:
        """Raises if the encoder's files are no longer those of its revision."""
        self._weights.refuse_changes()

    def _finite(self, values: Floats) -> Floats:
        if not np.isfinite(values).all():
            raise InputError(
                f"the encoder '{self.spec.id}' gave NaN or infinity, which is not used. Run it "
                "again. If it recurs, check that its weights are sound."
            )
        return values

    @cached_property
    def _folder(self) -> Path:
        return model_folder(self.spec.id, self.spec.revision, Path.cwd())

    @cached_property
    def _has_text(self) -> bool:
        if self.spec.has_text and not (self._folder / "tokenizer_config.json").is_file():
            say(f"warning: '{self.spec.id}' has no tokenizer, so the question's words are not used")
            return False
        return self.spec.has_text

    @cached_property
    def _weights(self) -> Weights:
        return Weights(self._folder, self.spec.revision, own_store())

    @cached_property
    def _image_side(self) -> "ImageSide":
        from vlmcal.decider.encoding.network import ImageSide  # torch takes seconds to import

        return ImageSide(self.spec, self._folder, self._device)

    @cached_property
    def _text_side(self) -> "TextSide":
        from vlmcal.decider.encoding.network import TextSide

        return TextSide(self.spec, self._folder)
