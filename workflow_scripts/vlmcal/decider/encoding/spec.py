"""Find an image encoder, and say all that decides its features."""

from pathlib import Path
from typing import Any, NamedTuple, Self

from vlmcal.calibration.setup import Setup
from vlmcal.data.images import MAX_SIDE
from vlmcal.data.memo import DigestMemo
from vlmcal.decider.models import own_store
from vlmcal.errors import InputError
from vlmcal.models.finder import ModelFinder
from vlmcal.models.snapshots import local_folder
from vlmcal.models.spec import Pinned
from vlmcal.models.weights import BY_CONTENT
from vlmcal.site import MEMO

DEFAULT = Pinned(
    id="google/siglip-base-patch16-224", revision="7fd15f0689c79d79e38b1c2e2e2370a7bf2761ed"
)
# Stores and deciders hold this number. Any change to the features needs a new one, and the old
# recipe must then stay for the deciders that were fitted with it.
RECIPE = 1
PRECISION = "float32"  # on every device, so that a decider and its store can move between them
WITH_TEXT = ("siglip", "siglip2", "clip")
MODEL_TYPES = (
    *WITH_TEXT,
    *(f"{kind}_vision_model" for kind in WITH_TEXT),
    *("dinov2", "dinov2_with_registers", "vit"),
)


class EncoderSpec(NamedTuple):
    id: str  # on the Hub, or an absolute path
    revision: str  # a commit, or the digest of a folder's files
    model_type: str
    summary_width: int  # of the features' last block, which the head leaves to the guard

    @property
    def has_text(self) -> bool:
        return self.model_type in WITH_TEXT

    @property
    def setup(self) -> Setup:
        size = {"max_side": MAX_SIDE}
        return Setup("encoder", self.revision, PRECISION, [], size, f"recipe {RECIPE}")

    def stored(self) -> dict[str, Any]:
        """The form in which deciders hold it, which must never change."""
        return {"id": self.id, "revision": self.revision, "recipe": RECIPE}

    @classmethod
    def restored(cls, stored: dict[str, Any], moved_to: str | None = None) -> Self:
        """The encoder that `stored` describes. `moved_to` says where its weights now are."""
        if stored["recipe"] != RECIPE:
            raise InputError(
                f"the encoder's features were made by recipe {stored['recipe']!r}, which this "
                "vlmcal does not know. Upgrade vlmcal, or fit the decider again."
            )
        name, revision = moved_to or stored["id"], stored["revision"]
        if moved_to is None and Path(name).is_absolute() and not Path(name).is_dir():
            raise InputError(f"the encoder is no longer in {name}. Give its place with --encoder.")
        from_hub = not revision.startswith(BY_CONTENT)
        found = find_encoder(name, revision if from_hub else None)
        if found.revision != revision:
            raise InputError(
                f"'{name}' is not the encoder that the decider was fitted with, which was "
                f"'{stored['id']}' at revision {revision}. Give that with --encoder, or fit again."
            )
        return cls(*found)


def find_encoder(id_or_folder: str | None = None, revision: str | None = None) -> EncoderSpec:
    """None is the default encoder. What is missing is downloaded, and a commit needs no network."""
    name = DEFAULT.id if id_or_folder is None else id_or_folder
    if not name.strip():
        raise InputError("the encoder's name is empty. Give a Hub id or a folder.")
    if folder := local_folder(name, Path.cwd()):
        name = str(folder.resolve())
    elif name == DEFAULT.id:
        revision = revision or DEFAULT.revision
    memo = DigestMemo(own_store() / MEMO)
    finder = ModelFinder(Path.cwd(), None, {}, memo, fetch=True)
    revision, config = finder.find(name, revision, "any")
    kind = config.get("model_type")
    if kind not in MODEL_TYPES:
        remedy = "Use a SigLIP, SigLIP 2, CLIP, DINOv2 or ViT model."
        if "vision_config" in config and "text_config" in config:
            remedy += " A vision-language model that answers questions goes with --model."
        raise InputError(f"'{name}' is a '{kind}' model, which cannot be the encoder. {remedy}")
    finder.download_weights()
    memo.save()
    # A checkpoint leaves out the sizes that are the defaults of transformers.
    width = config.get("vision_config", config).get("hidden_size", 768)
    return EncoderSpec(name, revision, kind, width)
