"""Find the test photos that the training or development split has seen, or nearly."""

from collections.abc import Callable
from typing import Any

import imagehash
import numpy as np
import polars as pl
import scipy
from numpy.typing import NDArray
from PIL.Image import Image

from vlmcal.stats.arrays import Integers

HASH_SIDE = 16  # 256 bits
DISTANCES_AT_ONCE = 20_000_000
Hashes = NDArray[np.bool_]  # a row of bits for each image
Photo = dict[str, Any]
SCHEMA = pl.Schema(
    dict.fromkeys(["dataset", "image", "image_id", "match_dataset", "match", "cause"], pl.String())
    | {"distance": pl.Int64()}
)


def find_duplicates(
    photos: pl.DataFrame, hash_all: Callable[[list[Photo]], dict[str, Hashes]], max_distance: int
) -> pl.DataFrame:
    """A row for each test photo to remove, with the photo that it repeats.

    `hash_all` gives the perceptual hash of each photo, by its image id.
    """
    test = photos.filter(split="test").to_dicts()
    fitted = photos.filter(pl.col("split") != "test").to_dicts()
    if not (test and fitted):
        return pl.DataFrame(schema=SCHEMA)
    distinct = {photo["image_id"]: photo for photo in (*test, *fitted)}
    hashes = hash_all(list(distinct.values()))
    sides = (np.array([hashes[photo["image_id"]] for photo in side]) for side in (test, fitted))
    same_source = {photo["group"]: photo for photo in reversed(fitted)}

    rows = []
    for photo, index, distance in zip(test, *nearest(*sides), strict=True):
        match, cause = fitted[index], "near-duplicate"
        if distance > max_distance:
            if photo["group"] not in same_source:
                continue
            match, cause = same_source[photo["group"]], "copy of the same source photo"
            distance = (hashes[photo["image_id"]] != hashes[match["image_id"]]).sum()
        found = {"match_dataset": match["dataset"], "match": match["image"], "cause": cause}
        rows.append(photo | found | {"distance": int(distance)})
    return pl.DataFrame(rows, schema=SCHEMA)


def perceptual_hash(image: Image) -> Hashes:
    return np.asarray(imagehash.phash(image, hash_size=HASH_SIDE).hash).ravel()


def nearest(queries: Hashes, pool: Hashes) -> tuple[Integers, Integers]:
    """For each query, the position of the nearest hash in the pool, and its Hamming distance."""
    # With bits as -1 and 1, a dot product is the agreements less the disagreements.
    signs, pool_signs = (np.where(bits, 1, -1).astype(np.float32) for bits in (queries, pool))
    step = max(1, DISTANCES_AT_ONCE // len(pool))
    best = np.concatenate(
        [(signs[i : i + step] @ pool_signs.T).argmax(axis=1) for i in range(0, len(signs), step)]
    )
    return best, (queries != pool[best]).sum(axis=1)


def near_groups(hashes: Hashes, sources: list[str], max_distance: int) -> Integers:
    """A number for each photo, shared by all that are near-duplicates or copies of one source."""
    signs = np.where(hashes, 1, -1).astype(np.float32)
    step, least = max(1, DISTANCES_AT_ONCE // len(signs)), hashes.shape[1] - 2 * max_distance
    blocks = (signs[i : i + step] @ signs.T >= least for i in range(0, len(signs), step))
    near = scipy.sparse.vstack([scipy.sparse.csr_array(block) for block in blocks])
    source = np.unique(sources, return_inverse=True)[1]
    member = scipy.sparse.csr_array((np.ones(len(source)), (np.arange(len(source)), source)))
    _, component = scipy.sparse.csgraph.connected_components(near + member @ member.T)
    return np.asarray(component, dtype=np.int64)
