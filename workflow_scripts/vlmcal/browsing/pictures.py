"""Small pictures of the images behind the most confident errors."""

import base64
import io
from pathlib import Path

import polars as pl

from vlmcal.data.datasets import locate_images
from vlmcal.data.embedded import ImageFile, map_images
from vlmcal.data.hashed import load_hashed
from vlmcal.planning.plan import Plan
from vlmcal.progress import Progress

SIDE, QUALITY = 448, 75


def pictures_of(plan: Plan, rows: pl.DataFrame, most: int) -> dict[str, str]:
    """Base64 JPEGs by image id. Each model, strategy and kind gets those of its first rows."""
    turn = pl.int_range(pl.len()).over("model", "strategy", "kind", "dataset")
    wanted = (
        rows.filter(pl.col("dataset").is_in([*plan.study.datasets]))
        .drop_nulls(["image", "image_id"])
        .sort("correct", turn, maintain_order=True)
        .unique("image_id", keep="first", maintain_order=True)
        .head(most)
    )
    folders = {
        name: locate_images(plan.spec_of(name).location, plan.site.data_roots)
        for name in wanted["dataset"].unique()
    }
    ids = {
        str(folders[dataset] / image): image_id
        for dataset, image, image_id in wanted.select("dataset", "image", "image_id").rows()
    }

    def picture(file: ImageFile) -> str:
        load_hashed(file, ids[str(file)], SIDE).save(jpeg := io.BytesIO(), "JPEG", quality=QUALITY)
        return base64.b64encode(jpeg.getvalue()).decode()

    pictures = {}
    with Progress("pictures", len(ids), "images", quiet_if_quick=True) as progress:
        for path, encoded in map_images(picture, map(Path, ids)):
            pictures[ids[str(path)]] = encoded
            progress.advance()
    return pictures
