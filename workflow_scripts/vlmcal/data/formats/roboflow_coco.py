"""Roboflow's COCO export. A photo is in a class if it has an annotation of that class."""

from collections import defaultdict
from pathlib import Path

from vlmcal import registry
from vlmcal.data.classes import Photo, report_unlisted, split_folders
from vlmcal.data.entries import expecting, published_file
from vlmcal.data.formats.format import ClassFormat
from vlmcal.data.text import parse_json, read_text

ANNOTATIONS = "_annotations.coco.json"


@registry.format("roboflow_coco")
class RoboflowCoco(ClassFormat):
    marker = ANNOTATIONS

    def photos(self, path: Path) -> tuple[list[Photo], set[str]]:
        photos = []
        for folder, split in split_folders(path):
            file = published_file(folder, [ANNOTATIONS], "Roboflow's COCO export")
            coco = parse_json(read_text(file), str(file))
            with expecting("a COCO file", file):
                names = {category["id"]: category["name"] for category in coco["categories"]}
                classes = defaultdict(set)
                for annotation in coco["annotations"]:
                    classes[annotation["image_id"]].add(names[annotation["category_id"]])
                for image in coco["images"]:
                    name = (folder.relative_to(path) / image["file_name"]).as_posix()
                    photos.append(
                        Photo(f"{file}, image {image['id']}", name, classes[image["id"]], split)
                    )
        report_unlisted(path, photos)
        # Not the list of categories, whose first is a placeholder that would answer no to
        # everything.
        return photos, {name for photo in photos for name in photo.classes}
