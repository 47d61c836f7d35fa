"""List the test photos that repeat a training or development photo."""

from pathlib import Path

from vlmcal import registry
from vlmcal.data.datasets import locate_images
from vlmcal.data.duplicates import Hashes, Photo, find_duplicates, perceptual_hash
from vlmcal.data.embedded import map_images
from vlmcal.data.entries import Location
from vlmcal.data.hashed import load_hashed
from vlmcal.registry import Registered
from vlmcal.stages.job import Job
from vlmcal.stages.running import main
from vlmcal.study.slices import Slice, taken


class Settings(Slice):
    locations: dict[str, Location] = taken(
        lambda plan: {name: plan.spec_of(name).location for name in plan.study.datasets}
    )
    max_distance: int | None = taken(lambda plan: plan.study.duplicates.max_distance)

    def extensions(self) -> list[Registered]:
        return [registry.format.entry(own.format) for own in self.locations.values()]


def run(job: Job, settings: Settings) -> None:
    places, max_distance = settings.locations, settings.max_distance
    folders = {name: locate_images(place, job.site.data_roots) for name, place in places.items()}
    photos = job.read("photos")

    def hash_all(own: list[Photo]) -> dict[str, Hashes]:
        ids = {str(folders[p["dataset"]] / p["image"]): p["image_id"] for p in own}
        hashed = map_images(
            lambda file: perceptual_hash(load_hashed(file, ids[str(file)])), map(Path, ids)
        )
        return {ids[str(file)]: bits for file, bits in hashed}

    job.write(
        find_duplicates(
            photos.clear() if max_distance is None else photos, hash_all, max_distance or 0
        )
    )


if __name__ == "__main__":
    main(run, Settings)
