"""A folder for each class, optionally inside a folder for each split."""

from pathlib import Path

from vlmcal import registry
from vlmcal.data.classes import Photo, photos_in_splits, split_folders
from vlmcal.data.formats.format import ClassFormat
from vlmcal.errors import InputError


@registry.format("folders")
class Folders(ClassFormat):
    def photos(self, path: Path) -> tuple[list[Photo], set[str]]:
        photos, splits, contents = [], dict(split_folders(path)), photos_in_splits(path)
        contents.report()
        if contents.photos and not any("/" in image for image in contents.photos):
            raise InputError(
                f"the photos in {path} have no labels, as each is in no class's folder. Sort them "
                "into a folder for each class, or label them with 'vlmcal label'."
            )
        for image in contents.photos:
            folders = image.split("/")[:-1]
            split = splits[path] if path in splits else splits[path / folders.pop(0)]
            if not folders:
                raise InputError(f"{path / image} is in no class's folder. Move it into one.")
            photos.append(Photo(str(path / image), image, folders[:1], split, tuple(folders[1:])))
        if not photos:
            raise InputError(f"{path} holds no photos. It needs a folder of them for each class.")
        return photos, {name for photo in photos for name in photo.classes}
