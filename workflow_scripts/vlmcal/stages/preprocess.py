"""Gather a shard's images as models see them. The store keeps each, so it is prepared once."""

from concurrent.futures import ThreadPoolExecutor

from vlmcal.data.datasets import locate_images
from vlmcal.engine.prepared import PreparedImages
from vlmcal.progress import Progress
from vlmcal.stages.job import Job


def run(job: Job) -> None:
    settings = job.settings
    folder = locate_images(settings["place"], job.site.data_roots)
    shard = job.read("questions").filter(shard=int(job.wildcards["shard"]))
    names: dict[str, str] = dict(shard.select("image_id", "image").iter_rows())
    images = PreparedImages(job.site.store, settings["max_side"])
    job.output().mkdir()

    def prepare(image_id: str) -> None:
        png = images.prepare(folder / names[image_id], image_id)
        (job.output() / f"{image_id}.png").write_bytes(png)

    progress = Progress(f"preprocess {job.wildcards['dataset']}", len(names), "images")
    with ThreadPoolExecutor(max_workers=4) as threads:
        for _ in threads.map(prepare, names):
            progress.advance()
