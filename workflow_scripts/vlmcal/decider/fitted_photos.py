"""A decider's `photos.json`, which lets it know the photos that it was fitted on."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from vlmcal.checksums import CHECKSUM, edited, is_edited, read_stored, write_checked
from vlmcal.data.duplicates import Hashes, nearest
from vlmcal.decider.photos import Photos
from vlmcal.digests import digest

FITTED = "photos.json"
FORMAT_VERSION = 1
# In bits. It is wider than for near-duplicates, as leaving out a new photo does little harm.
MAX_DISTANCE = 16
SAME, COPY, GROUP = "the same file", "a copy or near-duplicate", "a photo of the same group"


@dataclass(frozen=True)
class Fitted:
    """All the photos that `fit` was given, held-out ones too."""

    ids: set[str]
    hashes: Hashes
    named_groups: set[str]  # as digests

    def overlap(self, photos: Photos) -> list[str | None]:
        """For each photo, how it is related to a fitted one, or None if it is new."""
        near = nearest(photos.hashes, self.hashes)[1] <= MAX_DISTANCE
        direct: list[str | None] = []
        for image_id, is_near, named in zip(photos.files, near, photos.named_groups, strict=True):
            in_group = not self.named_groups.isdisjoint(map(_hidden, named))
            causes = {SAME: image_id in self.ids, COPY: is_near, GROUP: in_group}
            direct.append(next((cause for cause, holds in causes.items() if holds), None))
        touched = {group for group, own in zip(photos.groups, direct, strict=True) if own}
        return [
            own or (GROUP if group in touched else None)
            for group, own in zip(photos.groups, direct, strict=True)
        ]


def write_fitted(folder: Path, photos: Photos) -> None:
    """The file holds no name of a file or group, as a decider may be passed on without them."""
    content = {
        "format_version": FORMAT_VERSION,
        "ids": list(photos.files),
        "hashes": [np.packbits(bits).tobytes().hex() for bits in photos.hashes],
        "groups": sorted({_hidden(name) for own in photos.named_groups for name in own}),
    }
    write_checked(folder / FITTED, content)


def read_fitted(folder: Path) -> Fitted | None:
    """None for a decider from before there was such a file."""
    if not (folder / FITTED).exists():
        return None
    content = read_stored(folder / FITTED, FORMAT_VERSION)
    if CHECKSUM not in content or is_edited(content):
        raise edited(folder / FITTED)
    packed = np.array([list(bytes.fromhex(own)) for own in content["hashes"]], dtype=np.uint8)
    hashes = np.unpackbits(packed, axis=1).astype(bool)
    return Fitted(set(content["ids"]), hashes, set(content["groups"]))


def _hidden(name: str) -> str:
    return digest(name)[:32]
