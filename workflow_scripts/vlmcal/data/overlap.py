"""Name the photos that lie in two splits, where a result in one would flatter the other."""

from pathlib import Path

import numpy as np
import polars as pl

from vlmcal.data.duplicates import Photo, nearest, perceptual_hash
from vlmcal.data.embedded import ImageFile, map_images, read_image_bytes, table_of
from vlmcal.data.identifying import derive_embedded
from vlmcal.data.images import load_thumbnail
from vlmcal.data.memo import DigestMemo
from vlmcal.data.questions import photos_of
from vlmcal.errors import bullets
from vlmcal.progress import say

THUMBNAIL_SIDE = 256
FACT = "perceptual hash"


def warn_of_overlap(
    items: dict[str, pl.DataFrame],
    folders: dict[str, Path],
    memo: DigestMemo,
    max_distance: int | None,
) -> None:
    """Near-duplicates of test photos are not looked for here, as a run removes and lists them."""
    frames = (photos_of(own).with_columns(dataset=pl.lit(name)) for name, own in items.items())
    photos = pl.concat(frames).drop_nulls("split").sort("split", "dataset", "image")
    if photos["split"].n_unique() < 2:
        return
    found: dict[str, str] = {}

    def note(photo: Photo, other: Photo, relation: str) -> None:
        found.setdefault(photo["image_id"], f"{_name(photo)} {relation} {_name(other)}")

    for key, relation in (("image_id", "is also"), ("group", "shares its source photo with")):
        first: dict[str, Photo] = {}
        for photo in photos.filter(pl.col("split").n_unique().over(key) > 1).to_dicts():
            if first.setdefault(photo[key], photo)["split"] != photo["split"]:
                note(photo, first[photo[key]], relation)

    train, dev = (photos.filter(split=split).to_dicts() for split in ("train", "dev"))
    if train and dev and max_distance is not None:
        files = ([folders[p["dataset"]] / p["image"] for p in side] for side in (train, dev))
        sides = [_hashes(own, memo) for own in files]
        for photo, index, distance in zip(train, *nearest(*sides), strict=True):
            if distance <= max_distance:
                note(photo, dev[index], "looks the same as")
    if found:
        say(
            "warning: these photos lie in two splits. Keep each in one, or the results on dev "
            f"and test may be too good:{bullets(list(found.values()))}"
        )


def _hashes(files: list[Path], memo: DigestMemo) -> np.ndarray:
    def compute(file: ImageFile) -> str:
        thumbnail = load_thumbnail(read_image_bytes(file), THUMBNAIL_SIDE)
        return np.packbits(perceptual_hash(thumbnail)).tobytes().hex()

    found = derive_embedded(FACT, filter(table_of, files), compute, memo)
    others = (file for file in files if file not in found)
    found |= dict(map_images(lambda file: memo.derive(FACT, Path(str(file)), compute), others))
    packed = (np.frombuffer(bytes.fromhex(found[file]), np.uint8) for file in files)
    return np.array([np.unpackbits(own).astype(bool) for own in packed])


def _name(photo: Photo) -> str:
    return f"{photo['image']} ({photo['dataset']}, {photo['split']})"
