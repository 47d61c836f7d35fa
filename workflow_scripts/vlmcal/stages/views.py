"""Save one image's clean and perturbed views as a table, from which a figure is drawn."""

import base64
import io

import polars as pl

from vlmcal import registry
from vlmcal.data.datasets import locate_images
from vlmcal.data.entries import Location
from vlmcal.data.hashed import load_hashed
from vlmcal.registry import Registered
from vlmcal.stages.job import Job
from vlmcal.stages.running import main
from vlmcal.study.slices import Slice, taken

THUMBNAIL_SIDE = 320


class Settings(Slice):
    location: Location = taken(lambda plan: plan.spec_of(next(iter(plan.study.datasets))).location)
    max_side: int | None = taken(lambda plan: plan.study.images.max_side)
    preset: str = taken(lambda plan: plan.study.perturbation.preset)
    keep_size: bool = taken(lambda plan: plan.study.perturbation.keep_size)
    views: int = taken(lambda plan: plan.study.perturbation.views)

    def extensions(self) -> list[Registered]:
        return [registry.format.entry(self.location.format)]


def run(job: Job, settings: Settings) -> None:
    from vlmcal.data.perturbations import perturb

    folder = locate_images(settings.location, job.site.data_roots)
    name, image_id = job.read("dataset").select("image", "image_id").row(0)
    clean = load_hashed(folder / name, image_id, settings.max_side)
    rows = []
    for view in range(settings.views + 1):
        image = clean.copy()
        if view:
            image = perturb(clean, image_id, view, settings.preset, keep_size=settings.keep_size)
        image.thumbnail((THUMBNAIL_SIDE, THUMBNAIL_SIDE))
        image.save(jpeg := io.BytesIO(), "JPEG", quality=90)
        rows.append((image_id, settings.preset, view, base64.b64encode(jpeg.getvalue()).decode()))
    job.write(
        pl.DataFrame(rows, schema=["image_id", "preset", "view", "jpeg_base64"], orient="row")
    )


if __name__ == "__main__":
    main(run, Settings)
