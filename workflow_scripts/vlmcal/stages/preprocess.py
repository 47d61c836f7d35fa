"""Gather a shard's images as models see them. The store keeps each, so it is prepared once."""

from typing import TYPE_CHECKING, Any, Self

from vlmcal import registry
from vlmcal.data.datasets import locate_images
from vlmcal.data.embedded import ImageFile, map_images
from vlmcal.data.entries import Location
from vlmcal.engine.prepared import PreparedImages
from vlmcal.progress import Progress
from vlmcal.registry import Registered
from vlmcal.stages.job import Job
from vlmcal.stages.running import main
from vlmcal.study.slices import Slice, taken

if TYPE_CHECKING:
    from vlmcal.planning.plan import Plan


class Settings(Slice):
    location: Location
    max_side: int | None = taken(lambda plan: plan.study.images.max_side)

    @classmethod
    def of(cls, plan: "Plan", **wildcards: Any) -> Self:
        return super().of(plan, location=plan.spec_of(wildcards["dataset"]).location)

    def extensions(self) -> list[Registered]:
        return [registry.format.entry(self.location.format)]


def run(job: Job, settings: Settings) -> None:
    folder = locate_images(settings.location, job.site.data_roots)
    shard = job.read("questions").filter(shard=int(job.wildcards["shard"]))
    names: dict[str, str] = dict(shard.select("image_id", "image").iter_rows())
    ids = {str(folder / name): image_id for image_id, name in names.items()}
    images = PreparedImages(job.site.store, settings.max_side)
    job.output().mkdir()

    def prepare(source: ImageFile) -> None:
        image_id = ids[str(source)]
        png = images.prepare(source, image_id)
        (job.output() / f"{image_id}.png").write_bytes(png)

    progress = Progress(f"preprocess {job.wildcards['dataset']}", len(names), "images")
    stored = {folder / name for image_id, name in names.items() if images.stored(image_id).exists()}
    for _ in map_images(prepare, (folder / name for name in names.values()), unread=stored):
        progress.advance()


if __name__ == "__main__":
    main(run, Settings)
