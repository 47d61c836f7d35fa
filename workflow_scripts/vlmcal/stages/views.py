"""Save one image's clean and perturbed views as a table, from which a figure is drawn."""

import base64
import io

import polars as pl

from vlmcal.data.datasets import locate_images
from vlmcal.data.hashed import load_hashed
from vlmcal.data.perturbations import perturb
from vlmcal.stages.job import Job

THUMBNAIL_SIDE = 320


def run(job: Job) -> None:
    settings = job.settings
    folder = locate_images(settings["place"], job.site.data_roots)
    name, image_id = job.read("dataset").select("image", "image_id").row(0)
    clean = load_hashed(folder / name, image_id, settings["max_side"])
    rows = []
    for view in range(settings["views"] + 1):
        image = perturb(clean, image_id, view, settings["preset"]) if view else clean.copy()
        image.thumbnail((THUMBNAIL_SIDE, THUMBNAIL_SIDE))
        image.save(jpeg := io.BytesIO(), "JPEG", quality=90)
        rows.append(
            (image_id, settings["preset"], view, base64.b64encode(jpeg.getvalue()).decode())
        )
    job.write(
        pl.DataFrame(rows, schema=["image_id", "preset", "view", "jpeg_base64"], orient="row")
    )
