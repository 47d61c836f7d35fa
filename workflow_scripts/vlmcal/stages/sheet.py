"""Write the photos that wait for a person, under neutral names, and a sheet to fill in."""

from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import polars as pl

from vlmcal import registry
from vlmcal.data.cells import inert
from vlmcal.data.datasets import locate_images
from vlmcal.data.embedded import ImageFile, map_images
from vlmcal.data.entries import Location
from vlmcal.data.hashed import load_hashed
from vlmcal.protocol.sheets import SHEET
from vlmcal.registry import Registered
from vlmcal.stages.job import Job
from vlmcal.stages.running import main
from vlmcal.study.slices import Slice

if TYPE_CHECKING:
    from vlmcal.planning.plan import Plan

MAX_SIDE = 1600


class Settings(Slice):
    location: Location
    definition: str | None

    @classmethod
    def of(cls, plan: "Plan", **wildcards: Any) -> Self:
        name = wildcards["dataset"]
        return cls(
            location=plan.spec_of(name).location, definition=plan.study.datasets[name].definition
        )

    def extensions(self) -> list[Registered]:
        return [registry.format.entry(self.location.format)]


def run(job: Job, settings: Settings) -> None:
    folder = locate_images(settings.location, job.site.data_roots)
    pending = job.read("review").filter(outcome="pending").unique("key").sort("key")
    job.output().mkdir()
    keys = pending.group_by("image", "image_id").agg("key").rows()
    by_file = {str(folder / image): (image_id, own) for image, image_id, own in keys}

    def save(file: ImageFile) -> None:
        image_id, own = by_file[str(file)]
        photo = load_hashed(file, image_id, MAX_SIDE)
        for key in own:
            photo.save(job.output() / f"{key}.jpg", quality=92)

    list(map_images(save, map(Path, by_file)))
    if pending.height:
        pending.select(
            id="key",
            photo=pl.col("key") + ".jpg",
            label=pl.lit(None, pl.String),
            question="question",
            definition=pl.lit(settings.definition),
        ).pipe(inert).write_csv(job.output() / SHEET, include_bom=True)


if __name__ == "__main__":
    main(run, Settings)
