"""List the test photos that repeat a training or development photo."""

from vlmcal import registry
from vlmcal.data.datasets import locate_images
from vlmcal.data.duplicates import find_duplicates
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
    job.write(
        find_duplicates(
            photos.clear() if max_distance is None else photos,
            lambda photo: load_hashed(
                folders[photo["dataset"]] / photo["image"], photo["image_id"]
            ),
            max_distance or 0,
        )
    )


if __name__ == "__main__":
    main(run, Settings)
