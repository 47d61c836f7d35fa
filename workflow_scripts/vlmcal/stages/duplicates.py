"""List the test photos that repeat a training or development photo."""

from vlmcal.data.datasets import locate_images
from vlmcal.data.duplicates import find_duplicates
from vlmcal.data.hashed import load_hashed
from vlmcal.stages.job import Job


def run(job: Job) -> None:
    places, max_distance = job.settings["places"], job.settings["max_distance"]
    folders = {name: locate_images(place, job.site.data_roots) for name, place in places.items()}
    photos = job.read("photos")
    job.write(
        find_duplicates(
            photos.clear() if max_distance is None else photos,
            lambda photo: load_hashed(
                folders[photo["dataset"]] / photo["image"], photo["image_id"]
            ),
            max_distance,
        )
    )
