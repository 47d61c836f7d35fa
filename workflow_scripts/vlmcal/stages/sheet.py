"""Write the photos that wait for a person, under neutral names, and a sheet to fill in."""

import polars as pl

from vlmcal.data.cells import inert
from vlmcal.data.datasets import locate_images
from vlmcal.data.hashed import load_hashed
from vlmcal.data.sheets import SHEET
from vlmcal.stages.job import Job

MAX_SIDE = 1600


def run(job: Job) -> None:
    folder = locate_images(job.settings["place"], job.site.data_roots)
    pending = job.read("review").filter(outcome="pending").unique("key").sort("key")
    job.output().mkdir()
    for key, image, image_id in pending.select("key", "image", "image_id").iter_rows():
        photo = load_hashed(folder / image, image_id, MAX_SIDE)
        photo.save(job.output() / f"{key}.jpg", quality=92)
    if pending.height:
        pending.select(
            id="key",
            photo=pl.col("key") + ".jpg",
            label=pl.lit(None, pl.String),
            question="question",
            definition=pl.lit(job.settings["definition"]),
        ).pipe(inert).write_csv(job.output() / SHEET, include_bom=True)
