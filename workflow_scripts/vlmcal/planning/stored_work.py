"""Check the stored work that a study's model jobs and its judge rest on. Nothing is changed."""

from collections.abc import Iterator
from pathlib import Path

from vlmcal.data.datasets import locate_images
from vlmcal.engine.finished import was_lost
from vlmcal.engine.prepared import PreparedImages
from vlmcal.engine.record_files import LINES, SINGLE_BATCHES, is_whole
from vlmcal.engine.stored import record_files, records_folder
from vlmcal.judging.verdicts import verdicts_folder
from vlmcal.planning.plan import Plan
from vlmcal.provenance.verify import DAMAGED, MISSING, Fault, unreadable


def model_files(plan: Plan) -> Iterator[str]:
    """What the model jobs read and write, relative to the results."""
    for job in plan.model_jobs:
        yield plan.output_of(job)
        for dataset, shard in job.parts:
            yield f"work/datasets/{dataset}.questions.parquet"
            yield f"work/images/{dataset}/shard-{shard}"


def store_faults(plan: Plan) -> Iterator[tuple[str, Fault]]:
    """A store may be emptied, since the results keep their records, but not be partly wrong."""

    def name(file: Path) -> str:
        return f"{plan.store}/{file.relative_to(plan.site.store).as_posix()}"

    for job in plan.model_jobs:
        if was_lost(plan.stored_output(job)):
            yield plan.output_of(job), Fault(MISSING)
    for file in _batches(plan):
        try:
            if not is_whole(file):
                yield name(file), Fault(DAMAGED)
        except OSError as error:
            yield name(file), unreadable(error)
    images = PreparedImages(plan.site.store, plan.study.images.max_side)
    for image_id, source in _photos(plan).items():
        try:
            if images.is_damaged(source, image_id):
                yield name(images.stored(image_id)), Fault(DAMAGED)
        except OSError as error:
            yield name(images.stored(image_id)), unreadable(error)


def _batches(plan: Plan) -> Iterator[Path]:
    """The judge's verdicts, and each model's records on the study's images."""
    store, judge = plan.site.store, plan.models.judge
    if judge:
        for pattern in (LINES, SINGLE_BATCHES):
            yield from verdicts_folder(store, judge).glob(pattern)
    image_ids = {image_id for items in plan.items.values() for image_id in items["image_id"]}
    for folder in {records_folder(store, model) for model in plan.models.vision.values()}:
        yield from record_files(folder, image_ids)


def _photos(plan: Plan) -> dict[str, Path]:
    photos: dict[str, Path] = {}
    for dataset, items in plan.items.items():
        folder = locate_images(plan.spec_of(dataset), plan.site.data_roots)
        photos |= {key: folder / name for key, name in items.select("image_id", "image").rows()}
    return photos
