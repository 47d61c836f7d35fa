"""Gather a shard's images as models see them. The store keeps each, so it is prepared once."""

import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from vlmcal.atomic import atomic
from vlmcal.data.datasets import locate_images
from vlmcal.data.images import load_image
from vlmcal.digests import file_digest
from vlmcal.engine.requests import SEMANTICS_VERSION
from vlmcal.errors import InputError
from vlmcal.progress import Progress
from vlmcal.stages.job import Job


def run(job: Job) -> None:
    settings = job.settings
    folder = locate_images(settings["place"], job.site.data_roots)
    shard = job.read("questions").filter(shard=int(job.wildcards["shard"]))
    names: dict[str, str] = dict(shard.select("image_id", "image").iter_rows())
    pool = job.site.store / "images" / f"v{SEMANTICS_VERSION}-{settings['max_side'] or 'full'}"
    job.output().mkdir()

    def prepare(image_id: str) -> None:
        prepared = pool / image_id[:2] / f"{image_id}.png"
        if not prepared.exists():
            _prepare(folder / names[image_id], image_id, settings["max_side"], prepared)
        try:
            (job.output() / prepared.name).hardlink_to(prepared)
        except OSError:  # the store is on another file system
            shutil.copyfile(prepared, job.output() / prepared.name)

    progress = Progress(f"preprocess {job.wildcards['dataset']}", len(names), "images")
    with ThreadPoolExecutor(max_workers=4) as threads:
        for _ in threads.map(prepare, names):
            progress.advance()


def _prepare(source: Path, image_id: str, max_side: int | None, prepared: Path) -> None:
    image = load_image(source, max_side)
    if file_digest(source) != image_id:
        raise InputError(f"{source} changed after this run began. Run it again.")
    with atomic(prepared) as draft:
        image.save(draft, compress_level=1)
